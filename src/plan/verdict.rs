//! What the planner concludes about a stack, and how the report puts it.

use super::update::Draft;
use super::{Answer, Facts};
use crate::model::{
    Code, Effects, Entry, Hold, InputReport, KeptCopy, Millis, Note, Outcome, PinReport, Token,
    Update,
};

pub enum Verdict {
    /// The stack has switched ssm-pin off.
    Off,
    /// Nothing has to move.
    Healthy(Findings),
    OurOperation(OurOperation),
    /// Only time can help, so the repair has not been worked out.
    Waiting(Stopped),
    /// Nothing has to move, but the stack that was asked about is in a state that blocks deploys.
    Broken(Stopped),
    Held(Box<Held>),
    /// Nothing holds the repair.
    Ready(Box<Ready>),
}

/// The state of the stack's pins and parameters, whatever is done about it.
#[derive(Clone, Default)]
pub struct Findings {
    pub pins: Vec<PinReport>,
    pub inputs: Vec<InputReport>,
    pub notes: Vec<Note>,
}

pub enum OurOperation {
    Running(Token),
    Failed {
        token: Token,
        command: String,
    },
    /// It completed, and the template read back has no stale or missing pin.
    Verified {
        token: Token,
        ended: Millis,
        findings: Findings,
    },
}

/// Holds that stand before any repair.
pub struct Stopped {
    pub findings: Findings,
    pub holds: Vec<Hold>,
    pub command: String,
}

pub struct Held {
    pub findings: Findings,
    pub effects: Effects,
    pub holds: Vec<Hold>,
    pub command: String,
    pub keep_command: Option<String>,
    pub(super) draft: Draft,
}

pub struct Ready {
    pub findings: Findings,
    pub effects: Effects,
    pub command: String,
    /// Its template has been written and checked.
    pub update: Update,
    /// False if the mode says only to report it.
    pub may_be_sent: bool,
}

/// A template to be uploaded by hand, and the copies that must exist by then.
pub struct Corrected {
    pub text: String,
    pub copies: Vec<KeptCopy>,
}

impl Verdict {
    /// `None` for a stack that has asked to be left out of reports.
    pub fn entry(&self, facts: &Facts) -> Option<Entry> {
        let entry = |outcome| Entry::new(facts.stack.id.as_str(), outcome);
        let with_findings = |outcome, findings: &Findings| Entry {
            pins: findings.pins.clone(),
            inputs: findings.inputs.clone(),
            notes: findings.notes.clone(),
            ..entry(outcome)
        };
        Some(match self {
            Self::Off => return None,
            Self::Healthy(findings) => with_findings(Outcome::Healthy, findings),
            Self::OurOperation(OurOperation::Running(token)) => {
                Entry { operation: Some(token.clone()), ..entry(Outcome::Repairing) }
            }
            Self::OurOperation(OurOperation::Failed { token, command }) => Entry {
                operation: Some(token.clone()),
                command: Some(command.clone()),
                ..entry(Outcome::Failed)
            },
            Self::OurOperation(OurOperation::Verified { token, findings, .. }) => Entry {
                operation: Some(token.clone()),
                ..with_findings(Outcome::Repaired, findings)
            },
            Self::Waiting(stopped) | Self::Broken(stopped) => Entry {
                reasons: stopped.holds.clone(),
                command: Some(stopped.command.clone()),
                ..with_findings(Outcome::Held, &stopped.findings)
            },
            Self::Held(held) => Entry {
                effects: held.effects.clone(),
                reasons: held.holds.clone(),
                command: Some(held.command.clone()),
                keep_command: held.keep_command.clone(),
                ..with_findings(Outcome::Held, &held.findings)
            },
            Self::Ready(ready) => Entry {
                effects: ready.effects.clone(),
                command: Some(ready.command.clone()),
                ..with_findings(Outcome::Repairable, &ready.findings)
            },
        })
    }

    /// The template for someone who will upload it by hand. A held stack has one too, unless the
    /// text itself would be wrong.
    pub fn corrected_template(&self, facts: &Facts) -> Answer<Option<Corrected>> {
        let spoils = |hold: &Hold| matches!(hold.code, Code::MissingParameter | Code::QuestionMark);
        match self {
            Self::Ready(ready) => {
                let Update { template, copies, .. } = &ready.update;
                Ok(Some(Corrected { text: template.clone(), copies: copies.clone() }))
            }
            Self::Held(held) if !held.holds.iter().any(spoils) => {
                let (text, copies) = (held.draft.template(facts)?, held.draft.copies().to_vec());
                Ok(Some(Corrected { text, copies }))
            }
            _ => Ok(None),
        }
    }
}
