//! Carries a scan of the account across slices.

use std::collections::BTreeSet;
use std::time::Duration;

use tokio::time::Instant;

use super::queue::{Job, Outbox, TARGETS_PER_MESSAGE};
use super::telemetry::Tally;
use super::{Error, Function};
use crate::reconcile::{Goal, Request, Scan, within};

/// A scan gets at least this much of a slice before its position is handed on.
const SHORTEST_STRIDE: Duration = Duration::from_secs(15);
/// More than change between two sweeps, within one stride.
const MANY_STACKS: usize = 20;

impl Function {
    /// Takes a scan as far as the slice allows, and queues the rest.
    pub(super) async fn advance(
        &self,
        outbox: &Outbox<'_>,
        request: &Request,
        scan: Scan,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        let is_sweep = scan.sweep;
        let stride = Request { deadline: self.handover(request), ..request.clone() };
        let mut run = self.engine.scan(&stride, scan).await;
        let is_complete = run.scanned;
        // Where the catalog already has the stacks, going ahead would only do the work twice.
        let is_cataloguing = run.error.is_none() && run.read >= MANY_STACKS;
        let rest = run.resume.take();

        let again = self.conclude(request, run, tally).await;
        if is_sweep {
            outbox.send_targets(&again, TARGETS_PER_MESSAGE).await?;
        } else if !again.is_empty() {
            // Whether these are dependents may not be known yet, so the names go with them.
            outbox.send(&Job::scan(Scan::retry(again), request.parameters.clone())).await?;
        }

        if let Some(rest) = rest
            && !rest.is_exhausted()
        {
            outbox.send(&Job::scan(rest.clone(), request.parameters.clone())).await?;
            if is_cataloguing && !request.is_late() {
                self.engine.scan(&Request { goal: Goal::Plan, ..request.clone() }, rest).await;
            }
        }
        if is_sweep && is_complete {
            // If people cannot be told of what a sweep finds, its alarm has to tell them.
            if !tally.has_unsent_notices {
                tally.sweeps += 1;
            }
            within(request.deadline, self.forget_unfollowed()).await;
            self.queue_daily_jobs(outbox, request).await?;
        }
        Ok(())
    }

    /// The rest of a scan would wait out the queue's delay with nothing being read. So it is handed
    /// on that much early, and the time is spent cataloguing ahead of it.
    fn handover(&self, request: &Request) -> Option<Instant> {
        let end = request.deadline?;
        if self.engine.catalog.is_none() {
            return Some(end);
        }
        let earliest = Instant::now() + SHORTEST_STRIDE;
        Some((end - self.config.quiet).max(earliest).min(end))
    }

    /// After the first sweep of each day.
    async fn queue_daily_jobs(&self, outbox: &Outbox<'_>, request: &Request) -> Result<(), Error> {
        let Some(catalog) = &self.engine.catalog else {
            return Ok(());
        };
        let claim = catalog.claim_tidying(self.engine.aws.now());
        if let Some(Ok(true)) = within(request.deadline, claim).await {
            // In this order, so that the sweep writes again the records that tidying drops.
            outbox.send(&Job::Tidy).await?;
            outbox.send(&Job::scan(Scan::thorough_sweep(), BTreeSet::new())).await?;
        }
        Ok(())
    }
}
