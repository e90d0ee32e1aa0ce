//! Tells people what happened, once, in words they can act on.

use std::fmt::Write;

use super::Function;
use crate::aws;
use crate::model::{Code, Entry, NoteCode, Outcome, StackId, digest};
use crate::reconcile::{Cause, Next, Visit};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Announced {
    Now,
    Earlier,
    /// It calls for no notice.
    Never,
}

struct Notice {
    headline: &'static str,
    /// What makes it the same notice as an earlier one.
    identity: Vec<String>,
}

impl Function {
    /// A notice is marked after it is sent, so a crash between the two repeats it and never loses it.
    pub(super) async fn announce(&self, visit: &Visit) -> Result<Announced, aws::Error> {
        let (Some(entry), Some(id)) = (visit.entry(), StackId::parse(&visit.target.stack)) else {
            return Ok(Announced::Never);
        };
        let Some(notice) = Notice::about(entry, visit) else {
            return Ok(Announced::Never);
        };
        let (catalog, identity) = (self.engine.catalog.as_ref(), digest(&notice.identity));
        // If the bucket cannot say, better twice than never.
        if let Some(catalog) = catalog
            && catalog.was_announced(&id, &identity).await.unwrap_or(false)
        {
            return Ok(Announced::Earlier);
        }
        if let Some(topic) = &self.config.topic_arn {
            let (name, headline) = (id.name(), notice.headline);
            let rest = format!("{headline} ({} {})", id.account(), id.region());
            // A stack's name alone can be longer than a subject.
            let room = aws::MAX_SUBJECT.saturating_sub("ssm-pin:  ".len() + rest.len());
            let subject = format!("ssm-pin: {name:.room$} {rest}");
            let text = notice.text(entry, &id);
            self.engine.aws.publish(topic, &subject, &text).await?;
        }
        if let Some(catalog) = catalog
            && let Err(error) = catalog.mark_announced(&id, &identity).await
        {
            tracing::warn!(stack = entry.id, %error, "its notice may be sent again");
        }
        Ok(Announced::Now)
    }
}

impl Notice {
    fn about(entry: &Entry, visit: &Visit) -> Option<Self> {
        let sweeping = visit.target.cause == Cause::Sweep;
        let needs_person = visit.next == Next::NeedsPerson;
        let lost = entry.notes.iter().filter(|note| note.code == NoteCode::OwnedMissing);
        let headline = match entry.outcome {
            Outcome::Repaired => "was repaired",
            Outcome::Failed => "failed its repair",
            Outcome::Held if sweeping || needs_person => "is held",
            Outcome::Repairable => "needs a repair",
            Outcome::Error if needs_person => "cannot be handled",
            // A deleted parameter is often back in a moment.
            Outcome::Healthy if sweeping && entry.has_note(NoteCode::OwnedMissing) => {
                "has lost a parameter"
            }
            _ => return None,
        };
        let mut identity = vec![entry.outcome.to_string()];
        match entry.operation.as_ref().filter(|_| entry.outcome != Outcome::Error) {
            Some(token) => identity.push(token.to_string()),
            None => {
                let pins = entry.pins.iter().filter(|pin| pin.needs_attention());
                identity.extend(
                    pins.map(|pin| {
                        format!("{} {}", pin.parameter.trim_start_matches('/'), pin.from)
                    }),
                );
                // `backlog` comes and goes with the trigger, while the stack stays as it was.
                let codes = entry.reasons.iter().map(|hold| hold.code);
                let codes = codes.filter(|code| *code != Code::Backlog);
                identity.extend(codes.map(|code| code.to_string()));
                identity.extend(lost.map(|note| note.message.clone()));
                identity.dedup();
            }
        }
        Some(Self { headline, identity })
    }

    fn text(&self, entry: &Entry, id: &StackId) -> String {
        /// Keeps a notice readable, and far below SNS's limit.
        const MAX_LINES: usize = 20;
        let meaning = match entry.outcome {
            Outcome::Repaired => "It can be deployed again. There is nothing to do.",
            Outcome::Failed => "It cannot be deployed, and ssm-pin will not try again by itself.",
            Outcome::Held => "Its deploys may fail until it is repaired. Nothing was changed.",
            Outcome::Repairable => "The repair is safe, but the mode says only to report it.",
            Outcome::Error => "If it has a stale pin, it has to be repaired by hand.",
            _ => "Whatever reads the parameter will fail.",
        };
        let mut text = format!(
            "Stack {} {}. {meaning}\n\nAccount: {}\nRegion:  {}\nStack:   {id}\n",
            id.name(),
            self.headline,
            id.account(),
            id.region()
        );
        let mut section = |title: &str, lines: Vec<String>| {
            if !lines.is_empty() {
                let more = lines.len().saturating_sub(MAX_LINES);
                let more = (more > 0).then(|| format!("and {more} more"));
                let lines: Vec<_> = lines.into_iter().take(MAX_LINES).chain(more).collect();
                let _ = write!(text, "\n{title}:\n  {}\n", lines.join("\n  "));
            }
        };
        let pins = entry.pins.iter().filter(|pin| pin.needs_attention());
        let reasons = entry.reasons.iter();
        let commands = entry.notes.iter().filter_map(|note| note.command.clone());
        section("Pins", pins.map(ToString::to_string).collect());
        section("Changes", entry.effects.changes.iter().map(ToString::to_string).collect());
        section("Why", reasons.map(|hold| format!("{}: {}", hold.code, hold.message)).collect());
        section("Error", entry.error.iter().cloned().collect());
        section("Notes", entry.notes.iter().map(|note| note.message.clone()).collect());
        section("Templates before the update", entry.backup.iter().cloned().collect());
        section(
            "To unblock it and change nothing, run",
            entry.keep_command.iter().cloned().collect(),
        );
        section("Run", entry.command.iter().cloned().chain(commands).collect());
        text
    }
}
