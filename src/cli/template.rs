//! `template`.

use std::fs::OpenOptions;
use std::io::{self, IsTerminal, Write};
use std::path::Path;

use serde_json::json;

use super::page::{self, Page, Tone};
use super::session::Session;
use super::{Exit, Failure, args, render};
use crate::model::{NoteCode, OUR_PATH, Outcome};
use crate::plan::{self, Occasion, Policy};
use crate::reconcile::Copies;

const ADVICE: &str = "To use it, update the stack directly: a change set would fail on the old \
                      pins. Keep the current value of every stack parameter.";

pub(super) async fn write(session: &Session, options: &args::Template) -> Result<Exit, Failure> {
    // Whoever uploads it brings their own bucket.
    let policy = Policy { has_bucket: true, ..session.policy(&options.terms)? };
    let question = |facts: &_| {
        let verdict = plan::plan(facts, &policy, &Occasion::default())?;
        Ok((verdict.entry(facts), verdict.corrected_template(facts)?))
    };
    let (entry, corrected) = session.engine.ask(&options.stack, &policy, question).await?;
    let entry = entry.ok_or_else(|| Failure::new("the stack has switched ssm-pin off"))?;
    if let Some(corrected) = &corrected
        && let Copies::Taken = session.engine.make_copies(&corrected.copies).await?
    {
        return Err(Failure::new("someone has just put another value where a copy was to go"));
    }
    let text = corrected.as_ref().map(|corrected| corrected.text.as_str());

    let mut summary = Page::aside();
    render::entry(&mut summary, &entry);
    match (text, &options.output) {
        (None, _) => summary.line(0, Tone::Strong, "No template was written."),
        (Some(_), None) => summary.line(0, Tone::Strong, ADVICE),
        (Some(text), Some(path)) => {
            let name = path.display();
            save(path, text).map_err(|error| Failure(format!("{name}: {error}")))?;
            summary.line(0, Tone::Strong, &format!("Wrote {name}. {ADVICE}"))
        }
    };
    if text.is_some() && entry.outcome == Outcome::Held {
        summary.line(
            0,
            Tone::Caution,
            "Nothing will stop that update: read the holds above first.",
        );
    }
    let copies = corrected.as_ref().map_or(0, |corrected| corrected.copies.len());
    if copies > 0 {
        let values = render::counted(copies, "kept value");
        summary.line(0, Tone::Plain, &format!("It reads {values}, now in place under {OUR_PATH}."));
    }
    if copies > 0 && entry.has_note(NoteCode::KeptUnproven) {
        let text = "Only `ssm-pin repair --keep` stops an update whose copy is wrong: an upload by \
                    hand would deploy it.";
        summary.line(0, Tone::Caution, text);
    }
    summary.eprint();

    let printed = if options.output.is_none() { text } else { None };
    if session.json {
        page::print_json(&json!({"format_version": 1, "stacks": [entry], "template": printed}))?;
    } else if let Some(text) = printed {
        let obeyed = |c: char| page::is_unprintable(c) && !"\t\r\n".contains(c);
        let shown = io::stdout().is_terminal().then(|| text.replace(obeyed, "\u{fffd}"));
        page::delivered(io::stdout().write_all(shown.as_deref().unwrap_or(text).as_bytes()))?;
    }
    Ok(match entry.outcome {
        Outcome::Healthy | Outcome::Repairable => Exit::Done,
        _ => Exit::Outstanding,
    })
}

/// A processed template can hold values, so a new file is the user's alone.
fn save(path: &Path, text: &str) -> io::Result<()> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.write(true).create(true).truncate(true).open(path)?.write_all(text.as_bytes())
}
