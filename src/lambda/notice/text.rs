//! What a notice says. Its reader may just have been woken by it.

use std::fmt::Write;

use super::News;
use crate::aws;
use crate::model::{Code, Entry, NoteCode, StackId};

/// Keeps a notice readable, and far below SNS's limit.
const MAX_LINES: usize = 20;

fn headline(news: News) -> &'static str {
    match news {
        News::Repaired => "was repaired",
        News::Failed => "failed its repair",
        News::Held => "is held",
        News::Repairable => "needs a repair",
        News::Error => "could not be checked or repaired",
        News::InputMissing => "cannot be deployed",
        News::OwnedMissing => "has lost a parameter",
    }
}

pub(super) fn subject(news: News, id: &StackId) -> String {
    let rest = format!("{} ({} {})", headline(news), id.account(), id.region());
    // A stack's name alone can be longer than a subject.
    let room = aws::MAX_SUBJECT.saturating_sub("ssm-pin:  ".len() + rest.len());
    format!("ssm-pin: {:.room$} {rest}", id.name())
}

fn meaning(news: News, entry: &Entry) -> String {
    const GIVEN_UP: &str = "The update did not complete, and ssm-pin will not try again by itself.";
    let state = if entry.is_blocked() {
        "It cannot be deployed until it is repaired."
    } else {
        "It can be deployed, but does not have a parameter's new value."
    };
    match news {
        News::Repaired if entry.has_note(NoteCode::InputMissing) => {
            "It still cannot be deployed, because of another parameter: see the notes.".into()
        }
        News::Repaired if entry.has_note(NoteCode::NotLive) => {
            "It can be deployed, but the new value is not live yet: see the notes.".into()
        }
        News::Repaired if entry.keeps_values() => {
            "It can be deployed again. It still runs on the old value, and nothing was changed: its \
             next deploy takes the new one."
                .into()
        }
        News::Repaired => "It can be deployed. There is nothing to do.".into(),
        News::Failed if entry.is_blocked() => format!("It still cannot be deployed. {GIVEN_UP}"),
        News::Failed => GIVEN_UP.into(),
        News::Held => format!("{state} Nothing was changed."),
        News::Repairable => format!("{state} The repair is safe, but the mode says only to report it."),
        News::Error => {
            "ssm-pin could not check or repair it, and cannot until this error is put right.".into()
        }
        News::InputMissing => "Any deploy that still reads this parameter will fail.".into(),
        News::OwnedMissing => "Whatever reads the parameter will fail.".into(),
    }
}

pub(super) fn body(news: News, entry: &Entry, id: &StackId) -> String {
    let mut text = format!(
        "Stack {} {}. {}\n\nAccount: {}\nRegion:  {}\nStack:   {id}\n",
        id.name(),
        headline(news),
        meaning(news, entry),
        id.account(),
        id.region()
    );
    let mut section = |title: &str, mut lines: Vec<String>| {
        if lines.len() > MAX_LINES {
            let more = lines.split_off(MAX_LINES).len();
            lines.push(format!("and {more} more"));
        }
        if !lines.is_empty() {
            let _ = write!(text, "\n{title}:\n  {}\n", lines.join("\n  "));
        }
    };
    let changes_title = match news {
        News::Repaired => "Changed",
        News::Failed => "It was to change",
        _ => "The repair would change",
    };
    let reasons = entry.reasons.iter().map(|hold| format!("[{}] {}", hold.code, hold.message));
    section("Parameters", entry.parameter_lines());
    section(changes_title, entry.effects.lines());
    section("Why it is held", reasons.collect());
    section("Error", entry.error.iter().cloned().collect());
    section("Notes", entry.notes.iter().map(|note| note.message.clone()).collect());
    section("Templates before the update", entry.backup.iter().cloned().collect());

    // The harmless commands come first.
    let restores = entry.notes.iter().filter_map(|note| note.command.clone());
    section("To put the parameter back", restores.collect());
    section("To unblock it and change nothing", entry.keep_command.iter().cloned().collect());
    section(&command_title(news, entry), entry.command.iter().cloned().collect());
    text
}

/// It says what the command's waivers give up, since it may be pasted with the rest unread.
fn command_title(news: News, entry: &Entry) -> String {
    let purpose = match news {
        News::Failed => "To see why",
        _ => entry.purpose_of_command(),
    };
    if !entry.command.as_ref().is_some_and(|command| command.contains("--allow")) {
        return purpose.to_owned();
    }
    let mut costs = Vec::new();
    if let Some(resources) = held_for(entry, Code::Replacement) {
        costs.push(format!("REPLACES or DELETES {resources}"));
    }
    if let Some(resources) = held_for(entry, Code::Drifted) {
        costs.push(format!("UNDOES any change made by hand to {resources}"));
    }
    if entry.reasons.iter().any(|hold| hold.code == Code::Placeholder) {
        costs.push("DEPLOYS the stand-in".to_owned());
    }
    if entry.reasons.iter().any(|hold| hold.code == Code::PendingChangeSet) {
        costs.push("VOIDS the change set".to_owned());
    }
    if costs.is_empty() {
        purpose.to_owned()
    } else {
        format!("{purpose} (this {})", costs.join(", and "))
    }
}

/// The resources with this hold, by name if they are few.
fn held_for(entry: &Entry, code: Code) -> Option<String> {
    const NAMED: usize = 5;
    let holds = entry.reasons.iter().filter(|hold| hold.code == code);
    let resources: Vec<_> = holds.filter_map(|hold| hold.resource.as_deref()).collect();
    match resources.len() {
        0 => None,
        1..=NAMED => Some(resources.join(", ")),
        count => Some(format!("{count} resources")),
    }
}
