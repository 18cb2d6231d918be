//! Removes departed members, dependents first.

use std::collections::BTreeMap;

use super::{Action, Goal, Link, Means, Removal, Scheduler, departures::Answer, fate::Fate, writes::MAX_IN_FLIGHT};
use crate::{
    model::{Live, Reason, ResourceId, State, Verdict},
    reconcile::{Guard, Tier},
};

impl Scheduler {
    pub(super) fn review_departures(&mut self) {
        if self.departures.all.is_empty() {
            return;
        }
        let pause = self.reason_to_pause_pruning();
        self.spare_what_others_need();
        let mut order: Vec<(Tier, ResourceId)> =
            self.departures.all.iter().map(|(id, it)| (it.tier, id.clone())).collect();
        let home = self.home();
        order.sort_by_key(|(tier, id)| (*tier, *id == home));

        // One member of each tier that is still to go.
        let mut going: BTreeMap<Tier, ResourceId> = BTreeMap::new();
        for (tier, id) in order {
            let Some(live) = self.live.get(&id).cloned() else { continue };
            let mut blocker = None;
            let verdict = match self.fate(&id, &live, pause) {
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
