//! Who is asking for a plan, and on what terms.

use std::collections::BTreeSet;
use std::sync::Arc;

use wildmatch::WildMatch;

use super::{Keeping, Overwrites};
use crate::model::{Effects, Millis, Name, Pin, Stack, StackId, Token, Waiver, shell_command};
use crate::template::Template;

/// Strictest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::EnumString)]
#[strum(serialize_all = "kebab-case")]
pub enum Mode {
    /// A stack's choice: say and do nothing. CloudFormation reads an unquoted `off` as a boolean.
    #[strum(serialize = "off", serialize = "false")]
    Off,
    Report,
    /// The function's choice: repair only the stacks that declare `Mode: repair`.
    OptIn,
    Repair,
}

impl Mode {
    /// Reads the `Mode` of a `Custom::SsmPin`.
    pub fn of_stack(text: &str) -> Result<Self, &'static str> {
        match text.parse() {
            Ok(Self::OptIn) | Err(_) => Err("expected off, report or repair"),
            Ok(mode) => Ok(mode),
        }
    }

    /// Reads `SSM_PIN_MODE`.
    pub fn of_installation(text: &str) -> Result<Self, &'static str> {
        match text.parse() {
            Ok(Self::Off) | Err(_) => Err("expected repair, opt-in or report"),
            Ok(mode) => Ok(mode),
        }
    }
}

#[derive(Clone)]
pub enum Actor {
    Function {
        mode: Mode,
        /// What its own role may update, in stacks that have no service role.
        resource_types: Vec<WildMatch>,
    },
    /// A person at the command line, or their pipeline.
    Operator {
        /// The owner's own template, and its path as given.
        source: Option<(String, Arc<Template>)>,
        /// Options such as `--profile` that a suggested command has to repeat.
        options: Vec<String>,
    },
}

#[derive(Clone)]
pub struct Policy {
    pub actor: Actor,
    pub allow: Vec<Waiver>,
    pub overwrites: Overwrites,
    pub keeping: Keeping,
    /// How long a stack's parameters must have been left alone.
    pub quiet: Millis,
    /// `--expect`: the digest of the versions that the waivers were given for.
    pub expected: Option<String>,
    pub has_bucket: bool,
}

impl Policy {
    /// The command's, with no option given.
    pub fn operator() -> Self {
        Self {
            actor: Actor::Operator { source: None, options: Vec::new() },
            allow: Vec::new(),
            overwrites: Overwrites::None,
            keeping: Keeping::Never,
            quiet: 0,
            expected: None,
            has_bucket: false,
        }
    }

    pub(super) fn mode_for(&self, declared: Option<Mode>) -> Mode {
        match (&self.actor, declared) {
            (Actor::Operator { .. }, _) => Mode::Repair,
            (Actor::Function { mode: Mode::OptIn, .. }, _) => declared.unwrap_or(Mode::Report),
            (Actor::Function { mode, .. }, _) => declared.map_or(*mode, |own| own.min(*mode)),
        }
    }

    /// Whether CloudFormation would update `stack` with the function's own role.
    pub(super) fn lends_own_role(&self, stack: &Stack) -> bool {
        !self.is_operator() && !stack.has_service_role
    }

    /// Whether the function's own role may update this type.
    pub(super) fn role_covers(&self, kind: &str) -> bool {
        match &self.actor {
            Actor::Function { resource_types, .. } => {
                resource_types.iter().any(|t| t.matches(kind))
            }
            Actor::Operator { .. } => true,
        }
    }

    /// For the stacks nested in one that was named. What was given for that one alone is left out.
    pub fn for_descendants(&self) -> Self {
        let mut policy = self.clone();
        if let Actor::Operator { source, .. } = &mut policy.actor {
            *source = None;
        }
        if policy.expected.take().is_some() {
            policy.allow.clear();
        }
        policy
    }

    pub fn is_operator(&self) -> bool {
        matches!(self.actor, Actor::Operator { .. })
    }

    pub fn source(&self) -> Option<&Template> {
        match &self.actor {
            Actor::Operator { source, .. } => source.as_ref().map(|(_, template)| &**template),
            Actor::Function { .. } => None,
        }
    }

    /// `ssm-pin VERB SUBJECT`, for the account and region that `stack` is in.
    pub fn command(
        &self,
        verb: &str,
        subject: &str,
        stack: &StackId,
        more: impl IntoIterator<Item = String>,
    ) -> String {
        let mut words = vec!["ssm-pin", verb, subject, "--region", stack.region()];
        words.extend(["--account", stack.account()]);
        if let Actor::Operator { options, .. } = &self.actor {
            words.extend(options.iter().map(String::as_str));
        }
        let more: Vec<_> = more.into_iter().collect();
        words.extend(more.iter().map(String::as_str));
        shell_command(words)
    }
}

/// What is particular to one look at one stack.
#[derive(Clone, Debug, Default)]
pub struct Occasion {
    /// Nobody asked: a sweep or a status event came across the stack.
    pub unprompted: bool,
    /// Someone asked about this very stack, or the one that it is nested in.
    pub is_named: bool,
    /// If the stack is only waiting for something, it will be looked at again.
    pub will_return: bool,
    /// An update of ours whose result is wanted.
    pub operation: Option<Token>,
    /// The changes that a person has seen and confirmed. No others are made.
    pub approved: Option<Effects>,
    pub form: Form,
    /// Pins that CloudFormation has just refused as not matching.
    pub mismatched: BTreeSet<(Name, Pin)>,
    /// It has just refused an update that kept values.
    pub copies_were_refused: bool,
}

/// How to write the update, after CloudFormation has refused the plain form.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Form {
    /// It does not take times as input.
    pub untimed: bool,
    /// It sees no change unless some resource's `Metadata` changes.
    pub marked: bool,
}
