//! The `ClientRequestToken` of our updates. CloudFormation stamps it on the operation's events, so
//! it is a record of what ssm-pin did that needs no bucket and cannot be lost.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Name, Pin, digest};

const PREFIX: &str = "ssm-pin-";
/// The length of the digest that stands for one pin.
const PIN_DIGITS: usize = 5;
/// As many as fit in a token's 128 characters.
const MAX_PINS: usize = 14;

/// Each kind rests on different assumptions about AWS.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Serialize,
    Deserialize,
    strum::Display,
    strum::EnumString,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum RepairKind {
    /// New pins for the values that are deployed.
    Same,
    /// A changed value goes out.
    Rollout,
    /// References are pointed at copies of the deployed values.
    Keep,
}

/// What a token is to say.
pub struct TokenParts<'a> {
    pub kind: RepairKind,
    /// Which inputs go where.
    pub moves: &'a [String],
    /// Everything else that makes a request new.
    pub attempt: &'a [String],
    /// The template is all ASCII, so GetTemplate will return it whole.
    pub is_lossless: bool,
    /// The owner's template, which this one replaces as the Original, has no transform.
    pub is_untransformed: bool,
    /// The stack is nested, and has an Output that changes without its parent knowing.
    pub changes_nested_outputs: bool,
    /// Its success would show nothing of the assumption that its kind rests on.
    pub is_vacuous: bool,
    /// The pins that take a changed value, or whose value is kept.
    pub pins: &'a [(&'a Name, Pin)],
}

/// `ssm-pin-KIND-MOVES-ATTEMPT-FLAGS-PINS`. Version 0.1 wrote `ssm-pin-MOVES-ATTEMPT`, and stacks'
/// events keep those for ever.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Token(String);

impl Token {
    pub fn new(parts: &TokenParts) -> Self {
        let (moves, attempt) = (digest(parts.moves), digest(parts.attempt));
        let lossless = if parts.is_lossless { "a" } else { "x" };
        let untransformed = if parts.is_untransformed { "u" } else { "x" };
        let mut token = format!(
            "{PREFIX}{}-{}-{}-{lossless}{untransformed}",
            parts.kind,
            &moves[..16],
            &attempt[..16]
        );
        if parts.changes_nested_outputs {
            token.push('o');
        }
        if parts.is_vacuous {
            token.push('v');
        }
        if !parts.pins.is_empty() {
            token.push('-');
            token.extend(parts.pins.iter().take(MAX_PINS).map(|(name, pin)| short(name, *pin)));
        }
        Self(token)
    }

    pub fn ours(text: &str) -> Option<Self> {
        let is_plain = text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
        (is_plain && text.starts_with(PREFIX)).then(|| Self(text.to_owned()))
    }

    pub fn kind(&self) -> Option<RepairKind> {
        self.field(0).parse().ok()
    }

    pub fn makes_the_same_moves(&self, other: &Self) -> bool {
        self.kind() == other.kind() && self.field(1) == other.field(1)
    }

    pub fn sent_lossless_template(&self) -> bool {
        self.field(3).contains('a')
    }

    pub fn replaced_untransformed_template(&self) -> bool {
        self.field(3).contains('u')
    }

    pub fn changed_nested_outputs(&self) -> bool {
        self.field(3).contains('o')
    }

    pub fn is_vacuous(&self) -> bool {
        self.field(3).contains('v')
    }

    /// Whether this is one of [`TokenParts::pins`].
    pub fn lists(&self, name: &Name, pin: Pin) -> bool {
        let wanted = short(name, pin);
        self.field(4).as_bytes().chunks(PIN_DIGITS).any(|listed| listed == wanted.as_bytes())
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    fn field(&self, index: usize) -> &str {
        self.0.trim_start_matches(PREFIX).split('-').nth(index).unwrap_or_default()
    }
}

fn short(name: &Name, pin: Pin) -> String {
    digest([name.key(), &pin.to_string()])[..PIN_DIGITS].to_owned()
}

impl fmt::Display for Token {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_says_what_it_was_given_and_fits_however_many_pins_there_are() {
        let name: Name = "/key".parse().unwrap();
        let pins: Vec<_> = (1..=60).map(|version| (&name, Pin { version, time: 7 })).collect();
        let token = Token::new(&TokenParts {
            kind: RepairKind::Rollout,
            moves: &[],
            attempt: &[],
            is_lossless: true,
            is_untransformed: false,
            changes_nested_outputs: true,
            is_vacuous: true,
            pins: &pins,
        });
        assert!(token.as_str().len() <= 128);
        assert_eq!(Token::ours(token.as_str()).as_ref(), Some(&token));
        assert_eq!(token.kind(), Some(RepairKind::Rollout));
        assert!(token.sent_lossless_template() && !token.replaced_untransformed_template());
        assert!(token.changed_nested_outputs() && token.is_vacuous());
        assert!(token.lists(&name, pins[13].1) && !token.lists(&name, pins[14].1));
    }

    #[test]
    fn a_token_of_the_first_release_is_ours_and_claims_nothing() {
        let token = Token::ours("ssm-pin-0123456789abcdef-aaaaaaaaaaaaaaaa").unwrap();
        assert_eq!(token.kind(), None);
        assert!(!token.sent_lossless_template() && !token.replaced_untransformed_template());
    }
}
