//! The function's environment variables. `docs/configuration.md` is their manual.

use std::fmt::Display;
use std::time::Duration;

use wildmatch::WildMatch;

use crate::aws::{Sandbox, Share};
use crate::model::{Millis, NameGlob, Waiver};
use crate::plan::{Actor, Keeping, Mode};
use crate::reconcile::Scope;

/// The longest that SQS delays a message.
const MAX_QUIET_SECONDS: u64 = 900;

pub struct Config {
    pub(super) name: String,
    pub(super) actor: Actor,
    pub(super) scope: Scope,
    pub(super) keeping: Keeping,
    pub(super) follow: Vec<NameGlob>,
    pub(super) allow: Vec<Waiver>,
    pub(super) bucket: Option<String>,
    pub(super) queue_url: Option<String>,
    pub(super) topic_arn: Option<String>,
    pub(super) quiet: Duration,
    pub share: Share,
}

struct Variables<F>(F);

impl<F: Fn(&str) -> Option<String>> Variables<F> {
    /// Empty is unset.
    fn text(&self, name: &str) -> Option<String> {
        let text = self.0(name)?.trim().to_owned();
        (!text.is_empty()).then_some(text)
    }

    fn parsed<T, E: Display>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<T>, String> {
        let parsed = self
            .text(name)
            .map(|text| parse(&text).map_err(|problem| format!("{name} is {text:?}: {problem}")));
        parsed.transpose()
    }

    fn list<T, E: Display>(
        &self,
        name: &str,
        parse: impl Fn(&str) -> Result<T, E>,
    ) -> Result<Option<Vec<T>>, String> {
        self.parsed(name, |text| {
            let items = text.split(',').map(str::trim).filter(|item| !item.is_empty());
            let items: Result<Vec<_>, _> = items.map(&parse).collect();
            match items.map_err(|problem| problem.to_string())? {
                // As `SSM_PIN_STACKS`, it would mean every stack.
                items if items.is_empty() => {
                    Err("expected something between the commas".to_owned())
                }
                items => Ok(items),
            }
        })
    }

    /// `sam local invoke` turns the template's `!Ref Bucket` into the text `Bucket`.
    fn resource(&self, name: &str, logical_id: &str) -> Option<String> {
        let local = self.text("AWS_SAM_LOCAL").is_some();
        self.text(name).filter(|text| !(local && text == logical_id))
    }
}

impl Config {
    pub(super) fn quiet_millis(&self) -> Millis {
        self.quiet.as_millis() as Millis
    }

    pub fn read(variable: impl Fn(&str) -> Option<String>) -> Result<Self, String> {
        let variables = Variables(variable);
        let mode = variables.parsed("SSM_PIN_MODE", Mode::of_installation)?;
        let quiet = variables.parsed("SSM_PIN_QUIET_SECONDS", |text| {
            let seconds = text.parse().ok().filter(|n| *n <= MAX_QUIET_SECONDS);
            seconds.ok_or(format!("expected whole seconds, at most {MAX_QUIET_SECONDS}"))
        })?;
        let keeping = variables.parsed("SSM_PIN_KEEP", |text| match text {
            "true" => Ok(Keeping::WhereHeld),
            "false" => Ok(Keeping::Never),
            _ => Err("expected true or false"),
        })?;
        let types = variables.list("SSM_PIN_RESOURCE_TYPES", |text| glob(text, ":"))?;
        let stacks = |name| variables.list(name, |text| glob(text, "-"));
        Ok(Self {
            name: variables.text("AWS_LAMBDA_FUNCTION_NAME").unwrap_or("ssm-pin".into()),
            actor: Actor::Function {
                mode: mode.unwrap_or(Mode::Repair),
                resource_types: types.unwrap_or(vec![WildMatch::new("AWS::Lambda::Function")]),
            },
            scope: Scope {
                include: stacks("SSM_PIN_STACKS")?.unwrap_or_default(),
                // A selftest breaks its stacks on purpose, and must find them still broken.
                exclude: stacks("SSM_PIN_EXCLUDE_STACKS")?
                    .into_iter()
                    .flatten()
                    .chain([WildMatch::new(&format!("{}*", Sandbox::STACK_PREFIX))])
                    .collect(),
            },
            keeping: keeping.unwrap_or(Keeping::WhereHeld),
            follow: variables.list("SSM_PIN_FOLLOW", str::parse)?.unwrap_or_default(),
            allow: variables.list("SSM_PIN_ALLOW", Waiver::unattended)?.unwrap_or_default(),
            bucket: variables.resource("SSM_PIN_BUCKET", "Bucket"),
            queue_url: variables.resource("SSM_PIN_QUEUE_URL", "Queue"),
            topic_arn: variables.resource("SSM_PIN_TOPIC_ARN", "Topic"),
            quiet: Duration::from_secs(quiet.unwrap_or(30)),
            share: variables.parsed("SSM_PIN_API_SHARE", str::parse)?.unwrap_or_default(),
        })
    }
}

/// A glob that could match nothing is refused: as an exclusion, it would silently protect nothing.
fn glob(text: &str, punctuation: &str) -> Result<WildMatch, String> {
    let is_valid =
        |c: char| c.is_ascii_alphanumeric() || "*?".contains(c) || punctuation.contains(c);
    if !text.chars().all(is_valid) {
        return Err(format!(
            "expected letters, digits, {punctuation}, * and ?, with commas between"
        ));
    }
    Ok(WildMatch::new(text))
}
