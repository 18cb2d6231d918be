//! The state machine: events and the time go in, actions come out.
//!
//! It is level-triggered. An event only records a fact and marks the resources that it touches. [`Scheduler::settle`]
//! then works out each marked resource's state afresh, in dependency order. So the order of events does not matter, and
//! the work is proportional to what changed.
//!
//! Each part owns its state. [`Scheduler`] passes events to the parts, and calls them in order.

mod agenda;
mod applier;
pub mod backoff;
mod cache;
mod controls;
mod desired;
mod event;
mod facts;
mod inventory;
mod pruner;
mod queries;
mod root_cause;
mod settings;
mod status;
#[cfg(test)]
mod tests;
mod window;

use self::{
    agenda::Agenda,
    applier::Applier,
    cache::{Change, Needs},
    facts::Facts,
    inventory::{InventoryWriter, JobState},
    pruner::Pruner,
    status::Status,
};
pub use self::{
    applier::PlannedWrite,
    controls::Declined,
    event::{Action, Event, Filter, Observation, RemoveMode, RemoveRequest, RemoveResult, WatchId, WatchSpec},
    settings::{Goal, Settings},
    status::{DetailSource, Ending},
};
use crate::model::{Batch, Live, Moment, ResourceId};

pub struct Scheduler {
    facts: Facts,
    inventory: InventoryWriter,
    applier: Applier,
    pruner: Pruner,
    status: Status,
    agenda: Agenda,
    stale: Stale,
}

/// How much must be worked out again. Each level includes the ones before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stale {
    Nothing,
    Watches,
    Graph,
    Ids,
}

impl Scheduler {
    pub fn new(settings: Settings) -> Self {
        let (inventory, applier, pruner, status, agenda) = Default::default();
        Self { facts: Facts::new(settings), inventory, applier, pruner, status, agenda, stale: Stale::Ids }
    }

    /// Records an event. Nothing follows from it before [`Self::settle`], so a burst of events costs one pass.
    pub fn handle(&mut self, event: Event, now: Moment) {
        self.agenda.set_time(now);
        self.pruner.note_event(&event);
        let Self { facts, inventory, applier, pruner, agenda, .. } = self;
        match event {
            Event::Sources(batch) => self.on_sources(batch),
            Event::Connected(catalog) => facts.cache.connect(catalog),
            Event::Disconnected(why) => facts.cache.disconnect(why),
            Event::Discovered(catalog) => facts.cache.discover(catalog),
            Event::Watch(watch, observation) => facts.cache.observe(watch, observation, now),
            Event::Written(id, result) => {
                applier.on_written(&id, &result, facts, now);
                facts.cache.on_written(&id, result, now);
            }
            Event::InventoryWritten(result) => {
                inventory.on_written(&result, facts, agenda);
                facts.cache.on_inventory_written(result);
            }
            Event::Removed(id, result) if id == facts.settings.set.parent => {
                inventory.on_removed(&result, facts, agenda);
                facts.cache.on_inventory_removed(&result);
            }
            Event::Removed(id, result) => {
                pruner.on_removed(&id, &result, agenda);
                applier.on_removed(&id, &result);
            }
            Event::Logs { pod, lines } => applier.on_logs(&pod, lines),
        }
        self.pass_on_changes();
    }

    pub fn settle(&mut self, now: Moment) -> Vec<Action> {
        self.agenda.set_time(now);
        while let Some(timer) = self.agenda.pop_due() {
            timer.inspect(|id| self.applier.touch(id));
            self.pruner.reconsider();
        }
        if self.facts.sources.end_grace_if_due(&mut self.agenda) {
            self.invalidate(Stale::Watches);
        }
        self.catch_up();
        self.facts.cache.relist_unconfirmed(&mut self.agenda);
        if self.facts.are_incomplete() {
            self.applier.show_as_starting(&self.facts, &self.inventory, &mut self.agenda);
        } else {
            self.inventory.save(&self.facts, &mut self.agenda);
            self.pass_on_changes();
            self.applier.evaluate(&self.facts, &self.inventory, &mut self.agenda);
            self.pruner.review(&self.facts, &self.applier, &self.inventory, &mut self.agenda);
            if self.applier.await_pruning_of(self.pruner.holders()) {
                self.applier.evaluate(&self.facts, &self.inventory, &mut self.agenda);
            }
            if self.inventory.add_orphans(self.pruner.take_new_orphans()) {
                self.inventory.save(&self.facts, &mut self.agenda);
            }
            self.pruner.finish_teardown(&self.facts, &mut self.inventory, &mut self.agenda);
            // Evaluation may have asked to see pods.
            self.pass_on_changes();
            self.catch_up();
        }
        let actions = self.agenda.take_actions();
        self.facts.cache.expect_answers(&actions);
        actions
    }

