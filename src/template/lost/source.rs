//! Takes lost characters from a copy of the template that has them all: the owner's file, or an
//! Original that escapes them.
//!
//! The copy may be from before a transform, which moves strings about. And in Japanese, say, all
//! strings of one length come back alike. So each string is looked for in the same place, then in
//! the same resource, then anywhere. The first search that finds it decides, and if that finds two
//! spellings the string stays in doubt.

use std::collections::BTreeMap;

use super::places::{self, Place};
use super::settle::Findings;
use super::{comes_back_as_a_mark, outline, without_targets};
use crate::template::marks::{MARKS, Marked};
use crate::template::{Error, Node, Template};

/// CloudFormation's limit.
const MAX_LOGICAL_ID: usize = 255;

impl Template {
    /// Settles each string that `source` has. What was settled before stays as it is.
    pub fn restore(&self, source: &Self) -> Result<Self, Error> {
        if !self.has_unsettled_marks() {
            return Ok(self.clone());
        }
        let numbered = self.numbered_tree()?;
        let source = Source::new(&source.tree);

        let mut lookalikes = BTreeMap::new();
        places::walk(&numbered, |place, string| {
            if string.contains(comes_back_as_a_mark) {
                let key = (Owner::of(place), outline(&Marked::read(string).text));
                *lookalikes.entry(key).or_insert(0) += 1;
            }
        });

        let mut findings = Findings::default();
        places::walk(&numbered, |place, string| {
            if !string.contains(MARKS) {
                return;
            }
            let Marked { text, marks } = Marked::read(string);
            let outline = outline(&text);
            let lookalikes = lookalikes[&(Owner::of(place), outline.clone())];
            if let Some(spelling) = source.spelling(place, &outline, lookalikes) {
                findings.learn(&text, &marks, spelling);
            }
        });
        self.settle(&numbered, findings)
    }
}

/// A resource, an Output, or any other entry of a section.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Owner<'a> {
    section: &'a str,
    name: &'a str,
}

impl<'a> Owner<'a> {
    fn of(place: &Place<'a>) -> Self {
        Self { section: place.section(), name: place.owner() }
    }
}

/// How some strings with one outline are spelt.
#[derive(Clone, Copy, Default)]
enum Spellings<'a> {
    #[default]
    None,
    One(&'a str),
    Several,
}

impl<'a> Spellings<'a> {
    fn add(&mut self, other: Self) {
        *self = match (*self, other) {
            (known, Self::None) | (Self::None, known) => known,
            (Self::One(a), Self::One(b)) if without_targets(a) == without_targets(b) => *self,
            _ => Self::Several,
        };
    }

    fn only(self) -> Option<&'a str> {
        match self {
            Self::One(spelling) => Some(spelling),
            Self::None | Self::Several => None,
        }
    }
}

/// The source's strings that have one outline.
#[derive(Default)]
struct Lookalikes<'a> {
    anywhere: Spellings<'a>,
    /// Those that a transform may copy into any resource.
    shared: Spellings<'a>,
    /// Each owner's, and how many strings it has.
    owned: BTreeMap<Owner<'a>, (Spellings<'a>, usize)>,
}

struct Source<'a> {
    tree: &'a Node,
    by_outline: BTreeMap<String, Lookalikes<'a>>,
}

impl<'a> Source<'a> {
    fn new(tree: &'a Node) -> Self {
        let mut by_outline: BTreeMap<String, Lookalikes> = BTreeMap::new();
        places::walk(tree, |place, text| {
            if !text.contains(comes_back_as_a_mark) {
                return;
            }
            let spelling = Spellings::One(text);
            let lookalikes = by_outline.entry(outline(text)).or_default();
            lookalikes.anywhere.add(spelling);
            if is_shared(place) {
                lookalikes.shared.add(spelling);
            }
            let (owned, count) = lookalikes.owned.entry(Owner::of(place)).or_default();
            owned.add(spelling);
            *count += 1;
        });
        Self { tree, by_outline }
    }

    /// The true text of the string at `place`, whose owner has `count` strings with this outline.
    fn spelling(&self, place: &Place<'a>, wanted: &str, count: usize) -> Option<&'a str> {
        let lookalikes = self.by_outline.get(wanted)?;
        if let Some(text) = self.at_the_same_place(place)
            && outline(text) == wanted
        {
            return Some(text);
        }

        let mut nearby = lookalikes.shared;
        let mut accounted_for = 0;
        for owner in self.origins(Owner::of(place)) {
            if let Some((owned, count)) = lookalikes.owned.get(&owner) {
                nearby.add(*owned);
                accounted_for += count;
            }
        }
        // If the owner has more of them than it started with, some came from elsewhere.
        if accounted_for >= count { nearby.only() } else { lookalikes.anywhere.only() }
    }

    fn at_the_same_place(&self, place: &Place) -> Option<&'a str> {
        if place.is_key {
            return None;
        }
        match places::follow(self.tree, &place.steps) {
            Some(node) => node.as_str(),
            None => self.in_globals(place),
        }
    }

    /// SAM fills in a serverless resource's properties from the `Globals` of its type.
    fn in_globals(&self, place: &Place) -> Option<&'a str> {
        if place.section() != "Resources" || place.key(2) != "Properties" {
            return None;
        }
        let kind = self.tree["Resources"][place.owner()]["Type"].as_str()?;
        let globals = &self.tree["Globals"][kind.strip_prefix("AWS::Serverless::")?];
        places::follow(globals, &place.steps[3..])?.as_str()
    }

    /// The source's entries that `owner` may have been made from. SAM names what it generates
    /// after the resource that asked for it: `Fn` gives `FnRole`.
    fn origins(&self, owner: Owner<'a>) -> Vec<Owner<'a>> {
        let is_generated =
            owner.section == "Resources" && self.tree["Resources"].get(owner.name).is_none();
        if !is_generated {
            return vec![owner];
        }
        let ends = owner.name.char_indices().take(MAX_LOGICAL_ID);
        ends.map(|(end, _)| Owner { name: &owner.name[..end], ..owner }).collect()
    }
}

fn is_shared(place: &Place) -> bool {
    match place.section() {
        "Globals" | "Mappings" => true,
        "Parameters" => place.key(2) == "Default",
        _ => place.owner().starts_with("Fn::ForEach::"),
    }
}
