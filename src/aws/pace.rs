//! Keeps to a share of AWS's rate limits, which the user's own deploys and applications need too.

use std::collections::{BTreeMap, VecDeque};
use std::str::FromStr;
use std::time::Duration;

use strum::IntoEnumIterator;
use tokio::sync::{Mutex, MutexGuard};
use tokio::time::{Instant, sleep_until};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display, strum::EnumIter)]
pub(super) enum Api {
    GetParameters,
    GetParametersByPath,
    PutParameter,
    DeleteParameter,
    ListStacks,
    DescribeStacks,
    GetTemplate,
    DescribeStackEvents,
    ListStackResources,
    ListImports,
    GetStackPolicy,
    ListChangeSets,
    DescribeType,
    DescribeChangeSet,
    DescribeEvents,
    CreateChangeSet,
    ExecuteChangeSet,
    CreateStack,
    UpdateStack,
    DeleteStack,
    GetResource,
    GetCallerIdentity,
    S3,
    SendMessage,
    Publish,
    #[strum(to_string = "The answer to CloudFormation")]
    Respond,
}

impl Api {
    /// Calls a second, for an account and region, if that is low enough to matter.
    fn limit(self) -> Option<f64> {
        match self {
            Self::GetParameters | Self::GetParametersByPath => Some(40.0),
            Self::ListStacks
            | Self::DescribeStacks
            | Self::GetTemplate
            | Self::DescribeStackEvents
            | Self::ListStackResources => Some(10.0),
            // Not published. Each read makes several calls to the resource's own service.
            Self::GetResource => Some(10.0),
            Self::PutParameter | Self::DeleteParameter => Some(3.0),
            Self::ListImports
            | Self::GetStackPolicy
            | Self::ListChangeSets
            | Self::DescribeType
            | Self::DescribeChangeSet
            | Self::DescribeEvents
            | Self::CreateChangeSet
            | Self::ExecuteChangeSet
            | Self::CreateStack
            | Self::UpdateStack
            | Self::DeleteStack => Some(2.0),
            Self::GetCallerIdentity
            | Self::S3
            | Self::SendMessage
            | Self::Publish
            | Self::Respond => None,
        }
    }
}

/// The part of each default rate limit that a process may use.
#[derive(Clone, Copy, Debug)]
pub struct Share(f64);

impl Default for Share {
    fn default() -> Self {
        Self(0.5)
    }
}

impl FromStr for Share {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let share = text.parse().ok().filter(|n| (0.01..=1e6).contains(n));
        share.map(Self).ok_or("expected a number from 0.01 to 1000000, such as 0.5")
    }
}

pub(super) struct Pacers {
    pacers: BTreeMap<Api, Pacer>,
    /// The latest moment until which a call has been made to wait.
    held_until: std::sync::Mutex<Option<Instant>>,
}

/// Allows `burst` calls in any `window`. So a few calls go at once, and yet no second has more than
/// its share, as one could with a token bucket.
struct Pacer {
    burst: usize,
    window: Duration,
    recent: Mutex<VecDeque<Instant>>,
}

/// The right to make the next call. Dropped without being taken, it passes to the next in line.
pub(super) struct Slot<'a>(Option<(MutexGuard<'a, VecDeque<Instant>>, usize)>);

impl Pacers {
    pub fn new(share: Share) -> Self {
        let pacers = Api::iter().filter_map(|api| {
            let rate = api.limit()? * share.0;
            let burst = rate.floor().clamp(1.0, 1000.0);
            let pacer = Pacer {
                burst: burst as usize,
                window: Duration::from_secs_f64(burst / rate),
                recent: Mutex::default(),
            };
            Some((api, pacer))
        });
        Self { pacers: pacers.collect(), held_until: Default::default() }
    }

    pub fn rate(&self, api: Api) -> f64 {
        let pacer = self.pacers.get(&api);
        pacer.map_or(f64::INFINITY, |p| p.burst as f64 / p.window.as_secs_f64())
    }

    pub fn has_held_a_call_since(&self, moment: Instant) -> bool {
        self.held_until.lock().is_ok_and(|held_until| *held_until > Some(moment))
    }

    pub async fn wait(&self, api: Api) -> Slot<'_> {
        let Some(pacer) = self.pacers.get(&api) else {
            return Slot(None);
        };
        let recent = pacer.recent.lock().await;
        let free_at = recent.get(pacer.burst - 1).map(|oldest| *oldest + pacer.window);
        if let Some(moment) = free_at
            && moment > Instant::now()
        {
            if let Ok(mut held_until) = self.held_until.lock() {
                *held_until = free_at.max(*held_until);
            }
            sleep_until(moment).await;
        }
        Slot(Some((recent, pacer.burst)))
    }
}

impl Slot<'_> {
    pub fn take(self) {
        if let Some((mut recent, burst)) = self.0 {
            recent.push_front(Instant::now());
            recent.truncate(burst);
        }
    }
}
