//! Does queued work, a slice at a time.
//!
//! A slice is what one batch of messages gets: under a minute. It visits the stacks that [`Work`]
//! lists, blocked ones first, and scans with the time that is left. It waits for nothing, and queues again
//! whatever it cannot finish. Meanwhile [`super::urgent`] watches for repairs that cannot wait for it.

use std::sync::Arc;
use std::time::Duration;

use aws_lambda_events::sqs::SqsMessage;
use futures::channel::oneshot;
use tokio::sync::RwLock;
use tokio::time::{Instant, timeout_at};

use super::queue::{BATCH_SIZE, Job, Outbox, TARGETS_PER_MESSAGE};
use super::telemetry::Tally;
use super::work::Work;
use super::{Error, Function};
use crate::model::digest;
use crate::plan::{Policy, Thoroughness};
use crate::reconcile::{Request, Run, Target, Wait, within};

/// With the time to wind up, the queue is kept for under a minute, unless one stack needs longer.
const SLICE: Duration = Duration::from_secs(55);
/// For clearing the notes of deleted parameters that [`super::urgent`] goes by.
const NOTES_GRACE: Duration = Duration::from_secs(3);

impl Function {
    pub(super) async fn work(
        &self,
        messages: Vec<SqsMessage>,
        deadline: Instant,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        let Some(queue) = &self.queue else {
            let problem = "SSM_PIN_QUEUE_URL must be set to take SQS batches";
            return Err(Error::Configuration(problem.into()));
        };
        let outbox = queue.outbox(digest(messages.iter().filter_map(|m| m.message_id.as_ref())));
        let slice_ends = deadline.min(Instant::now() + SLICE);
        let (work, request) = self.gather(read_jobs(&messages, tally), slice_ends).await;
        // The watcher holds this while it makes an urgent repair, and the slice starts no visit.
        let priority = Arc::new(RwLock::new(()));
        let request = Request {
            policy: Policy { quiet: self.config.quiet_millis(), ..request.policy },
            wait: Wait::Never,
            overrun: Some(deadline),
            yields_to: Some(priority.clone()),
            thoroughness: Thoroughness::Quick,
            ..request
        };

        let (ended, slice) = oneshot::channel();
        let working = async {
            let result = self.do_slice(&outbox, &request, work, slice_ends, tally).await;
            _ = ended.send(());
            result
        };
        let watching = self.watch_for_repairs(&request, &priority, slice);
        let (result, urgent_runs) = tokio::join!(Box::pin(working), Box::pin(watching));
        for (request, run) in urgent_runs {
            self.wind_up(&outbox, &request, run, tally).await?;
        }
        result
    }

    async fn do_slice(
        &self,
        outbox: &Outbox<'_>,
        request: &Request,
        work: Work,
        deadline: Instant,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        self.visit_stacks(outbox, request, work.targets, deadline, tally).await?;
        if work.has_dependents {
            within(Some(deadline + NOTES_GRACE), self.retire_notes(&request.parameters)).await;
        }
        if work.tidy {
            self.tidy(deadline, tally).await;
        }
        for (scan, parameters) in work.scans {
            let request = Request { parameters, ..request.clone() };
            self.advance(outbox, &request, scan, tally).await?;
        }
        Ok(())
    }

    async fn visit_stacks(
        &self,
        outbox: &Outbox<'_>,
        request: &Request,
        mut targets: Vec<Target>,
        deadline: Instant,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        // What will not fit is handed on now: its delay passes while this slice works, and it stays
        // ahead of the status events that our own updates are about to cause.
        let capacity = Capacity::until(deadline, self.engine.aws.update_rate());
        let surplus = targets.split_off(targets.len().min(capacity.of_slice));
        let (handed_on, run) = tokio::join!(
            outbox.send_targets(&surplus, capacity.of_message),
            self.engine.visit_all(request, targets),
        );
        self.wind_up(outbox, request, run, tally).await?;
        Ok(handed_on?)
    }

    /// Announces a run, and queues the stacks that need another look.
    async fn wind_up(
        &self,
        outbox: &Outbox<'_>,
        request: &Request,
        mut run: Run,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        let mut again = std::mem::take(&mut run.unreached);
        again.extend(self.conclude(request, run, tally).await);
        Ok(outbox.send_targets(&again, TARGETS_PER_MESSAGE).await?)
    }

    async fn tidy(&self, deadline: Instant, tally: &mut Tally) {
        match timeout_at(deadline, self.engine.tidy()).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => tally.error("the catalog was not tidied", &error),
            Err(_) => tracing::warn!("there was no time to tidy the catalog today"),
        }
    }
}

/// A message that cannot be read is dropped: failing it would block the whole queue, and the next
/// sweep covers whatever it was about.
fn read_jobs(messages: &[SqsMessage], tally: &mut Tally) -> Vec<Job> {
    let mut jobs = Vec::new();
    for message in messages {
        match serde_json::from_str(message.body.as_deref().unwrap_or_default()) {
            Ok(job) => jobs.push(job),
            Err(error) => tally.error("a message was dropped", &format!("{:?}", error.classify())),
        }
    }
    jobs
}

/// How many stacks there is time to update.
struct Capacity {
    of_slice: usize,
    /// So that a full batch of such messages is one slice's work.
    of_message: usize,
}

impl Capacity {
    fn until(deadline: Instant, updates_a_second: f64) -> Self {
        let seconds = deadline.saturating_duration_since(Instant::now()).as_secs_f64();
        let updates = ((updates_a_second * seconds) as usize).max(1);
        let of_message = (updates / BATCH_SIZE).clamp(1, TARGETS_PER_MESSAGE);
        Self { of_slice: updates.min(of_message * BATCH_SIZE), of_message }
    }
}
