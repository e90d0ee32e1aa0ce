//! What every command shares: the engine, the operator's options, and the terminal.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, IsTerminal, Read};
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

use etcetera::BaseStrategy;
use futures::channel::oneshot;
use serde::Serialize;

use super::Failure;
use super::args::{Command, Common, Terms};
use super::installation::{Installed, Search};
use super::page::{self, Page, Tone};
use super::progress::Progress;
use crate::aws::{Aws, Bucket, Kind};
use crate::catalog::Denied;
use crate::model::{Name, StackId, shell_command};
use crate::plan::{Actor, Keeping, Overwrites, Policy};
use crate::reconcile::{Coverage, Engine, Found, Goal, Request, Run, Target, Visit};
use crate::template::{self, Template};

const WITHOUT_FINGERPRINTS: &str = "Carrying on without fingerprints, so more may be held.";

pub(super) struct Session {
    pub engine: Engine,
    pub json: bool,
    pub profile: Option<String>,
    pub progress: Arc<Progress>,
    /// With a bucket given, only `status` looks.
    pub installed: Installed,
    pub bucket: Option<String>,
    warnings: Mutex<BTreeSet<String>>,
    /// The options that a suggested command has to repeat.
    options: Vec<String>,
}

impl Session {
    pub async fn open(common: Common, command: &Command) -> Result<Self, Failure> {
        let Common { json, region, account, profile, bucket } = common;
        let id = command.stack().and_then(StackId::parse);
        let region = region.as_deref().or(id.as_ref().map(StackId::region));
        let share = Common::share().map_err(Failure)?;
        let aws = Arc::new(Aws::for_operator(region, profile.as_deref(), share).await);
        if aws.region().is_none() {
            return Err(Failure::new(
                "no AWS region is set: pass --region, set AWS_REGION, or give the profile one",
            ));
        }

        if let Some(wanted) = account {
            let actual = aws.account().await?;
            if actual != wanted {
                return Err(Failure(format!(
                    "this command is for account {wanted}, but the credentials are for {actual}: \
                     pass --profile"
                )));
            }
        }

        let bucket = bucket.filter(|name| !name.is_empty());
        let given = [("--profile", &profile), ("--bucket", &bucket)].into_iter();
        let options =
            given.flat_map(|(flag, value)| value.iter().flat_map(|v| [flag.into(), v.clone()]));
        let options = options.collect();
        let installed = match (command, &bucket) {
            (Command::Status, _) => Installed::find(&aws, Search::Everywhere).await?,
            (_, None) => Installed::find(&aws, Search::ByName).await?,
            (_, Some(_)) => Installed::Hidden,
        };
        let mut bucket = bucket.or_else(|| Some(installed.installation()?.bucket.clone()));
        if let Some(name) = &bucket
            && Bucket::new(aws.clone(), name.clone()).is_gone().await
        {
            print_warning(&format!("the bucket {name} does not exist. {WITHOUT_FINGERPRINTS}"));
            bucket = None;
        }

        let home = etcetera::choose_base_strategy().ok();
        let cache = home.as_ref().map(|home| home.cache_dir().join("ssm-pin"));
        let state = home.map(|home| home.state_dir().unwrap_or_else(|| home.data_dir()));
        let state = state.map_or_else(|| ".ssm-pin".into(), |state| state.join("ssm-pin"));
        let progress = Arc::new(Progress::default());
        let listener = progress.clone();
        let engine = Engine::for_operator(aws, bucket.clone(), state, move |a| listener.note(a));
        Ok(Self {
            engine: engine.caching_in(cache),
            json,
            profile,
            progress,
            installed,
            bucket,
            warnings: Mutex::default(),
            options,
        })
    }

    /// On standard error, and only once.
    pub fn warn(&self, warning: &str) {
        let mut given = self.warnings.lock().unwrap_or_else(PoisonError::into_inner);
        if given.insert(warning.to_owned()) {
            print_warning(warning);
        }
    }

    pub async fn warn_of_denials(&self) {
        let (Some(catalog), Some(bucket)) = (&self.engine.catalog, &self.bucket) else {
            return;
        };
        for denied in catalog.take_denials().await {
            let what = match denied {
                Denied::Bucket => format!("the bucket {bucket} (s3:GetObject, s3:ListBucket)"),
                Denied::FingerprintKey => {
                    format!("{} (ssm:GetParameters)", Name::fingerprint_key())
                }
            };
            self.warn(&format!("these credentials may not read {what}. {WITHOUT_FINGERPRINTS}"));
        }
    }

    /// `ssm-pin` and these words, for this account and region.
    pub async fn command(&self, mut words: Vec<&str>) -> String {
        let aws = &self.engine.aws;
        let account = aws.account().await;
        let mut place = vec!["--region", aws.region().unwrap_or_default()];
        if let Ok(account) = &account {
            place.extend(["--account", account]);
        }
        words.insert(0, "ssm-pin");
        shell_command(words.into_iter().chain(place).chain(self.options.iter().map(String::as_str)))
    }

