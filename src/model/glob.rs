use std::str::FromStr;

use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

use super::Name;

/// Parameter names, with `*` for any text (slashes too) and `?` for one character.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct NameGlob(WildMatch);

impl NameGlob {
    /// As in a name, the leading slash is only spelling.
    pub fn matches(&self, name: &Name) -> bool {
        self.0.matches(name.key()) || self.0.matches(&format!("/{}", name.key()))
    }
}

impl FromStr for NameGlob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        const MAX_LENGTH: usize = 2048;
        let is_allowed = |c| Name::allows(c) || c == '*' || c == '?';
        if text.is_empty() || text.len() > MAX_LENGTH || !text.chars().all(is_allowed) {
            return Err("expected a parameter's name, in which * and ? are wildcards".into());
        }
        Ok(Self(WildMatch::new(text)))
    }
}

impl TryFrom<String> for NameGlob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<NameGlob> for String {
    fn from(glob: NameGlob) -> Self {
        glob.0.pattern()
    }
}

impl PartialEq for NameGlob {
    fn eq(&self, other: &Self) -> bool {
        self.0.pattern_chars() == other.0.pattern_chars()
    }
}

impl Eq for NameGlob {}
