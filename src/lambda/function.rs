//! What the triggers share: the engine, the queue, and how a run ends.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::sync::OnceCell;
use tokio::time::Instant;

use super::notice::Announced;
use super::queue::{Job, Queue};
use super::telemetry::Tally;
use super::trigger::Write;
use super::{Config, Error};
use crate::aws::{self, Aws};
use crate::model::{Millis, Name, NameGlob};
use crate::plan::{Overwrites, Policy};
use crate::reconcile::{self, Engine, Goal, Request, Run, Target, Visit, Wait};

/// How long after a request's deadline its notices may still be sent.
const NOTICE_GRACE: Duration = Duration::from_secs(4);
const NOTICES_AT_ONCE: usize = 8;

/// A function whose configuration is valid.
pub(super) struct Function {
    pub config: Config,
    pub engine: Engine,
    pub queue: Option<Queue>,
    /// The installation's `Follow`, each glob with the time since when it has been followed.
    following: OnceCell<Vec<(NameGlob, Millis)>>,
}

impl Function {
    pub fn new(aws: &Arc<Aws>, config: Config) -> Self {
        Self {
            engine: Engine::for_function(aws.clone(), config.bucket.clone(), config.scope.clone()),
            queue: config.queue_url.clone().map(|url| Queue::new(aws.clone(), url)),
            config,
            following: OnceCell::new(),
        }
    }

    /// A repair that runs at once and waits.
    pub async fn request(&self, parameters: BTreeSet<Name>, deadline: Instant) -> Request {
        let globs = reconcile::within(Some(deadline), self.followed_globs()).await;
        let policy = Policy {
            actor: self.config.actor.clone(),
            allow: self.config.allow.clone(),
            overwrites: Overwrites::Followed {
                globs: globs.unwrap_or_default(),
                announced: parameters.clone(),
            },
            keeping: self.config.keeping,
            quiet: 0,
            expected: None,
            has_bucket: self.config.bucket.is_some(),
        };
        Request {
            parameters,
            wait: Wait::ForOurUpdates,
            deadline: Some(deadline),
            ..Request::new(Goal::Repair, policy)
        }
    }

    /// Where the bucket cannot say since when, only the overwrite that a trigger is about goes out.
    async fn followed_globs(&self) -> Vec<(NameGlob, Millis)> {
        let globs = &self.config.follow;
        if let Some(catalog) = &self.engine.catalog
            && !globs.is_empty()
        {
            let read = || catalog.following(globs, self.engine.aws.now());
            match self.following.get_or_try_init(read).await {
                Ok(following) => return following.clone(),
                Err(error) => tracing::warn!(%error, "earlier overwrites are not followed for now"),
            }
        }
        globs.iter().map(|glob| (glob.clone(), Millis::MAX)).collect()
    }

    /// So that following, if it is switched on again, starts afresh.
    pub async fn forget_unfollowed(&self) {
        if let Some(catalog) = &self.engine.catalog
            && self.config.follow.is_empty()
        {
            drop(catalog.following(&[], self.engine.aws.now()).await);
        }
    }

    pub async fn event(
        &self,
        id: &str,
        job: Option<Job>,
        write: Write,
        deadline: Instant,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        let Some(job) = job else {
            return Ok(());
        };
        if let Job::Stacks { targets } = &job
            && !targets.iter().any(|target| self.engine.scope.includes(target.name()))
        {
            return Ok(());
        }
        let Some(queue) = &self.queue else {
            return self.run_now(job, deadline, tally).await;
        };

        // A recreated parameter's dependent may have been deployed a moment ago, and be ahead in
        // the queue to be catalogued. So a creation is always queued.
        if let Job::Parameters { names } = &job
            && write != Write::Created
        {
            let dependents = self.engine.dependents(names).await;
            match dependents {
                Some(stacks) if stacks.is_empty() => return Ok(()),
                Some(stacks) if write == Write::Deleted => self.note_deleted(names, &stacks).await,
                _ => {}
            }
        }
        Ok(queue.outbox(id.to_owned()).send(&job).await?)
    }

    /// With no queue, an event's job is done at once and waited for.
    async fn run_now(&self, job: Job, deadline: Instant, tally: &mut Tally) -> Result<(), Error> {
        let (mut work, request) = self.gather(vec![job], deadline).await;
        let mut run = match work.scans.pop() {
            Some((scan, _)) => {
                let is_sweep = scan.sweep;
                let run = self.engine.scan(&request, scan).await;
                if is_sweep && run.scanned {
                    tally.sweeps += 1;
                }
                run
            }
            None => self.engine.visit_all(&request, work.targets).await,
        };
        self.engine.wait(&request, &mut run).await;
        let error = run.error.take();
        self.conclude(&request, run, tally).await;
        error.map_or(Ok(()), |error| Err(error.into()))
    }

    /// Reports and announces a run. Returns the stacks that are worth another look.
    pub async fn conclude(&self, request: &Request, run: Run, tally: &mut Tally) -> Vec<Target> {
        if let Some(error) = &run.error {
            tally.error("the stacks could not be listed", error);
        }
        // A slow stack may have gone past the deadline, as far as the overrun.
        let ended = request.deadline.max(request.overrun.map(|limit| limit.min(Instant::now())));
        let last_call = ended.map(|at| at + NOTICE_GRACE);
        let notices =
            run.visits.iter().map(|visit| self.announce_in_time(request, visit, last_call));
        let notices: Vec<_> = stream::iter(notices).buffered(NOTICES_AT_ONCE).collect().await;

        let mut again = Vec::new();
        for (visit, notice) in run.visits.iter().zip(notices) {
            let mut follow_up = visit.follow_up();
            let announced = notice.unwrap_or_else(|error| {
                tally.error("a notice was not sent", &error);
                tally.has_unsent_notices = true;
                if follow_up.is_none() && error.kind() == aws::Kind::Transient {
                    follow_up = visit.target.again();
                }
                Announced::Now
            });
            if let Some(entry) = visit.entry() {
                tally.count(entry, announced);
            }
            again.extend(follow_up);
        }
        tally.report.absorb(run.report());
        again
    }

    async fn announce_in_time(
        &self,
        request: &Request,
        visit: &Visit,
        last_call: Option<Instant>,
    ) -> Result<Announced, reconcile::Error> {
        if request.goal != Goal::Repair {
            return Ok(Announced::Never);
        }
        match reconcile::within(last_call, self.announce(visit)).await {
            Some(announced) => Ok(announced?),
            None => Err(reconcile::Error::OutOfTime),
        }
    }
}
