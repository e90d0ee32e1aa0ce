//! What has come of a request so far.

use super::{Error, Found, Scan, Target, Visit};
use crate::model::{Listing, Outcome, PinState, Report, StackId};

/// Past so many changes and reasons, the function keeps only the first few of each further stack.
const MAX_DETAILS: usize = 5_000;

#[derive(Default)]
pub struct Run {
    /// The stacks that there is something to say or do about.
    pub visits: Vec<Visit>,
    pub healthy: usize,
    /// How many of those were seen to have a pin that is behind.
    pub behind: usize,
    /// What the stacks that needed no visit use, if that is the question.
    pub listings: Vec<Listing>,
    /// How many stacks had to be read.
    pub read: usize,
    /// The stacks that there was no time for.
    pub unreached: Vec<Target>,
    /// The stacks nested in those that were named, which are yet to be visited.
    pub(super) children: Vec<StackId>,
    /// Where to resume a scan that did not reach the end.
    pub resume: Option<Scan>,
    /// A scan reached the end, and catalogued every stack that can be read.
    pub scanned: bool,
    /// Why the account's stacks could not be listed.
    pub error: Option<Error>,
    pub(super) details: usize,
}

impl Run {
    /// A scan that could not list any stack.
    pub fn never_begun(error: Error) -> Self {
        Self { resume: Some(Scan::default()), error: Some(error), ..Self::default() }
    }

    /// `is_bounded` is for the function, whose memory is.
    pub(super) fn add(&mut self, mut visit: Visit, is_bounded: bool) {
        self.read += 1;
        self.children.append(&mut visit.children);
        if visit.is_uneventful() {
            if let Some(entry) = visit.entry().filter(|entry| entry.outcome == Outcome::Healthy) {
                self.healthy += 1;
                self.behind +=
                    usize::from(entry.pins.iter().any(|pin| pin.state == PinState::Behind));
            }
            return;
        }
        if let Found::Verdict(entry) | Found::Error(entry, _) = &mut visit.found {
            if is_bounded && self.details > MAX_DETAILS {
                entry.abridge();
            }
            self.details += entry.details();
        }
        self.visits.push(visit);
    }

    pub fn absorb(&mut self, other: Self) {
        self.visits.extend(other.visits);
        self.healthy += other.healthy;
        self.behind += other.behind;
        self.listings.extend(other.listings);
        self.read += other.read;
        self.children.extend(other.children);
        self.unreached.extend(other.unreached);
        self.details += other.details;
    }

    pub fn report(&self) -> Report {
        let mut stacks: Vec<_> = self.visits.iter().filter_map(Visit::entry).cloned().collect();
        stacks.sort_by(|a, b| a.name.cmp(&b.name));
        Report {
            stacks,
            healthy: self.healthy,
            behind: self.behind,
            complete: self.unreached.is_empty() && self.resume.is_none(),
            ..Report::default()
        }
    }
}
