//! Decides what people have to hear of, and sees that they hear it once.

mod text;

use std::collections::BTreeSet;

use super::Function;
use crate::aws;
use crate::model::{Awaits, Code, DAY, Entry, Millis, NoteCode, Outcome, StackId, digest};
use crate::reconcile::{Cause, Next, Visit};

/// A stack that stays blocked is announced again after so long.
const REMINDER: Millis = 7 * DAY;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Announced {
    Now,
    Earlier,
    /// It calls for no notice.
    Never,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum News {
    Repaired,
    Failed,
    Held,
    /// The repair is safe, but the mode says only to report it.
    Repairable,
    Error,
    /// A parameter that it reads with no pin is gone, or of the wrong type.
    InputMissing,
    /// A parameter that is one of its resources is gone.
    OwnedMissing,
}

impl News {
    fn of(visit: &Visit, entry: &Entry) -> Option<Self> {
        // A deleted parameter is often back in a moment. By the next sweep it is news.
        let has_lasted = visit.target.cause == Cause::Sweep;
        let is_stuck = match visit.next {
            Next::NeedsPerson => true,
            Next::TryAgain => visit.follow_up().is_none(),
            Next::Await(Awaits::Turn(_)) | Next::AwaitOurUpdate { .. } | Next::Done => false,
            Next::Await(Awaits::Descendants) => has_lasted && visit.follow_up().is_none(),
            Next::Await(_) => has_lasted,
        };
        match entry.outcome {
            Outcome::Repaired => Some(Self::Repaired),
            Outcome::Failed => Some(Self::Failed),
            Outcome::Held if is_stuck => Some(Self::Held),
            Outcome::Repairable => Some(Self::Repairable),
            Outcome::Error if is_stuck => Some(Self::Error),
            Outcome::Healthy if has_lasted && entry.has_note(NoteCode::InputMissing) => {
                Some(Self::InputMissing)
            }
            Outcome::Healthy if has_lasted && entry.has_note(NoteCode::OwnedMissing) => {
                Some(Self::OwnedMissing)
            }
            _ => None,
        }
    }

    /// Whether it is worth saying again, for as long as it stays so.
    fn calls_for_reminders(self, entry: &Entry) -> bool {
        match self {
            Self::Held | Self::Repairable => entry.is_blocked(),
            Self::Error | Self::InputMissing => true,
            Self::Repaired | Self::Failed | Self::OwnedMissing => false,
        }
    }
}

/// What makes it the same notice as an earlier one.
fn identity(entry: &Entry) -> String {
    let mut parts = vec![entry.outcome.to_string()];
    if let Some(token) = &entry.operation
        && entry.outcome != Outcome::Error
    {
        parts.push(token.to_string());
        return digest(parts);
    }
    for pin in entry.pins.iter().filter(|pin| pin.needs_attention()) {
        parts.push(format!("{} {}", pin.parameter.trim_start_matches('/'), pin.from));
    }
    parts.extend(entry.inputs.iter().map(|input| input.parameter.clone()));
    // `backlog` comes and goes with the trigger, while the stack stays as it was.
    let codes: BTreeSet<_> = entry.reasons.iter().map(|hold| hold.code).collect();
    parts.extend(codes.iter().filter(|code| **code != Code::Backlog).map(ToString::to_string));
    for note in &entry.notes {
        if matches!(note.code, NoteCode::OwnedMissing | NoteCode::InputMissing) {
            parts.push(note.message.clone());
        }
    }
    // Such as "ListImports failed". The rest can differ at every try.
    parts.extend(entry.error.as_ref().and_then(|error| error.split(':').next()).map(String::from));
    parts.dedup();
    digest(parts)
}

impl Function {
    /// A notice is marked after it is sent, so a crash between the two repeats it and never loses it.
    pub(super) async fn announce(&self, visit: &Visit) -> Result<Announced, aws::Error> {
        let (Some(entry), Some(id)) = (visit.entry(), StackId::parse(&visit.target.stack)) else {
            return Ok(Announced::Never);
        };
        let Some(news) = News::of(visit, entry) else {
            return Ok(Announced::Never);
        };
        let (catalog, aws) = (self.engine.catalog.as_ref(), &self.engine.aws);
        let identity = identity(entry);
        // If the bucket cannot say, better twice than never.
        if let Some(catalog) = catalog
            && let Ok(Some(announced)) = catalog.announced_at(&id, &identity).await
            && !(news.calls_for_reminders(entry) && aws.now() - announced >= REMINDER)
        {
            return Ok(Announced::Earlier);
        }

        if let Some(catalog) = catalog
            && matches!(news, News::Repaired | News::Failed)
            && let Err(error) = catalog.log_repair(&id, entry).await
        {
            tracing::warn!(stack = entry.id, %error, "`ssm-pin status` will not list its repair");
        }
        if let Some(topic) = &self.config.topic_arn {
            let outcome = entry.outcome.to_string();
            let attributes = [
                ("outcome", outcome.as_str()),
                ("stack", id.name()),
                ("account", id.account()),
                ("region", id.region()),
            ];
            let (subject, body) = (text::subject(news, &id), text::body(news, entry, &id));
            aws.publish(topic, &subject, &body, &attributes).await?;
        }
        if let Some(catalog) = catalog
            && let Err(error) = catalog.mark_announced(&id, &identity, aws.now()).await
        {
            tracing::warn!(stack = entry.id, %error, "its notice may be sent again");
        }
        Ok(Announced::Now)
    }
}
