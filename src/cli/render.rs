//! Reports, for people.

use super::page::{Page, Tone};
use crate::model::{Action, Effects, Entry, Note, NoteCode, Outcome, PinState, Report};

/// Errors are not here: they go to standard error as the run ends.
pub(super) fn report(page: &mut Page, report: &Report, title: &str) {
    for stack in report.stacks.iter().filter(|e| e.outcome != Outcome::Error) {
        entry(page, stack);
        page.blank();
    }
    let undeployable = report.stacks.iter().filter(|entry| only_lacks_inputs(entry)).count();
    let counts = [
        (report.count(Outcome::Repaired), "repaired"),
        (report.count(Outcome::Repairing), "being repaired"),
        (report.count(Outcome::Repairable), "to repair"),
        (report.count(Outcome::Held), "held"),
        (report.count(Outcome::Failed), "failed"),
        (report.count(Outcome::Error), "with errors"),
        (undeployable, "cannot be deployed"),
        (report.count(Outcome::Healthy) - undeployable, "healthy"),
    ];
    let counts = counts.iter().filter(|(count, _)| *count > 0);
    let counts: Vec<_> = counts.map(|(count, label)| format!("{count} {label}")).collect();
    let counts = if counts.is_empty() { "no stacks".into() } else { counts.join(", ") };
    let deleted = match report.stacks.iter().map(deleted_parameters).sum() {
        0 => String::new(),
        count => format!("; {} to restore", counted(count, "parameter")),
    };
    page.line(0, Tone::Strong, &format!("{title}: {counts}{deleted}."));
}

fn deleted_parameters(entry: &Entry) -> usize {
    count_notes(entry, NoteCode::OwnedMissing)
}

fn count_notes(entry: &Entry, code: NoteCode) -> usize {
    entry.notes.iter().filter(|note| note.code == code).count()
}

fn only_lacks_inputs(entry: &Entry) -> bool {
    entry.outcome == Outcome::Healthy && entry.has_note(NoteCode::InputMissing)
}

/// Such as `1 stale pin` and `2 kept values`.
fn findings(entry: &Entry) -> Vec<String> {
    let pins = |state| entry.pins.iter().filter(move |pin| pin.state == state);
    let kept = pins(PinState::Behind).filter(|pin| pin.kept.is_some()).count();
    let counts = [
        (pins(PinState::Stale).count(), "stale pin"),
        (pins(PinState::Missing).count(), "missing pin"),
        (pins(PinState::Behind).count() - kept, "older pin"),
        (kept, "kept value"),
        (entry.inputs.len(), "overwritten input"),
        (count_notes(entry, NoteCode::InputMissing), "unusable input"),
        (deleted_parameters(entry), "deleted parameter"),
    ];
    let counts = counts.into_iter().filter(|(count, _)| *count > 0);
    counts.map(|(count, noun)| counted(count, noun)).collect()
}

fn headline(page: &mut Page, entry: &Entry) {
    let (outcome, tone) = match entry.outcome {
        // Their pins are healthy, but the word would read as "nothing to do".
        _ if only_lacks_inputs(entry) => (Some("cannot be deployed".into()), Tone::Caution),
        Outcome::Healthy if deleted_parameters(entry) > 0 => (None, Tone::Caution),
        Outcome::Repairable if entry.keeps_values() => {
            (Some("repairable by keeping the deployed value".into()), Tone::Strong)
        }
        Outcome::Repaired if entry.keeps_values() => {
            (Some("repaired by keeping the deployed value".into()), Tone::Good)
        }
        outcome => (Some(outcome.to_string()), tone_of(outcome)),
    };
    let mut summary = findings(entry);
    summary.extend(outcome);
    page.line(0, tone, &format!("{}: {}", entry.name, summary.join(", ")));
}

pub(super) fn tone_of(outcome: Outcome) -> Tone {
    match outcome {
        Outcome::Healthy | Outcome::Repaired => Tone::Good,
        Outcome::Repairable | Outcome::Repairing => Tone::Strong,
        Outcome::Held => Tone::Caution,
        Outcome::Failed | Outcome::Error => Tone::Bad,
    }
}

pub(super) fn entry(page: &mut Page, entry: &Entry) {
    headline(page, entry);
    for pin in &entry.pins {
        page.line(2, Tone::Plain, &pin.to_string());
    }
    for input in &entry.inputs {
        page.line(2, Tone::Plain, &input.to_string());
    }
    effects(page, 2, &entry.effects);
    if entry.outcome == Outcome::Repairable && entry.effects.changes.is_empty() {
        page.line(2, Tone::Faint, "No resource changes.");
    }
    for hold in &entry.reasons {
        page.line(2, Tone::Plain, &format!("[{}] {}.", hold.code, hold.message));
        if let Some(excerpt) = &hold.excerpt {
            page.line(4, Tone::Faint, excerpt.expose());
        }
    }
    notes(page, &entry.notes);
    if let Some(backup) = &entry.backup {
        page.line(2, Tone::Faint, &format!("Backup: {backup}"));
    }

    let label = match entry.outcome {
        Outcome::Held => entry.purpose_of_command(),
        Outcome::Failed => "To see why",
        _ => return,
    };
    if let Some(command) = &entry.keep_command {
        page.command(2, "To unblock it and change nothing", command);
    }
    if let Some(command) = &entry.command {
        page.command(2, label, command);
    }
}

pub(super) fn effects(page: &mut Page, indent: usize, effects: &Effects) {
    for change in &effects.changes {
        let tone = match change.action {
            Action::Update => Tone::Caution,
            Action::Add => Tone::Good,
            Action::Replace | Action::Delete => Tone::Bad,
        };
        page.line(indent, tone, &change.to_string());
    }
    for output in &effects.outputs {
        page.line(indent, Tone::Caution, &format!("~ Outputs.{output}"));
    }
}

pub(super) fn notes(page: &mut Page, notes: &[Note]) {
    for note in notes {
        page.line(2, Tone::Plain, &format!("[{}] {}.", note.code, note.message));
        if let Some(command) = &note.command {
            page.command(2, "To put it back", command);
        }
    }
}

pub(super) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
