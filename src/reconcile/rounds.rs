//! Visits many stacks, a few at a time, until the deadline.

use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::time::{Instant, sleep_until};

use super::{Activity, Coverage, Engine, Error, Request, Run, STACKS_AT_ONCE, Target, Visit};

/// How long the stacks in hand get to finish after the deadline.
pub(super) const GRACE: Duration = Duration::from_secs(2);

enum Reached {
    Visited(Box<Visit>),
    /// It is to be handed on.
    NoTime(Target),
}

impl Engine {
    /// Looks at each stack, and starts its repair if that is the goal. It does not wait for any.
    pub async fn visit_all(&self, request: &Request, targets: Vec<Target>) -> Run {
        (self.on_activity)(Activity::Found(targets.len()));
        // Slow stacks that shared the pacers would all be cut off together, every time.
        let (slow, others): (Vec<_>, Vec<_>) = targets.into_iter().partition(|it| it.is_slow);
        let began = Instant::now();
        let in_turn = |targets: Vec<Target>, at_once| {
            let visits = stream::iter(targets).enumerate().map(move |(index, target)| async move {
                // The first always gets its turn, so that work which is handed on moves forward.
                if index > 0 && !request.may_start_a_visit().await {
                    return Reached::NoTime(target);
                }
                self.visit_in_time(request, target, began).await
            });
            visits.buffer_unordered(at_once)
        };
        let visits = stream::select(in_turn(slow, 1), in_turn(others, STACKS_AT_ONCE));

        let (mut visits, mut run) = (std::pin::pin!(visits), Run::default());
        while let Some(reached) = visits.next().await {
            match reached {
                Reached::Visited(visit) => run.add(*visit, self.is_function),
                Reached::NoTime(target) => run.unreached.push(target),
            }
        }
        run
    }

    async fn visit_in_time(&self, request: &Request, target: Target, round: Instant) -> Reached {
        let began = Instant::now();
        let visit = tokio::select! {
            biased;
            visit = self.visit(request, target.clone(), None) => Some(visit),
            () = self.time_is_up(request, &target) => None,
        };
        (self.on_activity)(Activity::Checked(1));
        match (visit, target.again()) {
            (Some(visit), _) => Reached::Visited(Box::new(visit)),
            (None, Some(mut again)) => {
                again.is_slow |= began.elapsed() * 2 > round.elapsed();
                Reached::NoTime(again)
            }
            (None, None) => {
                let failed = Visit::failed(target, None, &Error::OutOfTime, Coverage::Interrupted);
                Reached::Visited(Box::new(failed))
            }
        }
    }

    /// A slow stack may overrun, for as long as it is only the rate limits that make it slow.
    async fn time_is_up(&self, request: &Request, target: &Target) {
        let Some(mut deadline) = request.deadline else {
            return std::future::pending().await;
        };
        loop {
            sleep_until(deadline + GRACE).await;
            match request.overrun {
                Some(limit)
                    if target.is_slow && deadline < limit && self.aws.has_paced_since(deadline) =>
                {
                    deadline = limit.min(deadline + GRACE);
                }
                _ => return,
            }
        }
    }
}
