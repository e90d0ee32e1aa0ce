//! A mark is a character that may stand for one that GetTemplate lost. Marks are numbered in the
//! order of the text, so that each can be followed into the tree and back.

use std::collections::BTreeSet;

/// Stands for a lost character where YAML would read a `?` as syntax.
pub(super) const REPLACEMENT: char = '\u{fffd}';
pub(super) const MARKS: [char; 2] = ['?', REPLACEMENT];

/// Comes before a mark's number. Unicode reserves it for a program's own use.
const NUMBER_SIGN: char = '\u{fdd0}';

#[derive(Clone, Copy)]
pub(super) struct Mark {
    pub number: usize,
    /// Its offset in the text or string that it was found in.
    pub at: usize,
    pub character: char,
}

impl Mark {
    pub fn end(&self) -> usize {
        self.at + self.character.len_utf8()
    }
}

pub(super) fn find(text: &str) -> impl Iterator<Item = Mark> {
    let marks = text.char_indices().filter(|(_, character)| MARKS.contains(character));
    marks.enumerate().map(|(number, (at, character))| Mark { number, at, character })
}

/// `text`, with whatever `write` appends in place of each mark.
pub(super) fn rewrite(text: &str, mut write: impl FnMut(Mark, &mut String)) -> String {
    let mut rewritten = String::with_capacity(text.len());
    let mut copied = 0;
    for mark in find(text) {
        rewritten.push_str(&text[copied..mark.at]);
        write(mark, &mut rewritten);
        copied = mark.end();
    }
    rewritten + &text[copied..]
}

/// `text` with its number before each mark, except those in `syntax`.
pub(super) fn number(text: &str, syntax: &BTreeSet<usize>) -> String {
    rewrite(text, |mark, numbered| {
        if !syntax.contains(&mark.number) {
            numbered.push(NUMBER_SIGN);
            numbered.push_str(&mark.number.to_string());
        }
        numbered.push(mark.character);
    })
}

/// A string of a template, and the marks in it. A `?` that was written as an escape is no mark.
pub(super) struct Marked {
    pub text: String,
    pub marks: Vec<Mark>,
}

impl Marked {
    /// Takes the numbers out of a string that was parsed from numbered text.
    pub fn read(numbered: &str) -> Self {
        let mut pieces = numbered.split(NUMBER_SIGN);
        let mut text = pieces.next().unwrap_or_default().to_owned();
        let mut marks = Vec::new();
        for piece in pieces {
            let rest = piece.trim_start_matches(|c: char| c.is_ascii_digit());
            let digits = &piece[..piece.len() - rest.len()];
            match (digits.parse(), rest.chars().next()) {
                (Ok(number), Some(character)) if MARKS.contains(&character) => {
                    marks.push(Mark { number, at: text.len(), character });
                    text.push_str(rest);
                }
                _ => {
                    text.push(NUMBER_SIGN);
                    text.push_str(piece);
                }
            }
        }
        Self { text, marks }
    }
}
