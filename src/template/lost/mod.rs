//! Characters that GetTemplate lost. It returns `?` for each non-ASCII character, and sending that
//! back would change the resource.
//!
//! So a `?` that gets deployed is in doubt (`doubts`), unless it is one that people type (`typed`).
//! Evidence settles it: the true character is written in its place, or it is noted as real
//! (`settle`). The best evidence is a copy of the template that lost nothing (`source`).

mod doubts;
mod places;
mod settle;
mod source;
mod typed;

pub use doubts::Doubt;

use super::reference::{CLOSE, OPEN, split_number};
use crate::model::Name;

/// `text` as GetTemplate would return it.
pub fn mask(text: &str) -> String {
    text.replace(comes_back_as_a_mark, "?")
}

fn comes_back_as_a_mark(character: char) -> bool {
    character == '?' || !character.is_ascii()
}

/// What every spelling of one string has in common, by which a source's strings are matched to the
/// stack's: `Café {{resolve:ssm:/a:1:1638185826080}}` gives `Caf? {{resolve:}}`.
fn outline(text: &str) -> String {
    mask(&without_targets(text))
}

/// `text` without what its references point at. The owner's file has no pins, and does not name
/// the copy that keeps a value.
fn without_targets(text: &str) -> String {
    let mut pieces: Vec<_> = text.split(CLOSE).collect();
    let closed = pieces.len() - 1;
    for piece in &mut pieces[..closed] {
        *piece = without_target(piece);
    }
    pieces.join(CLOSE)
}

/// `text` is what comes before a `}}`.
fn without_target(mut text: &str) -> &str {
    if let Some((head, target)) = text.rsplit_once(OPEN)
        && target.chars().all(|c| Name::allows(c) || c == ':')
    {
        return &text[..head.len() + OPEN.len()];
    }
    // A function builds the name, so only the numbers can be told from other text.
    while let Some(head) = split_number(text) {
        text = head;
    }
    text
}
