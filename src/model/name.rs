//! Parameter names, and the ways of asking for one version of a parameter.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Pin, digest};

const MAX_LENGTH: usize = 2048;
/// The only place where the function may create a parameter.
pub const OUR_PATH: &str = "/kept-by-ssm-pin/";

/// A parameter's name, or the ARN of a shared one. It keeps its spelling, but `foo` equals `/foo`.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(String);

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is not a parameter name: use letters, digits and _.-/, at most {MAX_LENGTH}")]
pub struct InvalidName(String);

impl Name {
    pub fn fingerprint_key() -> Self {
        Self(format!("{OUR_PATH}fingerprint-key"))
    }

    /// Where the value that this parameter had at `pin` is kept, if Parameter Store takes that name.
    pub fn copy_at(&self, pin: Pin) -> Option<Self> {
        const MAX_LEVELS: usize = 15;
        /// Of 1,011, the rest is for the start of its ARN.
        const MAX_CHARACTERS: usize = 950;
        let copy = format!("{OUR_PATH}{}-{}/{}", pin.version, pin.time, self.key());
        let fits = copy.len() <= MAX_CHARACTERS && copy.matches('/').count() <= MAX_LEVELS;
        if fits { copy.parse().ok() } else { None }
    }

    /// The reverse of [`Self::copy_at`].
    pub fn copied_from(&self) -> Option<(Self, Pin)> {
        let (pin, name) = self.key().strip_prefix(&OUR_PATH[1..])?.split_once('/')?;
        let pin = Pin::parse(&pin.replacen('-', ":", 1))?;
        // A name with no path goes without a slash, as it does in IAM policies and the console.
        let slash = if name.contains('/') { "/" } else { "" };
        Some((format!("{slash}{name}").parse().ok()?, pin))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The same text for every spelling of the name.
    pub fn key(&self) -> &str {
        self.0.strip_prefix('/').unwrap_or(&self.0)
    }

    /// How the catalog refers to it. A name can be longer than a key, and can hold a value.
    pub fn hash(&self) -> String {
        digest([self.key()])[..32].to_owned()
    }

    pub fn allows(character: char) -> bool {
        character.is_ascii_alphanumeric() || "_.-/".contains(character)
    }
}

/// The length of the `arn:...:parameter` that `text` starts with, or 0.
fn arn_prefix(text: &str) -> usize {
    let resource = text.starts_with("arn:").then(|| text.find(":parameter/"));
    resource.flatten().map_or(0, |at| at + ":parameter".len())
}

impl FromStr for Name {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        let (arn, path) = text.split_at(arn_prefix(text));
        let valid = text.len() <= MAX_LENGTH
            && arn.chars().all(|c| c == ':' || Self::allows(c))
            && path.chars().all(Self::allows)
            && !path.trim_matches('/').is_empty();
        if valid {
            Ok(Self(text.to_owned()))
        } else {
            Err(InvalidName(text.chars().take(100).collect()))
        }
    }
}

impl TryFrom<String> for Name {
    type Error = InvalidName;

    fn try_from(text: String) -> Result<Self, InvalidName> {
        text.parse()
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.key() == other.key()
    }
}

impl Eq for Name {}

impl Ord for Name {
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(other.key())
    }
}

impl PartialOrd for Name {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Selector {
    Latest,
    Version(u64),
    /// Only a stack parameter of type `AWS::SSM::Parameter::Value<>` can name a label.
    Label(String),
}

/// A question for Parameter Store: `name`, `name:3` or `name:label`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Lookup {
    pub name: Name,
    pub selector: Selector,
}

impl Lookup {
    pub fn latest(name: &Name) -> Self {
        let (name, selector) = (name.clone(), Selector::Latest);
        Self { name, selector }
    }

    pub fn version(name: &Name, version: u64) -> Self {
        let (name, selector) = (name.clone(), Selector::Version(version));
        Self { name, selector }
    }
}

impl FromStr for Lookup {
    type Err = InvalidName;

    fn from_str(text: &str) -> Result<Self, InvalidName> {
        let start = arn_prefix(text);
        let Some(colon) = text[start..].find(':').map(|at| start + at) else {
            return Ok(Self::latest(&text.parse()?));
        };
        let chosen = &text[colon + 1..];
        Ok(Self {
            name: text[..colon].parse()?,
            selector: chosen
                .parse()
                .map_or_else(|_| Selector::Label(chosen.to_owned()), Selector::Version),
        })
    }
}

impl TryFrom<String> for Lookup {
    type Error = InvalidName;

    fn try_from(text: String) -> Result<Self, InvalidName> {
        text.parse()
    }
}

impl From<Lookup> for String {
    fn from(lookup: Lookup) -> Self {
        lookup.to_string()
    }
}

/// What follows the name.
impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Latest => Ok(()),
            Self::Version(version) => write!(f, ":{version}"),
            Self::Label(label) => write!(f, ":{label}"),
        }
    }
}

impl fmt::Display for Lookup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}{}", self.name, self.selector)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_leading_slash_is_only_spelling_but_case_matters() {
        let name = |text: &str| text.parse::<Name>().unwrap();
        assert_eq!(name("Host"), name("/Host"));
        assert_ne!(name("Host"), name("host"));
        assert_eq!(name("Host").to_string(), "Host");
    }

    #[test]
    fn a_lookup_reads_versions_labels_and_arns() {
        let arn = "arn:aws-cn:ssm:cn-north-1:111122223333:parameter/a/b";
        for (text, name, selector) in [
            ("/a".to_owned(), "/a", Selector::Latest),
            ("/a:3".to_owned(), "/a", Selector::Version(3)),
            ("a:live".to_owned(), "a", Selector::Label("live".into())),
            (arn.to_owned(), arn, Selector::Latest),
            (format!("{arn}:7"), arn, Selector::Version(7)),
        ] {
            let lookup: Lookup = text.parse().unwrap();
            assert_eq!((lookup.name.as_str(), &lookup.selector), (name, &selector));
            assert_eq!(lookup.to_string(), text);
        }
    }

    #[test]
    fn a_copy_is_named_after_its_original() {
        let (name, pin): (Name, _) = ("/app/key".parse().unwrap(), Pin { version: 3, time: 17 });
        let copy = name.copy_at(pin).unwrap();
        assert_eq!(copy.as_str(), "/kept-by-ssm-pin/3-17/app/key");
        assert_eq!(copy.copied_from(), Some((name, pin)));
        assert_eq!(Name::fingerprint_key().copied_from(), None);
        assert_eq!("/a".repeat(14).parse::<Name>().unwrap().copy_at(pin), None);
    }

    #[test]
    fn other_text_is_not_a_name() {
        for text in ["", "/", "a b", "é", "a:1", &"n".repeat(2049)] {
            assert!(text.parse::<Name>().is_err(), "{text}");
        }
    }
}
