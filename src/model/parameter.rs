//! Versions of parameters, and the references that templates make to them.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{DAY, Lookup, Millis, Name, Version};

/// A version and the time it was written. The time tells a recreated parameter's version 1 from
/// the old one's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Pin {
    pub version: u64,
    pub time: Millis,
}

impl fmt::Display for Pin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.version, self.time)
    }
}

impl Pin {
    /// For people: `v2 (2022-08-19)`.
    pub fn dated(self) -> String {
        self.with_time("%F")
    }

    /// `v1 (2021-11-29) -> v2 (2022-08-19)`, with the times if the dates alone would be the same.
    pub fn moving_to(self, to: Self) -> String {
        let is_same_day = self.time.div_euclid(DAY) == to.time.div_euclid(DAY);
        let format = if is_same_day { "%F %TZ" } else { "%F" };
        format!("{} -> {}", self.with_time(format), to.with_time(format))
    }

    fn with_time(self, format: &str) -> String {
        match jiff::Timestamp::from_millisecond(self.time) {
            Ok(time) => format!("v{} ({})", self.version, time.strftime(format)),
            Err(_) => format!("v{}", self.version),
        }
    }

    /// Reads `VERSION:EPOCH_MS`.
    pub fn parse(text: &str) -> Option<Self> {
        let (version, time) = text.split_once(':')?;
        let time: u64 = time.parse().ok()?;
        Some(Self { version: version.parse().ok()?, time: time.try_into().ok()? })
    }
}

impl TryFrom<String> for Pin {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        Self::parse(&text).ok_or("expected VERSION:EPOCH_MS")
    }
}

impl From<Pin> for String {
    fn from(pin: Pin) -> Self {
        pin.to_string()
    }
}

/// `{{resolve:ssm:NAME[:VERSION[:EPOCH_MS]]}}`, or the same with `ssm-secure`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Reference {
    pub name: Name,
    pub secure: bool,
    pub version: Option<u64>,
    pub time: Option<Millis>,
}

impl Reference {
    pub fn pin(&self) -> Option<Pin> {
        let (version, time) = self.version.zip(self.time)?;
        Some(Pin { version, time })
    }

    /// What CloudFormation asks Parameter Store for.
    pub fn lookup(&self) -> Lookup {
        match self.version {
            Some(version) => Lookup::version(&self.name, version),
            None => Lookup::latest(&self.name),
        }
    }
}

/// A parameter's value. It has no `Display` or `Serialize`, so it cannot reach a report or a log.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Secret(String);

impl Secret {
    pub fn new(value: impl Into<String>) -> Self {
        Self(value.into())
    }

    pub fn expose(&self) -> &str {
        &self.0
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("<value>")
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display, strum::EnumString)]
pub enum ParameterType {
    String,
    StringList,
    SecureString,
}

/// The types of parameter that a reference or a stack parameter can read.
#[derive(
    Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Debug, Serialize, Deserialize, strum::Display,
)]
pub enum Takes {
    #[strum(to_string = "String or StringList")]
    Unencrypted,
    String,
    StringList,
    SecureString,
    /// An `AWS::SSM::Parameter::Name`, which only has to exist.
    Anything,
}

impl Takes {
    pub fn of(reference: &Reference) -> Self {
        if reference.secure { Self::SecureString } else { Self::Unencrypted }
    }

    pub fn admits(self, kind: ParameterType) -> bool {
        match self {
            Self::Unencrypted => kind != ParameterType::SecureString,
            Self::String => kind == ParameterType::String,
            Self::StringList => kind == ParameterType::StringList,
            Self::SecureString => kind == ParameterType::SecureString,
            Self::Anything => true,
        }
    }
}

/// A parameter that every update of a stack looks up afresh.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct UnpinnedInput {
    pub lookup: Lookup,
    pub takes: Takes,
}

/// One version of a parameter, from one response. A `SecureString` stays encrypted.
#[derive(Clone, Debug)]
pub struct Parameter {
    pub pin: Pin,
    pub kind: ParameterType,
    pub value: Secret,
}

impl Parameter {
    pub fn is_secure(&self) -> bool {
        self.kind == ParameterType::SecureString
    }

    /// What `name` was at `pin`, if it then had this type and value.
    pub fn as_version<'a>(&'a self, name: &'a Name, pin: Pin) -> Version<'a> {
        Version { name, pin, kind: self.kind, value: self.value.expose() }
    }
}

/// A parameter to be created, as an `AWS::SSM::Parameter` resource would declare it.
#[derive(Clone, Debug)]
pub struct Declaration {
    pub name: Name,
    pub value: Secret,
    pub kind: ParameterType,
    pub tier: Option<String>,
    pub description: Option<String>,
    pub allowed_pattern: Option<String>,
    pub data_type: Option<String>,
    pub policies: Option<String>,
    pub tags: BTreeMap<String, String>,
}

impl Declaration {
    /// A `String` in the cheapest tier that holds it, whatever the account's default is.
    pub fn plain(name: Name, value: Secret, description: &str) -> Self {
        const MAX_STANDARD_BYTES: usize = 4096;
        let tier = if value.expose().len() > MAX_STANDARD_BYTES { "Advanced" } else { "Standard" };
        Self {
            name,
            value,
            kind: ParameterType::String,
            tier: Some(tier.to_owned()),
            description: Some(description.to_owned()),
            allowed_pattern: None,
            data_type: None,
            policies: None,
            tags: BTreeMap::new(),
        }
    }
}
