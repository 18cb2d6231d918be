//! The members that the manifests no longer apply.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    sync::Arc,
};

use super::{Event, Goal, Observation, RemoveResult, Scheduler, backoff, window::Window};
use crate::{
    apply::Pruning,
    applyset::{self, Tier},
    graph::Role,
    model::{Moment, Resource, ResourceId, Verdict},
};

#[derive(Default)]
pub struct Departures {
    pub all: BTreeMap<ResourceId, Departure>,
    /// The removals that have been sent and not answered.
    pub in_flight: HashSet<ResourceId>,
    window: Window,
    /// Those whose turn has come, and that lack only room. While nothing happens but removals, they go without a
    /// review of all the rest, which would make a large removal quadratic.
    pub backlog: VecDeque<ResourceId>,
    /// The names of objects whose kind nothing serves. One of them may be a member under a misspelt kind.
    pub unserved_names: HashSet<String>,
    /// The size of the mass removal that each uid was part of. It outlasts a lost connection.
    pub mass_removals: HashMap<String, usize>,
}

pub struct Departure {
    pub uid: String,
    pub left: Moment,
    pub tier: Tier,
    /// Once that has been judged: the size of the mass removal that it is part of, or 1.
    pub among: Option<usize>,
    /// The user has confirmed its deletion.
    pub confirmed: bool,
    pub answer: Option<Answer>,
    tries: u32,
    pub resource: Option<Arc<Resource>>,
}

/// How the last attempt to remove it ended.
pub enum Answer {
    /// The watch has yet to show it.
    Done,
    Spared(String),
    Refused(Verdict, Option<Moment>),
}

impl Departures {
    pub fn has_room(&self) -> bool {
        self.window.has_room_beside(self.in_flight.len())
    }

    /// Any event but the progress of a removal may change whose turn it is.
    pub fn hear(&mut self, event: &Event) {
        let is_sent = |id| {
            self.in_flight.contains(id) || self.all.get(id).is_some_and(|it| matches!(it.answer, Some(Answer::Done)))
        };
        match event {
            _ if self.backlog.is_empty() => {}
            Event::Removed(_, RemoveResult::Done) => {}
            Event::Watch(_, Observation::Gone(id, _)) if is_sent(id) => {}
            Event::Watch(_, Observation::Seen(id, live)) if live.terminating && is_sent(id) => {}
            _ => self.backlog.clear(),
        }
    }

    pub fn resource(&self, id: &ResourceId) -> Option<&Arc<Resource>> {
        self.all.get(id)?.resource.as_ref()
    }

    /// Those that are neither gone nor left as orphans.
    pub fn pending(&self) -> impl Iterator<Item = (&ResourceId, Option<&Resource>)> {
        let all = self.all.iter().map(|(id, departure)| (id, departure.resource.as_deref()));
        all.filter(|(_, resource)| resource.is_none_or(|resource| !resource.verdict.state.is_settled()))
    }
}

impl Scheduler {
    /// For when the manifests' ids have changed, or all that was known of the cluster has been dropped.
    pub(super) fn find_departures(&mut self) {
        let unserved = self
            .desired
            .iter()
            .filter(|(id, d)| d.role == Role::Applied && self.desired.catalog.get(id.kind()).is_none());
        self.departures.unserved_names = unserved.map(|(id, _)| id.name().to_owned()).collect();
        let labelled = self.live.iter().filter(|(_, live)| self.settings.set.labels(live)).map(|(id, _)| id);
        let candidates: Vec<ResourceId> = labelled.chain(self.departures.all.keys()).cloned().collect();
        candidates.iter().for_each(|id| self.track_departure(id));
    }

    pub(super) fn track_departure(&mut self, id: &ResourceId) {
        let Some(live) = self.live.get(id).filter(|_| self.is_departing(id)) else {
            if let Some(live) = self.live.get(id) {
                self.departures.mass_removals.remove(&live.uid);
            }
            if self.departures.all.remove(id).is_some() {
                self.board.mark_changed(id);
            }
            return;
        };
        if self.departures.all.get(id).is_none_or(|departure| departure.uid != live.uid) {
            let (uid, tier) = (live.uid.clone(), Tier::of(id, live));
            let departure = Departure {
                among: self.departures.mass_removals.get(&uid).copied(),
                uid,
                left: self.now,
                tier,
                confirmed: false,
                answer: None,
                tries: 0,
                resource: None,
            };
            self.departures.all.insert(id.clone(), departure);
        }
    }

    fn is_departing(&self, id: &ResourceId) -> bool {
        let Some(live) = self.live.get(id) else { return false };
        let (rules, labels) = (&self.settings.rules, &live.shape.labels);
        // `down` reads no manifests, so it has only the live object to select by.
        let spared = || rules.skip.iter().chain(&rules.observe_only).any(|it| it.matches(id, labels, &self.served));
        let concerns_this_run = match self.desired.get(id) {
            Some(desired) => desired.role != Role::Applied && self.settings.goal != Goal::Plan,
            None if self.settings.policy.pruning == Pruning::Off || spared() => false,
            None => self.is_from_this_run(live.stamp.source.as_deref().unwrap_or("-")),
        };
        concerns_this_run && applyset::is_member(live, &self.settings.set)
    }

    /// Whether what was applied from `path` is this run's to delete. `down` with no PATH has only observed sources.
    pub(super) fn is_from_this_run(&self, path: &str) -> bool {
        let sources = &self.settings.rules.sources;
        let claimants = sources.iter().filter(|source| applyset::came_from(path, &source.path));
        match claimants.max_by_key(|source| (source.path.len(), source.observe)) {
            Some(innermost) => !innermost.observe,
            None => self.settings.goal == Goal::Down && sources.iter().all(|source| source.observe),
        }
    }

    pub(super) fn on_removed(&mut self, id: &ResourceId, removed: RemoveResult) {
        self.departures.in_flight.remove(id);
        match &removed {
            RemoveResult::Done => self.departures.window.widen(),
            RemoveResult::Refused(refusal) if refusal.throttled => self.departures.window.narrow(),
            _ => {}
        }
        if *id == self.settings.set.parent {
            return self.on_parent_removed(removed);
        }
        let Some(departure) = self.departures.all.get_mut(id) else { return self.on_rerun_answered(id, removed) };
        departure.answer = Some(match removed {
            RemoveResult::Done => Answer::Done,
            RemoveResult::Spared(why) => Answer::Spared(why),
            RemoveResult::Refused(refusal) => {
                let retry = refusal.is_transient().then(|| self.now + backoff::delay(departure.tries));
                departure.tries += 1;
                self.timers.extend(retry.map(|at| (at, None)));
                Answer::Refused(refusal.verdict, retry)
            }
        });
    }
}
