//! The members that the manifests no longer apply: each waits, becomes an orphan, is released or is deleted.

mod decision;
mod in_use;
mod rest;
mod review;
pub mod teardown;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque},
    sync::Arc,
};

use self::{rest::Rest, review::Review};
use super::{
    Event, Observation, RemoveResult, agenda::Agenda, applier::Applier, backoff, cache::Scope, facts::Facts,
    inventory::InventoryWriter, releases::Releases, window::Window,
};
use crate::{
    apply::{Pruning, Refusal},
    applyset::{self, Orphan, Tier},
    graph::{Graph, News},
    model::{Live, Moment, Resource, ResourceId, kinds, shape::Workload},
};

#[derive(Default)]
pub struct Pruner {
    candidates: BTreeMap<ResourceId, Candidate>,
    /// The removals that have been sent and not answered, each with the uid that it names.
    in_flight: HashMap<ResourceId, String>,
    window: Window,
    /// Removals that are approved but over the concurrency limit. While nothing happens but removals, these leave with
    /// no new review of all the rest, which would make a large removal quadratic.
    queue: VecDeque<ResourceId>,
    /// The manifests whose kind nothing serves. One of them may be a member under a misspelt kind.
    unserved: BTreeSet<ResourceId>,
    /// What this run has judged, by uid. It outlasts a lost connection.
    orphans: HashMap<String, Orphan>,
    /// Those of them that the inventory has yet to hear of.
    new_orphans: Vec<(String, Orphan)>,
    /// The uids that had left in no mass removal when a connection was lost. They would now seem to leave together.
    ordinary: HashSet<String>,
    /// The workloads that have been pruned, or are about to be. Their pods go a moment later.
    departed: HashMap<ResourceId, Workload>,
    /// For a refused write, the candidate that is in its way and is about to go.
    holders: HashMap<ResourceId, ResourceId>,
    /// While it is set, standing orphans need no review.
    rest: Option<Rest>,
    watch_requests: BTreeSet<Scope>,
    changed: BTreeSet<ResourceId>,
    #[cfg(test)]
    pub reviews_of_all: usize,
}

/// A member that is no longer among the objects that devapply applies.
struct Candidate {
    uid: String,
    left: Moment,
    tier: Tier,
    removal: Removal,
    /// The user's confirmation of its deletion.
    confirmed: Option<Confirmation>,
    /// Deleting it would delete this candidate, which stays. It is worked out afresh in each review.
    needed_by: Option<ResourceId>,
    attempt: Attempt,
    tries: u32,
    resource: Option<Arc<Resource>>,
}

#[derive(Clone, Debug, Default)]
pub struct Confirmation {
    /// Those that may go with it. Any other claim that turns up stops the deletion.
    pub claims: Vec<ResourceId>,
}

/// The size of the removal that a candidate is part of. It is judged once.
#[derive(Clone, Copy, PartialEq)]
enum Removal {
    Unjudged,
    Ordinary,
    Mass(usize),
}

/// How the last attempt to remove a candidate ended.
enum Attempt {
    None,
    /// The watch has yet to show it.
    Done,
    /// It would take a claim with it. The user can overrule that.
    Spared(String),
    Refused(Refusal, Option<Moment>),
}

impl Pruner {
    pub fn on_manifests_changed(&mut self, facts: &Facts, graph: &Graph, news: &News, now: Moment) {
        let (desired, mut ids) = (facts.desired(), news.reshaped.clone());
        if news.everything {
            (self.rest, self.unserved) = Default::default();
            let labelled = facts.cache.live().iter().filter(|(_, live)| facts.settings.set.labels(live));
            ids.extend(labelled.map(|(id, _)| id).chain(self.candidates.keys()).cloned());
        }
        for id in ids {
            self.track(&id, facts, now);
            match desired.applied(&id).is_some() && desired.catalog.get(id.kind()).is_none() {
                true => self.unserved.insert(id),
                false => self.unserved.remove(&id),
            };
        }
        self.wake_for_manifests(facts, graph, news);
    }

    /// `states` are those before and after.
    pub fn on_object_changed(&mut self, id: &ResourceId, states: [Option<&Live>; 2], facts: &Facts, now: Moment) {
        self.track(id, facts, now);
        self.wake_for_object(id, states, facts);
    }

    /// Makes this object a candidate, or stops it being one.
    fn track(&mut self, id: &ResourceId, facts: &Facts, now: Moment) {
        match facts.cache.get(id) {
            Some(live) if is_candidate(id, live, facts) => {
                self.wake_for_candidate(id, facts);
                if self.candidates.get(id).is_none_or(|candidate| candidate.uid != live.uid) {
                    self.add(id, live, now);
                }
            }
            live => {
                live.inspect(|live| _ = (self.orphans.remove(&live.uid), self.ordinary.remove(&live.uid)));
                if self.candidates.remove(id).is_some() {
                    self.wake_for_candidate(id, facts);
                    self.changed.insert(id.clone());
                }
            }
        }
    }

