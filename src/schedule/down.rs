//! The end of `down`: the inventory goes last, and only when it is known to have nothing left to track.

use super::{
    Action, Goal, Link, RemoveMode, RemoveRequest, RemoveResult, Scheduler, WriteResult, fate::Fate,
    watches::WatchState,
};
use crate::{
    applyset,
    model::{Endpoint, GroupKind, Reason, ResourceId, State, Verdict, kinds, shape::Detail},
};

impl Scheduler {
    pub(super) fn retire_inventory(&mut self) {
        if self.settings.goal != Goal::Down || self.link != Link::Up || self.departures.pending().next().is_some() {
            return;
        }
        if self.watches.is_listing() || self.unlisted_kind().is_some() || self.members().next().is_some() {
            let own = self.ledger.jobs().filter(|(_, run)| self.is_from_this_run(&run.path));
            own.map(|(id, _)| id.clone()).collect::<Vec<_>>().iter().for_each(|job| self.ledger.forget_job(job));
            return self.keep_inventory();
        }
        if let Some((uid, version)) = self.ledger.begin_deletion(self.now) {
            let (id, endpoint) = (self.settings.set.parent.clone(), Endpoint::core(kinds::CONFIG_MAP, "configmaps"));
            self.actions.push(Action::Remove(Box::new(RemoveRequest {
                id,
                endpoint,
                uid,
                version,
                means: RemoveMode::Delete,
            })));
        }
    }

    pub(super) fn on_parent_removed(&mut self, removed: RemoveResult) {
        match removed {
            RemoveResult::Refused(refusal) => self.on_inventory_written(WriteResult::Refused(refusal)),
            RemoveResult::Done | RemoveResult::Spared(_) => self.ledger.end_deletion(),
        }
    }

    /// The inventory's Namespace takes the inventory with it, so it waits for every member outside it.
    pub(super) fn fate_of_home(&self, id: &ResourceId) -> Option<Fate> {
        if self.settings.goal != Goal::Down || *id != self.home() {
            return None;
        }
        let stay = |state, reason, why: String| Some(Fate::Stay(Verdict::new(state, reason, why)));
        if self.unlisted_kind().is_some() {
            return stay(State::Orphaned, Reason::Guarded, "it holds the inventory, and members may remain".to_owned());
        }
        let other = self.members().find(|member| *member != id && member.namespace() != Some(id.name()))?;
        match self.departures.pending().any(|(pending, _)| pending == other) {
            true => stay(State::Deleting, Reason::DependentsRemain, format!("{} goes first", other.prose())),
            false => {
                stay(State::Orphaned, Reason::Guarded, format!("it holds the inventory, and {} stays", other.prose()))
            }
        }
    }

    /// What keeps `down` from ending, other than a member that it can see.
    pub(super) fn obstacle_to_down(&self) -> Option<Verdict> {
        (self.settings.goal == Goal::Down)
            .then(|| self.ledger.obstacle().cloned().or_else(|| self.unlisted_kind()))
            .flatten()
    }

    fn members(&self) -> impl Iterator<Item = &ResourceId> {
        self.live.iter().filter(|(_, live)| applyset::is_member(live, &self.settings.set)).map(|(id, _)| id)
    }

    /// A recorded kind whose members cannot be seen.
    fn unlisted_kind(&self) -> Option<Verdict> {
        self.ledger.kinds().find_map(|kind| {
            if self.served.get(kind).is_none() {
                let message = format!("cannot list {kind}: its APIService does not answer");
                return self.has_api_service(kind).then(|| Verdict::failed(Reason::KindNotServed, message));
            }
            let namespaces =
                self.ledger.namespaces(&self.settings.set).map(|name| self.served.is_namespaced(kind).then_some(name));
            namespaces.filter_map(|namespace| self.watches.authority(kind, namespace)).find_map(|(_, watch)| {
                match &watch.sight {
                    WatchState::Denied => Some(Verdict::failed(
                        Reason::Forbidden,
                        format!("you may not list {kind}, so members may remain"),
                    )),
                    WatchState::Failing(why) => {
                        Some(Verdict::waiting(Reason::Retrying, format!("cannot list {kind}: {why}")))
                    }
                    _ => None,
                }
            })
        })
    }

    fn has_api_service(&self, kind: &GroupKind) -> bool {
        let mut all = self.live.of(&kinds::API_SERVICE, None).map(|(_, live)| &live.shape.detail);
        all.any(|detail| matches!(detail, Detail::ApiService(api) if api.group == kind.group && api.service.is_some()))
    }
}
