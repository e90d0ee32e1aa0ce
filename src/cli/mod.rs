//! The `ssm-pin` command: arguments in, rendering out. Every decision is the engine's.

mod args;
mod explain;
mod installation;
mod page;
mod progress;
mod render;
mod repair;
mod restore;
mod selftest;
mod session;
mod status;
mod template;
mod uses;

use std::io;
use std::process::ExitCode;

use clap::{CommandFactory, Parser};
use futures::FutureExt;

use crate::aws::{self, Kind};
use crate::model::{NoteCode, Outcome, Report};
use crate::reconcile;
use args::{Arguments, Command};
use page::{Page, Tone};
use session::Session;

const RENEW_CREDENTIALS: &str = "AWS credentials are missing or expired: run `aws sso login` or `aws configure`, or pass --profile";

/// Terraform's exit statuses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    Done = 0,
    Error = 1,
    /// Something is still stale, missing or held.
    Outstanding = 2,
}

impl Exit {
    fn of(report: &Report) -> Self {
        let any = |outcomes: &[Outcome]| outcomes.iter().any(|outcome| report.count(*outcome) > 0);
        let lost = report.stacks.iter().any(|entry| entry.has_note(NoteCode::OwnedMissing));
        if !report.complete || any(&[Outcome::Error, Outcome::Failed]) {
            Self::Error
        } else if lost || any(&[Outcome::Repairable, Outcome::Held, Outcome::Repairing]) {
            Self::Outstanding
        } else {
            Self::Done
        }
    }

    /// A repair does not fail on a missing input, since the next template may not need it.
    fn of_plan(report: &Report) -> Self {
        let lacks_input = report.stacks.iter().any(|entry| entry.has_note(NoteCode::InputMissing));
        match Self::of(report) {
            Self::Done if lacks_input => Self::Outstanding,
            exit => exit,
        }
    }
}

/// What stopped a command, in one line that names the fix where there is one.
#[derive(Debug)]
struct Failure(String);

impl Failure {
    fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    fn of_credentials(error: &str) -> Self {
        Self(format!("{RENEW_CREDENTIALS} ({error})"))
    }
}

impl From<reconcile::Error> for Failure {
    fn from(error: reconcile::Error) -> Self {
        match error.kind() {
            Kind::Credentials => Self::of_credentials(&error.to_string()),
            _ => Self(error.to_string()),
        }
    }
}

impl From<aws::Error> for Failure {
    fn from(error: aws::Error) -> Self {
        reconcile::Error::from(error).into()
    }
}

pub async fn main() -> ExitCode {
    let exit = match Arguments::try_parse() {
        Ok(arguments) => run(arguments).await.unwrap_or_else(|Failure(message)| {
            Page::aside().line(0, Tone::Bad, &format!("error: {message}")).eprint();
            Exit::Error
        }),
        // clap would exit with 2, which here means that something is stale.
        Err(usage) => {
            drop(usage.print());
            if usage.use_stderr() { Exit::Error } else { Exit::Done }
        }
    };
    ExitCode::from(exit as u8)
}

async fn run(Arguments { command, common }: Arguments) -> Result<Exit, Failure> {
    if let Command::Completions { shell } = command {
        let mut script = Vec::new();
        clap_complete::generate(shell, &mut Arguments::command(), "ssm-pin", &mut script);
        page::delivered(io::Write::write_all(&mut io::stdout(), &script))?;
        return Ok(Exit::Done);
    }
    let session = Session::open(common, &command).await?;
    let work = match &command {
        Command::Plan(options) => repair::plan(&session, options).boxed_local(),
        Command::Repair(options) => repair::repair(&session, options).boxed_local(),
        Command::Status => status::show(&session).boxed_local(),
        Command::Template(options) => template::write(&session, options).boxed_local(),
        Command::Uses(options) => uses::show(&session, options).boxed_local(),
        Command::Restore(options) => restore::restore(&session, options).boxed_local(),
        Command::Explain { stack } => explain::show(&session, stack).boxed_local(),
        // Ctrl-C must not stop its clean-up.
        Command::Selftest { yes } => return selftest::run(&session, *yes).await,
        Command::Completions { .. } => return Ok(Exit::Done),
    };
    let exit = session.interruptible(work).await;
    session.warn_of_denials().await;
    exit
}
