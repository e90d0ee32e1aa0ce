//! Properties that hold for generated templates and histories. See `docs/testing.md`.

mod editing;
mod lag;
mod prediction;
mod seeds;
mod simulation;
mod spelling;

use ssm_pin::model::{Entry, Outcome};

/// Whether the outcome is an error that says one of `phrases`. Any other could be a caught panic.
fn is_error(entry: &Entry, phrases: &[&str]) -> bool {
    let message = entry.error.as_deref().unwrap_or_default();
    entry.outcome == Outcome::Error && phrases.iter().any(|phrase| message.contains(phrase))
}
