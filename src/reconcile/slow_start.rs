//! Has repairs of an unproven kind take turns, across invocations. [`Trials`] has the rules.
//!
//! The stored state says only whose turn it is. How that turn ended is read from the stack's own
//! events by whoever asks next, so a lost event or a crash leaves nobody waiting.

use std::collections::BTreeSet;

use super::observe::Observation;
use super::{Engine, Error};
use crate::aws::{Kind, Written};
use crate::model::{
    History, Millis, OperationState, Phase, RepairKind, Standing, Token, Trial, TrialResult,
    Trials, Update,
};

/// A turn whose update has not appeared after so long was taken by an invocation that died.
const LEASE: Millis = 2 * 60 * 1000;
/// Each lost race means that another invocation has moved things on.
const MAX_RACES: usize = 5;

pub(super) enum Turn {
    /// The kind is proven, or this is the command.
    NotNeeded,
    Taken,
    /// Another stack has it, or too many have failed.
    Wait(Standing),
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Lease {
    /// Its time is up, and no update has appeared.
    Lapsed,
    /// It is in force or has done its work, or there is none.
    InOrder,
}

impl Engine {
    /// A turn that has lapsed counts as free. Clearing it is left to whoever takes the next, so
    /// that a look at a held stack writes nothing.
    pub(super) async fn standing(&self, kind: RepairKind) -> Result<Standing, Error> {
        let mut lease = Lease::InOrder;
        let catching_up = self.revise_trials(kind, async |trials| {
            lease = self.catch_up(trials, LEASE).await?;
            Ok(())
        });
        let mut trials = catching_up.await?;
        if lease == Lease::Lapsed {
            trials.running = None;
        }
        Ok(trials.standing(self.aws.now()))
    }

    /// `is_waived` if the plan has gone past `unproven`. Otherwise a second failure may be news to it.
    pub(super) async fn take_turn(
        &self,
        update: &Update,
        claim: u32,
        is_waived: bool,
    ) -> Result<Turn, Error> {
        if !self.is_function {
            return Ok(Turn::NotNeeded);
        }
        let ours = Trial {
            stack: update.stack.clone(),
            token: update.token.clone(),
            claimed: self.aws.now(),
            planned: update.touches.clone(),
            tolerated: update.tolerated.clone(),
            claims: [claim].into(),
            other_tokens: BTreeSet::new(),
        };
        let trials = self.revise_trials(update.kind, async |trials| {
            if trials.running.as_ref().is_some_and(|turn| ours.claimed - turn.claimed >= LEASE)
                && self.catch_up(trials, LEASE).await? == Lease::Lapsed
            {
                trials.running = None;
            }
            let is_ours = match trials.standing(ours.claimed) {
                Standing::Open => true,
                Standing::Trying(stack) => stack == ours.stack,
                Standing::Failing => is_waived,
                Standing::Proven => false,
            };
            if is_ours {
                trials.begin(ours.clone());
            }
            Ok(())
        });
        Ok(match trials.await?.standing(ours.claimed) {
            Standing::Proven => Turn::NotNeeded,
            Standing::Trying(stack) if stack == ours.stack => Turn::Taken,
            other => Turn::Wait(other),
        })
    }

    /// Frees the turn at once if no update was accepted after all, and no other visit to the stack
    /// may be about to send one. Otherwise the lease does.
    pub(super) async fn give_up_turn(&self, kind: RepairKind, claim: u32) {
        let freeing = self.revise_trials(kind, async |trials| {
            if let Some(running) = &mut trials.running
                && running.claims.remove(&claim)
                && running.claims.is_empty()
                && self.catch_up(trials, 0).await? == Lease::Lapsed
            {
                trials.running = None;
            }
            Ok(())
        });
        if let Err(error) = freeing.await {
            tracing::warn!(%error, "other repairs may wait two minutes for their turn");
        }
    }

