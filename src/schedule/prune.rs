//! Removes departed members, dependents first.

use std::collections::BTreeMap;

use super::{Action, Goal, Link, RemoveMode, RemoveRequest, Scheduler, departures::Answer, fate::Fate};
use crate::{
    applyset::{Guard, Tier},
    model::{Live, Reason, ResourceId, State, Verdict},
};

impl Scheduler {
    pub(super) fn review_departures(&mut self) {
        if self.departures.all.is_empty() {
            return;
        }
        let pause = self.reason_to_pause_pruning();
        while self.departures.has_room()
            && let Some(id) = self.departures.backlog.pop_front()
        {
            self.review(&id, pause, None);
        }
        if self.departures.backlog.is_empty() {
            self.review_all(pause);
        }
    }

    fn review_all(&mut self, pause: Option<&str>) {
        self.spare_what_others_need();
        let mut order: Vec<(Tier, ResourceId)> =
            self.departures.all.iter().map(|(id, it)| (it.tier, id.clone())).collect();
        let home = self.home();
        order.sort_by_key(|(tier, id)| (*tier, *id == home));

        // One member of each tier that is still to go.
        let mut going: BTreeMap<Tier, ResourceId> = BTreeMap::new();
        let strict = self.settings.goal == Goal::Down;
        for (tier, id) in order {
            let earlier =
                going.iter().find(|(other, _)| if strict { **other < tier } else { tier.follows(**other, &id) });
            if self.review(&id, pause, earlier.map(|(_, blocker)| blocker)) {
                going.entry(tier).or_insert(id);
            }
        }
    }

    /// Acts on one member's fate, unless `earlier` must be deleted first. Returns whether it is still to go.
    fn review(&mut self, id: &ResourceId, pause: Option<&str>, earlier: Option<&ResourceId>) -> bool {
        let Some(live) = self.live.get(id).cloned().filter(|_| self.departures.all.contains_key(id)) else {
            return false;
        };
        let (verdict, blocker) = match (self.fate(id, &live, pause), earlier) {
            (Fate::Stay(verdict), _) => (verdict, None),
            (Fate::Release, _) => (self.send_removal(id, &live, RemoveMode::Release), None),
            (Fate::Delete, None) => (self.send_removal(id, &live, self.means_of_deletion(id)), None),
            (Fate::Delete, Some(blocker)) => {
                (deleting(Reason::DependentsRemain, format!("{} goes first", blocker.prose())), Some(blocker.clone()))
            }
        };
        let to_go = !verdict.state.is_settled();
        self.publish_departure(id, &live, verdict, blocker);
        to_go
    }

    fn means_of_deletion(&self, id: &ResourceId) -> RemoveMode {
        let allowed = self.departures.all[id].confirmed || self.settings.policy.lifted.has(Guard::Volume);
        if allowed { RemoveMode::Delete } else { RemoveMode::DeleteUnlessClaims }
    }

    fn send_removal(&mut self, id: &ResourceId, live: &Live, means: RemoveMode) -> Verdict {
        let underway = match means {
            RemoveMode::Release => deleting(Reason::Releasing, "it leaves the set, and stays in the cluster"),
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
        let free = !self.departures.in_flight.contains(id) && !self.writes.is_in_flight(id) && self.link == Link::Up;
        match self.served.endpoint(id.kind(), None).filter(|_| due && free && self.settings.goal != Goal::Plan) {
            Some(endpoint) if self.departures.has_room() => {
                self.departures.in_flight.insert(id.clone());
                let removal =
                    RemoveRequest { id: id.clone(), endpoint, uid: live.uid.clone(), version: live.version, means };
                self.actions.push(Action::Remove(Box::new(removal)));
            }
            Some(_) => self.departures.backlog.push_back(id.clone()),
            None => {}
        }
        verdict
    }
}

fn deleting(reason: Reason, message: impl Into<String>) -> Verdict {
    Verdict::new(State::Deleting, reason, message)
}
