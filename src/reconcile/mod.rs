//! The one path that every trigger takes: select, observe, plan, apply, verify, report.
//!
//! Events are hints. Every decision is made by [`crate::plan`], from live state.

mod admission;
mod apply;
mod copies;
mod ending;
mod error;
mod observe;
mod read;
mod request;
mod rounds;
mod run;
mod scan;
mod screen;
mod slow_start;
mod stack_locks;
mod tree;
mod unused;
mod usage;
mod visit;
mod wait;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, Semaphore};
use tokio::time::{Instant, timeout_at};

use crate::aws::{Aws, Bucket, Kind, Polling};
use crate::catalog::{Backups, Cache, Catalog};
use crate::model::{Millis, RepairKind, Schema, Trials};
use admission::Admission;
use stack_locks::StackLocks;

pub use copies::Copies;
pub use ending::{Coverage, Found, Next, Visit};
pub use error::Error;
pub use request::{Cause, Goal, Request, Scope, Target, Wait};
pub use run::Run;
pub use scan::Scan;
pub use unused::UnusedCopies;

/// Enough to keep the pacers full when calls are slow, and to keep large templates few.
const STACKS_AT_ONCE: usize = 8;
/// A catalog that takes longer to answer is done without.
const CATALOG_PATIENCE: Duration = Duration::from_secs(20);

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
    /// The command's own records.
    cache: Option<Cache>,
    backups: Backups,
    schemas: Mutex<BTreeMap<String, CachedSchema>>,
    trials: Mutex<BTreeMap<RepairKind, Trials>>,
    /// The exports that were found to have no importer, and when. A slow stack picks up from these.
    unimported: Mutex<BTreeMap<String, Millis>>,
    admission: Admission,
    stack_locks: StackLocks,
    /// Bounds the stacks in hand while many operations are waited for.
    revisits: Semaphore,
    reading_descendant: Mutex<()>,
    on_activity: Box<dyn Fn(Activity) + Send + Sync>,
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
            cache: None,
            schemas: Mutex::default(),
            trials: Mutex::default(),
            unimported: Mutex::default(),
            admission: Admission::new(),
            stack_locks: StackLocks::default(),
            revisits: Semaphore::new(STACKS_AT_ONCE),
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

    /// Keeps what it learns of each stack in `directory`, for later runs.
    pub fn caching_in(self, directory: Option<PathBuf>) -> Self {
        Self { cache: directory.map(Cache::new), ..self }
    }

    /// The catalog, if this engine is the one that writes it.
    fn own_catalog(&self) -> Option<&Catalog> {
        if self.is_function { self.catalog.as_ref() } else { None }
    }

    /// Takes the given stacks, or with none the whole account, through to the end.
    pub async fn run(&self, request: &Request, targets: Vec<Target>) -> Result<Run, Error> {
        let mut run = if targets.is_empty() {
            self.scan_to_the_end(request).await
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

    /// With a deadline to bound it, a fault that may pass does not end the scan.
    async fn scan_to_the_end(&self, request: &Request) -> Run {
        let (mut run, mut polling) = (self.scan(request, Scan::default()).await, Polling::new());
        while run.error.as_ref().is_some_and(|error| error.kind() == Kind::Transient)
            && request.deadline.is_some()
            && !request.is_late()
            && let Some(rest) = run.resume.take_if(|rest| !rest.is_exhausted())
        {
            within(request.deadline, polling.pause()).await;
            let so_far = std::mem::replace(&mut run, self.scan(request, rest).await);
            run.absorb(so_far);
        }
        run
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
}

/// `None` if the deadline came first.
pub async fn within<T>(deadline: Option<Instant>, work: impl Future<Output = T>) -> Option<T> {
    match deadline {
        Some(deadline) => timeout_at(deadline, work).await.ok(),
        None => Some(work.await),
    }
}
