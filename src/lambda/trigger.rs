//! Tells the function's payloads apart.

use std::collections::BTreeSet;

use aws_lambda_events::eventbridge::EventBridgeEvent;
use aws_lambda_events::sqs::{SqsEvent, SqsMessage};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::queue::Job;
use crate::model::{Name, Phase, StackId, Status, Token};
use crate::reconcile::{Cause, Goal, Scan, Target};

pub(super) enum Trigger {
    /// From EventBridge. `job` is `None` for an event that can change nothing.
    Event {
        id: String,
        job: Option<Job>,
        write: Write,
    },
    /// From our own queue.
    Batch(Vec<SqsMessage>),
    Direct {
        goal: Goal,
        stacks: BTreeSet<String>,
        parameters: BTreeSet<Name>,
    },
    /// Left undecoded, so that a request that makes no sense can still be answered.
    Custom(Value),
}

/// What happened to the parameter that an event is about.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Write {
    Created,
    Deleted,
    /// It was overwritten, or the event is about no parameter.
    Other,
}

/// Nothing here can waive a hold, so whoever may invoke the function gains nothing by it.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Direct {
    action: Action,
    #[serde(default)]
    stacks: BTreeSet<String>,
    #[serde(default)]
    parameters: BTreeSet<Name>,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Action {
    Plan,
    Repair,
}

/// The type in aws_lambda_events rejects an event that has no description.
#[derive(Deserialize)]
struct ParameterChange {
    name: Name,
    operation: String,
    /// Present if the write failed.
    exception: Option<Value>,
}

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
struct StatusChange {
    stack_id: StackId,
    status_details: StatusDetails,
    client_request_token: Option<String>,
}

#[derive(Deserialize)]
struct StatusDetails {
    status: Status,
}

/// The error names the field at fault.
pub(super) fn decode<T: DeserializeOwned>(value: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(value).map_err(|error| error.to_string())
}

impl Trigger {
    pub fn decode(payload: Value) -> Result<Self, String> {
        let has = |key| payload.get(key).is_some();
        if has("ResponseURL") {
            Ok(Self::Custom(payload))
        } else if has("Records") {
            let batch: SqsEvent = decode(payload)?;
            let ours = |record: &SqsMessage| record.event_source.as_deref() == Some("aws:sqs");
            match batch.records.iter().all(ours) {
                true => Ok(Self::Batch(batch.records)),
                false => Err("these Records are not from SQS".into()),
            }
        } else if has("detail-type") {
            event(decode(payload)?)
        } else if has("action") {
            let Direct { action, stacks, parameters } = decode(payload)?;
            if stacks.iter().any(|stack| stack.trim().is_empty()) {
                return Err("stacks: a name is empty".into());
            }
            let goal = match action {
                Action::Plan => Goal::Plan,
                Action::Repair => Goal::Repair,
            };
            Ok(Self::Direct { goal, stacks, parameters })
        } else {
            Err(r#"expected an EventBridge event, a Custom::SsmPin request, or {"action": "plan"} or {"action": "repair"} with optional "stacks" and "parameters""#.into())
        }
    }
}

fn event(event: EventBridgeEvent) -> Result<Trigger, String> {
    let mut write = Write::Other;
    let job = match (event.source.as_str(), event.detail_type.as_str()) {
        ("aws.ssm", "Parameter Store Change") => {
            let change: ParameterChange = decode(event.detail)?;
            write = match change.operation.as_str() {
                "Create" => Write::Created,
                "Delete" => Write::Deleted,
                _ => Write::Other,
            };
            let matters = change.exception.is_none()
                && change.operation != "LabelParameterVersion"
                && change.name != Name::fingerprint_key();
            matters.then(|| Job::Parameters { names: [change.name].into() })
        }
        ("aws.cloudformation", "CloudFormation Stack Status Change") => {
            let change: StatusChange = decode(event.detail)?;
            let target = Target {
                operation: change.client_request_token.as_deref().and_then(Token::ours),
                ..Target::new(change.stack_id.as_str(), Cause::StatusEvent)
            };
            let ended = change.status_details.status.phase() != Phase::Busy;
            ended.then(|| Job::Stacks { targets: vec![target] })
        }
        (_, "Scheduled Event") => Some(Job::scan(Scan::sweep(), BTreeSet::new())),
        (source, kind) => {
            return Err(format!("{kind:?} from {source:?} is not an event for ssm-pin"));
        }
    };
    // Without an ID, nothing shows that two events are the same one.
    let id = event.id.unwrap_or_else(|| fastrand::u128(..).to_string());
    Ok(Trigger::Event { id, job, write })
}
