//! How long to wait before trying again.

use std::time::Duration;

use crate::model::Moment;

/// Doubles from 50 ms. The cap is low because a developer is watching, and the cluster is theirs.
pub fn delay(tries: u32) -> Duration {
    (Duration::from_millis(50) * 2_u32.pow(tries.min(10))).min(Duration::from_secs(3))
}

/// Paces discovery, which is polled only while a kind is awaited that no watch would announce.
#[derive(Default)]
pub struct Rediscovery {
    tries: u32,
    due: Moment,
}

impl Rediscovery {
    /// Returns whether to ask now, and when to look again.
    pub fn poll(&mut self, now: Moment) -> (bool, Moment) {
        let ask = self.due <= now;
        if ask {
            self.due = now + delay(self.tries);
            self.tries += 1;
        }
        (ask, self.due)
    }
}
