//! What the triggers share: the engine, the queue, and how a run ends.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, stream};
use tokio::time::Instant;

use super::notice::Announced;
use super::queue::{Job, Queue};
use super::telemetry::Tally;
use super::{Config, Error};
use crate::aws::{self, Aws};
use crate::model::Name;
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
}

impl Function {
    pub fn new(aws: &Arc<Aws>, config: Config) -> Self {
        Self {
            engine: Engine::for_function(aws.clone(), config.bucket.clone(), config.scope.clone()),
            queue: config.queue_url.clone().map(|url| Queue::new(aws.clone(), url)),
            config,
        }
    }

    /// A repair that runs at once and waits.
    pub fn request(&self, parameters: BTreeSet<Name>, deadline: Instant) -> Request {
        Request {
            goal: Goal::Repair,
            policy: Policy {
                actor: self.config.actor.clone(),
                allow: self.config.allow.clone(),
                overwrites: Overwrites::None,
                keeping: self.config.keeping,
                quiet: 0,
                expected: None,
                has_bucket: self.config.bucket.is_some(),
            },
            parameters,
            except: None,
            wait: Wait::ForOurUpdates,
            deadline: Some(deadline),
        }
    }

    pub async fn event(
        &self,
        id: &str,
        job: Option<Job>,
        created: bool,
        deadline: Instant,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        let Some(job) = job else {
            return Ok(());
        };
        let concerns_nobody = match &job {
            Job::Stacks { targets } => {
                !targets.iter().any(|t| self.engine.scope.includes(t.name()))
            }
            // A recreated parameter's dependent may have been deployed a moment ago, and be ahead
            // in the queue to be catalogued. So a creation is always queued.
            Job::Parameters { names } if !created && self.queue.is_some() => {
                let dependents = self.engine.dependents(names).await;
                dependents.is_some_and(|dependents| dependents.is_empty())
            }
            _ => false,
        };
        match &self.queue {
            _ if concerns_nobody => Ok(()),
            Some(queue) => Ok(queue.outbox(id.to_owned()).send(&job).await?),
            None => self.run_now(job, deadline, tally).await,
        }
    }

    /// With no queue, an event's job is done at once and waited for.
    async fn run_now(&self, job: Job, deadline: Instant, tally: &mut Tally) -> Result<(), Error> {
        let mut work = self.gather(vec![job]).await;
        let request = self.request(work.changed, deadline);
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
        let notices = run.visits.iter().map(|visit| self.announce_in_time(request, visit));
        let notices: Vec<_> = stream::iter(notices).buffered(NOTICES_AT_ONCE).collect().await;

        let mut again = Vec::new();
        for (visit, notice) in run.visits.iter().zip(notices) {
            let mut follow_up = visit.follow_up();
            let announced = notice.unwrap_or_else(|error| {
                tally.error("a notice was not sent", &error);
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
    ) -> Result<Announced, reconcile::Error> {
        if request.goal != Goal::Repair {
            return Ok(Announced::Never);
        }
        let last_call = request.deadline.map(|at| at + NOTICE_GRACE);
        match reconcile::within(last_call, self.announce(visit)).await {
            Some(announced) => Ok(announced?),
            None => Err(reconcile::Error::OutOfTime),
        }
    }
}