    /// Counts an update that has ended, whoever sent it.
    pub(super) async fn count_trial(&self, observation: &Observation, token: &Token) {
        let facts = &observation.facts;
        let (true, Some(kind), Ok(history)) = (self.is_function, token.kind(), facts.history())
        else {
            return;
        };
        let counting = self.revise_trials(kind, async |trials| {
            let result = match &trials.running {
                Some(running) if running.is_for(token) => result_of_turn(history, token, running),
                // The command's. Its report lists less than a turn does, so a surprise may be none.
                _ => {
                    let entry = self.backups.entry(&facts.stack.id, token).await;
                    let changes = entry.into_iter().flat_map(|entry| entry.effects.changes);
                    let planned = changes.map(|change| change.resource).collect();
                    result_of(history, token, &planned, |_| true)
                }
            };
            if let Some(result) = result {
                trials.record(token, result, self.aws.now());
            }
            Ok(())
        });
        if let Err(error) = counting.await {
            tracing::warn!(%error, "the result of a repair was not recorded");
        }
    }

    /// Records the result of the running trial, if there is one and it has ended.
    async fn catch_up(&self, trials: &mut Trials, lease: Millis) -> Result<Lease, Error> {
        let Some(trial) = trials.running.clone() else {
            return Ok(Lease::InOrder);
        };
        let (now, stack) = (self.aws.now(), &trial.stack);
        let is_leased = now - trial.claimed < lease;
        let history = async {
            // Much cheaper than its events, and usually enough.
            if is_leased && self.aws.phase(stack.as_str()).await? == Phase::Busy {
                return Ok(History::default());
            }
            self.aws.history(stack, Some(&trial.token)).await
        };
        let history = match history.await {
            Ok(history) => history,
            Err(error) if error.kind == Kind::Transient => return Err(error.into()),
            // A stack that cannot be read must not keep the turn for ever.
            Err(_) => History::default(),
        };
        if let Some(sent) = trial.tokens().find(|token| history.find(token).is_some()) {
            if let Some(result) = result_of_turn(&history, sent, &trial) {
                trials.record(sent, result, now);
            }
        } else if !is_leased {
            return Ok(Lease::Lapsed);
        }
        Ok(Lease::InOrder)
    }

    /// Reads, revises and writes back, unless someone else has written meanwhile. With no bucket,
    /// this process's memory is all there is.
    async fn revise_trials(
        &self,
        kind: RepairKind,
        mut revise: impl AsyncFnMut(&mut Trials) -> Result<(), Error>,
    ) -> Result<Trials, Error> {
        let mut remembered = self.trials.lock().await;
        let remembered = remembered.entry(kind).or_default();
        if remembered.proven {
            return Ok(remembered.clone());
        }
        let Some(catalog) = self.own_catalog() else {
            revise(remembered).await?;
            return Ok(remembered.clone());
        };
        for _ in 0..MAX_RACES {
            let (stored, edition) = catalog.trials(kind).await?;
            let mut trials = stored.clone();
            if !trials.proven {
                revise(&mut trials).await?;
            }
            if trials == stored
                || catalog.store_trials(kind, &trials, edition).await? == Written::Yes
            {
                *remembered = trials.clone();
                return Ok(trials);
            }
        }
        Err(Error::Restless)
    }
}

fn result_of_turn(history: &History, token: &Token, trial: &Trial) -> Option<TrialResult> {
    result_of(history, token, &trial.planned, |id| trial.tolerated.contains(id))
}

/// `None` unless the update has ended.
fn result_of(
    history: &History,
    token: &Token,
    planned: &BTreeSet<String>,
    is_tolerated: impl Fn(&String) -> bool,
) -> Option<TrialResult> {
    let unplanned = || history.touched_by(token).filter(|id| !planned.contains(*id));
    Some(match history.find(token)?.state {
        OperationState::Running => return None,
        OperationState::Failed | OperationState::Imported => TrialResult::Failed,
        OperationState::Deployed if !unplanned().all(is_tolerated) => TrialResult::Failed,
        OperationState::Deployed if unplanned().next().is_some() || token.is_vacuous() => {
            TrialResult::Void
        }
        OperationState::Deployed => TrialResult::Succeeded,
    })
}
