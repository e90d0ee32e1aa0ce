//! Calls libyaml-safer, and keeps from it the few inputs on which it panics or is quadratic.

use std::collections::BTreeSet;
use std::io::{BufReader, Cursor};

use libyaml_safer::{Encoding, EventData, Parser, Scanner, Token, TokenData};

use crate::template::{Error, marks};

/// It panics if a block scalar or an escape ends the text, so the text gets a last line break. This
/// one stays as it is in a scalar, where it can be told from the author's and taken out again.
const LAST_BREAK: char = '\u{2028}';
const BREAKS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

/// It panics on a tag that runs into a comma. A character that no tag may hold makes that an error,
/// and is taken out again wherever the `!` turns out to be text.
const GUARDED_BANG: &str = "!\u{fdd1}";

/// It decodes all that it is given at once, to four bytes a character.
type Input = BufReader<Cursor<String>>;

pub(super) struct Events {
    parser: Parser<Input>,
    /// Where the author's text ends.
    end: u64,
}

impl Events {
    pub fn new(text: &str) -> Result<Self, Error> {
        let text = guard(text)?;
        let end = text.len() as u64;
        let mut parser = Parser::new();
        parser.set_encoding(Encoding::Utf8);
        parser.set_input(input(text));
        Ok(Self { parser, end })
    }

    pub fn next(&mut self) -> Result<EventData, Error> {
        let mut event = self.parser.parse().map_err(describe)?;
        if let EventData::Scalar { value, .. } = &mut event.data {
            if event.end_mark.index > self.end && value.ends_with(LAST_BREAK) {
                value.pop();
            }
            if !value.is_ascii() {
                *value = value.replace(GUARDED_BANG, "!");
            }
        }
        Ok(event.data)
    }
}

/// Calls `visit` with each token. `text` must have been parsed, since nothing here limits nesting.
pub(in crate::template) fn scan(text: &str, mut visit: impl FnMut(TokenData)) -> Result<(), Error> {
    for token in tokens(guard(text)?) {
        visit(token?.data);
    }
    Ok(())
}

/// The numbers of the marks that are syntax, as in `? key`. `text` must have been parsed.
pub(in crate::template) fn explicit_keys(text: &str) -> Result<BTreeSet<usize>, Error> {
    let text = guard(text)?;
    let mut offsets = BTreeSet::new();
    for token in tokens(text.clone()) {
        let Token { data, start_mark, end_mark, .. } = token?;
        // An ordinary key's token has no width.
        if matches!(data, TokenData::Key) && end_mark.index > start_mark.index {
            offsets.insert(start_mark.index);
        }
    }
    let keys = marks::find(&text).filter(|mark| offsets.contains(&(mark.at as u64)));
    Ok(keys.map(|mark| mark.number).collect())
}

fn tokens(guarded: String) -> impl Iterator<Item = Result<Token, Error>> {
    let mut scanner = Scanner::new();
    scanner.set_encoding(Encoding::Utf8);
    scanner.set_input(input(guarded));
    scanner.map(|token| token.map_err(describe))
}

fn guard(text: &str) -> Result<String, Error> {
    // It compares each `%TAG` with all the others, and copies its prefix into every tag.
    let starts_a_line = |at: usize| at == 0 || text[..at].ends_with(BREAKS);
    if text.match_indices("%TAG").any(|(at, _)| starts_a_line(at)) {
        return Err(super::syntax("%TAG is not supported"));
    }

    let mut guarded = String::with_capacity(text.len() + LAST_BREAK.len_utf8());
    let mut rest = text;
    while let Some(bang) = rest.find('!') {
        let (before, from_bang) = rest.split_at(bang);
        let word = from_bang.split(char::is_whitespace).next().unwrap_or_default();
        // A tag runs to the end of its word, so none can start before a comma in it.
        let (to_last_comma, tail) = word.split_at(word.rfind(',').unwrap_or(0));
        guarded.extend([before, &to_last_comma.replace('!', GUARDED_BANG), tail]);
        rest = &from_bang[word.len()..];
    }
    Ok(guarded + rest)
}

fn input(mut guarded: String) -> Input {
    if !guarded.ends_with(BREAKS) {
        guarded.push(LAST_BREAK);
    }
    BufReader::new(Cursor::new(guarded))
}

/// Its `problem` is fixed text, which never quotes the template.
fn describe(error: libyaml_safer::Error) -> Error {
    match error.problem_mark() {
        Some(mark) => super::syntax(&format!("{} at line {}", error.problem(), mark.line + 1)),
        None => super::syntax(error.problem()),
    }
}
