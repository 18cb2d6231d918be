//! Writes that overlapped a list which did not mention their object.
//!
//! Nearly always the list was made first, and the watch is about to show the object. But it may have come and gone
//! before the list, and then no event will ever correct the write's answer. Only a second list can tell.

use std::{collections::BTreeMap, time::Duration};

use super::{
    Filter, Observation, Scheduler,
    watches::{Scope, Watch},
};
use crate::model::{Moment, ResourceId};

/// How long a watch has to show an object that an answer says is there.
const GRACE: Duration = Duration::from_secs(5);

/// One watch's doubts.
#[derive(Default)]
pub struct Doubts {
    listing: bool,
    /// With the end of each one's grace, once both the list and the write are over.
    objects: BTreeMap<ResourceId, Option<Moment>>,
}

impl Doubts {
    fn hear(&mut self, observation: &Observation) {
        match observation {
            // From here on, the watch reports whatever becomes of it.
            Observation::Seen(id, _) | Observation::Gone(id, _) => _ = self.objects.remove(id),
            Observation::Listed => self.listing = false,
            Observation::Denied => *self = Self::default(),
            Observation::Listing | Observation::Failing(_) => {}
        }
    }
}

impl Scheduler {
    pub(super) fn update_doubts(&mut self, scope: &Scope, observation: &Observation) {
        if let Observation::Listing = observation {
            self.doubt_writes_in_flight(scope);
        } else if let Some(watch) = self.watches.get_mut(scope) {
            watch.doubts.hear(observation);
        }
    }

    fn doubt_writes_in_flight(&mut self, scope: &Scope) {
        let written = self.writes.in_flight().chain(self.ledger.is_saving().then_some(&self.settings.set.parent));
        let objects = written.filter(|id| self.witness(id).as_ref() == Some(scope)).map(|id| (id.clone(), None));
        let doubts = Doubts { listing: true, objects: objects.collect() };
        if let Some(watch) = self.watches.get_mut(scope) {
            watch.doubts = doubts;
        }
    }

    /// For a write that is leaving.
    pub(super) fn doubt_if_listing(&mut self, id: &ResourceId) {
        let watch = self.witness(id).and_then(|scope| self.watches.get_mut(&scope));
        if let Some(watch) = watch.filter(|watch| watch.doubts.listing) {
            watch.doubts.objects.insert(id.clone(), None);
        }
    }

    /// Lists again wherever a doubt has outlasted its grace.
    pub(super) fn review_doubts(&mut self) {
        let mut overdue = Vec::new();
        for (scope, Watch { doubts, .. }) in self.watches.iter_mut().filter(|(_, watch)| !watch.doubts.listing) {
            doubts.objects.retain(|id, grace| {
                let (in_flight, believed) = match scope.filter {
                    Filter::Parent => (self.ledger.is_saving(), self.ledger.is_stored()),
                    _ => (self.writes.is_in_flight(id), self.live.get(id).is_some()),
                };
                *grace = (believed && !in_flight).then(|| grace.unwrap_or(self.now + GRACE));
                self.timers.extend(grace.filter(|end| *end > self.now).map(|end| (end, None)));
                in_flight || believed
            });
            if doubts.objects.values().flatten().any(|grace| *grace <= self.now) {
                overdue.push(scope.clone());
            }
        }
        overdue.iter().for_each(|scope| self.watches.restart(scope, &mut self.actions));
    }

    /// The scope of the watch that reports on this object.
    fn witness(&self, id: &ResourceId) -> Option<Scope> {
        if *id == self.settings.set.parent {
            return Some(Scope::new(id.kind(), Filter::Parent, id.namespace()));
        }
        self.watches.authority(id.kind(), id.namespace()).map(|(scope, _)| scope.clone())
    }
}
