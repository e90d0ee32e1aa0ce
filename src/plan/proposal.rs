//! One way of repairing a stack, worked out and judged.

use super::inputs::Inputs;
use super::pins::Pins;
use super::repair::Repair;
use super::update::Draft;
use super::{Answer, Context, Findings, Held, Mode, Ready, Stop, Verdict, command, holds, notes};
use crate::model::{Code, Effects, Hold, InputReport, NoteCode};

pub(super) struct Proposal {
    pub findings: Findings,
    pub effects: Effects,
    /// Those that nobody has waived.
    pub holds: Vec<Hold>,
    pub command: String,
    /// The command that would keep the deployed values instead, if that would work.
    pub keep_command: Option<String>,
    /// It replaces or deletes something, or may.
    pub destroys: bool,
    /// A value that the repair is about reaches a resource or an Output.
    pub rolls_out: bool,
    pub draft: Draft,
}

impl Proposal {
    /// `standing` are the notes on the stack as it is.
    pub fn new(context: &Context, pins: &Pins, standing: &Findings) -> Answer<Self> {
        let facts = context.facts;
        let inputs = Inputs::gather(context, pins)?;
        let repair = Repair::work_out(context, pins, &inputs)?;
        let mut holds = holds::all(context, &repair)?;
        let command = command::go_ahead(context, &repair, &holds);
        holds.retain(|hold| !context.is_waived(hold));

        let mut notes = standing.notes.clone();
        // Where there is a repair to make, these are among its holds.
        notes.retain(|note| note.code != NoteCode::InputMissing);
        notes.extend(notes::of_repair(facts, &repair));
        let overwritten = inputs.overwritten.iter();
        let overwritten =
            overwritten.map(|(name, to)| InputReport { parameter: facts.label(name), to: *to });
        Ok(Self {
            findings: Findings { pins: pins.report(facts), inputs: overwritten.collect(), notes },
            effects: repair.impact.effects(),
            holds,
            command,
            keep_command: None,
            destroys: repair.impact.resources.values().any(|affected| affected.is_destroyed()),
            rolls_out: repair.impact.has_wanted_changes(),
            draft: repair.draft,
        })
    }

    pub fn is_held_for(&self, code: Code) -> bool {
        self.holds.iter().any(|hold| hold.code == code)
    }

    /// Whether it will go ahead with nobody deciding anything.
    pub fn needs_nobody(&self) -> bool {
        self.holds.iter().all(|hold| hold.awaits.is_some())
    }

    pub fn into_verdict(self, context: &Context) -> Answer<Verdict> {
        let Self { findings, effects, holds, command, keep_command, draft, .. } = self;
        if !holds.is_empty() {
            let held = Held { findings, effects, holds, command, keep_command, draft };
            return Ok(Verdict::Held(Box::new(held)));
        }
        if let Some(approved) = &context.occasion.approved
            && !effects.are_within(approved)
        {
            let reason = "the repair would now change more than was confirmed; run it again";
            return Err(Stop::Refused(reason.into()));
        }
        let (update, may_be_sent) = (draft.finish(context)?, context.mode() == Mode::Repair);
        Ok(Verdict::Ready(Box::new(Ready { findings, effects, command, update, may_be_sent })))
    }
}
