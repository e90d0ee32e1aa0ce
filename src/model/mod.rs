//! The vocabulary every other module shares. No I/O, and nothing from the AWS SDK.

mod abridge;
mod digest;
mod event;
mod fingerprint;
mod glob;
mod history;
mod hold;
mod live;
mod name;
mod parameter;
mod record;
mod report;
mod schema;
mod stack;
mod status;
mod token;
mod trials;
mod update;
mod usage;

pub use digest::digest;
pub use event::{
    Attempt, Event, FailedChangeSet, Mention, ReadBy, Reason, Rejection, Resource, Symptom, Taken,
};
pub use fingerprint::{Fingerprint, FingerprintKey, Version};
pub use glob::NameGlob;
pub use history::{History, Operation, StackEvent};
pub use hold::{Awaits, Code, Hold, Release, Waiver};
pub use live::{Live, Properties};
pub use name::{Lookup, Name, OUR_PATH, Selector};
pub use parameter::{
    Declaration, Parameter, ParameterType, Pin, Reference, Secret, Takes, UnpinnedInput,
};
pub use record::Record;
pub use report::{
    Action, Change, Effects, Entry, InputReport, Note, NoteCode, Outcome, PinReport, PinState,
    Report, ValueChange,
};
pub use schema::Schema;
pub use stack::{ChangeSets, Revision, Stack, StackId, StackParameter};
pub use status::{Breakage, OperationState, Phase, Status};
pub use token::{RepairKind, Token, TokenParts};
pub use trials::{Standing, Trial, TrialResult, Trials};
pub use update::{KeptCopy, MAX_BODY_BYTES, MAX_TEMPLATE_BYTES, Update};
pub use usage::{Fate, Forecast, Listing, RunTimeRead, Usage, Use};

/// Milliseconds since the Unix epoch: the precision of a pin.
pub type Millis = i64;

/// Twenty-four hours.
pub const DAY: Millis = 24 * 60 * 60 * 1000;

/// A command line that a POSIX shell reads back as exactly these words.
pub fn shell_command<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let quoted = words.into_iter().map(|word| {
        let word = word.replace('\0', "");
        shlex::try_quote(&word).map_or_else(|_| String::new(), String::from)
    });
    quoted.collect::<Vec<_>>().join(" ")
}
