//! Reports, for people.

use super::page::{Page, Tone};
use crate::model::{Action, Effects, Entry, Note, NoteCode, Outcome, PinState, Report};

/// Errors are not here: they go to standard error as the run ends.
pub(super) fn report(page: &mut Page, report: &Report, title: &str) {
    for stack in report.stacks.iter().filter(|e| e.outcome != Outcome::Error) {
        entry(page, stack);
        page.blank();
    }
    let counts = [
        (Outcome::Repaired, "repaired"),
        (Outcome::Repairing, "being repaired"),
        (Outcome::Repairable, "to repair"),
        (Outcome::Held, "held"),
        (Outcome::Failed, "failed"),
        (Outcome::Error, "with errors"),
        (Outcome::Healthy, "healthy"),
    ];
    let counts = counts.iter().map(|(outcome, label)| (report.count(*outcome), label));
    let counts: Vec<_> = counts
        .filter(|(count, _)| *count > 0)
        .map(|(count, label)| format!("{count} {label}"))
        .collect();
    let counts = if counts.is_empty() { "no stacks".into() } else { counts.join(", ") };
    let deleted = match report.stacks.iter().map(deleted_parameters).sum() {
        0 => String::new(),
        count => format!("; {} to restore", counted(count, "parameter")),
    };
    page.line(0, Tone::Strong, &format!("{title}: {counts}{deleted}."));
}

fn deleted_parameters(entry: &Entry) -> usize {
    let codes = entry.notes.iter().map(|note| note.code);
    codes.filter(|code| *code == NoteCode::OwnedMissing).count()
}

pub(super) fn entry(page: &mut Page, entry: &Entry) {
    let mut summary = Vec::new();
    for (state, adjective) in
        [(PinState::Stale, "stale"), (PinState::Missing, "missing"), (PinState::Behind, "older")]
    {
        match entry.pins.iter().filter(|pin| pin.state == state).count() {
            0 => {}
            count => summary.push(counted(count, &format!("{adjective} pin"))),
        }
    }
    // Its pins are healthy, but the word would read as "nothing to do".
    let deleted = deleted_parameters(entry);
    summary.push(match entry.outcome {
        Outcome::Healthy if deleted > 0 => counted(deleted, "deleted parameter"),
        outcome => outcome.to_string(),
    });
    let tone = match entry.outcome {
        Outcome::Healthy if deleted > 0 => Tone::Caution,
        Outcome::Healthy | Outcome::Repaired => Tone::Good,
        Outcome::Repairable | Outcome::Repairing => Tone::Strong,
        Outcome::Held => Tone::Caution,
        Outcome::Failed | Outcome::Error => Tone::Bad,
    };
    page.line(0, tone, &format!("{}: {}", entry.name, summary.join(", ")));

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
