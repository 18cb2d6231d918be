//! The writes in flight, those that wait for a slot, and what their answers mean.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use super::{
    Action, Filter, Scheduler, WriteRequest, WriteResult, backoff,
    entry::{Retry, RetryState, Synced},
    fight::Fight,
    watches::Scope,
    window::Window,
};
use crate::{
    apply::{self, Intent, Refusal},
    graph::{Index, Need, Node},
    model::{Digest, Endpoint, Live, Object, Reason, ResourceId, Rule},
};

/// How long the server may go on using a CRD's old schema. Nothing signals the switch.
const SCHEMA_LAG: Duration = Duration::from_secs(5);

/// Writes queue here and not in the client, so that each is checked against its gates and its file as it leaves.
#[derive(Default)]
pub struct Writes {
    flights: HashMap<ResourceId, Flight>,
    queue: BTreeSet<Index>,
    window: Window,
    /// How many writes have landed.
    landed: u64,
    /// Objects that admission refused. What it missed may be among the writes that land after.
    denied: BTreeSet<ResourceId>,
}

struct Flight {
    key: Digest,
    object: Arc<Object>,
    /// The version at which a watch reported it deleted meanwhile.
    deleted_at: u64,
}

impl Writes {
    pub fn reset(&mut self) {
        *self = Self { landed: self.landed, ..Self::default() };
    }

    pub fn is_in_flight(&self, id: &ResourceId) -> bool {
        self.flights.contains_key(id)
    }

    pub fn in_flight(&self) -> impl Iterator<Item = &ResourceId> {
        self.flights.keys()
    }

    pub fn is_idle(&self) -> bool {
        self.flights.is_empty() && self.queue.is_empty()
    }

    fn has_room(&self) -> bool {
        self.window.has_room_beside(self.flights.len())
    }

    pub fn next_queued(&mut self) -> Option<Index> {
        self.has_room().then(|| self.queue.pop_first()).flatten()
    }

    pub fn clear_queue(&mut self) {
        self.queue.clear();
    }

    pub fn note_deletion(&mut self, id: &ResourceId, version: u64) {
        if let Some(flight) = self.flights.get_mut(id) {
            flight.deleted_at = version;
        }
    }
}

impl Scheduler {
    /// Sends the write if there is room, and queues it otherwise. Returns whether it left.
    pub(super) fn dispatch(&mut self, index: Index, intent: Intent, endpoint: Endpoint) -> bool {
        if !self.writes.has_room() {
            self.writes.queue.insert(index);
            return false;
        }
        let id = intent.id.clone();
        self.doubt_if_listing(&id);
        self.spend_waiver(index);
        if self.live.get(&id).is_none() {
            self.entries[index].created = Some(self.now);
        }
        self.writes
            .flights
            .insert(id.clone(), Flight { key: intent.key(), object: intent.object.clone(), deleted_at: 0 });
        self.actions.push(Action::Write(Box::new(WriteRequest {
            live: self.live.get(&id).cloned(),
            previous: self.entries[index].synced.as_ref().map(|synced| synced.object.clone()),
            // Whoever passes the gates by hand asks for the write itself.
            probe_webhook: self.entries[index].waiver.is_none() && !self.unproven_webhook_parts(index).is_empty(),
            probe_schema: self.schema_changes.get(id.kind()).is_some_and(|at| self.now.since(*at) < SCHEMA_LAG),
            metadata_only: self.watches.is_metadata_only(&id),
            intent,
            endpoint,
        })));
        true
    }

    /// A pod is Ready a moment before its Service leads to it, and nothing in the API tells when that moment is over.
    /// So a webhook that fails closed counts as reachable only once a write has passed through it.
    fn unproven_webhook_parts(&self, index: Index) -> Vec<Index> {
        let Node { id, edges, .. } = &self.graph.nodes[index];
        let fails_closed = edges.iter().any(|(_, edge)| edge.need == Need::Serving);
        // An aggregated API server may take a dry run for a real write.
        if !fails_closed || edges.iter().any(|(_, edge)| edge.rule == Rule::ApiService) {
            return Vec::new();
        }
        let parts = edges.iter().filter(|(_, edge)| edge.rule == Rule::Webhook).map(|(part, _)| *part);
        parts.filter(|part| !self.entries[*part].admitted.contains(id.kind())).collect()
    }

