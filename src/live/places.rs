//! Finds the live text of chosen declared strings, where there is no doubt which text that is.

use serde_json::Value as Node;

use super::compare::{Comparer, Place};
use super::declared::{Declaration, Declared, Text};
use super::lists::{self, Pairing};
use super::pattern::Pattern;
use super::{Effort, rewrites};

/// A declared string, and the live text at its place.
pub(super) struct Located<'d> {
    pub pattern: &'d Pattern<'d>,
    pub text: String,
    /// The string is JSON text, or is one of the strings inside such text.
    pub is_in_json: bool,
}

/// Every string that is `wanted`, or `None` if any one of them cannot be found.
pub(super) fn find<'d>(
    declaration: &'d Declaration<'d>,
    live: &Node,
    wanted: &dyn Fn(&Pattern<'d>) -> bool,
    effort: &Effort,
) -> Option<Vec<Located<'d>>> {
    if declaration.unplaced.iter().any(wanted) {
        return None;
    }
    let mut finder = Finder { comparer: Comparer::new(effort), wanted, found: Vec::new() };
    finder.visit(&declaration.properties, live, &Place::ROOT)?;
    Some(finder.found)
}

struct Finder<'d, 'f> {
    comparer: Comparer<'f>,
    wanted: &'f dyn Fn(&Pattern<'d>) -> bool,
    found: Vec<Located<'d>>,
}

impl<'d> Finder<'d, '_> {
    fn has_wanted(&self, declared: &Declared<'d>) -> bool {
        declared.patterns().into_iter().any(self.wanted)
    }

    fn visit(&mut self, declared: &'d Declared<'d>, live: &Node, place: &Place) -> Option<()> {
        if !self.has_wanted(declared) {
            return Some(());
        }
        match (declared, live) {
            (Declared::Text(text), _) => self.text(text, live, place),
            (_, Node::String(text)) if let Some(parsed) = self.comparer.parse(text) => {
                self.visit(declared, &parsed, place)
            }
            (Declared::List(items), _) => self.list(items, lists::items(live), place),
            (Declared::Map(entries), Node::Object(live)) => {
                entries.iter().try_for_each(|(key, item)| {
                    let found = self.comparer.entry(live, key, place);
                    // A key that is spelt nearly the same may be declared in its own right.
                    let found = found.filter(|(it, _)| *it == key || !entries.contains_key(*it));
                    self.visit(item, found.map_or(&Node::Null, |(_, found)| found), &place.key(key))
                })
            }
            _ => None,
        }
    }

    fn list(&mut self, declared: &'d [Declared<'d>], live: &[Node], place: &Place) -> Option<()> {
        let comparer = Comparer::new(self.comparer.effort);
        let fits = |item: &Declared, live: &Node| comparer.fits(item, live, &place.item("*"));
        let pairing = Pairing::new(declared, live, &fits, comparer.effort);
        for (index, item) in declared.iter().enumerate() {
            if self.has_wanted(item) {
                self.visit(item, pairing.certain_partner(index)?, &place.item("*"))?;
            }
        }
        Some(())
    }

    fn text(&mut self, declared: &'d Text<'d>, live: &Node, place: &Place) -> Option<()> {
        let pattern = &declared.pattern;
        if let Some(text) = rewrites::scalar(live)
            && (self.wanted)(pattern)
            && pattern.matches(&text, self.comparer.effort)
        {
            let is_in_json = declared.json.is_some();
            self.found.push(Located { pattern, text: text.into_owned(), is_in_json });
            return Some(());
        }
        let json = declared.json.as_ref().filter(|json| self.has_wanted(json))?;
        let before = self.found.len();
        self.visit(json, live, place)?;
        self.found[before..].iter_mut().for_each(|located| located.is_in_json = true);
        Some(())
    }
}
