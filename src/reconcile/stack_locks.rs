//! Keeps one process from visiting a stack twice at once, as an urgent repair and the work that it
//! passes could. The two would spend the scarcest calls on the same update.

use std::collections::BTreeMap;
use std::sync::Arc;

use tokio::sync::{Mutex, OwnedMutexGuard};

/// By stack name.
#[derive(Default)]
pub(super) struct StackLocks(Mutex<BTreeMap<String, Arc<Mutex<()>>>>);

impl StackLocks {
    pub async fn lock(&self, stack: &str) -> OwnedMutexGuard<()> {
        let mut locks = self.0.lock().await;
        // Forgets those that nobody holds or waits for.
        locks.retain(|_, lock| Arc::strong_count(lock) > 1);
        let lock = locks.entry(stack.to_owned()).or_default().clone();
        drop(locks);
        lock.lock_owned().await
    }
}
