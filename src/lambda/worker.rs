//! Does queued work, a slice at a time.
//!
//! A slice is what one batch of messages gets: under a minute. It visits stacks first, and scans
//! with the time that is left. It waits for nothing, and queues again whatever it cannot finish.

use std::time::Duration;

use aws_lambda_events::sqs::SqsMessage;
use tokio::time::{Instant, timeout_at};

use super::queue::{BATCH_SIZE, Job, Outbox, TARGETS_PER_MESSAGE};
use super::telemetry::Tally;
use super::{Error, Function};
use crate::model::{Millis, digest};
use crate::reconcile::{Request, Target, Wait};

/// With the time to wind up, the queue is never kept for more than a minute.
const SLICE: Duration = Duration::from_secs(55);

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
        let deadline = deadline.min(Instant::now() + SLICE);
        let work = self.gather(read_jobs(&messages, tally)).await;
        let mut request = Request { wait: Wait::Never, ..self.request(work.changed, deadline) };
        request.policy.quiet = self.config.quiet.as_millis() as Millis;

        self.visit_stacks(&outbox, &request, work.targets, deadline, tally).await?;
        if work.tidy {
            self.tidy(deadline, tally).await;
        }
        for (scan, parameters) in work.scans {
            let request = Request { parameters, ..request.clone() };
            self.advance(&outbox, &request, scan, tally).await?;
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
        let (handed_on, mut run) = tokio::join!(
            outbox.send_targets(&surplus, capacity.of_message),
            self.engine.visit_all(request, targets),
        );

        let mut again = std::mem::take(&mut run.unreached);
        again.extend(self.conclude(request, run, tally).await);
        handed_on?;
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

/// A message that cannot be read is dropped: failing it would block the only group, and the next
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
