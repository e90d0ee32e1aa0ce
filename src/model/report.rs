//! What the function returns and `--json` prints. It never holds a parameter's value.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Code, Hold, Millis, Pin, StackId, Token};

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    pub format_version: u32,
    pub stacks: Vec<Entry>,
    /// Healthy stacks with nothing to note, which `stacks` leaves out unless they were named.
    pub healthy: usize,
    /// How many of those were seen to have a pin that is behind.
    pub behind: usize,
    /// False if time ran out before every stack had been looked at, or there was no room to list all.
    pub complete: bool,
}

impl Default for Report {
    fn default() -> Self {
        Self { format_version: 1, stacks: Vec::new(), healthy: 0, behind: 0, complete: true }
    }
}

impl Report {
    pub fn count(&self, outcome: Outcome) -> usize {
        let listed = self.stacks.iter().filter(|entry| entry.outcome == outcome).count();
        if outcome == Outcome::Healthy { listed + self.healthy } else { listed }
    }

    pub fn absorb(&mut self, other: Self) {
        self.stacks.extend(other.stacks);
        self.healthy += other.healthy;
        self.behind += other.behind;
        self.complete &= other.complete;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Outcome {
    /// No pin needs to move.
    #[default]
    Healthy,
    /// Nothing holds the repair, but it was only planned.
    Repairable,
    Held,
    /// Our update is running.
    Repairing,
    /// Our update completed, and the template read back has no stale or missing pin.
    Repaired,
    /// Our update did not complete.
    Failed,
    /// Something could not be read, understood or sent.
    Error,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Entry {
    pub name: String,
    /// The ARN, unless the stack was asked for by name and could not be read.
    pub id: String,
    pub outcome: Outcome,
    /// The pins that are not current.
    pub pins: Vec<PinReport>,
    /// The overwrites to be rolled out that the stack reads with no pin.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub inputs: Vec<InputReport>,
    #[serde(flatten)]
    pub effects: Effects,
    pub reasons: Vec<Hold>,
    pub notes: Vec<Note>,
    /// What a person would run next.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
    /// What would unblock a held stack without changing anything, where that would work.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub keep_command: Option<String>,
    /// The `ClientRequestToken` of our update.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub operation: Option<Token>,
    /// From the write of the parameter to the end of our update.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub repair_seconds: Option<i64>,
    /// Where the templates were saved before the update.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub backup: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// Its lists have been cut short.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub abridged: bool,
}

impl Entry {
    /// `stack` is a name or an ARN.
    pub fn new(stack: &str, outcome: Outcome) -> Self {
        let id = StackId::parse(stack);
        Self {
            name: id.as_ref().map_or(stack, StackId::name).to_owned(),
            id: stack.to_owned(),
            outcome,
            ..Self::default()
        }
    }

    /// When the earliest of the versions that it moves to was written.
    pub fn first_write(&self) -> Option<Millis> {
        let pins = self.pins.iter().filter_map(|pin| pin.to);
        pins.chain(self.inputs.iter().map(|input| input.to)).map(|to| to.time).min()
    }

    /// Whether it was found unable to be deployed, as opposed to only lacking a new value.
    pub fn is_blocked(&self) -> bool {
        self.pins.iter().any(|pin| matches!(pin.state, PinState::Stale | PinState::Missing))
            || self.reasons.iter().any(|hold| hold.code == Code::StackState)
    }

    /// Whether the repair points a reference at a copy of its deployed value.
    pub fn keeps_values(&self) -> bool {
        self.pins.iter().any(|pin| pin.kept.is_some() && pin.needs_attention())
    }

    /// A line for each parameter that the repair is about.
    pub fn parameter_lines(&self) -> Vec<String> {
        let pins = self.pins.iter().filter(|pin| pin.needs_attention()).map(ToString::to_string);
        pins.chain(self.inputs.iter().map(ToString::to_string)).collect()
    }

    /// How to introduce the command of a stack that is held or repairable.
    pub fn purpose_of_command(&self) -> &'static str {
        if self.reasons.iter().any(|hold| hold.code == Code::StackState) {
            "For the way out"
        } else if self
            .reasons
            .iter()
            .any(|hold| hold.waiver().is_none() && hold.code != Code::Permissions)
        {
            "Once that is put right"
        } else if self.command.as_ref().is_some_and(|it| it.contains("--source TEMPLATE")) {
            "To go ahead, with your template's file in place of TEMPLATE"
        } else {
            "To go ahead"
        }
    }

    pub fn has_note(&self, code: NoteCode) -> bool {
        self.notes.iter().any(|note| note.code == code)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PinState {
    /// It matches, and is the latest version.
    Current,
    /// It matches, but a newer version exists.
    Behind,
    /// Its version is gone or has another time, and the parameter exists.
    Stale,
    /// The parameter, or the version that the author chose, does not exist.
    Missing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum ValueChange {
    Unchanged,
    Changed,
    /// The old version is gone and left no fingerprint, or the value is encrypted.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PinReport {
    /// Any part that was built from another parameter's value is written as `${Key}`.
    pub parameter: String,
    pub state: PinState,
    /// `VERSION:EPOCH_MS`, or the version alone where CloudFormation stored no time.
    pub from: String,
    /// Set if the repair moves this pin.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub to: Option<Pin>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub value: Option<ValueChange>,
    /// The copy of its deployed value that the stack reads, or that the repair has it read.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub kept: Option<String>,
}

impl PinReport {
    /// False for a pin that is behind and stays there.
    pub fn needs_attention(&self) -> bool {
        self.to.is_some() || self.state != PinState::Behind
    }
}

/// `/app/key  v1 (2021-11-29) -> v2 (2022-08-19), value changed`
impl fmt::Display for PinReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}  ", self.parameter)?;
        match (Pin::parse(&self.from), self.to) {
            (Some(from), Some(to)) => write!(f, "{}", from.moving_to(to))?,
            (Some(from), None) => write!(f, "{}", from.dated())?,
            (None, _) => write!(f, "v{}", self.from)?,
        }
        match (self.value, &self.kept) {
            (Some(value), _) => write!(f, ", value {value}"),
            (None, Some(copy)) => write!(f, ", value kept in {copy}"),
            (None, None) => write!(f, ", {}", self.state),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct InputReport {
    pub parameter: String,
    pub to: Pin,
}

impl fmt::Display for InputReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}  -> {}, read with no pin", self.parameter, self.to.dated())
    }
}

/// Displayed as Terraform's sign for it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
pub enum Action {
    #[strum(to_string = "~")]
    Update,
    /// Certain for a create-only property, possible for a conditionally create-only one.
    #[strum(to_string = "-/+")]
    Replace,
    /// A condition switches it on.
    #[strum(to_string = "+")]
    Add,
    /// A condition switches it off, or may.
    #[strum(to_string = "-")]
    Delete,
}

/// All that a repair changes.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Effects {
    pub changes: Vec<Change>,
    /// The Outputs that change.
    pub outputs: Vec<String>,
}

impl Effects {
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty() && self.outputs.is_empty()
    }

