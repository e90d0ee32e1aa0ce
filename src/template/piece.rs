//! Splits a string into the text that is deployed as written, and what gets filled in.

use super::reference::{self, CLOSE, OPEN};
use super::{Input, Value};
use crate::model::Reference;

pub enum Piece<'a> {
    Literal(&'a str),
    Reference(Reference),
    /// A dynamic reference to a secret, or to a parameter whose name cannot be evaluated.
    OtherReference,
    Unevaluated(&'a Value),
}

impl Value {
    /// Its pieces in order. Anything but a string is one unevaluated piece.
    pub fn pieces(&self) -> Vec<Piece<'_>> {
        let parts = match self {
            Self::Concat(parts) => parts,
            whole => std::slice::from_ref(whole),
        };
        let mut pieces = Vec::new();
        // A reference whose name is built from unknown parts ends in a later part.
        let mut in_reference = false;
        for part in parts {
            match part.as_text() {
                Some(text) => in_reference = split(text, in_reference, &mut pieces),
                None if in_reference => {}
                None => pieces.push(Piece::Unevaluated(part)),
            }
        }
        pieces
    }
}

/// Returns whether `text` ends inside a reference.
fn split<'a>(mut text: &'a str, mut in_reference: bool, pieces: &mut Vec<Piece<'a>>) -> bool {
    loop {
        if in_reference {
            let Some((_, after)) = text.split_once(CLOSE) else {
                return true;
            };
            text = after;
        }
        let next = first_reference(text);
        let (literal, rest) = text.split_at(next.as_ref().map_or(text.len(), |(at, _)| *at));
        if !literal.is_empty() {
            pieces.push(Piece::Literal(literal));
        }
        let Some((_, reference)) = next else {
            return false;
        };
        pieces.push(reference);
        (text, in_reference) = (rest, true);
    }
}

fn first_reference<'a>(text: &str) -> Option<(usize, Piece<'a>)> {
    text.match_indices(OPEN).find_map(|(at, _)| match reference::read(&text[at + OPEN.len()..]) {
        Ok(None) => None,
        Ok(Some(Input::Reference(reference))) => Some((at, Piece::Reference(reference))),
        _ => Some((at, Piece::OtherReference)),
    })
}
