//! The one path that every trigger takes: select, observe, plan, apply, verify, report.
//!
//! Events are hints. Every decision is made by [`crate::plan`], from live state.

mod apply;
mod copies;
mod ending;
mod error;
mod observe;
mod read;
mod request;
mod scan;
mod screen;
mod slow_start;
mod tree;
mod visit;
mod wait;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::{StreamExt, future, stream};
use tokio::sync::Mutex;
use tokio::time::{Instant, timeout_at};

use crate::aws::{Aws, Bucket};
use crate::catalog::{Backups, Catalog};
use crate::model::{Millis, Name, Outcome, RepairKind, Report, Schema, StackId, Trials};

pub use copies::Copies;
pub use ending::{Coverage, Found, Next, Visit};
pub use error::Error;
pub use request::{Cause, Goal, Request, Scope, Target, Wait};
pub use scan::Scan;

/// Enough to keep the pacers full when calls are slow, and to keep large templates few.
const STACKS_AT_ONCE: usize = 8;
/// A catalog that takes longer to answer is done without.
const CATALOG_PATIENCE: Duration = Duration::from_secs(20);
/// How long the stacks in hand get to finish after the deadline.
const GRACE: Duration = Duration::from_secs(2);

/// When a type's schema was fetched, and what was found.
type CachedSchema = (Millis, Option<Arc<Schema>>);

