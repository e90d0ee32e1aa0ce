//! The pauses between looks at something that AWS has not finished.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(5);

/// Looks often at first, since most operations are short, and then less often.
pub struct Polling {
    next: Duration,
    later: ExponentialBackoff,
}

impl Polling {
    pub fn new() -> Self {
        let mut pauses = ExponentialBuilder::new()
            .with_min_delay(FIRST_PAUSE)
            .with_factor(1.5)
            .with_max_delay(LONGEST_PAUSE)
            .without_max_times()
            .build();
        Self { next: pauses.next().unwrap_or(LONGEST_PAUSE), later: pauses }
    }

    pub async fn pause(&mut self) {
        tokio::time::sleep(self.next).await;
        self.next = self.later.next().unwrap_or(LONGEST_PAUSE);
    }

    /// Whether the next pause is the longest. It is once about twelve seconds have been waited.
    pub fn is_slowest(&self) -> bool {
        self.next >= LONGEST_PAUSE
    }
}

impl Default for Polling {
    fn default() -> Self {
        Self::new()
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::Instant;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn pauses_grow_by_half_until_they_are_five_seconds() {
        let mut polling = Polling::new();
        for expected in [250, 375, 563, 844, 1266, 1899, 2848, 4272, 5000, 5000] {
            assert_eq!(polling.is_slowest(), expected == 5000);
            let began = Instant::now();
            polling.pause().await;
            let took = began.elapsed().as_millis();
            assert!(took.abs_diff(expected) <= 1, "{took} ms, not {expected}");
        }
    }
}
