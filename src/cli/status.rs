//! `status`.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;

use super::args::Terms;
use super::installation::{Installation, Installed};
use super::page::{Page, Tone};
use super::session::Session;
use super::{Exit, Failure, render};
use crate::aws;
use crate::catalog::Catalog;
use crate::model::{DAY, Entry, Millis, Name, Report};
use crate::reconcile::{Goal, UnusedCopies};

const RECENT_REPAIRS: usize = 10;

#[derive(Default, Serialize)]
struct Status<'a> {
    #[serde(flatten)]
    report: Report,
    /// `None` if that cannot be told.
    installed: Option<bool>,
    installation: Option<&'a Installation>,
    last_sweep: Option<Timestamp>,
    /// `None` with no bucket to read them from.
    repairs: Option<Vec<Repair>>,
    /// `None` unless every stack was read.
    unused_copies: Option<Vec<Name>>,
    /// Why a part is missing.
    warnings: Vec<String>,
}

#[derive(Serialize)]
struct Repair {
    time: Timestamp,
    #[serde(flatten)]
    entry: Entry,
}

pub(super) async fn show(session: &Session) -> Result<Exit, Failure> {
    let policy = session.policy(&Terms::default())?;
    let run = session.run(Goal::Plan, &policy, BTreeSet::new(), Vec::new()).await?;
    let mut status = Status {
        report: run.report(),
        installed: match session.installed {
            Installed::Yes(_) => Some(true),
            // With a bucket, the stack may only have another name.
            Installed::No if session.bucket.is_none() => Some(false),
            Installed::No | Installed::Hidden => None,
        },
        installation: session.installed.installation(),
        ..Status::default()
    };

    session.progress.say("Reading recent repairs and kept values");
    if let Some(catalog) = &session.engine.catalog
        && let Err(error) = status.read_bucket(catalog).await
    {
        status.warnings.push(format!("the last sweep and recent repairs are not known: {error}"));
    }
    match unused_copies(session).await {
        Ok(copies) => status.unused_copies = Some(copies),
        Err(why) => status.warnings.push(format!("unused copies are not listed: {why}")),
    }
    session.progress.clear();

    status.warnings.iter().for_each(|warning| session.warn(warning));
    session.show(&status, |page| {
        installation(page, session, &status);
        repairs(page, status.repairs.as_deref());
        copies(page, status.unused_copies.as_deref().unwrap_or_default());
        render::report(page.blank(), &status.report, "Stacks");
    })?;
    Ok(Exit::of_plan(&status.report))
}

impl Status<'_> {
    async fn read_bucket(&mut self, catalog: &Catalog) -> Result<(), aws::Error> {
        self.last_sweep = catalog.last_scan().await?.map(timestamp);
        let repairs = catalog.recent_repairs(RECENT_REPAIRS).await?.into_iter();
        self.repairs =
            Some(repairs.map(|(time, entry)| Repair { time: timestamp(time), entry }).collect());
        Ok(())
    }
}

async fn unused_copies(session: &Session) -> Result<Vec<Name>, String> {
    match session.engine.unused_copies().await {
        Ok(UnusedCopies::These(copies)) => Ok(copies),
        Ok(UnusedCopies::Unsettled(id, status)) => {
            Err(format!("{} is {status}, and a rollback could need one", id.name()))
        }
        Err(error) => Err(error.to_string()),
    }
}

fn installation(page: &mut Page, session: &Session, status: &Status) {
    let region = session.engine.aws.region().unwrap_or_default();
    match &session.installed {
        Installed::Yes(Installation { version, mode, paused, .. }) => {
            let version = version.as_deref().unwrap_or("(version unknown)");
            let mode = mode.as_ref().map(|mode| format!(", in {mode} mode")).unwrap_or_default();
            page.line(
                0,
                Tone::Strong,
                &format!("ssm-pin {version} is installed in {region}{mode}."),
            );
            if *paused {
                page.line(2, Tone::Caution, "It is paused, and repairs nothing.");
            }
        }
        Installed::No if status.installed.is_some() => {
            let text =
                format!("ssm-pin is not installed in {region}: nothing is repaired unasked.");
            page.line(0, Tone::Strong, &text);
        }
        Installed::No => {
            let text = format!("No stack in {region} is named ssm-pin: version and mode unknown.");
            page.line(0, Tone::Strong, &text);
        }
        Installed::Hidden => {
            let text = "These credentials may not see whether ssm-pin is installed.";
            page.line(0, Tone::Strong, text);
        }
    }
    if let Some(sweep) = status.last_sweep {
        let age = session.engine.aws.now() - sweep.as_millisecond();
        let tone = if age > DAY { Tone::Caution } else { Tone::Plain };
        page.line(2, tone, &format!("Last sweep: {}, {} ago", minute(sweep), duration(age)));
    } else if status.repairs.is_some() {
        page.line(2, Tone::Caution, "No sweep has finished yet.");
    }
}

fn repairs(page: &mut Page, repairs: Option<&[Repair]>) {
    let Some(repairs) = repairs else {
        return;
    };
    let title = if repairs.is_empty() { "No recent repairs." } else { "Recent repairs" };
    page.blank().line(0, Tone::Strong, title);
    for Repair { time, entry } in repairs {
        let tone = render::tone_of(entry.outcome);
        page.line(2, tone, &format!("{}  {}: {}", minute(*time), entry.name, entry.outcome));
        for line in entry.parameter_lines() {
            page.line(4, Tone::Plain, &line);
        }
        render::effects(page, 4, &entry.effects);
        if entry.effects.is_empty() && !entry.parameter_lines().is_empty() {
            page.line(4, Tone::Faint, "No resource changed.");
        }
    }
}

fn copies(page: &mut Page, unused: &[Name]) {
    if !unused.is_empty() {
        page.blank().line(0, Tone::Strong, "Copies that no stack uses, which you may delete");
    }
    for copy in unused {
        page.line(2, Tone::Plain, copy.as_str());
    }
}

fn timestamp(time: Millis) -> Timestamp {
    Timestamp::from_millisecond(time).unwrap_or_default()
}

fn minute(time: Timestamp) -> String {
    time.strftime("%F %RZ").to_string()
}

fn duration(length: Millis) -> String {
    match usize::try_from(length / 60_000).unwrap_or(0) {
        0 => "under a minute".to_owned(),
        minutes @ 1..120 => render::counted(minutes, "minute"),
        minutes @ 120..2880 => render::counted(minutes / 60, "hour"),
        minutes => render::counted(minutes / 1440, "day"),
    }
}
