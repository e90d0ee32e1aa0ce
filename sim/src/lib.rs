//! A simulated AWS account that pins parameter references as CloudFormation does.
//!
//! Clients reach it through the real wire formats. Tests act as the account's owner through
//! [`Sim`]'s methods, which panic on a stack, bucket or parameter that does not exist.
//! `README.md` says what is modelled and what is not.
//!
//! ```text
//! let sim = Sim::new();
//! sim.put("/app/key", "old");
//! sim.deploy(Deploy::new("app", TEMPLATE))?;
//! sim.recreate("/app/key", "new");
//! assert!(sim.blocked("app").unwrap().contains("last modified date does not match"));
//! ```

mod account;
mod adapters;
mod cfn;
mod clock;
mod custom_resource;
mod dialect;
mod error;
mod events;
mod faults;
mod harm;
mod iam;
mod owner;
mod policy;
mod s3;
mod sim;
mod sns;
mod sqs;
mod ssm;
mod template;
mod wire;

pub use account::Config;
pub use adapters::{LOOPBACK, Server};
pub use cfn::{Alarm, Change, ChangeKind, Resource, Update, ValidationError};
pub use custom_resource::CustomRequest;
pub use dialect::Dialect;
pub use error::AwsError;
pub use faults::{Fault, Phase};
pub use harm::{Harm, HarmKind};
pub use iam::Refusal;
pub use owner::{ChangeSetView, Deploy, Preview, StackView};
pub use s3::Object;
pub use sim::{LoggedCall, Outcome, Sim};
pub use sns::Notification;
pub use sqs::{Batch, BatchOutcome, Queue, QueueSettings};
pub use ssm::{Parameter, Put};
pub use template::read_template;
pub use wire::{Call, Service};
