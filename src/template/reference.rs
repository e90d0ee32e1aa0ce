//! The grammar of `{{resolve:...}}`.

use super::{Error, Input};
use crate::model::{Name, Pin, Reference};

pub(super) const OPEN: &str = "{{resolve:";
pub(super) const CLOSE: &str = "}}";

/// Stands in, while a string is scanned, for a part that cannot be evaluated.
pub(super) const UNKNOWN: char = '\u{fffc}';

/// The dynamic references in a string.
pub(super) fn scan(text: &str) -> impl Iterator<Item = Result<Input, Error>> {
    openings(text).filter_map(|rest| read(rest).transpose())
}

/// What follows each `{{resolve:`. Most strings are short and have none, and a search for one
/// character starts far sooner than a search for a word.
fn openings(text: &str) -> impl Iterator<Item = &str> {
    let braces = text.match_indices('{');
    braces.filter_map(|(at, _)| text[at..].strip_prefix(OPEN))
}

/// Splits off `ssm:` or `ssm-secure:`, and says whether it was the latter.
pub(super) fn service(text: &str) -> Option<(bool, &str)> {
    let plain = text.strip_prefix("ssm:").map(|rest| (false, rest));
    plain.or_else(|| text.strip_prefix("ssm-secure:").map(|rest| (true, rest)))
}

/// Reads what follows a `{{resolve:`. `None` if CloudFormation would leave it as text.
pub(super) fn read(text: &str) -> Result<Option<Input>, Error> {
    if text.starts_with("secretsmanager:") {
        return Ok(Some(Input::Secret));
    }
    let Some((secure, text)) = service(text) else {
        let may_be_ssm = text.is_empty() || text.starts_with(UNKNOWN);
        return Ok(may_be_ssm.then_some(Input::Unnamed));
    };
    let end = text.find(|c| !Name::allows(c) && c != ':' && c != UNKNOWN);
    let (body, rest) = text.split_at(end.unwrap_or(text.len()));
    if body.contains(UNKNOWN) || rest.is_empty() {
        return Ok(Some(Input::Unnamed));
    }
    if body.is_empty() || !rest.starts_with(CLOSE) {
        return Ok(None);
    }

    let (name, stamp) = body.split_once(':').unwrap_or((body, ""));
    let malformed = || Error::MalformedPin(name.chars().take(100).collect());
    let (version, time) = if stamp.is_empty() {
        (None, None)
    } else if let Some(pin) = Pin::parse(stamp) {
        (Some(pin.version), Some(pin.time))
    } else if let Ok(version) = stamp.parse() {
        (Some(version), None)
    } else if stamp.starts_with(|c: char| c.is_ascii_digit() || c == ':' || c == '-') {
        return Err(malformed());
    } else {
        // A label or an ARN. CloudFormation documents neither, so what it reads is unknown.
        return Ok(Some(Input::Unnamed));
    };
    Ok(Some(Input::Reference(Reference {
        name: name.parse().map_err(|_| malformed())?,
        secure,
        version,
        time,
    })))
}

/// Splits `text` before the `:DIGITS` that it ends with.
pub(super) fn split_number(text: &str) -> Option<&str> {
    let head = text.trim_end_matches(|c: char| c.is_ascii_digit());
    head.strip_suffix(':').filter(|_| head.len() < text.len())
}

/// Whether any reference in `text` is something other than a plain name or a whole pin.
pub(super) fn may_choose_a_version(text: &str) -> bool {
    openings(text).any(|rest| match read(rest) {
        Ok(Some(Input::Reference(found))) => found.version.is_some() && found.time.is_none(),
        Ok(Some(Input::Secret)) => false,
        _ => true,
    })
}

/// The length of `text` once its references are resolved, given the length of each one's value.
pub(super) fn resolved_length(text: &str, length: &impl Fn(&Reference) -> usize) -> usize {
    let mut pieces = text.split(OPEN);
    let head = pieces.next().unwrap_or_default().len();
    let rest = pieces.map(|piece| {
        let after = piece.split_once(CLOSE).map_or(0, |(_, after)| after.len());
        match read(piece) {
            Ok(Some(Input::Reference(reference))) => length(&reference) + after,
            _ => after,
        }
    });
    head + rest.sum::<usize>()
}
