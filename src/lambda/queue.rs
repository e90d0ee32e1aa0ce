//! The function's own FIFO queue, and the work that waits on it.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::aws::{self, Aws};
use crate::model::{Name, digest};
use crate::reconcile::{Scan, Target};

/// Keeps a message far below SQS's limit.
pub(super) const TARGETS_PER_MESSAGE: usize = 500;
/// The most messages that a FIFO queue delivers at once.
pub(super) const BATCH_SIZE: usize = 10;

/// A message's body. One from the release before may still be queued during an upgrade.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "job", rename_all = "kebab-case")]
pub(super) enum Job {
    /// The dependents of parameters that changed.
    Parameters {
        names: BTreeSet<Name>,
    },
    Stacks {
        targets: Vec<Target>,
    },
    /// A sweep, or with `names` a search for dependents that the catalog cannot yet give.
    Scan {
        scan: Scan,
        names: BTreeSet<Name>,
    },
    Tidy,
}

impl Job {
    pub fn scan(scan: Scan, names: BTreeSet<Name>) -> Self {
        Self::Scan { scan, names }
    }
}

pub(super) struct Queue {
    aws: Arc<Aws>,
    url: String,
}

impl Queue {
    pub fn new(aws: Arc<Aws>, url: String) -> Self {
        Self { aws, url }
    }

    /// `origin` identifies the event or batch that gives rise to the jobs. So a repeated delivery
    /// collapses, but the same job from a later batch is not mistaken for one.
    pub fn outbox(&self, origin: String) -> Outbox<'_> {
        Outbox { queue: self, origin }
    }
}

pub(super) struct Outbox<'a> {
    queue: &'a Queue,
    origin: String,
}

impl Outbox<'_> {
    pub async fn send(&self, job: &Job) -> Result<(), aws::Error> {
        let body = serde_json::to_string(job).unwrap_or_default();
        self.queue.aws.enqueue(&self.queue.url, &body, &digest([&self.origin, &body])).await
    }

    pub async fn send_targets(
        &self,
        targets: &[Target],
        per_message: usize,
    ) -> Result<(), aws::Error> {
        for targets in targets.chunks(per_message) {
            self.send(&Job::Stacks { targets: targets.to_vec() }).await?;
        }
        Ok(())
    }
}