/// For a progress display.
pub enum Activity<'a> {
    /// So many more stacks have to be checked.
    Found(usize),
    Checked(usize),
    /// Our update of this stack is about to be sent, and may be running from now on.
    Updating(&'a str),
    /// Waiting for an operation on this stack to end.
    Waiting(&'a str),
    /// This stack needs no more waiting for.
    Settled(&'a str),
}

pub struct Engine {
    pub aws: Arc<Aws>,
    pub catalog: Option<Catalog>,
    pub scope: Scope,
    /// Only the function maintains the catalog and starts slowly. An operator's commands read it.
    is_function: bool,
    backups: Backups,
    schemas: Mutex<BTreeMap<String, CachedSchema>>,
    trials: Mutex<BTreeMap<RepairKind, Trials>>,
    reading_descendant: Mutex<()>,
    on_activity: Box<dyn Fn(Activity) + Send + Sync>,
}

/// What came of a request so far.
#[derive(Default)]
pub struct Run {
    /// The stacks that there is something to say or do about.
    pub visits: Vec<Visit>,
    pub healthy: usize,
    /// How many stacks had to be read.
    pub read: usize,
    /// The stacks that there was no time for.
    pub unreached: Vec<Target>,
    /// The stacks nested in those that were named, which are yet to be visited.
    children: Vec<StackId>,
    /// Where to resume a scan that did not reach the end.
    pub resume: Option<Scan>,
    /// A scan reached the end, and read every stack on the way.
    pub scanned: bool,
    /// Why the account's stacks could not be listed.
    pub error: Option<Error>,
}

impl Run {
    fn add(&mut self, mut visit: Visit) {
        self.read += 1;
        self.children.append(&mut visit.children);
        if !visit.is_uneventful() {
            self.visits.push(visit);
        } else if visit.entry().is_some_and(|entry| entry.outcome == Outcome::Healthy) {
            self.healthy += 1;
        }
    }

    pub fn absorb(&mut self, other: Self) {
        self.visits.extend(other.visits);
        self.healthy += other.healthy;
        self.read += other.read;
        self.children.extend(other.children);
        self.unreached.extend(other.unreached);
    }

    pub fn report(&self) -> Report {
        let entries = self.visits.iter().filter_map(|visit| visit.entry().cloned());
        let mut stacks: Vec<_> = entries.collect();
        stacks.sort_by(|a, b| a.name.cmp(&b.name));
        Report {
            stacks,
            healthy: self.healthy,
            complete: self.unreached.is_empty() && self.resume.is_none(),
            ..Report::default()
        }
    }
}

impl Engine {
    pub fn for_function(aws: Arc<Aws>, bucket: Option<String>, scope: Scope) -> Self {
        let bucket = bucket.map(|name| Bucket::new(aws.clone(), name));
        Self {
            catalog: bucket.clone().map(Catalog::new),
            backups: Backups { bucket, directory: None },
            aws,
            scope,
            is_function: true,
            schemas: Mutex::default(),
            trials: Mutex::default(),
            reading_descendant: Mutex::default(),
            on_activity: Box::new(|_| {}),
        }
    }

    /// Backups go to `directory` when they cannot go to the bucket.
    pub fn for_operator(
        aws: Arc<Aws>,
        bucket: Option<String>,
        directory: PathBuf,
        on_activity: impl Fn(Activity) + Send + Sync + 'static,
    ) -> Self {
        let mut engine = Self::for_function(aws, bucket, Scope::default());
        engine.is_function = false;
        engine.backups.directory = Some(directory);
        engine.on_activity = Box::new(on_activity);
        engine
    }

    /// The catalog, if this engine is the one that writes it.
    fn own_catalog(&self) -> Option<&Catalog> {
        if self.is_function { self.catalog.as_ref() } else { None }
    }

    /// Takes the given stacks, or with none the whole account, through to the end.
    pub async fn run(&self, request: &Request, targets: Vec<Target>) -> Result<Run, Error> {
        let mut run = if targets.is_empty() {
            self.scan(request, Scan::default()).await
        } else {
            self.visit_trees(request, targets).await
        };
        self.wait(request, &mut run).await;
        match run.error.take() {
            // With updates already sent, the report matters more. It is marked incomplete.
            Some(error) if run.visits.is_empty() => Err(error),
            error => Ok(Run { error, ..run }),
        }
    }

    /// Naming a stack names its descendants.
    async fn visit_trees(&self, request: &Request, named: Vec<Target>) -> Run {
        let mut run = self.visit_all(request, named).await;
        let mut seen: BTreeSet<_> = run.visits.iter().map(|v| v.target.stack.clone()).collect();
        loop {
            let children = std::mem::take(&mut run.children).into_iter();
            let unseen = children.filter(|child| seen.insert(child.to_string()));
            let targets: Vec<_> = unseen.map(|child| Target::descendant(&child)).collect();
            if targets.is_empty() {
                return run;
            }
            run.absorb(self.visit_all(request, targets).await);
        }
    }

    /// The dependents of these parameters, if the catalog can be trusted to know them all.
    pub async fn dependents(&self, names: &BTreeSet<Name>) -> Option<Vec<Target>> {
        let catalog = self.catalog.as_ref()?;
        let scope = self.scope.to_string();
        let read = future::try_join(catalog.is_complete(&scope), catalog.dependents(names));
        let ids = match tokio::time::timeout(CATALOG_PATIENCE, read).await {
            Ok(Ok((true, ids))) => ids,
            Ok(Ok((false, _))) | Err(_) => return None,
            Ok(Err(error)) => {
                tracing::warn!(%error, "the catalog is unreadable");
                return None;
            }
        };
        let ids = ids.iter().filter(|id| self.scope.includes(id.name()));
        Some(ids.map(|id| Target::new(id.as_str(), Cause::Dependent)).collect())
    }

    /// Looks at each stack, and starts its repair if that is the goal. It does not wait for any.
    pub async fn visit_all(&self, request: &Request, targets: Vec<Target>) -> Run {
        (self.on_activity)(Activity::Found(targets.len()));
        let visits = stream::iter(targets).enumerate().map(async |(index, target)| {
            // The first always gets its turn, so that work which is handed on moves forward.
            if index > 0 && request.is_late() {
                return Reached::NoTime(target);
            }
            self.visit_in_time(request, target).await
        });
        let mut visits = std::pin::pin!(visits.buffer_unordered(STACKS_AT_ONCE));
        let mut run = Run::default();
        while let Some(reached) = visits.next().await {
            match reached {
                Reached::Visited(visit) => run.add(*visit),
                Reached::NoTime(target) => run.unreached.push(target),
            }
        }
        run
    }

    async fn visit_in_time(&self, request: &Request, target: Target) -> Reached {
        let visit = self.visit(request, target.clone(), None);
        let visit = within(request.deadline.map(|at| at + GRACE), visit).await;
        (self.on_activity)(Activity::Checked(1));
        match (visit, target.again()) {
            (Some(visit), _) => Reached::Visited(Box::new(visit)),
            (None, Some(again)) => Reached::NoTime(again),
            (None, None) => {
                let failed = Visit::failed(target, None, &Error::OutOfTime, Coverage::Interrupted);
                Reached::Visited(Box::new(failed))
            }
        }
    }
}

enum Reached {
    Visited(Box<Visit>),
    /// It is to be handed on.
    NoTime(Target),
}

/// `None` if the deadline came first.
pub async fn within<T>(deadline: Option<Instant>, work: impl Future<Output = T>) -> Option<T> {
    match deadline {
        Some(deadline) => timeout_at(deadline, work).await.ok(),
        None => Some(work.await),
    }
}
