//! Waits for operations to end, and looks at their stacks again.

use futures::future;

use super::{Activity, Engine, Error, Found, Goal, Next, Request, Run, Visit, Wait, within};
use crate::aws::Polling;
use crate::model::{Awaits, Outcome, Phase, Standing};

/// A stack that is still not settled after so many operations is reported as it is.
const MAX_WAITS: usize = 10;

impl Engine {
    /// At the deadline, an update that is still running stays `repairing`.
    pub async fn wait(&self, request: &Request, run: &mut Run) {
        if request.goal == Goal::Repair {
            within(request.deadline, self.see_all_through(request, &mut run.visits)).await;
        }
    }

    async fn see_all_through(&self, request: &Request, visits: &mut [Visit]) {
        let mut repaired_before = 0;
        loop {
            future::join_all(visits.iter_mut().map(|visit| self.see_through(request, visit))).await;

            // Parents go last. Each round of repairs may clear the way for another level.
            let entries = visits.iter().filter_map(Visit::entry);
            let repaired = entries.filter(|entry| entry.outcome == Outcome::Repaired).count();
            if repaired <= repaired_before {
                return;
            }
            repaired_before = repaired;
            for parent in visits.iter_mut().filter(|v| v.next == Next::Await(Awaits::Descendants)) {
                *parent = self.visit(request, parent.target.clone(), None).await;
            }
        }
    }

    async fn see_through(&self, request: &Request, visit: &mut Visit) {
        for _ in 0..MAX_WAITS {
            if !is_waited_for(request, &visit.next) {
                return;
            }
            let name = visit.target.name().to_owned();
            (self.on_activity)(Activity::Waiting(&name));
            let rested = self.rest(visit).await;
            let Found::Verdict(entry) = &mut visit.found else {
                return;
            };
            if let Err(error) = rested {
                entry.error = Some(format!("it could not be watched to the end: {error}"));
                return;
            }

            let mut target = visit.target.clone();
            target.operation = entry.operation.clone();
            let _in_hand = self.revisits.acquire().await;
            *visit = self.visit(request, target, Some(entry)).await;
            if !is_waited_for(request, &visit.next) {
                (self.on_activity)(Activity::Settled(&name));
            }
        }
    }

    /// Returns once the operation that the visit awaits has ended.
    async fn rest(&self, visit: &Visit) -> Result<(), Error> {
        let mut polling = Polling::new();
        loop {
            polling.pause().await;
            if let Next::Await(Awaits::Turn(kind)) = visit.next {
                match self.standing(kind).await? {
                    Standing::Trying(_) => continue,
                    _ => return Ok(()),
                }
            }
            let Some(stack) = self.aws.stack(&visit.target.stack).await? else {
                return Ok(());
            };
            let has_ended = match (&visit.next, &stack.root) {
                _ if stack.phase() == Phase::Busy => false,
                // A read just after UpdateStack may not show the update yet.
                (Next::AwaitOurUpdate { replaces: Some(revision) }, _) => {
                    stack.revision != *revision || polling.is_slowest()
                }
                (Next::Await(Awaits::Operation), Some(root)) => {
                    self.aws.phase(root.as_str()).await? != Phase::Busy
                }
                _ => true,
            };
            if has_ended {
                return Ok(());
            }
        }
    }
}

fn is_waited_for(request: &Request, next: &Next) -> bool {
    match next {
        Next::AwaitOurUpdate { .. } | Next::Await(Awaits::Turn(_)) => request.wait != Wait::Never,
        Next::Await(Awaits::Operation) => request.wait == Wait::ForEverything,
        _ => false,
    }
}
