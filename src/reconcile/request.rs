//! What every trigger becomes: which stacks, under what policy, whether to wait, by when.

use std::collections::BTreeSet;
use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tokio::sync::RwLock;
use tokio::time::Instant;
use wildmatch::WildMatch;

use crate::model::{Effects, Name, Record, RepairKind, StackId, Token};
use crate::plan::{Policy, Thoroughness};

/// With the default quiet period, five minutes. After that a status event or a sweep takes over.
pub(super) const MAX_ATTEMPTS: u32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    Plan,
    Repair,
    /// Say how each stack depends on the request's parameters, or with none, which it uses.
    Usage,
    /// Also say what recreating each would do.
    Forecast,
}

impl Goal {
    pub(super) fn is_about_usage(self) -> bool {
        matches!(self, Self::Usage | Self::Forecast)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Wait {
    /// Queued work: whatever is pending will bring the stack back.
    Never,
    ForOurUpdates,
    /// Also wait out other people's operations.
    ForEverything,
}

#[derive(Clone)]
pub struct Request {
    pub goal: Goal,
    pub policy: Policy,
    /// The parameters that the trigger is about, if any.
    pub parameters: BTreeSet<Name>,
    /// A stack that a scan passes over: the one that sent the request.
    pub except: Option<StackId>,
    pub wait: Wait,
    pub deadline: Option<Instant>,
    /// How far past the deadline a slow stack may go.
    pub overrun: Option<Instant>,
    /// No visit starts while more urgent work holds this.
    pub yields_to: Option<Arc<RwLock<()>>>,
    /// For a scan that is not a sweep.
    pub thoroughness: Thoroughness,
}

impl Request {
    /// About every stack, with no deadline, and waiting for everything.
    pub fn new(goal: Goal, policy: Policy) -> Self {
        Self {
            goal,
            policy,
            parameters: BTreeSet::new(),
            except: None,
            wait: Wait::ForEverything,
            deadline: None,
            overrun: None,
            yields_to: None,
            thoroughness: Thoroughness::Thorough,
        }
    }

    /// Waits for more urgent work first. False if it is too late by then.
    pub(super) async fn may_start_a_visit(&self) -> bool {
        if let Some(priority) = &self.yields_to {
            drop(priority.read().await);
        }
        !self.is_late()
    }

    /// Whether a stack with this record is among those asked about.
    pub(super) fn is_about(&self, record: &Record) -> bool {
        let is_used = |name| {
            record.mentions(name) || (self.goal.is_about_usage() && record.reads_at_run_time(name))
        };
        self.parameters.is_empty() || self.parameters.iter().any(is_used)
    }

    /// Whether only the names that stacks use are wanted, which most records have.
    pub(super) fn lists_everything(&self) -> bool {
        self.goal == Goal::Usage && self.parameters.is_empty()
    }

    pub fn is_late(&self) -> bool {
        self.deadline.is_some_and(|at| Instant::now() >= at)
    }
}

/// Why a stack is looked at. Of several causes, the last listed counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Cause {
    /// A scan came to it. It matters if it uses one of the request's parameters, or there are none.
    Scanned,
    StatusEvent,
    Sweep,
    /// It uses a parameter that changed.
    Dependent,
    /// Someone named it. The request's parameters narrow this as they do a scan.
    Named,
}

/// One stack to look at. It travels in queue messages.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Target {
    /// A name or an ARN.
    pub stack: String,
    pub cause: Cause,
    /// An update of ours whose result is wanted.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub operation: Option<Token>,
    #[serde(default)]
    pub attempts: u32,
    /// It cannot be deployed, so it goes before stacks that only lack a new value.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_blocked: bool,
    /// It has had most of a slice, and that was not enough.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_slow: bool,
    /// It was last found waiting for its turn at this kind of repair.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub turn: Option<RepairKind>,
    /// The changes that a person has seen and confirmed. No others are made.
    #[serde(skip)]
    pub approved: Option<Effects>,
    /// It is looked at because it is nested in a stack that was named.
    #[serde(skip)]
    pub is_descendant: bool,
}

impl Target {
    pub fn new(stack: &str, cause: Cause) -> Self {
        Self {
            stack: stack.to_owned(),
            cause,
            operation: None,
            attempts: 0,
            is_blocked: false,
            is_slow: false,
            turn: None,
            approved: None,
            is_descendant: false,
        }
    }

    pub(super) fn descendant(stack: &StackId) -> Self {
        Self { is_descendant: true, ..Self::new(stack.as_str(), Cause::Scanned) }
    }

    /// Whether the stacks nested in it are to be looked at too. Once a person has confirmed a plan,
    /// it has them all.
    pub(super) fn names_its_descendants(&self) -> bool {
        (self.cause == Cause::Named || self.is_descendant) && self.approved.is_none()
    }

    /// The stacks that someone gave by name or ARN, each once.
    pub fn named<'a>(stacks: impl IntoIterator<Item = &'a String>) -> Vec<Self> {
        let stacks: BTreeSet<_> = stacks.into_iter().collect();
        stacks.into_iter().map(|stack| Self::new(stack, Cause::Named)).collect()
    }

    pub fn name(&self) -> &str {
        self.stack.split('/').nth(1).unwrap_or(&self.stack)
    }

    /// The next attempt, if it has one left.
    pub fn again(&self) -> Option<Self> {
        let attempts = self.attempts + 1;
        (attempts < MAX_ATTEMPTS).then(|| Self { attempts, ..self.clone() })
    }

    /// Makes one look do for two reasons to look at the same stack.
    pub fn merge(&mut self, later: Self) {
        self.cause = self.cause.max(later.cause);
        self.operation = later.operation.or(self.operation.take());
        self.attempts = self.attempts.min(later.attempts);
        self.is_blocked |= later.is_blocked;
        self.is_slow |= later.is_slow;
        // `None` sorts first: any other reason to look is a reason not to wait.
        self.turn = self.turn.min(later.turn);
    }
}

/// The stacks that may be touched, by name.
#[derive(Clone, Debug, Default)]
pub struct Scope {
    /// Empty is all.
    pub include: Vec<WildMatch>,
    pub exclude: Vec<WildMatch>,
}

impl Scope {
    pub fn includes(&self, name: &str) -> bool {
        let matches = |globs: &[WildMatch]| globs.iter().any(|glob| glob.matches(name));
        (self.include.is_empty() || matches(&self.include)) && !matches(&self.exclude)
    }
}

/// The catalog stores this text, to know which stacks its last full scan covered.
impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [include, exclude] = [&self.include, &self.exclude]
            .map(|globs| Vec::from_iter(globs.iter().map(WildMatch::pattern)).join(","));
        write!(f, "stacks={include} exclude={exclude}")
    }
}