    fn add(&mut self, id: &ResourceId, live: &Live, now: Moment) {
        let candidate = Candidate {
            uid: live.uid.clone(),
            left: now,
            tier: Tier::of(id, live),
            removal: Removal::Unjudged,
            confirmed: None,
            needed_by: None,
            attempt: Attempt::None,
            tries: 0,
            resource: None,
        };
        // The connection may have been lost before the inventory had it.
        self.new_orphans.extend(self.orphans.get(&live.uid).map(|orphan| (live.uid.clone(), *orphan)));
        self.candidates.insert(id.clone(), candidate);
    }

    /// Decides on the candidates, and sends the removals whose turn has come.
    pub fn review(
        &mut self,
        facts: &Facts,
        applier: &Applier,
        inventory: &InventoryWriter,
        releases: &Releases,
        agenda: &mut Agenda,
    ) {
        if self.candidates.is_empty() {
            self.departed.clear();
            return self.holders.clear();
        }
        let blocker = decision::blocker_of_all(facts);
        let is_unproven = applier.startup_grace_ends(facts).is_some_and(|end| end > agenda.now());
        let awaits_success =
            facts.settings.behavior().prunes_last && (is_unproven || applier.unfinished(facts).next().is_some());
        self.rest.take_if(|rest| rest.blocker != blocker || awaits_success);
        if self.awake().next().is_none() {
            return self.holders.clear();
        }
        #[cfg(test)]
        (self.reviews_of_all += usize::from(self.rest.is_none()));
        Review {
            pruner: self,
            facts,
            applier,
            inventory,
            releases,
            agenda,
            blocker,
            awaits_success,
            users: HashMap::new(),
            holders_in_use: None,
        }
        .run();
        if !awaits_success {
            self.rest_those_that_stand(blocker);
        }
    }

    pub fn finish_teardown(
        &self,
        facts: &Facts,
        inventory: &mut InventoryWriter,
        releases: &Releases,
        agenda: &mut Agenda,
    ) {
        let is_over = || self.pending().next().is_none() && !releases.are_any() && !releases.are_busy();
        if facts.settings.behavior().tears_down && facts.cache.is_connected() && is_over() {
            teardown::retire_inventory(facts, inventory, agenda);
        }
    }

    /// Any event but the progress of a removal may change whose turn it is.
    pub fn note_event(&mut self, event: &Event) {
        match event {
            _ if self.queue.is_empty() => {}
            Event::Removed(_, RemoveResult::Done) => {}
            Event::Watch(_, Observation::Gone(id, _)) if self.is_sent(id) => {}
            Event::Watch(_, Observation::Seen(id, live)) if live.terminating && self.is_sent(id) => {}
            _ => self.reconsider(),
        }
    }

    /// Withdraws the approval of the removals that have yet to leave, and has all candidates reviewed again.
    pub fn reconsider(&mut self) {
        self.queue.clear();
        self.rest = None;
    }

    pub fn on_connected(&mut self) {
        self.in_flight.clear();
        let ordinary = self.candidates.values().filter(|it| it.removal == Removal::Ordinary);
        self.ordinary.extend(ordinary.map(|it| it.uid.clone()));
    }

    pub fn on_removed(&mut self, id: &ResourceId, result: &RemoveResult, agenda: &mut Agenda) {
        let uid = self.in_flight.remove(id);
        match result {
            RemoveResult::Done => self.window.widen(),
            RemoveResult::Refused(refusal) if refusal.is_throttled() => self.window.narrow(),
            _ => {}
        }
        // A late answer says nothing about an object that has been created again since.
        let Some(candidate) = self.candidates.get_mut(id).filter(|it| Some(&it.uid) == uid.as_ref()) else { return };
        candidate.attempt = match result {
            RemoveResult::Done => Attempt::Done,
            RemoveResult::Spared(why) => {
                candidate.confirmed = None;
                Attempt::Spared(why.clone())
            }
            RemoveResult::Refused(refusal) => {
                let retry = refusal.is_transient().then(|| agenda.now() + backoff::delay(candidate.tries));
                candidate.tries += 1;
                Attempt::Refused(refusal.clone(), retry)
            }
        };
    }

    pub fn confirm(&mut self, id: &ResourceId, confirmation: Confirmation) {
        tracing::debug!(%id, "the user confirmed its deletion");
        self.reconsider();
        if let Some(candidate) = self.candidates.get_mut(id) {
            (candidate.confirmed, candidate.attempt) = (Some(confirmation), Attempt::None);
        }
    }

