//! One pass over the prune candidates, which removes dependents first.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use super::{Attempt, Pruner, decision::Decision, in_use::Users};
use crate::{
    applyset::{Guard, Tier},
    diagnose,
    model::{Live, Reason, Remedy, Resource, ResourceId, SourceLine, State, Verdict, Withheld},
    schedule::{
        Action, RemoveMode, RemoveRequest, agenda::Agenda, applier::Applier, claims, facts::Facts,
        inventory::InventoryWriter, releases::Releases, root_cause::OwnCause,
    },
};

pub struct Review<'a> {
    pub pruner: &'a mut Pruner,
    pub facts: &'a Facts,
    pub applier: &'a Applier,
    pub inventory: &'a InventoryWriter,
    pub releases: &'a Releases,
    pub agenda: &'a mut Agenda,
    /// Why nothing at all may be pruned now.
    pub blocker: Option<&'static str>,
    /// This run prunes only once all else has succeeded, and that is not yet so.
    pub awaits_success: bool,
    /// By namespace, as far as it has been needed.
    pub users: HashMap<String, Users>,
    /// The Namespaces and CRDs that have something which is still in the files, once that has been needed.
    pub holders_in_use: Option<HashMap<ResourceId, ResourceId>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Release,
    Delete,
}

impl Review<'_> {
    pub fn run(mut self) {
        while self.pruner.has_room()
            && let Some(id) = self.pruner.queue.pop_front()
        {
            self.review(&id, None);
        }
        if self.pruner.queue.is_empty() {
            self.review_all();
        }
    }

    /// All together, since one may hold or spare another.
    fn review_all(&mut self) {
        self.pruner.holders.clear();
        self.recall_orphans();
        if self.pruner.rest.is_none() {
            self.spare_what_others_need();
        }
        let mut order: Vec<_> = self.pruner.awake().map(|(id, it)| (it.tier, id.clone())).collect();
        let last = self.facts.settings.inventory_namespace();
        order.sort_by_key(|(tier, id)| (*tier, *id == last));

        // One member of each tier that is still to go.
        let mut going: BTreeMap<Tier, ResourceId> = BTreeMap::new();
        let is_strict = self.facts.settings.behavior().tears_down;
        for (tier, id) in order {
            let goes_first = |other: Tier| if is_strict { other < tier } else { tier.follows(other, &id) };
            let earlier = going.iter().find(|(other, _)| goes_first(**other)).map(|(_, earlier)| earlier);
            if self.review(&id, earlier) {
                going.entry(tier).or_insert(id);
            }
        }
    }

    /// Acts on one candidate, unless `earlier` must be deleted first. Returns whether it is still to go.
    fn review(&mut self, id: &ResourceId, earlier: Option<&ResourceId>) -> bool {
        let Some(live) = self.facts.cache.get(id).filter(|_| self.pruner.candidates.contains_key(id)) else {
            return false;
        };
        let _span = tracing::debug_span!("resource", %id).entered();
        let (verdict, blocked_by) = match (self.decide(id, live), earlier) {
            (Decision::Stay(verdict), _) => (verdict, None),
            (Decision::Release(why), _) => {
                let message = format!("it leaves the set, and stays in the cluster: {why}");
                (self.remove(id, live, Way::Release, Verdict::new(State::Deleting, Reason::Releasing, message)), None)
            }
            (Decision::Delete, None) => {
                let verdict = Verdict::new(State::Deleting, Reason::Deleting, "deleting");
                (self.remove(id, live, Way::Delete, verdict), None)
            }
            (Decision::Delete, Some(earlier)) => {
                let why = format!("{} goes first", earlier.prose());
                (Verdict::new(State::Deleting, Reason::DependentsRemain, why), Some(earlier.clone()))
            }
        };
        let is_to_go = !verdict.state.is_settled();
        let is_to_be_deleted = verdict.state == State::Deleting && verdict.reason != Reason::Releasing;
        match live.shape.workload().filter(|_| is_to_be_deleted) {
            Some(workload) => self.pruner.departed.insert(id.clone(), workload.clone()),
            None => self.pruner.departed.remove(id),
        };
        if is_to_be_deleted {
            let settings = &self.facts.settings;
            let spares_claims = settings.behavior().writes && !settings.policy.lifted.has(Guard::Volume);
            self.pruner.watch_requests.extend(claims::scope_for(id).filter(|_| spares_claims));
            let held: Vec<_> = self.writes_held_by(id, live).map(|write| (write.clone(), id.clone())).collect();
            self.pruner.holders.extend(held);
        }
        self.publish(id, live, verdict, blocked_by);
        is_to_go
    }

    /// It is worked out only as the request leaves, since it looks at every claim in reach.
    fn mode_of_deletion(&self, id: &ResourceId, live: &Live) -> RemoveMode {
        if self.facts.settings.policy.lifted.has(Guard::Volume) {
            return RemoveMode::Delete;
        }
        let confirmed = self.pruner.candidates[id].confirmed.as_ref();
        self.facts.deletion_that_spares_claims(id, live, confirmed.map(|it| it.claims.clone()).unwrap_or_default())
    }

    /// Returns `verdict`, unless something is in the way.
    fn remove(&mut self, id: &ResourceId, live: &Live, way: Way, mut verdict: Verdict) -> Verdict {
        match &self.pruner.candidates[id].attempt {
            Attempt::None | Attempt::Spared(_) => {}
            Attempt::Done => return verdict,
            Attempt::Refused(refusal, None) => return refusal.verdict(None, &self.facts.redactor),
            Attempt::Refused(refusal, Some(retry)) => {
                verdict = Verdict { state: State::Deleting, ..refusal.verdict(None, &self.facts.redactor) };
                if self.agenda.wait_until(*retry, None) {
                    return verdict;
                }
            }
        }
        match self.facts.hold_for_pause() {
            Some(paused) if way == Way::Release => return paused,
            Some(_) if !self.pruner.in_flight.contains_key(id) => {
                return Verdict::new(State::Deleting, Reason::Paused, "it will be deleted when writing is resumed");
            }
            _ => {}
        }
        self.send(id, live, way);
        verdict
    }

    fn send(&mut self, id: &ResourceId, live: &Live, way: Way) {
        let is_busy = self.pruner.in_flight.contains_key(id) || self.applier.is_writing(id);
        if is_busy || !self.facts.cache.is_connected() || !self.facts.settings.behavior().writes {
            return;
        }
        let Some(endpoint) = self.facts.cache.served().endpoint(id.kind(), None) else { return };
        if !self.pruner.has_room() {
            return self.pruner.queue.push_back(id.clone());
        }
        let mode = if way == Way::Release { RemoveMode::Release } else { self.mode_of_deletion(id, live) };
        tracing::debug!(?mode, confirmed = ?self.pruner.candidates[id].confirmed, "removing it");
        self.pruner.in_flight.insert(id.clone(), live.uid.clone());
        let request = RemoveRequest { id: id.clone(), endpoint, uid: live.uid.clone(), version: live.version, mode };
        self.agenda.send(Action::Remove(Box::new(request)));
    }

    fn publish(&mut self, id: &ResourceId, live: &Live, mut verdict: Verdict, blocked_by: Option<ResourceId>) {
        // One that is still in the manifests is shown as they have it, so a failure to release it must hold nothing up.
        if self.facts.desired().contains(id) && verdict.state == State::Failed {
            verdict.state = State::Skipped;
        }
        let before = self.pruner.resource(id);
        let since = before.filter(|it| it.verdict.state == verdict.state).map_or(self.agenda.now(), |it| it.since);
        let root_cause = match &blocked_by {
            Some(blocker) => self.pruner.resource(blocker).and_then(|it| it.root_cause.clone()),
            None if verdict.state.is_settled() => None,
            None => {
                let fix = diagnose::fix_for(id, verdict.reason);
                Some(
                    OwnCause { id, verdict: &verdict, diagnosis: Default::default(), fix, progressed: since }
                        .build(self.agenda),
                )
            }
        };
        let actions = remedies(&verdict, self.facts.paused);
        if before.is_some_and(|it| (&it.verdict, &it.root_cause, &it.actions) == (&verdict, &root_cause, &actions)) {
            return;
        }
        tracing::debug!(state = %verdict.state, reason = ?verdict.reason, why = verdict.message, "reviewed");
        let resource = Resource {
            source: Some(SourceLine {
                file: live.stamp.source.as_deref().unwrap_or_default().into(),
                line: 0,
                origin: None,
            }),
            blocked_by,
            root_cause,
            actions,
            withheld: withheld(&verdict).map(Box::new),
            ..Resource::new(id.clone(), self.facts.version_of(id), verdict, since)
        };
        self.pruner.candidates.entry(id.clone()).and_modify(|it| it.resource = Some(Arc::new(resource)));
        self.pruner.changed.insert(id.clone());
    }
}

/// What a broken source may still hold, or a pod still uses, cannot be confirmed.
fn remedies(verdict: &Verdict, is_paused: bool) -> Vec<Remedy> {
    use Reason::{DependentsRemain, InUse, Leaving, Paused};
    match (verdict.state, verdict.reason) {
        (State::Deleting, Paused | Leaving | DependentsRemain | InUse) if is_paused => vec![Remedy::Keep],
        (_, Reason::PruningPaused | InUse) => Vec::new(),
        (State::Orphaned, _) => vec![Remedy::Prune],
        (State::Failed, _) | (_, Reason::Retrying | Reason::WebhookUnavailable) => vec![Remedy::Retry],
        _ => Vec::new(),
    }
}

fn withheld(verdict: &Verdict) -> Option<Withheld> {
    let why = match (verdict.state, verdict.reason) {
        (State::Orphaned, Reason::PruningPaused) => "it may only seem to have left the files",
        (State::Orphaned, Reason::InUse) => "it is still needed",
        _ => return None,
    };
    Some(Withheld { action: Remedy::Prune, why: why.to_owned() })
}
