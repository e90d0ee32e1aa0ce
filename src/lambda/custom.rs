//! `Custom::SsmPin`. Without an answer its stack hangs, so [`answer`] owns the one response and
//! sends it whatever becomes of the work.

mod wire;

use std::collections::BTreeSet;
use std::panic::AssertUnwindSafe;
use std::time::Duration;

use futures::FutureExt;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;
use tokio::time::{Instant, timeout_at};

use super::queue::Job;
use super::telemetry::Tally;
use super::trigger::decode;
use super::{Error, Function, MARGIN};
use crate::aws::{self, Aws, Kind};
use crate::model::{Lookup, Name, NameGlob, Outcome, StackId, Waiver};
use crate::plan::{Mode, Thoroughness};
use crate::reconcile::{self, Request, Run, Scan};
use wire::{Asked, Attributes, Resource};

/// Whatever is still running this long before the deadline is abandoned.
const LAST_CALL: Duration = Duration::from_secs(2);

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "PascalCase")]
#[expect(dead_code, reason = "most are only validated here, and read from the stored template")]
struct Properties {
    service_token: Option<IgnoredAny>,
    service_timeout: Option<IgnoredAny>,
    revision: Option<IgnoredAny>,
    mode: Option<String>,
    #[serde(default)]
    allow: Vec<String>,
    #[serde(default)]
    follow: Vec<NameGlob>,
    #[serde(default)]
    parameters: BTreeSet<Name>,
}

/// An error comes back only if CloudFormation was not answered, so that Lambda's retry can.
pub(super) async fn answer(
    aws: &Aws,
    function: Result<&Function, Error>,
    request: Value,
    end: Instant,
    tally: &mut Tally,
) -> Result<(), Error> {
    let (asked, reply) = wire::receive(aws, &request)?;
    let end = service_timeout(&asked).map_or(end, |timeout| end.min(Instant::now() + timeout));

    let mut repairs = None;
    let work = async {
        match asked {
            Asked::Delete => Ok(Attributes::new()),
            Asked::Provide(resource) => {
                let function = function?;
                let (repair, run) = function.provide(resource, end - MARGIN).await?;
                let attributes = attributes(&run);
                repairs = Some((function, repair, run));
                Ok(attributes)
            }
            Asked::Malformed(problem) => Err(Error::Payload(problem)),
        }
    };
    // `ServiceTimeout` can be as short as a second.
    let last_call = end - LAST_CALL.min(end.saturating_duration_since(Instant::now()) / 2);
    let result = match timeout_at(last_call, AssertUnwindSafe(work).catch_unwind()).await {
        Ok(Ok(result)) => result,
        Ok(Err(_)) => Err(reconcile::Error::Panicked.into()),
        Err(_) => Err(reconcile::Error::OutOfTime.into()),
    };
    if let Err(error) = &result {
        tally.error("Custom::SsmPin failed", error);
    }
    reply.send(aws, result).await?;

    // Nothing from here on may fail the invocation, or Lambda would have it answer again. Events
    // bring any notice that is cut short.
    if let Some((function, repair, run)) = repairs {
        let notices = AssertUnwindSafe(function.conclude(&repair, run, tally)).catch_unwind();
        drop(notices.await);
    }
    Ok(())
}

fn attributes(run: &Run) -> Attributes {
    let report = run.report();
    let count = |outcomes: &[Outcome]| outcomes.iter().map(|o| report.count(*o)).sum::<usize>();
    let counts = [
        ("Repaired", count(&[Outcome::Repaired])),
        ("Held", count(&[Outcome::Held, Outcome::Repairable])),
        ("Failed", count(&[Outcome::Failed, Outcome::Error])),
        // How many dependents an unfinished search would have found is not known.
        ("Pending", count(&[Outcome::Repairing]) + usize::from(!report.complete)),
    ];
    counts.map(|(name, count)| (name.to_owned(), count.to_string())).into()
}

/// CloudFormation sends numbers as strings.
fn service_timeout(asked: &Asked) -> Option<Duration> {
    let Asked::Provide(resource) = asked else {
        return None;
    };
    let given = &resource.properties["ServiceTimeout"];
    let seconds = given.as_u64().or_else(|| given.as_str()?.parse().ok())?;
    Some(Duration::from_secs(seconds.min(3600)))
}

impl Function {
    /// Create and Update.
    async fn provide(
        &self,
        resource: Resource,
        deadline: Instant,
    ) -> Result<(Request, Run), Error> {
        // Under another type, its `Mode` and `Allow` would be accepted here and never be found.
        if resource.kind != "Custom::SsmPin" {
            return Err(Error::Payload("the resource's Type must be Custom::SsmPin".into()));
        }
        let properties: Properties = decode(resource.properties).map_err(Error::Payload)?;
        if let Some(mode) = &properties.mode {
            Mode::of_stack(mode)
                .map_err(|why| Error::Payload(format!("Mode is {mode:?}: {why}")))?;
        }
        for waiver in &properties.allow {
            Waiver::unattended(waiver).map_err(|why| Error::Payload(format!("Allow: {why}")))?;
        }

        // From here on, a fault that will pass must not fail the publisher's deploy. Events and
        // sweeps do whatever is left undone.
        let absent = unless_passing(self.absent(&properties.parameters).await)?;
        if !absent.is_empty() {
            return Err(Error::Payload(format!("Parameters: not found: {}", absent.join(", "))));
        }
        unless_passing(self.start_first_scan(&resource.request_id).await)?;
        // The installation's own resource is how the function hears that `Follow` has changed.
        self.forget_unfollowed().await;

        let repair = Request {
            except: StackId::parse(&resource.stack_id),
            thoroughness: Thoroughness::Quick,
            ..self.request(properties.parameters, deadline).await
        };
        if repair.parameters.is_empty() {
            return Ok((repair, Run::default()));
        }
        let run = match self.engine.run(&repair, Vec::new()).await {
            Err(error) if error.kind() == Kind::Transient => Run::never_begun(error),
            run => run?,
        };
        Ok((repair, run))
    }

    async fn absent(&self, names: &BTreeSet<Name>) -> Result<Vec<String>, aws::Error> {
        let found =
            self.engine.aws.parameters(&Vec::from_iter(names.iter().map(Lookup::latest))).await?;
        let absent = found.iter().filter(|(_, found)| found.is_none());
        Ok(absent.map(|(lookup, _)| lookup.to_string()).collect())
    }

    async fn start_first_scan(&self, origin: &str) -> Result<(), aws::Error> {
        let Some(queue) = &self.queue else {
            return Ok(());
        };
        let scope = self.engine.scope.to_string();
        if let Some(catalog) = &self.engine.catalog
            && catalog.is_complete(&scope).await.unwrap_or(false)
        {
            return Ok(());
        }
        queue.outbox(origin.to_owned()).send(&Job::scan(Scan::sweep(), BTreeSet::new())).await
    }
}

fn unless_passing<T: Default>(result: Result<T, aws::Error>) -> Result<T, aws::Error> {
    match result {
        Err(error) if error.is_transient() => {
            tracing::warn!(%error, "Custom::SsmPin carries on without this call");
            Ok(T::default())
        }
        result => result,
    }
}
