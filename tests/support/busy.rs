//! Runs the function as Lambda does: events are taken while the queue's worker is at work.

use std::time::Duration;

use aws_sim::{BatchOutcome, Sim};
use tokio::time::sleep;

use super::{TIMEOUT, World};

const TICK: Duration = Duration::from_millis(100);

impl World {
    /// Serves events and the queue for as long as `owner` takes.
    pub async fn alongside<T>(&mut self, owner: impl Future<Output = T>) -> T {
        let (handler, queue) = (self.handler(), self.queue.clone().unwrap());
        let events = async {
            loop {
                for event in self.sim.take_events() {
                    handler.handle(event, TIMEOUT).await.unwrap();
                }
                sleep(TICK).await;
            }
        };
        let worker = async {
            loop {
                match queue.next_batch() {
                    Some(batch) => {
                        handler.handle(batch.event.clone(), TIMEOUT).await.unwrap();
                        queue.finish(batch, BatchOutcome::Success);
                    }
                    None => sleep(TICK).await,
                }
            }
        };
        tokio::select! {
            result = owner => result,
            () = events => unreachable!(),
            () = worker => unreachable!(),
        }
    }
}

/// How long it is until the function next updates `stack`. `None` if an hour is not enough.
pub async fn until_updated(sim: &Sim, stack: &str) -> Option<Duration> {
    let (asked, before) = (sim.now(), sim.stack(stack).client_updates().len());
    while sim.now() - asked < 3_600_000 {
        if let Some(update) = sim.stack(stack).client_updates().get(before) {
            return Some(Duration::from_millis((update.started_at - asked) as u64));
        }
        sleep(TICK).await;
    }
    None
}
