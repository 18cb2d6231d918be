//! What has happened so far, kept from the stream of changes. The work is that of each change, and memory is bounded.

mod history;
#[cfg(test)]
mod tests;
mod timeline;

pub use self::timeline::Timeline;
use self::{history::History, timeline::Run};
use crate::model::{Change, Moment, ResourceId, Transition};

pub struct Journal {
    history: History,
    run: Run,
}

impl Journal {
    /// Start-up is the first run.
    pub fn new(now: Moment) -> Self {
        Self { history: History::default(), run: Run::new(now) }
    }

    pub fn record(&mut self, change: &Change, now: Moment) {
        self.history.record(change, now);
        self.run.record(change, now);
    }

    /// Oldest first.
    pub fn history(&self, id: &ResourceId) -> Vec<Transition> {
        self.history.of(id)
    }

    pub fn timeline(&self, now: Moment) -> Timeline {
        self.run.timeline(now)
    }
}
