//! Decides the fate of each departed member. `docs/safety.md` states these rules for users.

use std::{collections::BTreeMap, time::Duration};

use super::{Action, Goal, Link, Means, Removal, Scheduler, departures::Answer, writes::MAX_IN_FLIGHT};
use crate::{
    health,
    model::{Live, Reason, ResourceId, Rule, State, Verdict},
    reconcile::{self, Guard, Pruning, Tier},
};

/// Time enough to paste an object into another file, or to undo.
const GRACE: Duration = Duration::from_secs(2);
/// A removal of more objects than this, and of more than half the set, looks like an accident.
const FEW: usize = 5;

/// What is to become of a departed member, as things stand.
enum Fate {
    Stay(Verdict),
    Release,
    Delete,
}

impl Scheduler {
    pub(super) fn review_departures(&mut self) {
        if self.departures.all.is_empty() {
            return;
        }
        let pause = self.reason_to_pause_pruning();
        let leaving = self.departures.all.keys().filter(|id| !self.desired.contains(id)).count();
        let sweeping = self.settings.goal != Goal::Down && leaving > FEW && leaving > self.applied_count();
        let mut order: Vec<(Tier, ResourceId)> =
            self.departures.all.iter().map(|(id, it)| (it.tier, id.clone())).collect();
        order.sort_by_key(|(tier, _)| *tier);

        // One member of each tier that is still to go.
        let mut going: BTreeMap<Tier, ResourceId> = BTreeMap::new();
        for (tier, id) in order {
            let Some(live) = self.live.get(&id).cloned() else { continue };
            let mut blocker = None;
            let verdict = match self.fate(&id, &live, pause, sweeping.then_some(leaving)) {
                Fate::Stay(verdict) => verdict,
                Fate::Release => self.send_removal(&id, &live, Means::Release),
                Fate::Delete => {
                    let strict = self.settings.goal == Goal::Down;
                    let mut earlier = going
                        .iter()
                        .filter(|(other, _)| if strict { **other < tier } else { tier.follows(**other, &id) });
                    blocker = earlier.next().map(|(_, blocker)| blocker.clone());
                    match &blocker {
                        Some(blocker) => deleting(Reason::DependentsRemain, format!("{} goes first", blocker.prose())),
                        None => self.send_removal(&id, &live, self.means_of_deletion(&id)),
                    }
                }
            };
            if !verdict.state.is_settled() {
                going.entry(tier).or_insert_with(|| id.clone());
            }
            self.publish_departure(&id, &live, verdict, blocker);
        }
    }

    /// An object that is missing from the manifests may only be in a part of them that cannot be read.
    fn reason_to_pause_pruning(&self) -> Option<&'static str> {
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

    fn fate(&mut self, id: &ResourceId, live: &Live, pause: Option<&str>, sweep: Option<usize>) -> Fate {
        let orphan = |reason, why: &str| Fate::Stay(Verdict::new(State::Orphaned, reason, why));
        let departure = &self.departures.all[id];
        if self.desired.contains(id) {
            return Fate::Release;
        }
        if live.terminating {
            return Fate::Stay(Verdict { state: State::Deleting, ..health::terminating(live) });
        }
        if let Some(why) = pause {
            return orphan(Reason::PruningPaused, why);
        }
        if self.departures.unserved_names.contains(id.name()) {
            return orphan(
                Reason::PruningPaused,
                "an object of this name has a kind that is not served, perhaps by a typo",
            );
        }
        let due = departure.left + GRACE;
        if self.settings.goal == Goal::Watch && due > self.now {
            self.timers.insert((due, None));
            return Fate::Stay(deleting(Reason::Leaving, "it has left the files"));
        }
        // The size of the removal is not known before every list has ended.
        if self.watches.is_listing() {
            return Fate::Stay(deleting(Reason::Leaving, "it has left the files"));
        }
        if live.stamp.keep {
            return Fate::Release;
        }
        if departure.confirmed {
            return Fate::Delete;
        }
        let policy = self.settings.policy;
        match (reconcile::guard(id, live, &self.settings.set, policy.lifted), &departure.answer, sweep) {
            (Some(guard), ..) => orphan(Reason::Guarded, guard.because()),
            (_, Some(Answer::Spared(why)), _) => orphan(Reason::Guarded, why),
            _ if self.owns_an_applied_object(id) => {
                orphan(Reason::Guarded, "an object in the manifests has it as its owner")
            }
            (.., Some(count)) => {
                orphan(Reason::MassRemoval, &format!("{count} objects, most of the set, left the files at once"))
            }
            _ if policy.pruning == Pruning::OnRequest => {
                orphan(Reason::PruningOff, "it has left the files, and --no-prune is set")
            }
            _ => Fate::Delete,
        }
    }

    fn owns_an_applied_object(&self, id: &ResourceId) -> bool {
        let dependents = self.graph.index(id).into_iter().flat_map(|index| &self.graph.nodes[index].dependents);
        dependents
            .flat_map(|index| &self.graph.nodes[*index].edges)
            .any(|(_, edge)| edge.rule == Rule::Owner && edge.on == *id)
    }

    fn means_of_deletion(&self, id: &ResourceId) -> Means {
        let allowed = self.departures.all[id].confirmed || self.settings.policy.lifted.has(Guard::Volume);
        if allowed { Means::Delete } else { Means::DeleteUnlessClaims }
    }

    fn send_removal(&mut self, id: &ResourceId, live: &Live, means: Means) -> Verdict {
        let underway = match means {
            Means::Release => deleting(Reason::Releasing, "it leaves the set, and stays in the cluster"),
            _ => deleting(Reason::Deleting, "deleting"),
        };
        let (due, verdict) = match &self.departures.all[id].answer {
            None | Some(Answer::Spared(_)) => (true, underway),
            Some(Answer::Done) => (false, underway),
            Some(Answer::Refused(verdict, None)) => (false, verdict.clone()),
            Some(Answer::Refused(verdict, Some(at))) => {
                (*at <= self.now, Verdict { state: State::Deleting, ..verdict.clone() })
            }
        };
        if let Some(paused) = self.held_by_pause().filter(|_| due) {
            return paused;
        }
        let in_flight = &mut self.departures.in_flight;
        let free = in_flight.len() < MAX_IN_FLIGHT && !self.writes.is_in_flight(id) && self.link == Link::Up;
        if let Some(endpoint) =
            self.served.endpoint(id.kind(), None).filter(|_| due && free && self.settings.goal != Goal::Plan)
            && in_flight.insert(id.clone())
        {
            let removal = Removal { id: id.clone(), endpoint, uid: live.uid.clone(), version: live.version, means };
            self.actions.push(Action::Remove(Box::new(removal)));
        }
        verdict
    }
}

fn deleting(reason: Reason, message: impl Into<String>) -> Verdict {
    Verdict::new(State::Deleting, reason, message)
}
