//! Searches a live resource for the text that has a fingerprint. The fingerprint is the proof, so
//! a wild guess costs only time.

use std::collections::BTreeSet;

use serde_json::Value as Node;

use super::declared::Declaration;
use super::effort::{Effort, could_be_a_value};
use super::pattern::{Pattern, occurrences};
use super::rewrites;

/// How many characters on each side of the reference are looked for, when the rest of its string
/// is not as declared.
const CONTEXT: usize = 3;

/// Tries the likeliest texts first, since the effort may run out.
pub(super) fn search(
    declaration: &Declaration,
    live: &Node,
    is_it: &dyn Fn(&str) -> bool,
) -> Option<String> {
    let search = Search { is_it, effort: Effort::new() };
    let mut texts = BTreeSet::new();
    collect(live, &mut texts);
    let mut patterns = declaration.properties.patterns();
    patterns.extend(&declaration.unplaced);
    patterns.retain(|pattern| pattern.has_sought());

    let in_place = || search.each(&patterns, &texts, Search::in_place);
    let whole = || texts.iter().find_map(|text| search.check(text));
    if let Some(value) = whole().or_else(in_place) {
        return Some(value);
    }
    let originals: BTreeSet<_> = texts.iter().flat_map(|text| originals(text)).collect();
    if let Some(value) = originals.difference(&texts).find_map(|text| search.check(text)) {
        return Some(value);
    }
    texts.extend(originals);
    search.each(&patterns, &texts, Search::in_context)
}

struct Search<'a> {
    is_it: &'a dyn Fn(&str) -> bool,
    effort: Effort,
}

impl Search<'_> {
    fn check(&self, text: &str) -> Option<String> {
        self.effort.recognises(self.is_it, text).then(|| text.to_owned())
    }

    fn each(
        &self,
        patterns: &[&Pattern],
        texts: &BTreeSet<String>,
        look: fn(&Self, &Pattern, &str) -> Option<String>,
    ) -> Option<String> {
        let pairs = patterns.iter().flat_map(|pattern| texts.iter().map(move |t| (pattern, t)));
        let mut pairs = pairs.take_while(|_| self.effort.spend(1));
        pairs.find_map(|(pattern, text)| look(self, pattern, text))
    }

    /// In a text that has all of the pattern's literals.
    fn in_place(&self, pattern: &Pattern, text: &str) -> Option<String> {
        let leeways = pattern.lay_over(text, &self.effort)?;
        let found =
            |index: usize| leeways[index].places(&pattern.literals()[index], text, &self.effort);
        pattern.sought().find_map(|gap| {
            let ends: Vec<_> = found(gap + 1).map(|at| at.start).collect();
            self.between(text, found(gap).map(|at| at.end), &ends)
        })
    }

    /// In any text, between the few characters that are declared on each side.
    fn in_context(&self, pattern: &Pattern, text: &str) -> Option<String> {
        let found = |literal| occurrences(literal, text, 0..text.len(), &self.effort);
        pattern.sought().find_map(|gap| {
            let (before, after) = (&pattern.literals()[gap], &pattern.literals()[gap + 1]);
            let before = &before[before.ceil_char_boundary(before.len().saturating_sub(CONTEXT))..];
            let after = &after[..after.floor_char_boundary(CONTEXT)];
            let (mut starts, mut ends) = (vec![0], Vec::new());
            if !before.is_empty() {
                starts = found(before).map(|at| at.end).collect();
            }
            if !after.is_empty() {
                ends = found(after).map(|at| at.start).collect();
            }
            ends.push(text.len());
            self.between(text, starts.into_iter(), &ends)
        })
    }

    /// `ends` are in order.
    fn between(
        &self,
        text: &str,
        starts: impl Iterator<Item = usize>,
        ends: &[usize],
    ) -> Option<String> {
        starts.take_while(|_| !self.effort.is_spent()).find_map(|start| {
            let later = &ends[ends.partition_point(|end| *end <= start)..];
            let guesses = later.iter().map(|end| &text[start..*end]);
            guesses.take_while(|guess| could_be_a_value(guess)).find_map(|guess| self.check(guess))
        })
    }
}

/// Every text in `node`, and what its lists and objects would be as one parameter.
fn collect(node: &Node, texts: &mut BTreeSet<String>) {
    match node {
        Node::Array(items) => {
            items.iter().for_each(|item| collect(item, texts));
            if let Some(mut items) = items.iter().map(rewrites::scalar).collect::<Option<Vec<_>>>()
            {
                texts.insert(items.join(","));
                items.reverse();
                texts.insert(items.join(","));
                items.sort();
                texts.insert(items.join(","));
            }
        }
        Node::Object(entries) => {
            texts.extend(entries.keys().cloned());
            entries.values().for_each(|item| collect(item, texts));
            if entries.values().all(|item| !item.is_object() && !item.is_array()) {
                texts.insert(node.to_string());
            }
        }
        _ => {
            let Some(text) = rewrites::scalar(node) else {
                return;
            };
            if let Some(parsed) = rewrites::parse_json(&text) {
                collect(&parsed, texts);
            }
            texts.insert(text.into_owned());
        }
    }
}

/// What AWS may have been given, to give back `text`.
fn originals(text: &str) -> Vec<String> {
    let mut originals = vec![text.to_ascii_lowercase(), text.to_ascii_uppercase()];
    originals.extend(rewrites::short_forms(text).into_iter().map(String::from));
    originals.extend(text.strip_suffix(".0").map(String::from));
    if text.starts_with("arn:") {
        originals.extend(text.split([':', '/']).map(String::from));
    }
    originals
}