    pub fn policy(&self, terms: &Terms) -> Result<Policy, Failure> {
        let source = terms.source.as_deref().map(|path| {
            let name = path.display().to_string();
            let source = read_source(path).map_err(|why| Failure(format!("{name}: {why}")))?;
            Ok::<_, Failure>((name, Arc::new(source)))
        });
        Ok(Policy {
            actor: Actor::Operator { source: source.transpose()?, options: self.options.clone() },
            allow: terms.allow.clone(),
            overwrites: if terms.latest {
                Overwrites::Latest(BTreeSet::new())
            } else {
                Overwrites::None
            },
            keeping: if terms.keep { Keeping::Always } else { Keeping::Never },
            quiet: 0,
            expected: terms.expect.clone(),
            has_bucket: self.bucket.is_some(),
        })
    }

    /// With no targets, the whole account.
    pub async fn run(
        &self,
        goal: Goal,
        policy: &Policy,
        parameters: BTreeSet<Name>,
        targets: Vec<Target>,
    ) -> Result<Run, Failure> {
        let request = Request { parameters, ..Request::new(goal, policy.clone()) };
        let run = self.engine.run(&request, targets).await;
        self.progress.clear();
        let run = run?;

        let is_locked_out =
            |visit: &Visit| matches!(visit.found, Found::Error(_, Kind::Credentials));
        let is_unread =
            |visit: &Visit| visit.coverage == Coverage::Unreadable && is_locked_out(visit);
        let first_error = run.visits.iter().find_map(|v| v.entry()?.error.as_ref());
        // One line, not one for each stack, unless there is something else to report.
        let nothing_happened = run.healthy == 0 && !self.progress.has_updated();
        if let Some(error) = first_error
            && nothing_happened
            && run.visits.iter().all(is_unread)
        {
            return Err(Failure::of_credentials(error));
        }

        self.warn_of_denials().await;
        let mut errors = Page::aside();
        for entry in run.visits.iter().filter_map(Visit::entry) {
            if let Some(error) = &entry.error {
                errors.line(0, Tone::Bad, &format!("error: {}: {error}", entry.name));
            }
        }
        if let Some(error) = &run.error {
            errors.line(0, Tone::Bad, &format!("error: not every stack was listed: {error}"));
        }
        if run.visits.iter().any(is_locked_out) {
            errors.line(0, Tone::Plain, super::RENEW_CREDENTIALS);
        }
        errors.eprint();
        Ok(run)
    }

    /// Prints a command's result, as JSON or for people.
    pub fn show(
        &self,
        result: &impl Serialize,
        page: impl FnOnce(&mut Page),
    ) -> Result<(), Failure> {
        if self.json {
            return page::print_json(result);
        }
        let mut text = Page::new();
        page(&mut text);
        text.print()
    }

    /// Fails where there is nobody to ask.
    pub async fn confirm(&self, question: &str) -> Result<bool, Failure> {
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return Err(Failure::new("there is no terminal to confirm on: pass --yes to go ahead"));
        }
        anstream::eprint!("\n{} [y/N] ", page::printable(question));
        // On a thread of its own, so that Ctrl-C is heard and does not wait for a line.
        let (sender, answer) = oneshot::channel();
        std::thread::spawn(|| sender.send(io::stdin().lines().next()));
        let answer = answer.await.ok().flatten().and_then(Result::ok);
        anstream::eprintln!();
        Ok(answer.is_some_and(|line| ["y", "yes"].contains(&line.trim().to_lowercase().as_str())))
    }

    /// On Ctrl-C, stops `work` and says what carries on without it.
    pub async fn interruptible<T>(
        &self,
        work: impl Future<Output = Result<T, Failure>>,
    ) -> Result<T, Failure> {
        tokio::select! {
            result = work => result,
            Ok(()) = tokio::signal::ctrl_c() => {
                self.progress.clear();
                Err(Failure(match self.progress.running() {
                    running if running.is_empty() => "interrupted; nothing is running".into(),
                    running => format!(
                        "interrupted; CloudFormation is still updating {}. Run the same command \
                         to wait for the result",
                        running.join(", ")
                    ),
                }))
            }
        }
    }
}

fn print_warning(warning: &str) {
    Page::aside().line(0, Tone::Caution, &format!("warning: {warning}")).eprint();
}

fn read_source(path: &Path) -> Result<Template, Box<dyn std::error::Error>> {
    if path == Path::new("TEMPLATE") && !path.is_file() {
        return Err("replace this word with the file that the stack was deployed from".into());
    }
    let mut bytes = Vec::new();
    File::open(path)?.take(template::MAX_BYTES as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > template::MAX_BYTES {
        return Err(template::Error::TooLarge.into());
    }
    match encoding_rs::UTF_8.decode(&bytes) {
        (text, _, false) => Ok(Template::parse(&text)?),
        _ => Err("it is neither UTF-8, nor UTF-16 with a byte-order mark; save it as UTF-8".into()),
    }
}
