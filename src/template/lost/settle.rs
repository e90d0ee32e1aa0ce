//! Writes true characters in place of marks, and remembers which marks are real.

use std::collections::{BTreeMap, BTreeSet};

use super::{Doubt, comes_back_as_a_mark, outline};
use crate::model::Stack;
use crate::template::marks::{self, MARKS, Mark, Marked};
use crate::template::{Deployment, Error, Format, Node, Template, same_but, yaml};

/// What the evidence says that each mark stands for, by its number.
#[derive(Default)]
pub(super) struct Findings {
    characters: BTreeMap<usize, char>,
    /// A YAML alias puts one mark in several places, where the evidence may differ.
    disputed: BTreeSet<usize>,
}

impl Findings {
    /// Takes the characters of `spelling`, if that could have come back as `text`.
    pub fn learn(&mut self, text: &str, marks: &[Mark], spelling: &str) {
        if outline(text) != outline(spelling) {
            return;
        }
        let fetched = text.char_indices().filter(|(_, c)| comes_back_as_a_mark(*c));
        let spelt = spelling.chars().filter(|c| comes_back_as_a_mark(*c));
        let mut marks = marks.iter().peekable();
        let mut found = Vec::new();
        for ((at, fetched), spelt) in fetched.zip(spelt) {
            match marks.next_if(|mark| mark.at == at) {
                Some(mark) => found.push((mark.number, spelt)),
                // This character was never lost, so the spelling is of some other string.
                None if fetched != spelt => return,
                None => {}
            }
        }
        for (number, character) in found {
            if *self.characters.entry(number).or_insert(character) != character {
                self.disputed.insert(number);
            }
        }
    }

    fn character(&self, mark: &Mark) -> Option<char> {
        if self.disputed.contains(&mark.number) {
            return None;
        }
        self.characters.get(&mark.number).copied()
    }

    /// `string` with what was found in place of its marks.
    fn apply(&self, string: &Marked) -> String {
        let mut text = String::new();
        let mut copied = 0;
        for mark in &string.marks {
            text.push_str(&string.text[copied..mark.at]);
            text.push(self.character(mark).unwrap_or(mark.character));
            copied = mark.end();
        }
        text + &string.text[copied..]
    }
}

impl Template {
    /// Puts in the true text of each doubt that `spelling` knows; the same text confirms that its
    /// marks are real. A spelling that differs in more than lost characters settles nothing.
    pub fn respell(
        &self,
        spelling: impl Fn(&Doubt) -> Option<String>,
        stack: &Stack,
        deployment: &Deployment,
    ) -> Result<Self, Error> {
        let numbered = self.numbered_tree()?;
        let mut findings = Findings::default();
        for doubt in self.doubts_in(&numbered, stack, deployment) {
            if let Some(spelling) = spelling(&doubt) {
                findings.learn(&doubt.text, &doubt.marks, &spelling);
            }
        }
        self.settle(&numbered, findings)
    }

    /// The same template, known to have lost nothing.
    pub fn with_real_marks(&self) -> Self {
        let mut template = self.clone();
        let question_marks = marks::find(&self.text).filter(|mark| mark.character == '?');
        template.real_marks.extend(question_marks.map(|mark| mark.number));
        template
    }

    pub(super) fn has_unsettled_marks(&self) -> bool {
        self.text.matches(MARKS).count() > self.real_marks.len()
    }

    /// The tree, with each mark's number before it. Keys that lost characters stay apart in it.
    pub(super) fn numbered_tree(&self) -> Result<Node, Error> {
        let syntax = match self.format {
            Format::Json => BTreeSet::new(),
            Format::Yaml => yaml::explicit_keys(&self.text)?,
        };
        self.format.read(&marks::number(&self.text, &syntax))
    }

    /// Edits the text, and checks on the tree that only the characters in `findings` changed.
    pub(super) fn settle(&self, numbered: &Node, mut findings: Findings) -> Result<Self, Error> {
        findings.characters.retain(|number, _| !self.real_marks.contains(number));

        // A mark that is replaced leaves the numbering.
        let mut real_marks = BTreeSet::new();
        let mut marks_left = 0;
        let text = marks::rewrite(&self.text, |mark, text| {
            let found = findings.character(&mark);
            let character = found.unwrap_or(mark.character);
            if found.is_some() && !character.is_ascii() && self.format == Format::Json {
                return push_json_escape(text, character);
            }
            text.push(character);
            if MARKS.contains(&character) {
                if found.is_some() || self.real_marks.contains(&mark.number) {
                    real_marks.insert(marks_left);
                }
                marks_left += 1;
            }
        });

        let needs_escaping = || Error::Uneditable("a restored character needs escaping");
        let settled = self.with_text(text).map_err(|_| needs_escaping())?;
        let agree =
            |old: &str, new: &str| findings.apply(&Marked::read(old)) == Marked::read(new).text;
        if !same_but(numbered, &settled.numbered_tree()?, &agree) {
            return Err(needs_escaping());
        }
        Ok(Self { real_marks, ..settled })
    }
}

/// An escape is ASCII, so the next GetTemplate returns it whole.
fn push_json_escape(text: &mut String, character: char) {
    for unit in character.encode_utf16(&mut [0; 2]) {
        text.push_str(&format!("\\u{unit:04x}"));
    }
}
