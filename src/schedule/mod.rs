//! The state machine: events and the time go in, actions come out.
//!
//! It is level-triggered. An event only records a fact and marks the nodes that it touches. [`Scheduler::settle`] then
//! works out each marked node's state afresh, in dependency order, and marks its dependents if that state changed. So
//! the order of events does not matter, and the work is proportional to what changed.

pub mod backoff;
mod board;
mod cause;
mod controls;
mod departures;
mod detail_source;
mod doubts;
mod down;
mod drive;
mod entry;
mod evaluate;
mod event;
mod facts;
mod fate;
mod fight;
mod gate;
mod ledger;
mod needs;
mod pods;
mod progress;
mod prune;
mod retry;
#[cfg(test)]
mod tests;
mod trial;
mod watches;
mod window;
mod writes;

use std::{
    cell::OnceCell,
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use self::{
    backoff::Rediscovery, board::Board, departures::Departures, entry::Entry, ledger::Ledger, pods::Pods,
    watches::Watches, writes::Writes,
};
pub use self::{
    controls::Declined,
    detail_source::DetailSource,
    event::{
        Action, Event, Filter, Observation, RemoveMode, RemoveRequest, RemoveResult, WatchId, WatchSpec, WriteRequest,
        WriteResult,
    },
    progress::Ending,
    trial::{DryRun, PlannedWrite},
};
use crate::{
    apply::Policy,
    applyset::Set,
    graph::{DesiredSet, Graph, Index, Manifests, World},
    model::{Batch, Catalog, GroupKind, LiveStore, Moment, ResourceId, Rules, kinds},
    redact::Redactor,
};

/// When a run is over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Goal {
    /// Never.
    Watch,
    Ready,
    Applied,
    /// Once the graph is known. Nothing is written.
    Plan,
    /// Once the members are gone. The sources are not read.
    Down,
}

pub struct Settings {
    pub goal: Goal,
    pub set: Arc<Set>,
    pub context: String,
    pub default_namespace: String,
    pub rules: Rules,
    pub policy: Policy,
}

#[derive(Debug, PartialEq)]
enum Link {
    Connecting,
    Up,
    Down(String),
}

/// How long `watch` holds everything for a source that is slow to load, since that source may hold gates.
const PATIENCE: Duration = Duration::from_secs(2);

#[derive(PartialEq)]
enum Patience {
    Unbegun,
    Until(Moment),
    Spent,
}

/// How much must be worked out again. Each level includes the ones before it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stale {
    Nothing,
    Watches,
    Graph,
    Ids,
}

pub struct Scheduler {
    settings: Settings,
    now: Moment,
    link: Link,
    ever_connected: bool,
    /// The user has stopped all writing and deleting.
    paused: bool,

    /// The sources that have not been read yet.
    loading: BTreeSet<usize>,
    patience: Patience,
    manifests: Manifests,
    desired: DesiredSet,
    redactor: OnceCell<Redactor>,

    /// The kinds that the cluster serves now.
    served: Catalog,
    live: LiveStore,
    watches: Watches,
    rediscovery: Rediscovery,
    /// When each kind's CRD last changed.
    schema_changes: HashMap<GroupKind, Moment>,
    pods: Pods,

    stale: Stale,
    graph: Graph,
    /// Parallel to the graph's nodes.
    entries: Vec<Entry>,
    dirty: BTreeSet<Index>,
    /// When to look again, at one resource or at the run as a whole.
    timers: BTreeSet<(Moment, Option<ResourceId>)>,

    ledger: Ledger,
    writes: Writes,
    departures: Departures,
    board: Board,
    actions: Vec<Action>,
}

impl Scheduler {
    pub fn new(settings: Settings) -> Self {
        Self {
            now: Moment::default(),
            link: Link::Connecting,
            ever_connected: false,
            paused: false,
            loading: settings.rules.inputs().filter(|_| settings.goal != Goal::Down).collect(),
            patience: Patience::Unbegun,
            manifests: Manifests::default(),
            desired: DesiredSet::default(),
            redactor: OnceCell::new(),
            served: Catalog::built_in(),
            live: LiveStore::default(),
            watches: Watches::default(),
            rediscovery: Rediscovery::default(),
            schema_changes: HashMap::new(),
            pods: Pods::default(),
            stale: Stale::Ids,
            graph: Graph::default(),
            entries: Vec::new(),
            dirty: BTreeSet::new(),
            timers: BTreeSet::new(),
            ledger: Ledger::default(),
            writes: Writes::default(),
            departures: Departures::default(),
            board: Board::default(),
            actions: Vec::new(),
            settings,
        }
    }

    /// Records an event. Nothing follows from it before [`Self::settle`], so a burst of events costs one pass.
    pub fn handle(&mut self, event: Event, now: Moment) {
        self.now = now;
        self.departures.hear(&event);
        match event {
            Event::Sources(batch) => self.on_sources(batch),
            Event::Connected(catalog) => self.on_connected(catalog),
            Event::Disconnected(why) => self.on_disconnected(why),
            Event::Discovered(catalog) => self.on_discovered(catalog),
            Event::Watch(watch, observation) => self.on_observation(watch, observation),
            Event::Written(id, outcome) => self.on_written(&id, outcome),
            Event::InventoryWritten(outcome) => self.on_inventory_written(outcome),
            Event::Removed(id, removed) => self.on_removed(&id, removed),
            Event::Logs { pod, lines } => self.on_logs(pod, &lines),
        }
    }

