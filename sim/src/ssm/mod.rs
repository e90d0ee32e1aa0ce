//! Parameter Store.

mod api;

use std::collections::{BTreeMap, VecDeque};

use crate::Config;
use crate::account::Account;
use crate::events::Event;

const HISTORY: usize = 100;
/// Earlier lives are kept only for lagging reads.
const LIVES: usize = 16;

/// One version of a parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parameter {
    /// As spelt at creation.
    pub name: String,
    pub value: String,
    /// `String`, `StringList` or `SecureString`.
    pub kind: String,
    pub version: u64,
    /// Milliseconds since 1970.
    pub modified: i64,
    pub tier: String,
    pub data_type: String,
    pub description: Option<String>,
    pub allowed_pattern: Option<String>,
    pub tags: BTreeMap<String, String>,
    /// When it became visible, whatever time it claims.
    written_at: i64,
}

impl Parameter {
    /// `version:time`, as it appears in a pinned reference.
    pub fn pin(&self) -> String {
        format!("{}:{}", self.version, self.modified)
    }

    pub(crate) fn is_secure(&self) -> bool {
        self.kind == "SecureString"
    }
}

/// A write. Whatever is not given is kept from the previous version.
#[derive(Clone, Debug, Default)]
pub struct Put {
    pub(crate) name: String,
    pub(crate) value: String,
    pub(crate) kind: Option<String>,
    pub(crate) at: Option<i64>,
    pub(crate) tier: Option<String>,
    pub(crate) data_type: Option<String>,
    pub(crate) description: Option<String>,
    pub(crate) allowed_pattern: Option<String>,
    pub(crate) tags: Option<BTreeMap<String, String>>,
}

impl Put {
    pub fn new(name: &str, value: &str) -> Self {
        Self { name: name.into(), value: value.into(), ..Self::default() }
    }

    /// Stamps the version with this time, without moving the clock.
    pub fn at(self, epoch_ms: i64) -> Self {
        Self { at: Some(epoch_ms), ..self }
    }

    pub fn secure(self) -> Self {
        Self { kind: Some("SecureString".into()), ..self }
    }

    pub fn list(self) -> Self {
        Self { kind: Some("StringList".into()), ..self }
    }

    pub fn description(self, text: &str) -> Self {
        Self { description: Some(text.into()), ..self }
    }
}

/// A parameter from its creation to its deletion.
struct Life {
    versions: VecDeque<Parameter>,
    deleted_at: Option<i64>,
    made_by_client: bool,
}

#[derive(Default)]
pub(crate) struct Store(BTreeMap<String, VecDeque<Life>>);

/// `foo` and `/foo` are one parameter, but `a/b` is not `/a/b`. An ARN names either.
fn key(name: &str) -> &str {
    let path = name.split_once(":parameter").map_or(name, |(_, path)| path);
    path.strip_prefix('/').filter(|rest| !rest.contains('/')).unwrap_or(path)
}

pub(crate) fn arn(config: &Config, name: &str) -> String {
    config.arn("ssm", &format!("parameter/{}", key(name).trim_start_matches('/')))
}

impl Store {
    /// The given version, or else the latest.
    pub fn get(&self, name: &str, version: Option<u64>) -> Option<&Parameter> {
        self.get_as_of(name, version, i64::MAX)
    }

    fn get_as_of(&self, name: &str, version: Option<u64>, at: i64) -> Option<&Parameter> {
        let mut lives = self.0.get(key(name))?.iter();
        let life = lives.find(|life| life.deleted_at.is_none_or(|deleted| deleted > at))?;
        let mut versions = life.versions.iter().rev().filter(|v| v.written_at <= at);
        versions.find(|v| version.is_none_or(|wanted| v.version == wanted))
    }

    pub fn names(&self) -> Vec<String> {
        self.0.keys().filter_map(|key| Some(self.get(key, None)?.name.clone())).collect()
    }

    /// In order, deleted ones included.
    fn names_from(&self, first: &str) -> impl Iterator<Item = &str> {
        self.0.range(first.to_owned()..).map(|(name, _)| name.as_str())
    }

    fn belongs_to_owner(&self, name: &str) -> bool {
        let life = self.0.get(key(name)).and_then(VecDeque::back);
        life.is_some_and(|life| life.deleted_at.is_none() && !life.made_by_client)
    }
}

impl Account {
    pub fn write_parameter(&mut self, put: Put, by_client: bool) -> Parameter {
        let lives = self.parameters.0.entry(key(&put.name).into()).or_default();
        if lives.back().is_none_or(|life| life.deleted_at.is_some()) {
            if lives.len() == LIVES {
                lives.pop_front();
            }
            let life = Life {
                versions: VecDeque::with_capacity(1),
                deleted_at: None,
                made_by_client: by_client,
            };
            lives.reserve_exact(1);
            lives.push_back(life);
        }
        let versions = &mut lives.back_mut().expect("a life was just ensured").versions;
        let last = versions.back().cloned().unwrap_or_else(|| Parameter {
            name: put.name,
            value: String::new(),
            kind: "String".into(),
            version: 0,
            modified: 0,
            tier: "Standard".into(),
            data_type: "text".into(),
            description: None,
            allowed_pattern: None,
            tags: BTreeMap::new(),
            written_at: 0,
        });
        let parameter = Parameter {
            name: last.name,
            value: put.value,
            kind: put.kind.unwrap_or(last.kind),
            version: last.version + 1,
            modified: put.at.unwrap_or(self.now),
            tier: put.tier.unwrap_or(last.tier),
            data_type: put.data_type.unwrap_or(last.data_type),
            description: put.description.or(last.description),
            allowed_pattern: put.allowed_pattern.or(last.allowed_pattern),
            tags: put.tags.unwrap_or(last.tags),
            written_at: self.now,
        };
        if versions.len() == HISTORY {
            versions.pop_front();
        }
        versions.push_back(parameter.clone());
        self.announce(if parameter.version == 1 { "Create" } else { "Update" }, parameter.clone());
        parameter
    }

    /// False if there was no such parameter.
    pub fn erase_parameter(&mut self, name: &str) -> bool {
        let Some(parameter) = self.parameters.get(name, None).cloned() else {
            return false;
        };
        if let Some(life) = self.parameters.0.get_mut(key(name)).and_then(VecDeque::back_mut) {
            life.deleted_at = Some(self.now);
        }
        self.announce("Delete", parameter);
        true
    }

    fn announce(&mut self, operation: &'static str, parameter: Parameter) {
        let Parameter { name, kind, description, .. } = parameter;
        self.outbox.push(Event::Parameter { at: self.now, operation, name, kind, description });
    }
}
