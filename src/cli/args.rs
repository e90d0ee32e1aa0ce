//! The command line. `docs/cli.md` is its manual.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::aws::Share;
use crate::model::{Name, Waiver};

const EXAMPLES: &str = "\
Examples:
  ssm-pin repair app2       Unblock one stack's deploys
  ssm-pin plan              See what is stale in the account, changing nothing
  ssm-pin status            See what is blocked now, and what was repaired
  ssm-pin uses /app/key     See what recreating a parameter would do
  ssm-pin explain app2      Find out why the last deploy failed

Exit status: 0 nothing left to do, 1 error, 2 something stale, missing or held";

/// Repairs CloudFormation stacks that cannot be deployed because a Parameter Store parameter was
/// deleted and recreated ("last modified date does not match").
#[derive(Parser)]
#[command(name = "ssm-pin", version, after_help = EXAMPLES, max_term_width = 100)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub(super) struct Common {
    /// Print JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// The AWS region [default: the stack ARN's, or the AWS configuration's]
    #[arg(long, global = true)]
    pub region: Option<String>,
    /// Do nothing unless the credentials are for this account
    #[arg(long, global = true, value_name = "ID", value_parser = account)]
    pub account: Option<String>,
    /// The AWS profile
    #[arg(long, global = true)]
    pub profile: Option<String>,
    /// The bucket for fingerprints, backups and large templates [default: the ssm-pin stack's]
    #[arg(long, global = true, env = "SSM_PIN_BUCKET", hide_env_values = true)]
    pub bucket: Option<String>,
}

impl Common {
    pub fn share() -> Result<Share, String> {
        let given = std::env::var("SSM_PIN_API_SHARE").unwrap_or_default();
        match given.trim() {
            "" => Ok(Share::default()),
            text => text.parse().map_err(|why| format!("SSM_PIN_API_SHARE is {text:?}: {why}")),
        }
    }
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Show what is stale, what a repair would change, and what holds it
    #[command(after_help = "Examples:
  ssm-pin plan
  ssm-pin plan app2 orders --json
  ssm-pin plan --parameter /app2/sendgrid/api-key")]
    Plan(Repair),
    /// Plan, confirm, update and verify
    #[command(after_help = "Examples:
  ssm-pin repair app2
  ssm-pin repair app2 --yes --if-exists && sam deploy
  ssm-pin repair orders --keep
  ssm-pin repair orders --allow replacement:Orders --allow stateful:Orders")]
    Repair(Repair),
    /// Show the installation, the stacks that are blocked, and recent repairs
    #[command(after_help = "Example:\n  ssm-pin status --region eu-west-1")]
    Status,
    /// Write a stack's corrected template, for a manual upload
    #[command(after_help = "Example:\n  ssm-pin template app2 -o fixed.json")]
    Template(Template),
    /// Show who uses a parameter, and what recreating it would do
    #[command(after_help = "Examples:
  ssm-pin uses
  ssm-pin uses /app2/sendgrid/api-key
  ssm-pin uses /db/host /db/port --check && terraform apply")]
    Uses(Uses),
    /// Recreate a deleted AWS::SSM::Parameter from its owner's template
    #[command(after_help = "Example:\n  ssm-pin restore /app2/table-name --stack app2")]
    Restore(Restore),
    /// Show why the last deploy failed, and the way out
    #[command(after_help = "Example:\n  ssm-pin explain app2")]
    Explain {
        /// A name or an ARN; a deleted stack only by its ARN
        #[arg(value_parser = stack)]
        stack: String,
    },
    /// Break and repair throwaway stacks, to check ssm-pin against AWS
    #[command(after_help = "Example:\n  ssm-pin selftest --yes > selftest.txt")]
    Selftest {
        /// Do not ask before creating them
        #[arg(long, short)]
        yes: bool,
    },
    /// Print a shell's completion script
    #[command(after_help = "Example:\n  source <(ssm-pin completions bash)")]
    Completions { shell: clap_complete::Shell },
}

impl Command {
    /// The first stack that it names.
    pub fn stack(&self) -> Option<&str> {
        match self {
            Self::Plan(options) | Self::Repair(options) => options.stacks.first(),
            Self::Template(options) => Some(&options.stack),
            Self::Restore(options) => options.stack.as_ref(),
            Self::Explain { stack } => Some(stack),
            Self::Uses(_) | Self::Status | Self::Selftest { .. } | Self::Completions { .. } => None,
        }
        .map(String::as_str)
    }
}

/// An unset shell variable must not turn into "every stack".
fn stack(text: &str) -> Result<String, &'static str> {
    match text.trim() {
        "" => Err("expected a stack's name or ARN"),
        name => Ok(name.to_owned()),
    }
}

fn account(text: &str) -> Result<String, &'static str> {
    let is_valid = text.len() == 12 && text.bytes().all(|byte| byte.is_ascii_digit());
    if is_valid {
        Ok(text.to_owned())
    } else {
        Err("expected the 12 digits of an AWS account's ID")
    }
}

#[derive(Args, Default)]
pub(super) struct Terms {
    /// Go ahead despite a hold: CODE or CODE:LogicalId
    #[arg(long, value_name = "WAIVER", value_delimiter = ',')]
    pub allow: Vec<Waiver>,
    /// Do nothing if the parameters have changed since this digest was printed
    #[arg(long, value_name = "DIGEST")]
    pub expect: Option<String>,
    /// Keep the deployed values, and leave new ones to the next deploy
    #[arg(long)]
    pub keep: bool,
    /// Also roll out the new values of parameters that were overwritten
    #[arg(long)]
    pub latest: bool,
    /// The stack's own template, to restore characters that CloudFormation returns as `?`
    #[arg(long, value_name = "FILE")]
    pub source: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct Repair {
    /// Names or ARNs [default: every stack]
    #[arg(value_name = "STACK", value_parser = stack)]
    pub stacks: Vec<String>,
    /// Only stacks that use this parameter
    #[arg(long = "parameter", value_name = "NAME")]
    pub parameters: Vec<Name>,
    /// Pass over a stack that is not there yet
    #[arg(long, requires = "stacks")]
    pub if_exists: bool,
    #[command(flatten)]
    pub terms: Terms,
    /// Do not ask before updating
    #[arg(long, short)]
    pub yes: bool,
}

#[derive(Args)]
pub(super) struct Template {
    /// A name or an ARN
    #[arg(value_parser = stack)]
    pub stack: String,
    /// Write here, not to standard output
    #[arg(long, short, value_name = "FILE")]
    pub output: Option<PathBuf>,
    #[command(flatten)]
    pub terms: Terms,
}

#[derive(Args)]
pub(super) struct Uses {
    /// The parameters [default: list every one that stacks use]
    #[arg(value_name = "NAME")]
    pub names: Vec<Name>,
    /// Exit 2 if recreating one with a new value would leave a stack blocked
    #[arg(long)]
    pub check: bool,
}

#[derive(Args)]
pub(super) struct Restore {
    /// The parameter
    pub name: Name,
    /// The stack that owns it [default: search the account]
    #[arg(long, value_parser = stack)]
    pub stack: Option<String>,
    /// The stack's own template, to restore characters that CloudFormation returns as `?`
    #[arg(long, value_name = "FILE", requires = "stack")]
    pub source: Option<PathBuf>,
    /// Do not ask before creating it
    #[arg(long, short)]
    pub yes: bool,
}
