//! Why a stack's last operation or change set failed, and the way out. It only reads.
//!
//! `evidence` fetches, and `trail` picks the failures from the events. The other files say what to
//! do, with no I/O.

mod advice;
mod evidence;
mod missing;
mod pins;
mod trail;
mod way_out;

use jiff::Timestamp;
use serde::Serialize;

use crate::model::{Note, PinReport, StackId, Status, Symptom, shell_command};
use crate::plan::Policy;
use crate::reconcile::{Engine, Error};
use evidence::Evidence;

#[derive(Debug, Serialize)]
pub struct Explanation {
    pub format_version: u32,
    /// The stack that was asked about, or its root if the operation was the root's.
    pub name: String,
    pub id: StackId,
    pub status: Status,
    /// Oldest first. Empty if nothing failed.
    pub failures: Vec<Finding>,
    /// The stack, or those nested in it, if their parameters would fail the next deploy.
    pub blocked: Vec<Blocked>,
    /// Those of which that is not known.
    pub unchecked: Vec<Unchecked>,
    /// For a stack that cannot simply be deployed again.
    pub way_out: Option<WayOut>,
    /// Set if the operation that failed was a repair.
    pub retry: Option<Retry>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Operation,
    Rollback,
    ChangeSet,
}

#[derive(Debug, Serialize)]
pub struct Finding {
    pub during: Stage,
    pub stack: String,
    /// A logical ID, or else a change set's name. `None` if the stack itself failed.
    pub subject: Option<String>,
    #[serde(rename = "type")]
    pub kind: Option<String>,
    pub change_set: Option<String>,
    /// The place in the template, where early validation gives one.
    pub path: Option<String>,
    pub time: Option<Timestamp>,
    /// In AWS's own words.
    pub reason: String,
    /// `None`, as is `advice`, for a reason that is not recognised.
    pub cause: Option<Symptom>,
    pub advice: Option<String>,
    pub command: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Blocked {
    pub stack: String,
    /// Those that are stale or missing.
    pub pins: Vec<PinReport>,
    /// The inputs with no pin that are missing or of the wrong type.
    pub notes: Vec<Note>,
    pub command: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Unchecked {
    pub stack: String,
    pub error: String,
}

#[derive(Debug, Serialize)]
pub struct WayOut {
    pub advice: &'static str,
    pub command: Option<String>,
    pub skip: Option<Skip>,
}

/// A rollback can be forced past the resources that it is stuck on.
#[derive(Debug, Serialize)]
pub struct Skip {
    pub resources: Vec<String>,
    pub command: String,
    pub cost: &'static str,
}

#[derive(Debug, Serialize)]
pub struct Retry {
    pub advice: &'static str,
    pub command: String,
}

/// `policy` and `profile` say how the operator's commands must be spelled.
pub async fn explain(
    engine: &Engine,
    name_or_id: &str,
    policy: &Policy,
    profile: Option<&str>,
) -> Result<Explanation, Error> {
    let evidence = evidence::gather(engine, name_or_id, policy).await?;
    let case = Case { evidence: &evidence, policy, profile };
    let stack = &evidence.stack;
    Ok(Explanation {
        format_version: 1,
        name: stack.id.name().to_owned(),
        id: stack.id.clone(),
        status: stack.revision.status.clone(),
        failures: evidence.failures.iter().map(|failure| advice::finding(&case, failure)).collect(),
        blocked: evidence.tree.keys().filter_map(|id| pins::blocked(&case, id)).collect(),
        unchecked: pins::unchecked(&evidence),
        way_out: way_out::way_out(&case),
        retry: pins::retry(&case),
    })
}

/// What all advice goes by.
struct Case<'a> {
    evidence: &'a Evidence,
    policy: &'a Policy,
    profile: Option<&'a str>,
}

impl Case<'_> {
    fn command(&self, verb: &str, stack: &StackId) -> String {
        self.policy.command(verb, stack.name(), stack, [])
    }

    /// It names the stack by its ARN, so that with other credentials it cannot reach a namesake.
    fn aws_command(&self, action: &str, stack: &StackId, more: &[&str]) -> String {
        let mut words = vec!["aws", "cloudformation", action, "--stack-name", stack.as_str()];
        words.extend(["--region", stack.region()]);
        if let Some(profile) = self.profile {
            words.extend(["--profile", profile]);
        }
        words.extend(more);
        shell_command(words)
    }
}
