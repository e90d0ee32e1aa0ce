//! Finds where a live resource is not as declared.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow::{self, Break, Continue};

use serde_json::{Map, Value as Node};

use super::declared::{Declared, Text};
use super::pattern::Pattern;
use super::{Effort, lists, rewrites};
use crate::template::{Path, Value};

/// Where a comparison has got to.
#[derive(Clone, Copy)]
pub(super) struct Place<'p> {
    parent: Option<&'p Place<'p>>,
    step: &'p str,
    /// The nearest key: an item of a list has the list's.
    property: &'p str,
    /// At or under a set of environment variables, which AWS gives back untouched.
    is_verbatim: bool,
}

impl<'p> Place<'p> {
    pub const ROOT: Self =
        Self { parent: None, step: "Properties", property: "", is_verbatim: false };

    pub fn key(&'p self, key: &'p str) -> Self {
        let is_verbatim = self.is_verbatim
            || matches!(key, "Variables" | "EnvironmentVariables")
            || (self.property, key) == ("ContainerDefinitions", "Environment");
        Self { parent: Some(self), step: key, property: key, is_verbatim }
    }

    pub fn item(&'p self, label: &'p str) -> Self {
        Self { parent: Some(self), step: label, ..*self }
    }

    fn path(&self) -> Path {
        let places = std::iter::successors(Some(self), |place| place.parent);
        let steps: Vec<_> = places.map(|place| place.step).collect();
        Path::of(steps.iter().rev())
    }
}

/// Is told of each difference, and says whether to look for more.
type Differs<'d> = &'d mut dyn FnMut(&Place) -> ControlFlow<()>;

pub(super) struct Comparer<'e> {
    pub effort: &'e Effort,
}

impl<'e> Comparer<'e> {
    pub fn new(effort: &'e Effort) -> Self {
        Self { effort }
    }

    pub fn drift(&self, declared: &Declared, live: &Node) -> Vec<Path> {
        let mut paths = BTreeSet::new();
        let _ = self.compare(declared, live, &Place::ROOT, &mut |place| {
            paths.insert(place.path());
            Continue(())
        });
        paths.into_iter().collect()
    }

    pub fn fits(&self, declared: &Declared, live: &Node, place: &Place) -> bool {
        self.compare(declared, live, place, &mut |_| Break(())).is_continue()
    }

    /// A property that is not there is `Null`.
    fn compare(
        &self,
        declared: &Declared,
        live: &Node,
        place: &Place,
        differs: Differs,
    ) -> ControlFlow<()> {
        if !self.effort.spend(4) {
            return Break(());
        }
        match (declared, live) {
            (Declared::Unknown, Node::Null) if place.is_verbatim => differs(place),
            (Declared::Unknown | Declared::Optional, _) | (Declared::Default(_), Node::Null) => {
                Continue(())
            }
            (Declared::Default(default), _) => self.compare(default, live, place, differs),
            (Declared::Text(text), _) if self.text_fits(text, live, place) => Continue(()),
            (Declared::Text(_), _) => differs(place),
            (_, Node::String(text)) if let Some(parsed) = self.parse(text) => {
                self.compare(declared, &parsed, place, differs)
            }
            (Declared::List(items), _) => self.list(items, lists::items(live), place, differs),
            (Declared::Map(entries), Node::Object(live)) => self.map(entries, live, place, differs),
            (Declared::Map(entries), Node::Null) => self.map(entries, &Map::new(), place, differs),
            (Declared::Map(_), Node::Array(items)) if items.len() == 1 => {
                self.compare(declared, &items[0], place, differs)
            }
            (Declared::Map(_), _) => differs(place),
        }
    }

