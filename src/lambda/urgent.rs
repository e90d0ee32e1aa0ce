//! Lets the repair of a blocked stack pass the rollouts and scans that are ahead of it.
//!
//! The queue is first in, first out, and minutes of such work can be in it. So the deletion of a
//! parameter leaves a note in the bucket, and a worker that is busy watches for that parameter's
//! return. The event still takes its place in the queue, so a lost note costs only time.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::FusedFuture;
use tokio::sync::RwLock;
use tokio::time::{Instant, sleep, timeout};

use super::Function;
use crate::aws;
use crate::model::{Lookup, Name, StackId};
use crate::reconcile::{Request, Run};

const BETWEEN_LOOKS: Duration = Duration::from_secs(2);
/// What such repairs get, even if the slice is about to end.
const SHORTEST_TIME: Duration = Duration::from_secs(15);

impl Function {
    pub(super) async fn note_deleted(&self, names: &BTreeSet<Name>, dependents: &[StackId]) {
        let Some(catalog) = &self.engine.catalog else {
            return;
        };
        for name in names {
            let noting = timeout(SHORTEST_TIME, catalog.note_deleted(name, dependents));
            if let Ok(Err(error)) = noting.await {
                tracing::warn!(%error, "its repairs may have to wait for other work");
            }
        }
    }

    /// Repairs what falls due until `slice` ends. Meanwhile `priority` keeps it from new stacks.
    pub(super) async fn watch_for_repairs(
        &self,
        request: &Request,
        priority: &RwLock<()>,
        mut slice: impl FusedFuture + Unpin,
    ) -> Vec<(Request, Run)> {
        let (mut runs, mut deleted) = (Vec::new(), BTreeSet::new());
        let Some(catalog) = &self.engine.catalog else {
            return runs;
        };
        loop {
            let look = async {
                sleep(BETWEEN_LOOKS).await;
                deleted = catalog.deleted(&deleted).await?;
                // The slice is seeing to these already.
                self.returned(&(&deleted - &request.parameters)).await
            };
            let due = tokio::select! {
                biased;
                _ = &mut slice => return runs,
                due = look => due,
            };
            match due {
                Ok(due) if due.is_empty() => {}
                Ok(due) => runs.extend(self.repair_first(request, priority, due).await),
                Err(error) => tracing::warn!(%error, "repairs may have to wait for other work"),
            }
        }
    }

    async fn repair_first(
        &self,
        slice: &Request,
        priority: &RwLock<()>,
        parameters: BTreeSet<Name>,
    ) -> Option<(Request, Run)> {
        let _first = priority.write().await;
        let deadline = slice.deadline?.max(Instant::now() + SHORTEST_TIME).min(slice.overrun?);
        let request =
            Request { parameters, deadline: Some(deadline), yields_to: None, ..slice.clone() };
        self.forget_deleted(&request.parameters).await;
        let dependents = self.engine.dependents(&request.parameters).await?;
        let mut targets = self.engine.triage(&request, dependents).await;
        targets.retain(|target| target.is_blocked);
        let run = self.engine.visit_all(&request, targets).await;
        Some((request, run))
    }

    /// Those of `names` that exist, and have been left alone for the quiet period.
    async fn returned(&self, names: &BTreeSet<Name>) -> Result<BTreeSet<Name>, aws::Error> {
        let aws = &self.engine.aws;
        let answers = aws.parameters(&Vec::from_iter(names.iter().map(Lookup::latest))).await?;
        let mut returned = BTreeSet::new();
        for (lookup, found) in answers {
            if found.is_some_and(|found| aws.now() - found.pin.time >= self.config.quiet_millis()) {
                returned.insert(lookup.name);
            }
        }
        Ok(returned)
    }

    /// For parameters whose events have reached the front of the queue.
    pub(super) async fn retire_notes(&self, names: &BTreeSet<Name>) {
        if let Ok(returned) = self.returned(names).await {
            self.forget_deleted(&returned).await;
        }
    }

    /// A note that is left costs a later worker one look, and the bucket expires it.
    async fn forget_deleted(&self, names: &BTreeSet<Name>) {
        if let Some(catalog) = &self.engine.catalog {
            drop(catalog.forget_deleted(names).await);
        }
    }
}
