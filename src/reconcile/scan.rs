//! Goes through the account a page at a time, reading only the stacks that the catalog cannot
//! vouch for. Its whole position fits in a queue message, so memory stays flat and it can resume.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::request::MAX_ATTEMPTS;
use super::rounds::GRACE;
use super::{Activity, Cause, Engine, Error, Request, Run, Target, within};
use crate::aws;
use crate::model::{Revision, StackId};
use crate::plan::{Health, Thoroughness};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Scan {
    /// Nobody asked for it, so old faults are only reported.
    pub sweep: bool,
    /// A sweep that also asks, of pins that are only behind, whether CloudFormation objects.
    thorough: bool,
    page: Page,
    /// What is left of the last page.
    pending: Vec<Target>,
    /// The revisions that those were listed with.
    listed: Vec<(StackId, Revision)>,
    /// A stack that can be read may not have been catalogued.
    has_gaps: bool,
    /// Attempts in a row at listing the next page.
    attempts: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Page {
    #[default]
    First,
    Next(String),
    Done,
}

impl Scan {
    pub fn sweep() -> Self {
        Self { sweep: true, ..Self::default() }
    }

    pub fn thorough_sweep() -> Self {
        Self { thorough: true, ..Self::sweep() }
    }

    /// Another try at stacks that a scan came to.
    pub fn retry(pending: Vec<Target>) -> Self {
        Self { pending, page: Page::Done, has_gaps: true, ..Self::default() }
    }

    pub fn is_exhausted(&self) -> bool {
        self.attempts >= MAX_ATTEMPTS
    }
}

impl Engine {
    pub async fn scan(&self, request: &Request, mut scan: Scan) -> Run {
        let mut run = Run::default();
        // What was left over may have been catalogued since.
        if !scan.listed.is_empty() {
            let screening = within(request.deadline, self.screen_pending(request, &mut scan));
            let cleared = screening.await;
            run.absorb(cleared.unwrap_or_default());
        }
        loop {
            let mut page = self.visit_all(request, std::mem::take(&mut scan.pending)).await;
            scan.has_gaps |= page.visits.iter().any(|visit| visit.coverage.leaves_a_gap());
            scan.pending = std::mem::take(&mut page.unreached);
            run.absorb(page);
            let left: BTreeSet<_> =
                scan.pending.iter().map(|target| target.stack.as_str()).collect();
            scan.listed.retain(|(id, _)| left.contains(id.as_str()));
            if scan.pending.is_empty() && scan.page == Page::Done {
                break;
            }
            if !scan.pending.is_empty() || request.is_late() {
                return Run { resume: Some(scan), ..run };
            }
            match within(request.deadline, self.turn_page(request, &mut scan)).await {
                Some(Ok(cleared)) => run.absorb(cleared),
                failed => {
                    scan.attempts += 1;
                    let error = failed.and_then(Result::err);
                    return Run { resume: Some(scan), error, ..run };
                }
            }
        }

        if let Some(cache) = &self.cache {
            cache.prune();
        }
        run.scanned = !scan.has_gaps;
        // A stack that was passed over is being deployed, and its status event is on the way.
        if run.scanned
            && let Some(catalog) = self.own_catalog()
        {
            let (scope, last_call) =
                (self.scope.to_string(), request.deadline.map(|at| at + GRACE));
            let marked = within(last_call, catalog.mark_complete(&scope)).await;
            if let Err(error) = marked.map_or(Err(Error::OutOfTime), |marked| Ok(marked?)) {
                tracing::warn!(%error, "the scan could not be recorded");
                run.scanned = false;
            }
        }
        run
    }

    /// Lists the next page into `scan.pending`, and returns what is known of those that need no visit.
    async fn turn_page(&self, request: &Request, scan: &mut Scan) -> Result<Run, Error> {
        let token = match &scan.page {
            Page::Next(token) => Some(token.as_str()),
            Page::First | Page::Done => None,
        };
        let aws::StackPage { mut stacks, next } = self.aws.stack_page(token).await?;
        stacks.retain(|(id, _)| {
            self.scope.includes(id.name()) && request.except.as_ref() != Some(id)
        });
        let cause = if scan.sweep { Cause::Sweep } else { Cause::Scanned };
        *scan = Scan {
            pending: stacks.iter().map(|(id, _)| Target::new(id.as_str(), cause)).collect(),
            listed: stacks,
            page: next.map_or(Page::Done, Page::Next),
            attempts: 0,
            ..*scan
        };
        Ok(self.screen_pending(request, scan).await)
    }

    /// Drops the pending stacks that need no visit, and returns what their records tell.
    async fn screen_pending(&self, request: &Request, scan: &mut Scan) -> Run {
        let thoroughness = match (scan.sweep, scan.thorough) {
            (true, true) => Thoroughness::Thorough,
            (true, false) => Thoroughness::Quick,
            (false, _) => request.thoroughness,
        };
        let records = self.records(&scan.listed).await;
        let stacks = scan.listed.iter().map(|(id, _)| id).zip(records);
        let screened = self.screen(request, stacks, thoroughness).await;

        let suspects = screened.suspects.iter();
        let suspects: BTreeMap<_, _> =
            suspects.map(|(id, health)| (id.as_str(), *health)).collect();
        scan.pending.retain(|target| suspects.contains_key(target.stack.as_str()));
        for target in &mut scan.pending {
            target.is_blocked = suspects[target.stack.as_str()] == Health::Blocked;
        }
        scan.pending.sort_by_key(|target| !target.is_blocked);
        let cleared = scan.listed.len() - suspects.len();
        (self.on_activity)(Activity::Found(cleared));
        (self.on_activity)(Activity::Checked(cleared));
        Run { healthy: screened.healthy, listings: screened.listings, ..Run::default() }
    }

    /// Clears the catalog of what no stack needs any more.
    pub async fn tidy(&self) -> Result<(), Error> {
        let Some(catalog) = &self.catalog else {
            return Ok(());
        };
        let live = async {
            let ids = self.aws.stacks().await?.into_iter().map(|(id, _)| id);
            Ok(ids.map(|id| (id.clone(), self.scope.includes(id.name()))).collect())
        };
        Ok(catalog.tidy(live, self.aws.now()).await?)
    }
}
