//! Keeps the picture of the cluster up to date.

use std::sync::Arc;

use super::{
    Filter, Link, Observation, Scheduler, Stale, WatchId,
    entry::Entry,
    watches::{Scope, WatchState},
};
use crate::model::{Catalog, Json, Live, LiveStore, ResourceId, kinds, shape::Detail};

impl Scheduler {
    /// Starts from nothing: this may be another cluster, whose versions cannot be compared with the last one's.
    pub(super) fn on_connected(&mut self, catalog: Catalog) {
        (self.link, self.ever_connected) = (Link::Up, true);
        self.watches.reset(catalog.iter().map(|(kind, _)| kind.clone()).collect());
        self.served = catalog;
        self.live = LiveStore::default();
        self.ledger.reset();
        self.writes.reset();
        self.pods.reset();
        self.departures.in_flight.clear();
        self.entries.iter_mut().for_each(|entry| entry.retry_state = None);
        self.invalidate(Stale::Ids);
    }

    pub(super) fn on_disconnected(&mut self, why: String) {
        self.link = Link::Down(why);
        self.writes.reset();
        self.board.review_diagnostics();
        self.touch_all();
    }

    pub(super) fn on_discovered(&mut self, catalog: Option<Catalog>) {
        let Some(mut catalog) = catalog else { return };
        // Discovery lags behind the CRDs that the watch has shown.
        for (_, live) in self.live.of(&kinds::CRD, None) {
            serve(&mut catalog, live);
        }
        if catalog != self.served {
            self.served = catalog;
            self.invalidate(Stale::Ids);
        }
    }

    pub(super) fn on_observation(&mut self, watch: WatchId, observation: Observation) {
        let Some(scope) = self.watches.scope(watch).cloned() else { return };
        if matches!(observation, Observation::Listing) && self.watches.sight(&scope) == Some(&WatchState::Denied) {
            self.on_rights_granted(&scope);
        }
        self.update_doubts(&scope, &observation);
        match observation {
            Observation::Listing if scope.filter == Filter::Parent => self.ledger.begin_list(),
            Observation::Seen(_, live) if scope.filter == Filter::Parent => self.on_parent(Some(live)),
            Observation::Gone(_, last) if scope.filter == Filter::Parent => self.on_parent_deleted(&last),
            Observation::Listing => self.begin_list(&scope),
            Observation::Seen(id, live) if self.speaks_for(&scope, &id) => self.learn(&id, live),
            Observation::Gone(id, last) if self.speaks_for(&scope, &id) => self.forget(&id, Some(&last)),
            Observation::Seen(..) | Observation::Gone(..) => {}
            Observation::Listed => self.end_list(&scope),
            Observation::Denied => {
                self.invalidate(Stale::Watches);
                self.set_sight(&scope, WatchState::Denied);
            }
            Observation::Failing(why) => self.set_sight(&scope, WatchState::Failing(why)),
        }
    }

    /// The watch speaks for its scope again, and writes wait for the gates that its list may hold.
    fn on_rights_granted(&mut self, scope: &Scope) {
        self.set_sight(scope, WatchState::Listing);
        self.invalidate(Stale::Graph);
        // The same grant may have allowed what was forbidden to be written.
        self.entries.iter_mut().for_each(Entry::nudge);
        self.touch_all();
    }

    fn speaks_for(&self, scope: &Scope, id: &ResourceId) -> bool {
        self.watches.authority(id.kind(), id.namespace()).is_some_and(|(authority, _)| authority == scope)
    }

    fn begin_list(&mut self, scope: &Scope) {
        let known = self.live.of(&scope.kind, scope.namespace.as_deref()).map(|(id, _)| id);
        let unconfirmed = known.filter(|id| self.speaks_for(scope, id)).cloned().collect();
        if let Some(watch) = self.watches.get_mut(scope) {
            watch.unconfirmed = unconfirmed;
        }
    }

    fn end_list(&mut self, scope: &Scope) {
        if scope.filter == Filter::Parent && !self.ledger.end_list() {
            self.on_parent(None);
        }
        let missing = self.watches.get_mut(scope).map(|watch| std::mem::take(&mut watch.unconfirmed));
        missing.into_iter().flatten().for_each(|id| self.forget(&id, None));
        self.set_sight(scope, WatchState::Synced);
    }

