//! A declared string with gaps in it, and how it lies over a live one.

use std::ops::Range;
use std::rc::Rc;

use super::Effort;

/// A part of a string whose text the template does not give.
#[derive(Clone)]
pub(super) enum Gap<'a> {
    /// Any text will do.
    Any,
    /// A value of which there is a fingerprint.
    Recognised(Rc<dyn Fn(&str) -> bool + 'a>),
    /// The reference that the question is about. Any text will do.
    Sought,
}

/// Literals with a gap between each two. In a literal, `?` also matches a non-ASCII character.
#[derive(Clone)]
pub(super) struct Pattern<'a> {
    literals: Vec<String>,
    gaps: Vec<Gap<'a>>,
}

/// The first and the last place where a literal can lie, if any text will do for each gap.
pub(super) struct Leeway {
    first: Range<usize>,
    last: Range<usize>,
}

impl Leeway {
    /// Every place from the first to the last where `literal` lies.
    pub fn places(
        &self,
        literal: &str,
        text: &str,
        effort: &Effort,
    ) -> impl Iterator<Item = Range<usize>> {
        starting_in(self.first.start..self.last.start + 1, literal, text, effort)
    }

    pub fn fixed(&self) -> Option<Range<usize>> {
        (self.first == self.last).then(|| self.first.clone())
    }
}

impl<'a> Pattern<'a> {
    pub fn literal(text: &str) -> Self {
        Self { literals: vec![with_plain_marks(text)], gaps: Vec::new() }
    }

    pub fn push_text(&mut self, text: &str) {
        self.literals[self.gaps.len()].push_str(&with_plain_marks(text));
    }

    pub fn push_gap(&mut self, gap: Gap<'a>) {
        self.gaps.push(gap);
        self.literals.push(String::new());
    }

    pub fn literals(&self) -> &[String] {
        &self.literals
    }

    pub fn gaps(&self) -> &[Gap<'a>] {
        &self.gaps
    }

    /// Its text, if it has no gap.
    pub fn as_literal(&self) -> Option<&str> {
        self.gaps.is_empty().then(|| self.literals[0].as_str())
    }

    pub fn has_sought(&self) -> bool {
        self.sought().next().is_some()
    }

    /// The index of each sought gap, which is also that of the literal before it.
    pub fn sought(&self) -> impl Iterator<Item = usize> {
        (0..self.gaps.len()).filter(|index| matches!(self.gaps[*index], Gap::Sought))
    }

    pub fn matches(&self, text: &str, effort: &Effort) -> bool {
        if let Some(literal) = self.as_literal() {
            return end_of(literal, text, 0, effort) == Some(text.len());
        }
        let Some(leeways) = self.lay_over(text, effort) else {
            return false;
        };
        if !self.gaps.iter().any(|gap| matches!(gap, Gap::Recognised(_))) {
            return true;
        }
        // Where the next gap can start, in order, given all that has matched so far.
        let mut starts = vec![leeways[0].first.end];
        for ((gap, literal), leeway) in self.gaps.iter().zip(&self.literals[1..]).zip(&leeways[1..])
        {
            let fills = |end: usize| {
                let mut fillings = starts.iter().take_while(|start| **start <= end);
                fillings.any(|start| match gap {
                    Gap::Recognised(is_it) => effort.recognises(&**is_it, &text[*start..end]),
                    Gap::Any | Gap::Sought => true,
                })
            };
            let found = leeway.places(literal, text, effort);
            let found = found.take_while(|_| !effort.is_spent());
            starts = found.filter(|at| fills(at.start)).map(|at| at.end).collect();
            if starts.is_empty() {
                return false;
            }
        }
        true
    }

    /// What `text` has in each sought gap. `None` unless the literals leave only one answer.
    pub fn sought_in<'t>(&self, text: &'t str, effort: &Effort) -> Option<Vec<&'t str>> {
        let leeways = self.lay_over(text, effort)?;
        let between = |gap: usize| Some(leeways[gap].fixed()?.end..leeways[gap + 1].fixed()?.start);
        self.sought().map(|gap| Some(&text[between(gap)?])).collect()
    }

    /// Each literal's leeway in `text`, by packing them all to the left and then all to the right.
    pub fn lay_over(&self, text: &str, effort: &Effort) -> Option<Vec<Leeway>> {
        let head = 0..end_of(&self.literals[0], text, 0, effort)?;
        let pinned = |at: Range<usize>| Leeway { first: at.clone(), last: at };
        let [_, middle @ .., tail] = self.literals.as_slice() else {
            return (head.end == text.len()).then(|| vec![pinned(head)]);
        };
        let tail_start = start_of_suffix(tail, text, effort).filter(|start| *start >= head.end)?;

        let mut leeways = vec![pinned(head.clone())];
        let mut free = head.end..tail_start;
        for literal in middle {
            let first = occurrences(literal, text, free.clone(), effort).next()?;
            free.start = first.end;
            leeways.push(pinned(first));
        }
        let mut free = head.end..tail_start;
        for (literal, leeway) in middle.iter().zip(&mut leeways[1..]).rev() {
            leeway.last = occurrences(literal, text, free.clone(), effort).next_back()?;
            free.end = leeway.last.start;
        }
        leeways.push(pinned(tail_start..text.len()));
        Some(leeways)
    }
}

/// U+FFFD stands for a lost character where YAML would have read a `?` as syntax.
pub(super) fn with_plain_marks(text: &str) -> String {
    text.replace(char::REPLACEMENT_CHARACTER, "?")
}

/// Every place `within` the text where `literal` lies, overlapping ones too.
pub(super) fn occurrences(
    literal: &str,
    text: &str,
    within: Range<usize>,
    effort: &Effort,
) -> impl DoubleEndedIterator<Item = Range<usize>> {
    starting_in(within.start..within.end + 1, literal, &text[..within.end], effort)
}

fn starting_in(
    starts: Range<usize>,
    literal: &str,
    text: &str,
    effort: &Effort,
) -> impl DoubleEndedIterator<Item = Range<usize>> {
    let starts = if effort.is_spent() { 0..0 } else { starts };
    let starts = starts.filter(|start| text.is_char_boundary(*start));
    starts.filter_map(move |start| Some(start..end_of(literal, text, start, effort)?))
}

/// Where `literal` ends, if `text` has it at `start`.
fn end_of(literal: &str, text: &str, start: usize, effort: &Effort) -> Option<usize> {
    // A live character is never shorter than the declared one that it matches.
    if !effort.spend(1) || text.len() - start < literal.len() {
        return None;
    }
    let mut rest = text[start..].chars();
    let is_there = literal.chars().all(|declared| {
        rest.next().is_some_and(|live| live == declared || (declared == '?' && !live.is_ascii()))
    });
    let end = text.len() - rest.as_str().len();
    (effort.spend(end - start) && is_there).then_some(end)
}

fn start_of_suffix(literal: &str, text: &str, effort: &Effort) -> Option<usize> {
    if !effort.spend(literal.len()) {
        return None;
    }
    let mut before = text.chars();
    for _ in literal.chars() {
        before.next_back()?;
    }
    let start = before.as_str().len();
    end_of(literal, text, start, effort).map(|_| start)
}