    fn map(
        &self,
        declared: &BTreeMap<String, Declared>,
        live: &Map<String, Node>,
        place: &Place,
        differs: Differs,
    ) -> ControlFlow<()> {
        let mut seen = BTreeSet::new();
        for (key, item) in declared {
            let found = self.entry(live, key, place);
            if place.is_verbatim {
                seen.extend(found.map(|(key, _)| key));
            }
            let found = found.map_or(&Node::Null, |(_, found)| found);
            self.compare(item, found, &place.key(key), differs)?;
        }
        // An update sends the whole environment, so it removes a variable that was added.
        if place.is_verbatim && place.step == place.property {
            // A name that comes from a reference is a parameter's value.
            let is_literal = |key: &String| Value::Text(key.clone()).as_literal().is_some();
            let may_be_named = declared.keys().all(is_literal);
            for added in live.keys().filter(|key| !seen.contains(key)) {
                differs(&if may_be_named { place.key(added) } else { *place })?;
            }
        }
        Continue(())
    }

    /// The live entry for a declared key, which may have lost characters or be in another case.
    pub fn entry<'n>(
        &self,
        live: &'n Map<String, Node>,
        key: &str,
        place: &Place,
    ) -> Option<(&'n String, &'n Node)> {
        if let Some(entry) = live.get_key_value(key) {
            return Some(entry);
        }
        if !self.effort.spend(key.len() + live.len()) {
            return None;
        }
        let pattern = Pattern::literal(key);
        let mut alike = live.iter().filter(|(other, _)| {
            pattern.matches(other, self.effort)
                || (!place.is_verbatim && other.eq_ignore_ascii_case(key))
        });
        alike.next().filter(|_| alike.next().is_none())
    }

    fn list(
        &self,
        declared: &[Declared],
        live: &[Node],
        place: &Place,
        differs: Differs,
    ) -> ControlFlow<()> {
        let fits = |item: &Declared, live: &Node| self.fits(item, live, &place.item("*"));
        let mut pairing = lists::Pairing::new(declared, live, &fits, self.effort);
        for (index, item) in declared.iter().enumerate() {
            if pairing.has_partner(index) || matches!(item, Declared::Optional) {
                continue;
            }
            let label = match item.name() {
                Some(name) if name.is_public => name.text.to_owned(),
                _ => index.to_string(),
            };
            match pairing.take_counterpart(index) {
                Some(changed) => self.compare(item, changed, &place.item(&label), differs)?,
                None => differs(&place.item(&label))?,
            }
        }
        if pairing.has_spare_live_items() && !rewrites::is_added_to(place.property) {
            differs(place)?;
        }
        Continue(())
    }

    fn text_fits(&self, text: &Text, live: &Node, place: &Place) -> bool {
        let matches = |live: &str| text.pattern.matches(live, self.effort);
        let Some(live_text) = rewrites::scalar(live) else {
            return self.structure_fits(text, live, place);
        };
        if matches(&live_text) {
            return true;
        }
        if place.is_verbatim || !self.effort.spend(live_text.len() / 8) {
            return false;
        }
        let is_rewritten = |declared| rewrites::is_rewritten(place.property, declared, live);
        text.pattern.as_literal().is_some_and(is_rewritten)
            || rewrites::short_forms(&live_text).into_iter().any(matches)
            || text.json.as_ref().is_some_and(|json| self.fits(json, live, place))
    }

    /// Text was declared, and what is live is not text.
    fn structure_fits(&self, text: &Text, live: &Node, place: &Place) -> bool {
        match (live, &text.json) {
            (Node::Null, _) => text.pattern.as_literal() == Some("") && !place.is_verbatim,
            (_, Some(json)) => self.fits(json, live, place),
            (Node::Array(items), _) if items.len() == 1 => self.text_fits(text, &items[0], place),
            _ => {
                let written = live.to_string();
                self.effort.spend(written.len()) && text.pattern.matches(&written, self.effort)
            }
        }
    }

    pub fn parse(&self, text: &str) -> Option<Node> {
        if !self.effort.spend(text.len()) {
            return None;
        }
        rewrites::parse_json(text)
    }
}
