//! When a run that has a goal is over.

use std::{collections::BTreeSet, time::Duration};

use super::{Goal, Link, Scheduler, entry::Entry};
use crate::{
    apply::Pruning,
    graph::Role,
    model::{Moment, ResourceId},
};

/// With no readiness probe, a controller is Ready even if it crashes a moment later.
const PROBATION: Duration = Duration::from_secs(5);

#[derive(Debug, PartialEq)]
pub enum Ending {
    Reached,
    /// Whatever is left has failed for good, or waits for something that has.
    Stuck,
    /// Nothing was written.
    InvalidInput,
    NoObjects,
    /// The first attempt to connect failed, for this reason.
    Unreachable(String),
}

impl Scheduler {
    pub fn ending(&self) -> Option<Ending> {
        let unreachable = if let Link::Down(why) = &self.link { Some(why) } else { None };
        match self.settings.goal {
            Goal::Watch => return None,
            _ if !self.loading.is_empty() => return None,
            _ if self.has_invalid_input() => return Some(Ending::InvalidInput),
            goal if goal != Goal::Down && self.desired.iter().next().is_none() => return Some(Ending::NoObjects),
            _ if !self.ever_connected => return unreachable.cloned().map(Ending::Unreachable),
            _ if self.link != Link::Up || self.knows_too_little() => return None,
            Goal::Plan => return (!self.watches.is_listing()).then_some(Ending::Reached),
            _ if !self.writes.is_idle() || self.ledger.is_saving() => return None,
            _ => {}
        }
        let mut unfinished =
            self.board.unsettled().filter_map(|id| self.own_entry(id)).filter(|entry| self.holds_up(entry)).peekable();
        if unfinished.peek().is_none() {
            return self.ending_of_removals().filter(|_| self.probation_ends().is_none_or(|end| end <= self.now));
        }
        let hopeless = |entry: &Entry| {
            let cause = entry.resource.as_ref().and_then(|resource| resource.root_cause.as_ref());
            // Another tool may yet replace what it applied.
            cause.is_some_and(|cause| cause.verdict.is_final() && self.own_entry(&cause.id).is_some())
        };
        // A failure is reported with its pod's log, so wait for that.
        let explained = !self.watches.is_listing() && !self.pods.awaits_logs();
        (explained && unfinished.all(hopeless)).then_some(Ending::Stuck)
    }

    fn ending_of_removals(&self) -> Option<Ending> {
        let mut pending = self.departures.pending().map(|(_, resource)| resource?.root_cause.as_ref()).peekable();
        if pending.peek().is_some() {
            return pending.all(|cause| cause.is_some_and(|cause| cause.verdict.is_final())).then_some(Ending::Stuck);
        }
        // A member that has not been listed cannot be pruned, nor known to be gone.
        let unseen = self.settings.policy.pruning != Pruning::Off && self.watches.is_listing();
        match self.obstacle_to_down() {
            _ if unseen => None,
            Some(obstacle) => obstacle.is_final().then_some(Ending::Stuck),
            None => Some(Ending::Reached),
        }
    }

    pub(super) fn has_unfinished(&self) -> bool {
        self.board.unsettled().filter_map(|id| self.own_entry(id)).any(|entry| self.holds_up(entry))
    }

    /// The resources that keep the run from its goal, sorted.
    pub fn unfinished(&self) -> Vec<ResourceId> {
        let unfinished =
            self.board.unsettled().filter(|id| self.own_entry(id).is_some_and(|entry| self.holds_up(entry)));
        unfinished
            .chain(self.departures.pending().map(|(id, _)| id))
            .cloned()
            .collect::<BTreeSet<_>>()
            .into_iter()
            .collect()
    }

    /// How many objects are devapply's to apply.
    pub fn applied_count(&self) -> usize {
        self.desired.iter().filter(|(_, desired)| desired.role == Role::Applied).count()
    }

    fn own_entry(&self, id: &ResourceId) -> Option<&Entry> {
        self.desired.get(id).filter(|desired| desired.role == Role::Applied)?;
        Some(&self.entries[self.graph.index(id)?])
    }

    fn holds_up(&self, unsettled: &Entry) -> bool {
        self.settings.goal == Goal::Ready || !unsettled.standing.applied
    }

    /// When the last controller that this run started without a probe will have stayed up long enough.
    fn probation_ends(&self) -> Option<Moment> {
        let unprobed = |id: &&ResourceId| {
            let workload = self.desired.get(id).and_then(|desired| desired.object.shape.workload());
            workload.is_some_and(|workload| !workload.has_readiness_probe && !workload.scaled_to_zero)
        };
        let controllers = self.graph.controllers.values().flatten().filter(|_| self.settings.goal == Goal::Ready);
        let started = controllers.filter(unprobed).filter_map(|id| self.own_entry(id)).filter(|entry| entry.written);
        started.filter_map(|entry| Some(entry.resource.as_ref()?.since + PROBATION)).max()
    }

    pub(super) fn arm_probation(&mut self) {
        self.timers.extend(self.probation_ends().filter(|end| *end > self.now).map(|end| (end, None)));
    }
}
