//! The time, and what the parts want done: now, as actions, or later, as timers.

use std::collections::BTreeSet;

use super::Action;
use crate::model::{Moment, ResourceId};

/// The resource to evaluate again. With none, a pass is enough.
type Timer = Option<ResourceId>;

#[derive(Default)]
pub struct Agenda {
    now: Moment,
    timers: BTreeSet<(Moment, Timer)>,
    actions: Vec<Action>,
}

impl Agenda {
    pub fn now(&self) -> Moment {
        self.now
    }

    pub fn set_time(&mut self, now: Moment) {
        self.now = now;
    }

    pub fn send(&mut self, action: Action) {
        self.actions.push(action);
    }

    pub fn take_actions(&mut self) -> Vec<Action> {
        std::mem::take(&mut self.actions)
    }

    /// Whether `at` is still to come. If so, there will be a pass then, which evaluates `resource` again.
    pub fn wait_until(&mut self, at: Moment, resource: Option<&ResourceId>) -> bool {
        if at > self.now {
            self.timers.insert((at, resource.cloned()));
        }
        at > self.now
    }

    pub fn deadline(&self) -> Option<Moment> {
        self.timers.first().map(|(at, _)| *at)
    }

    pub fn pop_due(&mut self) -> Option<Timer> {
        if self.deadline()? > self.now {
            return None;
        }
        self.timers.pop_first().map(|(_, timer)| timer)
    }
}