    /// Takes a deletion back. The candidate stays as an orphan, in later runs too.
    pub fn keep(&mut self, id: &ResourceId, facts: &Facts) {
        tracing::debug!(%id, "the user took its deletion back");
        self.reconsider();
        let Some(uid) = self.candidates.get(id).map(|candidate| candidate.uid.clone()) else { return };
        self.remember(uid, Orphan::Kept);
        // Whatever would take it along needs a new confirmation.
        let by_uid: HashMap<String, ResourceId> =
            self.candidates.iter().map(|(id, it)| (it.uid.clone(), id.clone())).collect();
        let (mut pending, mut seen) = (vec![id.clone()], HashSet::new());
        while let Some(next) = pending.pop() {
            if let Some(candidate) = self.candidates.get_mut(&next).filter(|_| seen.insert(next.clone())) {
                candidate.confirmed = None;
                let owners = facts.cache.get(&next).into_iter().flat_map(|live| &live.shape.owners);
                pending.extend(owners.filter_map(|owner| by_uid.get(&owner.uid).cloned()));
                pending.extend(applyset::holders(&next, facts.cache.served()));
            }
        }
        let confirmations = self.candidates.values_mut().filter_map(|candidate| candidate.confirmed.as_mut());
        confirmations.for_each(|confirmation| confirmation.claims.retain(|claim| claim != id));
    }

    /// Returns whether it is a candidate.
    pub fn retry(&mut self, id: &ResourceId) -> bool {
        self.reconsider();
        let Some(candidate) = self.candidates.get_mut(id) else { return false };
        candidate.attempt = Attempt::None;
        true
    }

    pub fn take_changed(&mut self) -> BTreeSet<ResourceId> {
        std::mem::take(&mut self.changed)
    }

    pub fn take_watch_requests(&mut self) -> BTreeSet<Scope> {
        std::mem::take(&mut self.watch_requests)
    }

    pub fn take_new_orphans(&mut self) -> Vec<(String, Orphan)> {
        std::mem::take(&mut self.new_orphans)
    }

    pub fn holders(&self) -> &HashMap<ResourceId, ResourceId> {
        &self.holders
    }

    pub fn candidates(&self) -> impl Iterator<Item = &ResourceId> {
        self.candidates.keys()
    }

    pub fn resource(&self, id: &ResourceId) -> Option<&Arc<Resource>> {
        self.candidates.get(id)?.resource.as_ref()
    }

    /// Those that are neither gone nor left as orphans.
    pub fn pending(&self) -> impl Iterator<Item = (&ResourceId, Option<&Resource>)> {
        let all = self.awake().map(|(id, candidate)| (id, candidate.resource.as_deref()));
        all.filter(|(_, resource)| resource.is_none_or(|resource| !resource.verdict.state.is_settled()))
    }

    fn remember(&mut self, uid: String, orphan: Orphan) {
        self.orphans.insert(uid.clone(), orphan);
        self.new_orphans.push((uid, orphan));
    }

    /// Whether its removal is in flight, or is done and the watch has yet to show it.
    fn is_sent(&self, id: &ResourceId) -> bool {
        self.in_flight.contains_key(id) || self.candidates.get(id).is_some_and(|it| matches!(it.attempt, Attempt::Done))
    }

    fn has_room(&self) -> bool {
        self.window.has_room_beside(self.in_flight.len())
    }
}

fn is_candidate(id: &ResourceId, live: &Live, facts: &Facts) -> bool {
    let (settings, rules) = (&facts.settings, &facts.settings.rules);
    // `down` reads no manifests, so it has only the live object to select by.
    let is_left_out = || {
        let mut selectors = rules.skip.iter().chain(&rules.observe_only);
        selectors.any(|selector| selector.matches(id, &live.shape.labels, facts.cache.served()))
    };
    let concerns_this_run = match facts.desired().get(id) {
        Some(desired) => !desired.is_own() && settings.behavior().writes,
        None if settings.policy.pruning == Pruning::Off || is_left_out() || is_left_by_hook(id, live, facts) => false,
        None => facts.is_from_this_run(live.stamp.source.as_deref().unwrap_or("-")),
    };
    concerns_this_run && applyset::is_member(live, &settings.set)
}

/// Helm never deletes a hook's object for leaving the chart. It may be a password that only the install renders.
fn is_left_by_hook(id: &ResourceId, live: &Live, facts: &Facts) -> bool {
    let is_of_chart =
        || live.stamp.source.as_deref().and_then(|path| facts.source_of(path)).is_some_and(|it| it.is_chart);
    live.stamp.is_helm_hook
        && !facts.settings.behavior().tears_down
        && !kinds::RUN_ONCE.contains(id.kind())
        && is_of_chart()
}
