//! A character that GetTemplate turned into `?` may have become syntax: `- ✓ done` comes back as
//! `- ? done`, which is a mapping. Such a `?` is replaced by U+FFFD, which is text again.

use std::collections::BTreeSet;

use libyaml_safer::{EventData, MappingStyle, ScalarStyle, SequenceStyle};

use super::libyaml::Events;
use crate::template::marks::{self, Mark, Marked, REPLACEMENT};
use crate::template::{Error, MAX_DEPTH};

/// Text that a YAML parser reads in the shape that its author meant.
pub(in crate::template) fn mend(text: &str) -> Result<String, Error> {
    // Text that has other characters did not come from GetTemplate.
    if !text.contains('?') || !text.is_ascii() {
        return Ok(text.to_owned());
    }
    let misread = misread_marks(text)?;
    Ok(marks::rewrite(text, |mark, mended| {
        mended.push(if misread.contains(&mark.number) { REPLACEMENT } else { mark.character });
    }))
}

/// Numbering the marks makes them text, which shows what kind of scalar each belongs to.
fn misread_marks(text: &str) -> Result<BTreeSet<usize>, Error> {
    let meant = marks::find(text).filter(|mark| looks_like_a_long_key(&text[mark.end()..]));
    let meant = meant.map(|mark| mark.number).collect();
    let mut events = Events::new(&marks::number(text, &meant))?;

    let mut misread = BTreeSet::new();
    // For each collection that is open, whether it is written in brackets.
    let mut open = Vec::new();
    while open.len() <= MAX_DEPTH + 1 {
        match events.next()? {
            EventData::StreamEnd => return Ok(misread),
            EventData::MappingStart { style, .. } => open.push(style == MappingStyle::Flow),
            EventData::SequenceStart { style, .. } => open.push(style == SequenceStyle::Flow),
            EventData::MappingEnd | EventData::SequenceEnd => drop(open.pop()),
            EventData::Scalar { value, style: ScalarStyle::Plain, .. } => {
                let in_brackets = open.last() == Some(&true);
                let Marked { text, marks } = Marked::read(&value);
                let syntax = marks.iter().filter(|mark| is_syntax(mark, &text, in_brackets));
                misread.extend(syntax.map(|mark| mark.number));
            }
            _ => {}
        }
    }
    Err(Error::TooDeep)
}

/// Emitters write a long key as `? key`, with `: value` on the next line.
fn looks_like_a_long_key(after: &str) -> bool {
    // Stopping at the next mark keeps this linear.
    let mut lines = after.split_inclusive(['\n', '?']);
    let (key, value) = (lines.next().unwrap_or_default(), lines.next().unwrap_or_default());
    key.starts_with(' ') && key.ends_with('\n') && value.trim_start().starts_with(':')
}

/// Whether a `?` here in an unquoted scalar would not be read as part of it.
fn is_syntax(mark: &Mark, scalar: &str, in_brackets: bool) -> bool {
    let (before, after) = (&scalar[..mark.at], &scalar[mark.end()..]);
    if in_brackets {
        return before.is_empty() || before.ends_with(':');
    }
    before.is_empty() && (after.is_empty() || after.starts_with(char::is_whitespace))
}
