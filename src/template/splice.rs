//! Rewrites references in a template's text, and nothing else.
//!
//! Parsers' positions are not reliable enough to edit by, and writing the tree out again would
//! change how CloudFormation reads its scalars. So the edit is made on the text, then checked on
//! the tree.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;

use super::reference::{self, CLOSE, OPEN, service, split_number};
use super::{Error, Input, Template, same_but};
use crate::model::{Name, Pin, Reference};

const NOT_IN_FULL: Error =
    Error::Uneditable("a reference that has to be renamed is not written out in full");

/// What follows the name in a reference.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stamp {
    Nothing,
    Version(u64),
    Pin(Pin),
}

impl fmt::Display for Stamp {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nothing => Ok(()),
            Self::Version(version) => write!(f, ":{version}"),
            Self::Pin(pin) => write!(f, ":{pin}"),
        }
    }
}

/// What to write in place of each reference.
#[derive(Debug, Default)]
pub struct Moves {
    stamps: BTreeMap<Pin, BTreeMap<Name, Stamp>>,
    renames: BTreeMap<Reference, (Name, Stamp)>,
}

/// Replaces the last `length` bytes before a `}}`.
struct Edit {
    length: usize,
    text: String,
}

impl Moves {
    /// Pins that stay must be listed too, in case another parameter's has the same numbers.
    pub fn insert(&mut self, name: &Name, from: Pin, to: Stamp) {
        self.stamps.entry(from).or_default().insert(name.clone(), to);
    }

    /// Points `from`, pinned or not, at another parameter. This overrides [`Self::insert`].
    pub fn rename(&mut self, from: &Reference, to: &Name, stamp: Stamp) {
        self.renames.insert(from.clone(), (to.clone(), stamp));
    }

    fn apply<'a>(&self, text: &'a str) -> Result<Cow<'a, str>, Error> {
        let mut edited = String::new();
        let mut copied = 0;
        for (end, _) in text.match_indices('}') {
            if text[end..].starts_with(CLOSE)
                && let Some(edit) = self.edit(&text[..end + CLOSE.len()])?
            {
                edited.push_str(&text[copied..end - edit.length]);
                edited.push_str(&edit.text);
                copied = end;
            }
        }
        if copied == 0 {
            return Ok(text.into());
        }
        Ok((edited + &text[copied..]).into())
    }

    /// The edit, if any, for what `text` ends with, which is a `}}`.
    fn edit(&self, text: &str) -> Result<Option<Edit>, Error> {
        let inside = &text[..text.len() - CLOSE.len()];
        let written = reference_ending(text);
        if let Some(written) = written
            && let Some(edit) = self.renamed(written)
        {
            return Ok(Some(edit));
        }
        let Some((length, pin)) = pin_ending(inside) else {
            return Ok(None);
        };
        let stamp = match written {
            Some(written) => {
                self.stamp_by_name(&written[..written.len() - CLOSE.len() - length], pin)
            }
            None => self.stamp_by_numbers(pin)?,
        };
        Ok(stamp.map(|stamp| Edit { length, text: stamp.to_string() }))
    }

    fn renamed(&self, written: &str) -> Option<Edit> {
        let Some(Ok(Input::Reference(from))) = reference::scan(written).next() else {
            return None;
        };
        let (name, stamp) = self.renames.get(&from)?;
        let (_, target) = service(written.strip_prefix(OPEN)?)?;
        Some(Edit { length: target.len() - CLOSE.len(), text: format!("{name}{stamp}") })
    }

    /// `head` is the reference up to its pin.
    fn stamp_by_name(&self, head: &str, pin: Pin) -> Option<Stamp> {
        let (_, name) = service(head.strip_prefix(OPEN)?)?;
        self.stamps.get(&pin)?.get(&name.parse().ok()?).copied()
    }

    /// For a pin whose name is escaped, or built by a function.
    fn stamp_by_numbers(&self, pin: Pin) -> Result<Option<Stamp>, Error> {
        if self.renames.keys().any(|from| from.pin() == Some(pin)) {
            return Err(NOT_IN_FULL);
        }
        let mut stamps = self.stamps.get(&pin).into_iter().flat_map(BTreeMap::values);
        let first = stamps.next();
        if stamps.any(|stamp| Some(stamp) != first) {
            return Err(Error::Uneditable(
                "two parameters have the same pin, and a name is not written out in full",
            ));
        }
        Ok(first.copied())
    }
}

/// The whole `{{resolve:...}}` that `text` ends with, if it is written out in full.
fn reference_ending(text: &str) -> Option<&str> {
    let inside = text.strip_suffix(CLOSE)?;
    let before = inside.trim_end_matches(|c| Name::allows(c) || c == ':').strip_suffix("{{")?;
    let written = &text[before.len()..];
    written.starts_with(OPEN).then_some(written)
}

/// The `:VERSION:EPOCH_MS` that `text` ends with, and its length.
fn pin_ending(text: &str) -> Option<(usize, Pin)> {
    let stamp = &text[split_number(split_number(text)?)?.len()..];
    Some((stamp.len(), Pin::parse(&stamp[1..])?))
}

impl Template {
    /// The size of what [`Self::splice`] would give, without the cost of checking moved pins.
    pub fn spliced_size(&self, moves: &Moves) -> Result<usize, Error> {
        if moves.renames.is_empty() {
            return Ok(moves.apply(&self.text)?.len());
        }
        // Only the tree shows whether the text has every place to rename.
        Ok(self.splice(moves)?.text.len())
    }

    pub fn splice(&self, moves: &Moves) -> Result<Self, Error> {
        if !moves.renames.is_empty() {
            let written = self.references()?;
            if !moves.renames.keys().all(|from| written.contains(from)) {
                return Err(NOT_IN_FULL);
            }
        }
        let spliced = self.with_text(moves.apply(&self.text)?.into_owned())?;
        let agree = |old: &str, new: &str| moves.apply(old).is_ok_and(|expected| expected == new);
        if same_but(&self.tree, &spliced.tree, &agree) {
            Ok(spliced)
        } else {
            Err(Error::Uneditable("a reference is written with escapes or across lines"))
        }
    }
}
