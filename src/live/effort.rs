use std::cell::Cell;

/// Bounds the work of one question. A step is about one character compared.
///
/// Once it is spent nothing matches any more, so whoever made it must ask [`Self::is_spent`] before
/// trusting an answer that rests on something not matching.
pub(super) struct Effort(Cell<usize>);

impl Effort {
    const STEPS: usize = 30_000_000;
    /// An HMAC's cost, apart from its text.
    const FINGERPRINT: usize = 600;

    pub fn new() -> Self {
        Self(Cell::new(Self::STEPS))
    }

    /// Whether there was that much left.
    pub fn spend(&self, steps: usize) -> bool {
        self.0.set(self.0.get().saturating_sub(steps));
        !self.is_spent()
    }

    pub fn is_spent(&self) -> bool {
        self.0.get() == 0
    }

    /// Whether `text` has the fingerprint that `is_it` checks.
    pub fn recognises(&self, is_it: &dyn Fn(&str) -> bool, text: &str) -> bool {
        self.spend(1)
            && could_be_a_value(text)
            && self.spend(Self::FINGERPRINT + text.len())
            && is_it(text)
    }
}

/// A parameter is never empty, and an advanced one holds 8 KB.
pub(super) fn could_be_a_value(text: &str) -> bool {
    (1..=8192).contains(&text.len())
}