    pub(super) fn on_written(&mut self, id: &ResourceId, outcome: WriteResult) {
        let Some(flight) = self.writes.flights.remove(id) else { return };
        self.touch(id);
        match outcome {
            WriteResult::Applied { live, warnings } => {
                let warnings = warnings.iter().map(|text| self.redactor().clean(text)).collect();
                self.on_applied(id, flight, live, warnings);
            }
            WriteResult::Found(live) => {
                // The watch of members will never report on an object that is not one.
                if !self.settings.set.labels(&live) {
                    self.request_watch(Scope::new(id.kind(), Filter::All, id.namespace()));
                }
                if live.version >= flight.deleted_at {
                    self.learn(id, live);
                }
            }
            WriteResult::Refused(mut refusal) => {
                refusal.verdict.message = self.redactor().clean(&refusal.verdict.message);
                self.on_refused(id, flight.key, refusal);
            }
        }
    }

    fn on_applied(&mut self, id: &ResourceId, flight: Flight, live: Arc<Live>, warnings: Vec<String>) {
        self.writes.window.widen();
        self.writes.landed += 1;
        if let Some(index) = self.graph.index(id) {
            for part in self.unproven_webhook_parts(index) {
                self.entries[part].admitted.push(id.kind().clone());
            }
            let footprint = apply::footprint(&live, &self.settings.set);
            let entry = &mut self.entries[index];
            entry.note_edit(&flight.object, self.now);
            entry.synced = Some(Synced { key: flight.key, footprint, object: flight.object, warnings });
            entry
                .retry_state
                .take_if(|retry_state| retry_state.retry != Retry::OnEdit || retry_state.key != flight.key);
            entry.written = true;
            entry.fight.iter_mut().for_each(Fight::end_round);
        }
        // The answer may arrive after the watch has seen the object come and go.
        if live.version >= flight.deleted_at {
            self.learn(id, live);
        }
    }

    fn on_refused(&mut self, id: &ResourceId, key: Digest, refusal: Refusal) {
        if refusal.throttled {
            self.writes.window.narrow();
        }
        let Some(index) = self.graph.index(id) else { return };
        let entry = &mut self.entries[index];
        let earlier = entry.retry_state.as_ref().filter(|retry_state| retry_state.key == key);
        // Only the answer was lost: the watch has seen the write land, and its Job fail.
        if earlier.is_some_and(|retry_state| retry_state.retry == Retry::OnEdit) {
            return;
        }
        let tries = earlier.map_or(0, |retry_state| retry_state.tries);
        let retry = match refusal.is_transient() {
            true => Retry::At(self.now + backoff::delay(tries)),
            false => Retry::OnChange { landed: self.writes.landed },
        };
        if matches!(refusal.verdict.reason, Reason::Denied | Reason::Forbidden) {
            self.writes.denied.insert(id.clone());
        }
        entry.retry_state = Some(RetryState { key, refusal, retry, tries: tries + 1 });
    }

    /// Admission may have wanted an object that no rule knows of. So once all else has landed, a denial gets one more try.
    pub(super) fn next_denial_to_retry(&mut self) -> Option<Index> {
        if !self.writes.is_idle() {
            return None;
        }
        let landed = self.writes.landed;
        let current = |id: &ResourceId| {
            let retry_state = self.graph.index(id).and_then(|index| self.entries[index].retry_state.as_ref());
            retry_state.is_some_and(|retry_state| retry_state.retry == Retry::OnChange { landed })
        };
        let outdated: Vec<ResourceId> = self.writes.denied.extract_if(.., |id| !current(id)).collect();
        for index in outdated.iter().filter_map(|id| self.graph.index(id)) {
            self.entries[index].nudge();
            self.dirty.insert(index);
        }
        self.dirty.pop_first()
    }
}
