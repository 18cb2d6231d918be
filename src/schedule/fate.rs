//! What is to become of a member that has left the manifests. `docs/safety.md` states these rules for users.

use std::{collections::HashMap, time::Duration};

use super::{Goal, Link, Scheduler, departures::Answer};
use crate::{
    apply::Pruning,
    applyset,
    graph::{Desired, Role},
    health,
    model::{Live, Reason, ResourceId, Rule, State, Verdict, kinds},
};

/// Time enough to paste an object into another file, or to undo.
const GRACE: Duration = Duration::from_secs(2);
/// A removal of more objects than this, and of more than half the set, looks like an accident.
const FEW: usize = 5;

pub enum Fate {
    Stay(Verdict),
    Release,
    Delete,
}

impl Scheduler {
    /// An object that is missing from the manifests may only be in a part of them that cannot be read.
    pub(super) fn reason_to_pause_pruning(&self) -> Option<&'static str> {
        if !self.loading.is_empty() || !self.manifests.is_current() || self.desired.has_errors() {
            Some("nothing is pruned while a source is broken, empty or unread")
        } else if self.link != Link::Up {
            Some("nothing is pruned while the cluster is unreachable")
        } else if matches!(self.settings.goal, Goal::Ready | Goal::Applied) && self.has_unfinished() {
            Some("nothing is pruned until the rest has succeeded")
        } else {
            None
        }
    }

    pub(super) fn fate(&mut self, id: &ResourceId, live: &Live, pause: Option<&str>) -> Fate {
        let orphan = |reason, why: &str| Fate::Stay(Verdict::new(State::Orphaned, reason, why));
        if self.desired.contains(id) {
            return Fate::Release;
        }
        if live.terminating {
            return Fate::Stay(Verdict { state: State::Deleting, ..health::terminating(live) });
        }
        if let Some(why) = pause.or_else(|| self.doubt_that_it_left(id, live)) {
            return orphan(Reason::PruningPaused, why);
        }
        let due = self.departures.all[id].left + GRACE;
        let in_grace = self.settings.goal == Goal::Watch && due > self.now;
        self.timers.extend(in_grace.then_some((due, None)));
        // The size of the removal is not known before every list has ended.
        if in_grace || self.watches.is_listing() {
            let (reason, message) = match self.settings.goal {
                Goal::Down => (Reason::Starting, "reading the cluster"),
                _ => (Reason::Leaving, "it has left the files"),
            };
            return Fate::Stay(Verdict::new(State::Deleting, reason, message));
        }
        if self.departures.all[id].among.is_none() {
            self.weigh_removal(id);
        }

        let (departure, policy) = (&self.departures.all[id], self.settings.policy);
        match (applyset::guard(id, live, &self.settings.set, policy.lifted), &departure.answer, departure.among) {
            _ if live.stamp.keep => Fate::Release,
            _ if departure.confirmed => Fate::Delete,
            (Some(guard), ..) => orphan(Reason::Guarded, guard.because()),
            (_, Some(Answer::Spared(why)), _) => orphan(Reason::Guarded, why),
            _ if self.owns_an_applied_object(id) => {
                orphan(Reason::Guarded, "an object in the manifests has it as its owner")
            }
            (.., Some(count)) if count > FEW => {
                orphan(Reason::MassRemoval, &format!("{count} objects, most of the set, left the files at once"))
            }
            _ if policy.pruning == Pruning::OnRequest => {
                orphan(Reason::PruningOff, "it has left the files, and --no-prune is set")
            }
            _ => self.fate_of_home(id).unwrap_or(Fate::Delete),
        }
    }

    fn doubt_that_it_left(&self, id: &ResourceId, live: &Live) -> Option<&'static str> {
        if self.departures.unserved_names.contains(id.name()) {
            return Some("an object of this name has a kind that is not served, perhaps by a typo");
        }
        let garbled = live.stamp.source.as_deref().is_some_and(|path| self.manifests.has_stray_document(path));
        garbled.then_some("its file holds something that is not a manifest, such as a generator's error")
    }

    /// Judges, once and for all, whether `id` is part of a mass removal. If it is, so is all that left with it.
    fn weigh_removal(&mut self, id: &ResourceId) {
        let unweighed = self.departures.all.iter().filter(|(id, it)| it.among.is_none() && !self.desired.contains(id));
        let (count, earliest) =
            unweighed.fold((0, self.now), |(count, earliest), (_, it)| (count + 1, earliest.min(it.left)));
        // What has been created since is not of the set that they left.
        let stayed = |(id, desired): &(&ResourceId, &Desired)| {
            let entry = self.graph.index(id).map(|index| &self.entries[index]);
            desired.role == Role::Applied
                && self.live.get(id).is_some()
                && entry.is_some_and(|it| it.created.is_none_or(|at| at < earliest))
        };
        let sweeping =
            self.settings.goal != Goal::Down && count > FEW && count > self.desired.iter().filter(stayed).count();
        for (other, departure) in &mut self.departures.all {
            if sweeping && departure.among.is_none() {
                self.departures.mass_removals.insert(departure.uid.clone(), count);
            }
            // Those that are still in their grace may yet be joined by more.
            if sweeping || other == id || departure.left <= earliest {
                departure.among.get_or_insert(if sweeping { count } else { 1 });
            }
        }
    }

    fn owns_an_applied_object(&self, id: &ResourceId) -> bool {
        let dependents = self.graph.index(id).into_iter().flat_map(|index| &self.graph.nodes[index].dependents);
        let mut edges = dependents.flat_map(|index| &self.graph.nodes[*index].edges);
        edges.any(|(_, edge)| edge.rule == Rule::Owner && edge.on == *id)
    }

    /// Kubernetes deletes what an object owns, holds or defines. So whatever does that for a member which stays, stays.
    pub(super) fn spare_what_others_need(&mut self) {
        let stays = |id: &ResourceId, live: &Live| {
            let departure = &self.departures.all[id];
            let guarded = applyset::guard(id, live, &self.settings.set, self.settings.policy.lifted).is_some();
            let spared = guarded || matches!(departure.answer, Some(Answer::Spared(_)));
            live.stamp.keep || self.desired.contains(id) || spared && !departure.confirmed
        };
        let departed = || self.departures.all.keys().filter_map(|id| Some((id, &**self.live.get(id)?)));
        let by_uid: HashMap<&str, &ResourceId> = departed().map(|(id, live)| (live.uid.as_str(), id)).collect();
        let mut pending: Vec<&ResourceId> = departed().filter(|(id, live)| stays(id, live)).map(|(id, _)| id).collect();
        let mut spared: HashMap<ResourceId, String> = HashMap::new();
        while let Some(id) = pending.pop() {
            let owners = self.live.get(id).into_iter().flat_map(|live| &live.shape.owners);
            let namespace = id.namespace().map(|name| ResourceId::new(kinds::NAMESPACE, None, name));
            let holders = namespace.into_iter().chain([self.served.crd_id(id.kind())]);
            let holders = holders.filter_map(|holder| Some(self.departures.all.get_key_value(&holder)?.0));
            for needed in owners.filter_map(|owner| by_uid.get(owner.uid.as_str()).copied()).chain(holders) {
                if !spared.contains_key(needed) {
                    spared.insert(needed.clone(), format!("deleting it deletes {}, which stays", id.prose()));
                    pending.push(needed);
                }
            }
        }
        for (id, why) in spared {
            if let Some(departure) = self.departures.all.get_mut(&id).filter(|it| !it.confirmed) {
                departure.answer.get_or_insert(Answer::Spared(why));
            }
        }
    }
}