    /// When [`Self::settle`] must be called even if nothing happens.
    pub fn deadline(&self) -> Option<Moment> {
        self.agenda.deadline()
    }

    fn on_sources(&mut self, batch: Batch) {
        if self.facts.redactor.learn_from_manifests(batch.objects()) {
            self.applier.touch_those_that_quote();
        }
        if !batch.loaded.is_empty() {
            self.invalidate(Stale::Graph);
        }
        match self.facts.sources.update(batch) {
            Some(edited) => edited.iter().for_each(|id| self.applier.touch(id)),
            None => self.invalidate(Stale::Ids),
        }
        self.status.review_diagnostics();
    }

    /// Tells each part what has changed in another.
    fn pass_on_changes(&mut self) {
        for change in self.facts.cache.take_changes() {
            self.on_cache_change(change);
        }
        if self.inventory.take_changed() {
            self.invalidate(Stale::Watches);
            self.applier.touch_all();
            self.status.review_diagnostics();
        }
        let mut scopes = self.applier.take_watch_requests();
        scopes.append(&mut self.pruner.take_watch_requests());
        if self.facts.cache.request_watches(scopes) {
            self.invalidate(Stale::Watches);
        }
    }

    fn on_cache_change(&mut self, change: Change) {
        match change {
            Change::Connected => {
                self.inventory.reset();
                self.applier.on_connected();
                self.pruner.on_connected();
                self.invalidate(Stale::Ids);
            }
            Change::Disconnected => {
                self.applier.on_disconnected();
                self.status.review_diagnostics();
            }
            Change::Kinds => self.invalidate(Stale::Ids),
            Change::Parent => self.inventory.read_parent(&self.facts),
            Change::WatchState(kind) => {
                self.applier.touch_kind(&kind);
                self.inventory.review_orphans();
                self.status.review_diagnostics();
            }
            Change::WatchDenied => self.invalidate(Stale::Watches),
            // Writes wait for the gates that its list may hold, and the same grant may have allowed them too.
            Change::WatchAllowed => {
                self.invalidate(Stale::Graph);
                self.applier.retry_all_refused();
            }
            Change::FinalState(id, last) => self.on_object_state(&id, &last, true),
            Change::Object { id, before, after } => {
                if let Some(live) = &after {
                    self.on_object_state(&id, live, false);
                }
                self.pruner.track(&id, &self.facts, self.agenda.now());
                self.applier.on_object_changed(&id, before.as_deref(), after.as_deref(), self.agenda.now());
                let [was, is] =
                    [&before, &after].map(|it| it.as_ref().filter(|it| it.stamp.set.is_some()).map(|it| &it.uid));
                if was.is_some() && was != is {
                    self.inventory.review_orphans();
                }
                if self.facts.bear_on_graph(&id, before.as_deref(), after.as_deref()) {
                    self.invalidate(Stale::Graph);
                }
            }
        }
    }

    /// For what must not be missed even if the object is gone again by the next pass.
    fn on_object_state(&mut self, id: &ResourceId, live: &Live, gone: bool) {
        if self.facts.settings.set.labels(live) && self.facts.redactor.learn_from_cluster(live) {
            self.applier.touch_those_that_quote();
        }
        if let Some(job) = JobState::of(id, live, &self.facts) {
            self.inventory.note_job(id, &job, gone);
            self.applier.note_job(id, &job, &self.facts);
        }
    }

    fn invalidate(&mut self, stale: Stale) {
        self.stale = self.stale.max(stale);
    }

    fn catch_up(&mut self) {
        let stale = std::mem::replace(&mut self.stale, Stale::Nothing);
        let Self { facts, inventory, applier, pruner, status, agenda, .. } = self;
        if stale >= Stale::Ids {
            facts.sources.resolve(facts.cache.served(), &facts.settings);
            inventory.expect(facts);
            pruner.track_all(facts, agenda.now());
        }
        if stale >= Stale::Graph {
            applier.rebuild(facts).iter().for_each(|gone| inventory.forget_job(gone));
            status.review_diagnostics();
        }
        if stale >= Stale::Watches && facts.cache.is_connected() && !facts.sources.are_awaited() {
            let (settings, sources) = (&facts.settings, &facts.sources);
            facts.cache.plan_watches(&Needs { settings, sources, graph: applier.graph(), inventory }, agenda);
            self.pass_on_changes();
        }
    }
}