    pub fn settle(&mut self, now: Moment) -> Vec<Action> {
        self.now = now;
        while let Some((_, id)) =
            self.timers.first().is_some_and(|(at, _)| *at <= now).then(|| self.timers.pop_first()).flatten()
        {
            id.inspect(|id| self.touch(id));
            self.departures.backlog.clear();
        }
        self.spend_patience();
        self.catch_up();
        if self.link == Link::Up {
            self.review_doubts();
        }
        if self.knows_too_little() {
            self.show_unevaluated();
        } else {
            self.keep_inventory();
            while let Some(index) = self.next_to_evaluate() {
                self.evaluate(index);
            }
            self.review_departures();
            self.retire_inventory();
            // Evaluation may have asked to see pods.
            self.catch_up();
            self.arm_probation();
        }
        std::mem::take(&mut self.actions)
    }

    /// When [`Self::settle`] must be called even if nothing happens.
    pub fn deadline(&self) -> Option<Moment> {
        self.timers.first().map(|(at, _)| *at)
    }

    fn on_sources(&mut self, batch: Batch) {
        for mut update in batch.updates {
            if self.settings.rules.despite_errors {
                update.objects.get_or_insert(std::mem::take(&mut update.salvaged));
            }
            match self.manifests.update(update, &mut self.desired) {
                Some(changed) => changed.iter().for_each(|id| self.touch(id)),
                None => self.invalidate(Stale::Ids),
            }
        }
        if !batch.loaded.is_empty() {
            self.invalidate(Stale::Graph);
        }
        self.loading.retain(|source| !batch.loaded.contains(source));
        self.redactor.take();
        self.board.review_diagnostics();
    }

    /// For any text that the server, a controller or a pod wrote.
    fn redactor(&self) -> &Redactor {
        self.redactor.get_or_init(|| Redactor::new(self.desired.of(&kinds::SECRET, None).map(|(_, it)| &*it.object)))
    }

    fn spend_patience(&mut self) {
        match self.patience {
            _ if self.settings.goal != Goal::Watch || self.loading.is_empty() => {}
            Patience::Unbegun => {
                self.patience = Patience::Until(self.now + PATIENCE);
                self.timers.insert((self.now + PATIENCE, None));
            }
            Patience::Until(end) if end <= self.now => {
                self.patience = Patience::Spent;
                self.invalidate(Stale::Watches);
            }
            _ => {}
        }
    }

    fn awaits_sources(&self) -> bool {
        !self.loading.is_empty() && self.patience != Patience::Spent
    }

    fn invalidate(&mut self, stale: Stale) {
        self.stale = self.stale.max(stale);
    }

    fn touch(&mut self, id: &ResourceId) {
        self.dirty.extend(self.graph.index(id));
    }

    fn touch_all(&mut self) {
        self.dirty = (0..self.entries.len()).collect();
    }

    fn catch_up(&mut self) {
        let stale = std::mem::replace(&mut self.stale, Stale::Nothing);
        if stale >= Stale::Ids {
            self.desired = self.manifests.resolve(&self.served, &self.settings.rules, &self.settings.default_namespace);
            self.redactor.take();
            self.ledger.expect(&self.desired, &self.settings.set);
        }
        if stale >= Stale::Graph {
            self.rebuild();
        }
        if stale >= Stale::Ids {
            self.find_departures();
        }
        if stale >= Stale::Watches && self.link == Link::Up && !self.awaits_sources() {
            self.plan_watches();
        }
    }

    /// Builds the graph again, and carries each surviving node's entry over.
    fn rebuild(&mut self) {
        let graph = Graph::build(&World::new(&self.desired, &self.live, &self.settings.rules));
        let old = std::mem::replace(&mut self.graph, graph);
        let mut entries: HashMap<ResourceId, Entry> =
            old.nodes.into_iter().map(|node| node.id).zip(self.entries.drain(..)).collect();
        self.entries = self.graph.nodes.iter().map(|node| entries.remove(&node.id).unwrap_or_default()).collect();
        for id in entries.keys() {
            self.board.withdraw(id);
            self.ledger.forget_job(id);
        }
        self.writes.clear_queue();
        self.board.review_diagnostics();
        self.touch_all();
    }

    /// Whether too little is known to judge anything: a write now might skip a gate that is about to appear.
    fn knows_too_little(&self) -> bool {
        self.link == Link::Connecting || self.awaits_sources() || self.watches.is_warming() || self.has_invalid_input()
    }

    /// Only `watch` and `check` carry on around a broken source.
    fn has_invalid_input(&self) -> bool {
        self.settings.goal != Goal::Watch
            && !self.settings.rules.despite_errors
            && (self.manifests.has_errors() || self.desired.has_errors())
    }

    fn next_to_evaluate(&mut self) -> Option<Index> {
        self.dirty.pop_first().or_else(|| self.writes.next_queued()).or_else(|| self.next_denial_to_retry())
    }
}
