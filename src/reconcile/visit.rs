//! One stack, from reading it to starting its repair.
//!
//! A visit reads the stack, plans, and sends the update if the plan is ready. When CloudFormation
//! refuses it, or the stack has moved meanwhile, the visit starts over with what it has learnt.

use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;

use super::observe::Observation;
use super::slow_start::Turn;
use super::{Cause, Coverage, Engine, Error, Found, Goal, Next, Request, Target, Visit, Wait};
use crate::aws::{Kind, Refusal, Sent};
use crate::model::{Awaits, Code, Entry, Outcome, RepairKind, StackId, Standing, Token};
use crate::plan::{self, Fact, Held, Need, Occasion, OurOperation, Verdict};

/// Enough for each of CloudFormation's possible refusals, and a few races besides.
const MAX_PLANS: u32 = 7;
const PAUSE: Duration = Duration::from_millis(500);

/// What a visit has established so far. It outlives an error.
pub(super) struct Visiting {
    pub target: Target,
    /// `None` until the stack has been read.
    pub coverage: Option<Coverage>,
    /// The plan that is being carried out.
    pub applying: Option<Entry>,
    pub children: Vec<StackId>,
    /// The kind whose turn has been taken for it.
    turn: Option<RepairKind>,
    /// Tells that from another visit's claim to the same turn.
    claim: u32,
}

impl Engine {
    /// One stack's error, even a panic, is only that stack's. `sent` is the plan of our update, if
    /// this process sent it.
    pub(super) async fn visit(
        &self,
        request: &Request,
        target: Target,
        sent: Option<&Entry>,
    ) -> Visit {
        let request = if target.is_descendant {
            &Request { policy: request.policy.for_descendants(), ..request.clone() }
        } else {
            request
        };
        let _alone = self.stack_locks.lock(target.name()).await;
        let mut visiting = Visiting {
            target,
            coverage: None,
            applying: None,
            children: Vec::new(),
            turn: None,
            claim: fastrand::u32(..),
        };
        let work = AssertUnwindSafe(Box::pin(self.plan_and_apply(request, &mut visiting, sent)));
        let result = work.catch_unwind().await.unwrap_or(Err(Error::Panicked));

        let Visiting { target, coverage, applying, children, turn, claim } = visiting;
        if let Some(kind) = turn
            && !matches!(result, Ok((_, Next::AwaitOurUpdate { replaces: Some(_) })))
        {
            self.give_up_turn(kind, claim).await;
        }
        match result {
            Ok((found, next)) => Visit {
                target,
                found,
                next,
                coverage: coverage.unwrap_or(Coverage::Covered),
                children,
            },
            Err(error) => {
                let coverage = coverage.unwrap_or_else(|| Coverage::after(&error));
                Visit { children, ..Visit::failed(target, applying, &error, coverage) }
            }
        }
    }

    async fn plan_and_apply(
        &self,
        request: &Request,
        visiting: &mut Visiting,
        sent: Option<&Entry>,
    ) -> Result<(Found, Next), Error> {
        if let Some(kind) = visiting.target.turn.take()
            && matches!(self.standing(kind).await?, Standing::Trying(_))
        {
            return Ok((Found::Nothing, Next::Await(Awaits::Turn(kind))));
        }
        let mut occasion = Occasion {
            operation: visiting.target.operation.clone(),
            approved: visiting.target.approved.clone(),
            ..Occasion::default()
        };
        let (mut last_error, mut refused_keep) = (Error::Restless, None);
        for attempt in 0..MAX_PLANS {
            (visiting.coverage, visiting.applying) = (None, None);
            let Some(mut observation) = self.read(request, visiting).await? else {
                return Ok((Found::Nothing, Next::Done));
            };
            if request.goal.is_about_usage() {
                return Ok((self.usage(request, &mut observation).await?, Next::Done));
            }

            // Reading the stack may have shown that it uses one of the request's parameters.
            let cause = visiting.target.cause;
            occasion.unprompted = matches!(cause, Cause::StatusEvent | Cause::Sweep);
            occasion.will_return = request.wait == Wait::Never && cause != Cause::Sweep;
            occasion.is_named = cause == Cause::Named || visiting.target.is_descendant;
            observation.resumes = visiting.target.is_slow;
            observation.sought = occasion.operation.clone();
            let verdict = self.plan_in_turn(request, &occasion, &mut observation, visiting).await?;
            let Some(entry) = self.describe(&verdict, &observation, sent).await else {
                return Ok((Found::Nothing, Next::Done));
            };
            let update = match verdict {
                Verdict::Ready(ready) if ready.may_be_sent && request.goal == Goal::Repair => {
                    ready.update
                }
                Verdict::Held(held)
                    if self.mistook_a_deploy_for_drift(&held, &observation).await? =>
                {
                    continue;
                }
                other => {
                    if let (Some(refused), Verdict::Held(_)) = (&refused_keep, &other) {
                        self.remember_refused_keep(request, refused, &mut observation).await?;
                    }
                    return Ok((Found::Verdict(entry), Next::after(&other)));
                }
            };

            let entry = visiting.applying.insert(entry);
            match self.apply(&mut observation, &update, entry).await {
                Ok(Sent::Started) => {
                    let entry =
                        Entry { outcome: Outcome::Repairing, command: None, ..entry.clone() };
                    let next = Next::AwaitOurUpdate { replaces: Some(update.revision) };
                    return Ok((Found::Verdict(entry), next));
                }
                Ok(Sent::Refused(refusal)) => {
                    if update.kind == RepairKind::Keep {
                        refused_keep = Some(occasion.clone());
                    }
                    match adapt(&mut occasion, refusal)? {
                        Replan::InAnotherForm => continue,
                        Replan::AfterAPause => refused_keep = None,
                    }
                }
                // It may have been accepted all the same. The next look will find it if so.
                Err(error) if error.kind() == Kind::Transient => last_error = error,
                Err(error) => return Err(error),
            }
            occasion.operation = Some(update.token);
            tokio::time::sleep(PAUSE * attempt).await;
        }
        Err(last_error)
    }

