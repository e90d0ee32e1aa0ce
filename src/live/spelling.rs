//! Takes from the live resource the characters that GetTemplate turned into `?`.
//!
//! An evaluated string does not say which of the template's strings went into it. So every place
//! that has the same text counts as one where the string may have landed.

use std::collections::BTreeSet;

use serde_json::Value as Node;

use super::declared::Declaration;
use super::pattern::{Pattern, occurrences, with_plain_marks};
use super::{Effort, places};
use crate::template::{Piece, Value};

pub(super) fn restore(text: &str, declaration: &Declaration, live: &Node) -> Option<String> {
    let (text, effort) = (&with_plain_marks(text), Effort::new());
    let mut characters = Vec::new();
    for piece in without_variables(text).pieces() {
        if let Piece::Literal(run) = piece
            && run.contains('?')
        {
            characters.extend(lost_in(run, declaration, live, &effort)?);
        }
    }
    // A `?` inside a dynamic reference has no live text.
    if effort.is_spent() || characters.len() != text.matches('?').count() {
        return None;
    }
    let mut characters = characters.into_iter();
    text.chars().map(|c| if c == '?' { characters.next() } else { Some(c) }).collect()
}

/// `text` with a hole for whatever `Fn::Sub` would not deploy as written.
fn without_variables(text: &str) -> Value {
    let mut chunks = text.split("${");
    let mut parts = Vec::new();
    let mut literal = chunks.next().unwrap_or_default().to_owned();
    for chunk in chunks {
        let variable = chunk.split_once('}').filter(|(name, _)| !name.contains('?'));
        match chunk.strip_prefix('!').or(variable.map(|(_, after)| after)) {
            Some(after) => {
                parts.extend([Value::Text(literal), Value::Absent]);
                literal = after.to_owned();
            }
            // No variable has such a name, so this is code: `${a ? b : c}`.
            None => literal.extend(["${", chunk]),
        }
    }
    parts.push(Value::Text(literal));
    Value::Concat(parts)
}

/// What each `?` of `run` is live, if that is the same wherever `run` is declared.
fn lost_in(
    run: &str,
    declaration: &Declaration,
    live: &Node,
    effort: &Effort,
) -> Option<Vec<char>> {
    let has_run = |pattern: &Pattern| {
        let mut literals = pattern.literals().iter();
        literals.any(|literal| !effort.spend(1 + literal.len()) || literal.contains(run))
    };
    let mut spellings = BTreeSet::new();
    for place in places::find(declaration, live, &has_run, effort)? {
        let leeways = place.pattern.lay_over(&place.text, effort)?;
        for (literal, leeway) in place.pattern.literals().iter().zip(leeways) {
            if !literal.contains(run) {
                continue;
            }
            // The two have the same number of characters, but not of bytes.
            let offsets: Vec<_> = literal.char_indices().map(|(offset, _)| offset).collect();
            let spelled: Vec<_> = place.text[leeway.fixed()?].chars().collect();
            for at in occurrences(run, literal, 0..literal.len(), effort) {
                let spelled = &spelled[offsets.binary_search(&at.start).ok()?..];
                let lost = run.chars().zip(spelled).filter(|(declared, _)| *declared == '?');
                spellings.insert(lost.map(|(_, live)| *live).collect::<Vec<_>>());
                if spellings.len() > 1 {
                    return None;
                }
            }
        }
    }
    spellings.pop_first()
}