    fn set_sight(&mut self, scope: &Scope, sight: WatchState) {
        if let Some(watch) = self.watches.get_mut(scope).filter(|watch| watch.sight != sight) {
            watch.sight = sight;
            self.board.review_diagnostics();
            let of_kind = self.graph.nodes.iter().enumerate().filter(|(_, node)| node.id.is(&scope.kind));
            self.dirty.extend(of_kind.map(|(index, _)| index));
        }
    }

    /// Takes in a state of an object, unless a later one is known.
    pub(super) fn learn(&mut self, id: &ResourceId, live: Arc<Live>) {
        self.watches.confirm(id);
        if self.live.get(id).is_some_and(|known| live.version != 0 && known.version > live.version) {
            return;
        }
        let before = self.live.insert(id.clone(), live.clone());
        self.on_job(id, &live, false);
        self.on_change(id, before.as_deref(), Some(&live));
    }

    /// `last` is the final state, if a watch reported one.
    pub(super) fn forget(&mut self, id: &ResourceId, last: Option<&Live>) {
        if let Some(last) = last {
            // The object has been made again since.
            if self.live.get(id).is_some_and(|known| last.version != 0 && known.version > last.version) {
                return;
            }
            self.writes.note_deletion(id, last.version);
            self.on_job(id, last, true);
        }
        let before = self.live.remove(id);
        self.on_change(id, before.as_deref(), None);
    }

    fn on_change(&mut self, id: &ResourceId, before: Option<&Live>, after: Option<&Live>) {
        if id.is(&kinds::POD) || id.is(&kinds::EVENT) {
            self.on_pod_news(id, after.is_none());
        }
        if id.is(&kinds::CRD) {
            self.on_crd(before, after);
        }
        self.track_departure(id);
        if self.bears_on_graph(id, before, after) {
            self.invalidate(Stale::Graph);
        }
        if let Some(index) = self.graph.index(id) {
            // What stood in the way of a write, such as an immutable field, may be gone.
            if before.map(|live| (&live.uid, live.generation)) != after.map(|live| (&live.uid, live.generation)) {
                self.entries[index].nudge();
            }
            self.dirty.insert(index);
        }
    }

    fn bears_on_graph(&self, id: &ResourceId, before: Option<&Live>, after: Option<&Live>) -> bool {
        let [before, after] = [before, after].map(|live| live.filter(|live| !live.terminating).map(|live| &live.shape));
        let consulted = before.or(after).is_some_and(|shape| match shape.detail {
            Detail::Webhooks(_) => true,
            // A manifest stands in for its live object.
            _ if self.desired.contains(id) => false,
            Detail::Crd(_) | Detail::ApiService(_) | Detail::Role(_) | Detail::Binding(_) | Detail::Service(_) => true,
            _ => id.is(&kinds::NAMESPACE) || kinds::SERVERS.contains(id.kind()),
        });
        consulted && before != after
    }

    fn on_crd(&mut self, before: Option<&Live>, after: Option<&Live>) {
        let Some(crd) = after.or(before).and_then(|live| live.shape.crd()) else { return };
        if before.zip(after).is_some_and(|(before, after)| after.generation > before.generation) {
            self.schema_changes.insert(crd.kind.clone(), self.now);
        }
        let known = self.served.get(&crd.kind).cloned();
        match after {
            Some(live) => serve(&mut self.served, live),
            None if before.is_some_and(is_established) => self.served.remove(&crd.kind),
            None => {}
        }
        if self.served.get(&crd.kind) != known.as_ref() {
            self.invalidate(Stale::Ids);
        }
    }
}

fn is_established(crd: &Live) -> bool {
    crd.body.unpack().condition("Established")["status"] == "True"
}

fn serve(catalog: &mut Catalog, live: &Live) {
    if let Some(crd) = live.shape.crd().filter(|_| is_established(live)) {
        catalog.insert(crd.kind.clone(), crd.info.clone());
    }
}