    /// A verdict that is to be acted on comes with its turn, where slow start calls for one.
    async fn plan_in_turn(
        &self,
        request: &Request,
        occasion: &Occasion,
        observation: &mut Observation,
        visiting: &mut Visiting,
    ) -> Result<Verdict, Error> {
        let planning = |facts: &_| plan::plan(facts, &request.policy, occasion);
        let mut verdict = self.decide(observation, planning).await?;
        if let Some(token) = &occasion.operation {
            self.count_trial(observation, token).await;
        }
        // Having to wait can lead to a repair of another kind, which needs a turn of its own.
        for _ in 0..MAX_PLANS {
            let Verdict::Ready(ready) = &verdict else {
                return Ok(verdict);
            };
            if !ready.may_be_sent || request.goal != Goal::Repair {
                return Ok(verdict);
            }
            let kind = ready.update.kind;
            if let Some(other) = visiting.turn.take_if(|taken| *taken != kind) {
                self.give_up_turn(other, visiting.claim).await;
            }
            let is_waived = matches!(observation.facts.standing(kind), Ok(Standing::Failing));
            match self.take_turn(&ready.update, visiting.claim, is_waived).await? {
                Turn::NotNeeded => return Ok(verdict),
                Turn::Taken => {
                    visiting.turn = Some(kind);
                    return Ok(verdict);
                }
                Turn::Wait(standing) => {
                    observation.facts.learn(Need::Standing(kind), Fact::Standing(standing));
                    verdict = self.decide(observation, planning).await?;
                }
            }
        }
        Err(Error::Restless)
    }

    /// A deploy between reading the template and reading a resource looks just like drift.
    async fn mistook_a_deploy_for_drift(
        &self,
        held: &Held,
        observation: &Observation,
    ) -> Result<bool, Error> {
        if !held.holds.iter().any(|hold| hold.code == Code::Drifted) {
            return Ok(false);
        }
        let planned = &observation.facts.stack;
        let now = self.aws.stack(planned.id.as_str()).await?;
        Ok(now.is_none_or(|now| now.revision != planned.revision))
    }

    /// The report's entry. Once an update has begun, the stack no longer shows what it changed, so
    /// that is taken from its plan.
    async fn describe(
        &self,
        verdict: &Verdict,
        observation: &Observation,
        sent: Option<&Entry>,
    ) -> Option<Entry> {
        let entry = verdict.entry(&observation.facts)?;
        let Some(token) = &entry.operation else {
            return Some(entry);
        };
        let Some(mut planned) = self.plan_of(token, observation, sent).await else {
            return Some(entry);
        };
        if let Verdict::OurOperation(OurOperation::Verified { ended, .. }) = verdict {
            planned.repair_seconds = planned.first_write().map(|at| (ended - at).max(0) / 1000);
        }
        Some(Entry { outcome: entry.outcome, command: entry.command, ..planned })
    }

    async fn plan_of(
        &self,
        token: &Token,
        observation: &Observation,
        sent: Option<&Entry>,
    ) -> Option<Entry> {
        match sent {
            Some(sent) if sent.operation.as_ref() == Some(token) => Some(sent.clone()),
            _ => self.backups.entry(&observation.facts.stack.id, token).await,
        }
    }
}

enum Replan {
    /// The same update has to be written differently.
    InAnotherForm,
    /// Something has changed, and reads may not show it at once.
    AfterAPause,
}

/// Takes a refusal into account for the next plan, or fails if no plan can get past it.
fn adapt(occasion: &mut Occasion, refusal: Refusal) -> Result<Replan, Error> {
    match refusal {
        Refusal::TimesRejected if !occasion.form.untimed => {
            occasion.form.untimed = true;
            Ok(Replan::InAnotherForm)
        }
        Refusal::NoChanges if !occasion.form.marked => {
            occasion.form.marked = true;
            Ok(Replan::InAnotherForm)
        }
        Refusal::CopyUnreadable if !occasion.copies_were_refused => {
            occasion.copies_were_refused = true;
            Ok(Replan::InAnotherForm)
        }
        Refusal::TimesRejected => Err(Error::Refused(format!(
            "CloudFormation {refusal}, even with their times taken off. A pin stays where the \
             template builds its name from a masked value, or in a branch that is not deployed. \
             Update the stack directly, from its own source"
        ))),
        Refusal::NoChanges | Refusal::CopyUnreadable => {
            Err(Error::Refused(format!("CloudFormation {refusal}")))
        }
        Refusal::Mismatched(pins) => {
            occasion.mismatched.extend(pins);
            Ok(Replan::AfterAPause)
        }
        Refusal::Overtaken => Ok(Replan::AfterAPause),
    }
}
