//! Bounds the copying that aliases and intrinsic functions ask for, which can be exponential.

use super::Error;

pub(super) struct Budget {
    /// How many more bytes may be held.
    memory: usize,
    /// How many more may be copied, whether they are kept or not.
    work: usize,
}

impl Budget {
    /// Roughly what a node weighs, apart from its text.
    pub const NODE: usize = 96;
    /// Picking one piece of a long text copies all of it for a moment.
    const WORK_PER_BYTE_HELD: usize = 16;

    pub fn new(text: &str) -> Self {
        let memory = 16_000_000 + 4 * text.len();
        Self { memory, work: Self::WORK_PER_BYTE_HELD * memory }
    }

    pub fn spend(&mut self, bytes: usize) -> Result<(), Error> {
        self.memory = self.memory.checked_sub(bytes).ok_or(Error::Expands)?;
        self.work(bytes)
    }

    /// Pays for looking at, or briefly copying, this many bytes.
    pub fn work(&mut self, bytes: usize) -> Result<(), Error> {
        self.work = self.work.checked_sub(bytes).ok_or(Error::Expands)?;
        Ok(())
    }

    pub fn memory_left(&self) -> usize {
        self.memory
    }

    /// Takes back memory that has been freed. The work stays spent.
    pub fn refund(&mut self, bytes: usize) {
        self.memory += bytes;
    }
}