    /// A line for each resource and Output.
    pub fn lines(&self) -> Vec<String> {
        let outputs = self.outputs.iter().map(|output| format!("~ Outputs.{output}"));
        self.changes.iter().map(ToString::to_string).chain(outputs).collect()
    }

    pub fn are_within(&self, approved: &Self) -> bool {
        self.changes.iter().all(|change| approved.changes.contains(change))
            && self.outputs.iter().all(|output| approved.outputs.contains(output))
    }
}

/// What the repair does to one resource.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    pub resource: String,
    #[serde(rename = "type")]
    pub kind: String,
    pub action: Action,
    /// Such as `Environment.Variables.API_KEY`.
    pub properties: Vec<String>,
}

/// `-/+ Orders  TableName forces replacement`
impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const SHOWN: usize = 4;
        write!(f, "{} {} ", self.action, self.resource)?;
        for (index, property) in self.properties.iter().take(SHOWN).enumerate() {
            match (index, self.action) {
                (0, Action::Replace) => write!(f, " {property} forces replacement")?,
                (0, _) => write!(f, " {property}")?,
                _ => write!(f, ", {property}")?,
            }
        }
        match self.properties.len().saturating_sub(SHOWN) {
            0 => Ok(()),
            more => write!(f, " and {more} more"),
        }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum NoteCode {
    /// Traffic goes through a Lambda version or an API stage, which keeps the old value.
    NotLive,
    /// An updated resource reads its secrets again.
    SecretReread,
    /// The stack's own `AWS::SSM::Parameter` was deleted outside CloudFormation.
    OwnedMissing,
    /// The stack's own `AWS::SSM::Parameter` no longer has its declared value.
    OwnedEdited,
    /// A parameter that the stack reads with no pin is missing, or of the wrong type.
    InputMissing,
    /// What the owner's next deploy will change, now that the deployed value has been kept.
    NextDeploy,
    /// The kept value is what the live resources agree on, with no fingerprint to confirm it.
    KeptUnproven,
    /// Whoever deploys next has to be able to read the copy.
    CopyAccess,
    /// Why the deployed values were not kept.
    NotKept,
    /// `--latest` does not move a Secrets Manager reference.
    SecretsUnmoved,
}

/// Something worth knowing that holds nothing.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Note {
    pub code: NoteCode,
    /// The logical ID that it concerns, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    pub message: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub command: Option<String>,
}

impl Note {
    pub fn new(code: NoteCode, message: impl Into<String>) -> Self {
        Self { code, resource: None, message: message.into(), command: None }
    }

    pub fn on(code: NoteCode, resource: &str, message: impl Into<String>) -> Self {
        Self { resource: Some(resource.to_owned()), ..Self::new(code, message) }
    }
}
