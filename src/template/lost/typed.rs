//! Question marks that people type, told from lost characters by the text around them.
//!
//! A wrong yes sends a `?` in place of someone's character, so each rule is narrow.

use std::collections::BTreeSet;

/// Looking only this far keeps a string full of question marks linear.
const REACH: usize = 300;

/// The text on each side of one `?`.
pub(super) struct Surroundings<'a> {
    before: &'a str,
    after: &'a str,
    /// `Fn::Join` may put other text before the string.
    is_joined: bool,
}

impl<'a> Surroundings<'a> {
    pub fn new(text: &'a str, at: usize, is_joined: bool) -> Self {
        let start = text.ceil_char_boundary(at.saturating_sub(REACH));
        let end = text.floor_char_boundary(at + 1 + REACH);
        Self { before: &text[start..at], after: &text[at + 1..end], is_joined }
    }

    pub fn show_it_was_typed(&self) -> bool {
        self.is_cron_field()
            || self.starts_a_query()
            || self.is_exit_status()
            || self.starts_a_filter()
            || self.is_in_a_list_of_punctuation()
    }

    /// `cron(0 12 * * ? *)`
    fn is_cron_field(&self) -> bool {
        let Some((_, fields)) = self.before.rsplit_once("cron(") else {
            return false;
        };
        let stands_alone = fields.ends_with(' ') && self.after.starts_with([' ', ')']);
        stands_alone && !fields.contains([')', '\n'])
    }

    /// `https://host/path?key=`, `${Url}?key=`, or `?key=` joined on to something.
    fn starts_a_query(&self) -> bool {
        let word = self.word_before();
        let is_joined_on = self.is_joined && self.before.is_empty();
        let follows_a_url = word.contains('/') || word.ends_with('}') || is_joined_on;
        let is_the_first = !word.contains('?');

        let is_in_key = |c: char| c.is_ascii_alphanumeric() || "_.-".contains(c);
        let has_a_key = self.after.starts_with(is_in_key)
            && self.after.trim_start_matches(is_in_key).starts_with('=');
        follows_a_url && is_the_first && has_a_key
    }

    /// `$?` in a shell, but not `$?bung`.
    fn is_exit_status(&self) -> bool {
        self.before.ends_with('$') && !self.after.starts_with(char::is_alphanumeric)
    }

    /// JMESPath's `items[?a>b]` or `[?a==b]`, but not `[?berwachung]`.
    fn starts_a_filter(&self) -> bool {
        let Some(list) = self.word_before().strip_suffix('[') else {
            return false;
        };
        let test = self.after.split(']').next().unwrap_or_default();
        if list.is_empty() { test.contains("==") } else { test.contains(['(', '=', '<', '>', '&']) }
    }

    /// The characters that a password may not have, say: many different signs, hardly any twice.
    fn is_in_a_list_of_punctuation(&self) -> bool {
        /// Code such as `(/[^?]+$/, "");` has runs of a dozen signs.
        const LEAST_AMONG_OTHER_TEXT: usize = 16;
        const LEAST_BY_ITSELF: usize = 8;
        /// Quotes and escapes around the list repeat a few.
        const MOST_REPEATS: usize = 4;

        let is_sign = |c: &char| c.is_ascii_punctuation() || *c == ' ';
        let left: Vec<char> = self.before.chars().rev().take_while(is_sign).collect();
        let right: Vec<char> = self.after.chars().take_while(is_sign).collect();
        let length = left.len() + right.len();
        let signs: BTreeSet<char> = left.into_iter().chain(right).collect();

        // A list names `?` once, so a second one is something else.
        if signs.contains(&'?') || self.is_enclosed() {
            return false;
        }
        let is_whole_string = length == self.before.len() + self.after.len();
        let least = if is_whole_string { LEAST_BY_ITSELF } else { LEAST_AMONG_OTHER_TEXT };
        signs.len() >= least && length - signs.len() <= MOST_REPEATS
    }

    /// `"?"` or `[?]`, as a symbol would be written.
    fn is_enclosed(&self) -> bool {
        let pairs = [('"', '"'), ('\'', '\''), ('(', ')'), ('[', ']'), ('{', '}')];
        pairs
            .iter()
            .any(|&(open, close)| self.before.ends_with(open) && self.after.starts_with(close))
    }

    fn word_before(&self) -> &str {
        self.before.rsplit(char::is_whitespace).next().unwrap_or_default()
    }
}
