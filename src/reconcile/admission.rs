//! Admits templates by their size. Parsed, one takes from two to about eighty times its text.

use std::sync::Arc;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// What the stacks in hand may take together. One that is heavier still is in hand alone. The rest
/// of the function's memory is for checking one update, and for one nested stack.
const BUDGET_BYTES: usize = 80_000_000;
/// More than nearly every real template takes, for each byte of its text.
const USUAL_RATIO: usize = 40;

pub(super) struct Admission(Arc<Semaphore>);

/// Memory that is spoken for until this is dropped.
pub(super) struct Room(Option<OwnedSemaphorePermit>);

impl Admission {
    pub fn new() -> Self {
        Self(Arc::new(Semaphore::new(BUDGET_BYTES)))
    }

    /// Runs `parse` once there is room for what it returns, whose weight in bytes it gives too.
    pub async fn admit<T, E>(
        &self,
        text: &str,
        parse: impl Fn() -> Result<(T, usize), E>,
    ) -> Result<(T, Room), E> {
        let mut room = self.wait_for(text.len().saturating_mul(USUAL_RATIO)).await;
        let (parsed, weight) = parse()?;
        if self.widen(&mut room, weight) {
            return Ok((parsed, room));
        }
        // Waiting with it in hand is just what the budget forbids.
        drop((parsed, room));
        let room = self.wait_for(weight).await;
        Ok((parse()?.0, room))
    }

    async fn wait_for(&self, bytes: usize) -> Room {
        Room(self.0.clone().acquire_many_owned(bytes.min(BUDGET_BYTES) as u32).await.ok())
    }

    /// False if there is not that much to be had at once.
    fn widen(&self, room: &mut Room, bytes: usize) -> bool {
        let Some(held) = &mut room.0 else {
            return true;
        };
        let lacking = bytes.min(BUDGET_BYTES).saturating_sub(held.num_permits());
        match self.0.clone().try_acquire_many_owned(lacking as u32) {
            Ok(more) => {
                held.merge(more);
                true
            }
            Err(_) => false,
        }
    }
}
