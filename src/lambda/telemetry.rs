//! The function's logs and metrics.

use std::collections::BTreeSet;
use std::fmt::Display;

use serde_json::{Value, json};

use super::notice::Announced;
use crate::model::{Entry, Millis, Outcome, Report};

/// CloudWatch takes this many values for one metric in a record.
const MAX_VALUES: usize = 100;

pub(super) fn log_as_json() {
    // Below INFO, the SDK and the runtime log whole requests.
    tracing_subscriber::fmt()
        .json()
        .flatten_event(true)
        .with_span_list(false)
        .with_max_level(tracing::Level::INFO)
        .init();
    // A panic's message can quote the text that it was working on.
    std::panic::set_hook(Box::new(|panic| {
        tracing::error!(at = panic.location().map(ToString::to_string), "panicked");
    }));
}

/// `None` leaves the field out of the log line.
fn listed(items: impl IntoIterator<Item = String>, separator: &str) -> Option<String> {
    const MAX_ITEMS: usize = 100;
    let items: Vec<_> = items.into_iter().take(MAX_ITEMS).collect();
    if items.is_empty() { None } else { Some(items.join(separator)) }
}

/// What one invocation has to show.
#[derive(Default)]
pub(super) struct Tally {
    pub report: Report,
    pub sweeps: usize,
    pub has_unsent_notices: bool,
    repaired: usize,
    held: usize,
    failed: usize,
    errors: usize,
    repair_seconds: Vec<i64>,
}

impl Tally {
    /// Several invocations can see one update end. Only the one that announces it counts it.
    pub fn count(&mut self, entry: &Entry, announced: Announced) {
        let news = announced == Announced::Now;
        match entry.outcome {
            Outcome::Repaired if news => {
                self.repaired += 1;
                self.repair_seconds.extend(entry.repair_seconds);
            }
            Outcome::Failed if news => self.failed += 1,
            Outcome::Held => self.held += 1,
            Outcome::Error => self.errors += 1,
            _ => {}
        }
        let codes: BTreeSet<_> = entry.reasons.iter().map(|hold| hold.code.to_string()).collect();
        tracing::info!(
            stack = entry.id,
            outcome = %entry.outcome,
            codes = listed(codes, ","),
            pins = listed(entry.parameter_lines(), "; "),
            changes = listed(entry.effects.lines(), "; "),
            command = entry.command,
            error = entry.error,
            "{}",
            entry.name
        );
    }

    pub fn error(&mut self, what: &str, error: &impl Display) {
        tracing::error!(%error, "{what}");
        self.errors += 1;
    }

    /// A record in CloudWatch's embedded metric format.
    pub fn metrics(&self, function_name: &str, now: Millis) -> Value {
        let mut metrics = vec![
            ("Repaired", "Count", json!(self.repaired)),
            ("Held", "Count", json!(self.held)),
            ("Failed", "Count", json!(self.failed)),
            ("Errors", "Count", json!(self.errors)),
            ("SweepsCompleted", "Count", json!(self.sweeps)),
        ];
        if let Some(seconds) = self.repair_seconds.chunks(MAX_VALUES).next() {
            metrics.push(("RepairSeconds", "Seconds", json!(seconds)));
        }
        let declared = metrics.iter().map(|(name, unit, _)| json!({"Name": name, "Unit": unit}));
        let mut record = json!({
            "_aws": {
                "Timestamp": now,
                "CloudWatchMetrics": [{
                    "Namespace": "ssm-pin",
                    "Dimensions": [["FunctionName"]],
                    "Metrics": declared.collect::<Value>(),
                }],
            },
            "FunctionName": function_name,
        });
        for (name, _, value) in metrics {
            record[name] = value;
        }
        record
    }
}
