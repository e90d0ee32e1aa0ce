//! Finds the strings that get deployed with a `?` that nothing explains.

use std::collections::BTreeSet;

use super::mask;
use super::places::{self, Place};
use super::typed::Surroundings;
use crate::model::Stack;
use crate::template::marks::{MARKS, Mark, Marked};
use crate::template::{Deployment, Node, Path, Template};

/// Far more than evidence could settle. Past it, only each owner's first doubt is listed.
const MAX_LISTED_BYTES: usize = 16_000_000;

/// A deployed string that may have lost characters. It has no `Debug`: templates can hold values.
#[derive(Clone)]
pub struct Doubt {
    /// The logical ID of a resource, or the name of an Output, mapping, condition or parameter.
    pub owner: String,
    pub is_resource: bool,
    /// Its owner is neither a resource nor an Output, so any of those may read it.
    pub is_shared: bool,
    /// Where it is in its owner's declaration, with functions such as `Fn::Sub` among the steps.
    pub path: Path,
    /// The string is the key that `path` ends with, and not the value there.
    pub is_key: bool,
    pub text: String,
    /// The offset in `text` of the first mark that is in doubt.
    first: usize,
    pub(super) marks: Vec<Mark>,
}

impl Doubt {
    /// The first doubtful `?` and a few characters around it, on one line. Not for a report.
    pub fn context(&self) -> String {
        const EACH_SIDE: usize = 20;
        let start = self.text.ceil_char_boundary(self.first.saturating_sub(EACH_SIDE));
        let end = self.text.floor_char_boundary(self.first + 1 + EACH_SIDE);
        let head = if start > 0 { "..." } else { "" };
        let tail = if end < self.text.len() { "..." } else { "" };
        format!("{head}{}{tail}", self.text[start..end].replace(char::is_control, " "))
    }

    /// For when the marks cannot be traced to their strings.
    fn about_the_whole_template() -> Self {
        Self {
            owner: "Template".into(),
            is_resource: false,
            is_shared: true,
            path: Path::of(["its text"]),
            is_key: false,
            text: "?".into(),
            first: 0,
            marks: Vec::new(),
        }
    }

    fn size(&self) -> usize {
        size_of::<Self>() + self.owner.len() + self.path.size() + self.text.len()
    }
}

impl Template {
    /// Every deployed string that has a `?` which is neither settled nor one that people type.
    pub fn doubts(&self, stack: &Stack, deployment: &Deployment) -> Vec<Doubt> {
        if !self.has_unsettled_marks() {
            return Vec::new();
        }
        match self.numbered_tree() {
            Ok(numbered) => self.doubts_in(&numbered, stack, deployment),
            Err(_) => vec![Doubt::about_the_whole_template()],
        }
    }

    pub(super) fn doubts_in(
        &self,
        numbered: &Node,
        stack: &Stack,
        deployment: &Deployment,
    ) -> Vec<Doubt> {
        let mut doubts = Vec::new();
        let mut owners = BTreeSet::new();
        let mut listed_bytes = 0;
        places::walk(numbered, |place, string| {
            if !string.contains(MARKS) {
                return;
            }
            let Marked { text, marks } = Marked::read(string);
            let Some(first) = marks.iter().find(|mark| self.is_in_doubt(mark, &text, place)) else {
                return;
            };
            if !is_deployed(&text, place, stack, deployment) {
                return;
            }
            let is_owners_first = owners.insert((place.section(), place.owner()));
            if !is_owners_first && listed_bytes > MAX_LISTED_BYTES {
                return;
            }
            let doubt = Doubt {
                owner: Marked::read(place.owner()).text,
                is_resource: place.section() == "Resources",
                is_shared: !["Resources", "Outputs"].contains(&place.section()),
                path: place.path(),
                is_key: place.is_key,
                first: first.at,
                text,
                marks,
            };
            listed_bytes += doubt.size();
            doubts.push(doubt);
        });
        doubts
    }

    fn is_in_doubt(&self, mark: &Mark, text: &str, place: &Place) -> bool {
        if self.real_marks.contains(&mark.number) {
            return false;
        }
        mark.character != '?'
            || !Surroundings::new(text, mark.at, place.is_joined()).show_it_was_typed()
    }
}

fn is_deployed(text: &str, place: &Place, stack: &Stack, deployment: &Deployment) -> bool {
    let was_evaluated = deployment.marked.contains(text);
    match place.section() {
        "Resources" => was_evaluated && deployment.resources.contains_key(place.owner()),
        "Outputs" => was_evaluated && deployment.outputs.contains_key(place.owner()),
        "Mappings" => was_evaluated || deployment.searched_mappings,
        "Conditions" => was_evaluated,
        "Parameters" => place.key(2) == "Default" && may_be_the_value(text, place.owner(), stack),
        _ => false,
    }
}

fn may_be_the_value(default: &str, parameter: &str, stack: &Stack) -> bool {
    match stack.parameters.get(parameter).and_then(|given| given.value.as_ref()) {
        Some(value) => mask(value.expose()) == mask(default),
        // NoEcho hides it.
        None => true,
    }
}
