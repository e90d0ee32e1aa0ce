//! Slow start: how far an installation has come with one kind of repair.
//!
//! Each kind rests on assumptions about AWS, and a wrong one must not reach many stacks. So repairs
//! of a kind go one at a time until one has succeeded, and stop once two have failed.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{DAY, Millis, StackId, Token};

const FAILURES_TOLERATED: usize = 2;

/// This is a stored format: see `docs/catalog.md`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Trials {
    pub proven: bool,
    pub running: Option<Trial>,
    failures: BTreeSet<Token>,
    last_failure: Millis,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trial {
    pub stack: StackId,
    pub token: Token,
    /// When the turn was taken. The update is sent afterwards, or perhaps never.
    pub claimed: Millis,
    /// The resources that the update is expected to touch.
    pub planned: BTreeSet<String>,
    /// Touching one of these is no failure, but leaves open whether a new pin alone did it.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub tolerated: BTreeSet<String>,
    /// A random number for each visit that has taken the turn, and has not given it up.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub claims: BTreeSet<u32>,
    /// The tokens that the turn was taken with before. One of them may be the one that is sent.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub other_tokens: BTreeSet<Token>,
}

impl Trial {
    pub fn tokens(&self) -> impl Iterator<Item = &Token> {
        self.other_tokens.iter().chain([&self.token])
    }

    pub fn is_for(&self, token: &Token) -> bool {
        self.tokens().any(|own| own == token)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Standing {
    /// One has succeeded, so any number may run.
    Proven,
    /// One may be tried.
    Open,
    /// One is being tried on this stack, and the others wait.
    Trying(StackId),
    /// Too many have failed. One more is tried a day after the last.
    Failing,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrialResult {
    Succeeded,
    /// It rolled back, or touched a resource that it was not planned to.
    Failed,
    /// It was never accepted, or shows nothing either way.
    Void,
}

impl Trials {
    pub fn standing(&self, now: Millis) -> Standing {
        if self.proven {
            Standing::Proven
        } else if let Some(trial) = &self.running {
            Standing::Trying(trial.stack.clone())
        } else if self.failures.len() >= FAILURES_TOLERATED && now - self.last_failure < DAY {
            Standing::Failing
        } else {
            Standing::Open
        }
    }

    /// Two visits can take one stack's turn with different plans, and either may be the one that is
    /// sent. So the turn allows for both.
    pub fn begin(&mut self, mut trial: Trial) {
        if let Some(twin) = self.running.take() {
            trial.other_tokens.extend(twin.tokens().filter(|it| **it != trial.token).cloned());
            trial.planned.extend(twin.planned);
            trial.tolerated.extend(twin.tolerated);
            trial.claims.extend(twin.claims);
        }
        self.running = Some(trial);
    }

    /// The same result may be recorded any number of times.
    pub fn record(&mut self, token: &Token, result: TrialResult, now: Millis) {
        self.running.take_if(|trial| trial.is_for(token));
        match result {
            TrialResult::Succeeded => *self = Self { proven: true, ..Self::default() },
            TrialResult::Failed if !self.proven && !self.failures.contains(token) => {
                self.failures.insert(token.clone());
                self.last_failure = now;
            }
            TrialResult::Failed | TrialResult::Void => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_turn_that_version_0_2_0_stored_opens_whole() {
        let stored = serde_json::json!({
            "proven": false,
            "running": {
                "stack": "arn:aws:cloudformation:us-east-1:111122223333:stack/app/1",
                "token": "ssm-pin-rollout-0000000000000001-0000000000000001-ax",
                "claimed": 7,
                "planned": ["Fn"],
            },
            "failures": [],
            "last_failure": 0,
        });
        let trials: Trials = serde_json::from_value(stored.clone()).unwrap();
        assert_eq!(serde_json::to_value(trials).unwrap(), stored);
    }
}
