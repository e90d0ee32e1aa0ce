//! Reasons not to update a stack, and who may overrule each.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use strum::IntoEnumIterator;

use super::{RepairKind, Secret};

/// `docs/holds.md` explains each.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
    strum::EnumIter,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Code {
    Busy,
    Settling,
    MissingParameter,
    StackState,
    ParameterType,
    StackPolicy,
    ExportInUse,
    TooLarge,
    WouldFail,
    ChangedValue,
    Replacement,
    Stateful,
    Drifted,
    Placeholder,
    SideEffect,
    QuestionMark,
    Nested,
    Managed,
    PendingChangeSet,
    RollbackTriggers,
    Backlog,
    Unproven,
    Permissions,
    FailedBefore,
}

/// What lets a held repair go ahead.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    /// It clears without anyone deciding anything.
    Itself,
    /// Its cause has to be removed: the update would fail.
    Never,
    /// Any waiver.
    Waiver,
    /// Only a waiver that a person gives on the command line.
    Operator,
}

impl Code {
    pub fn release(self) -> Release {
        match self {
            Self::Busy | Self::Settling | Self::MissingParameter => Release::Itself,
            Self::StackState
            | Self::ParameterType
            | Self::StackPolicy
            | Self::ExportInUse
            | Self::TooLarge
            | Self::WouldFail
            | Self::Permissions => Release::Never,
            Self::ChangedValue
            | Self::Replacement
            | Self::Drifted
            | Self::Placeholder
            | Self::SideEffect
            | Self::QuestionMark
            | Self::Nested
            | Self::Managed
            | Self::PendingChangeSet
            | Self::RollbackTriggers
            | Self::Backlog
            | Self::Unproven => Release::Waiver,
            Self::Stateful | Self::FailedBefore => Release::Operator,
        }
    }

    /// Whether a repair that changed no value could be free of it.
    pub fn can_come_from_a_value(self) -> bool {
        match self {
            Self::MissingParameter
            | Self::ParameterType
            | Self::StackPolicy
            | Self::ExportInUse
            | Self::WouldFail
            | Self::ChangedValue
            | Self::Replacement
            | Self::Stateful
            | Self::Drifted
            | Self::Placeholder
            | Self::Nested
            | Self::Permissions => true,
            Self::Busy
            | Self::Settling
            | Self::StackState
            | Self::TooLarge
            | Self::SideEffect
            | Self::QuestionMark
            | Self::Managed
            | Self::PendingChangeSet
            | Self::RollbackTriggers
            | Self::Backlog
            | Self::Unproven
            | Self::FailedBefore => false,
        }
    }

    pub fn can_be_waived(self) -> bool {
        matches!(self.release(), Release::Waiver | Release::Operator)
    }
}

/// What will clear a hold with nobody deciding anything. Of several, the first listed comes first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Awaits {
    /// The end of someone else's operation, on the stack or its root.
    Operation,
    /// The stack's parameters being left alone for the quiet period.
    Quiet,
    /// The creation of a missing parameter, whose event will bring the stack back.
    Parameter,
    /// The end of another stack's repair, which is the first of this kind.
    Turn(RepairKind),
    /// The repair of a stack nested in it.
    Descendants,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Hold {
    pub code: Code,
    /// The logical ID of the resource or Output it concerns, if any.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub resource: Option<String>,
    pub message: String,
    #[serde(skip)]
    pub awaits: Option<Awaits>,
    /// The template's text around the cause. Only the command shows it, as templates can hold values.
    #[serde(skip)]
    pub excerpt: Option<Secret>,
}

impl Hold {
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, resource: None, message: message.into(), awaits: None, excerpt: None }
    }

    pub fn until(self, awaits: Awaits) -> Self {
        Self { awaits: Some(awaits), ..self }
    }

    pub fn on(code: Code, resource: &str, message: impl Into<String>) -> Self {
        Self { resource: Some(resource.to_owned()), ..Self::new(code, message) }
    }

    /// The narrowest waiver that lifts this hold.
    pub fn waiver(&self) -> Option<Waiver> {
        if !self.code.can_be_waived() || self.awaits.is_some() {
            return None;
        }
        Some(Waiver { code: self.code, resource: self.resource.clone() })
    }
}

/// `CODE` or `CODE:LogicalId`. One exists only for a code that can be waived.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Waiver {
    code: Code,
    resource: Option<String>,
}

impl Waiver {
    /// Reads a waiver that will apply with nobody watching.
    pub fn unattended(text: &str) -> Result<Self, String> {
        let waiver: Self = text.parse()?;
        match waiver.code.release() {
            Release::Operator => {
                Err(format!("{} can be waived only with `ssm-pin repair --allow`", waiver.code))
            }
            _ => Ok(waiver),
        }
    }

    pub fn for_every_resource(&self) -> Self {
        Self { code: self.code, resource: None }
    }

    pub fn covers(&self, hold: &Hold) -> bool {
        self.code == hold.code
            && hold.awaits.is_none()
            && (self.resource.is_none() || self.resource == hold.resource)
    }
}

impl FromStr for Waiver {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (code, resource) = match text.split_once(':') {
            Some((code, resource)) => (code, Some(resource.to_owned())),
            None => (text, None),
        };
        match code.parse::<Code>() {
            Ok(_) if resource.as_deref() == Some("") => {
                Err(format!("{text:?} has no logical ID after the colon"))
            }
            Ok(code) if code.can_be_waived() => Ok(Self { code, resource }),
            Ok(code) => Err(format!("{code} cannot be waived: remove its cause")),
            Err(_) => {
                let codes = Code::iter().filter(|code| code.can_be_waived());
                let codes: Vec<_> = codes.map(|code| code.to_string()).collect();
                Err(format!("{code:?} is not one of {}", codes.join(", ")))
            }
        }
    }
}

impl fmt::Display for Waiver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.resource {
            Some(resource) => write!(f, "{}:{resource}", self.code),
            None => self.code.fmt(f),
        }
    }
}
