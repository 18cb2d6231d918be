//! The running watches, and how far each can be trusted.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{Action, Filter, WatchId, WatchSpec, doubts::Doubts};
use crate::model::{GroupKind, ResourceId, kinds};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Scope {
    pub kind: GroupKind,
    pub filter: Filter,
    /// `None` for all namespaces.
    pub namespace: Option<String>,
}

impl Scope {
    pub fn new(kind: &GroupKind, filter: Filter, namespace: Option<&str>) -> Self {
        Self { kind: kind.clone(), filter, namespace: namespace.map(str::to_owned) }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum WatchState {
    /// The first list has not ended.
    Listing,
    /// The same, but the kind appeared a moment ago, so there is nothing in it to wait for.
    Fresh,
    Synced,
    Denied,
    Failing(String),
}

pub struct Watch {
    id: WatchId,
    spec: WatchSpec,
    pub sight: WatchState,
    /// During a list, the known objects that it has yet to mention.
    pub unconfirmed: HashSet<ResourceId>,
    pub doubts: Doubts,
}

/// A watch runs for as long as its kind is served. An idle one costs nothing, and what it told us stays true.
#[derive(Default)]
pub struct Watches {
    running: BTreeMap<Scope, Watch>,
    scopes: HashMap<WatchId, Scope>,
    started: u64,
    /// Scopes that evaluation has asked for, on top of those that follow from the graph.
    pub requested: BTreeSet<Scope>,
    /// The kinds that were served when the connection was made.
    pub old_kinds: BTreeSet<GroupKind>,
}

impl Watches {
    pub fn reset(&mut self, old_kinds: BTreeSet<GroupKind>) {
        *self = Self { started: self.started, old_kinds, ..Self::default() };
    }

    /// Starts a watch, unless the same one is running.
    pub fn ensure(&mut self, scope: Scope, spec: WatchSpec, actions: &mut Vec<Action>) {
        if self.running.get(&scope).is_some_and(|watch| watch.spec == spec) {
            return;
        }
        let replaces = self.stop(&scope, actions);
        let fresh = !replaces && !self.old_kinds.contains(&scope.kind);
        let sight = if fresh { WatchState::Fresh } else { WatchState::Listing };
        self.start(scope, spec, sight, actions);
    }

    /// Makes a watch list again. What it has told so far stays trusted meanwhile.
    pub fn restart(&mut self, scope: &Scope, actions: &mut Vec<Action>) {
        let Some((spec, sight)) = self.running.get(scope).map(|watch| (watch.spec.clone(), watch.sight.clone())) else {
            return;
        };
        self.stop(scope, actions);
        self.start(scope.clone(), spec, sight, actions);
    }

    fn start(&mut self, scope: Scope, spec: WatchSpec, sight: WatchState, actions: &mut Vec<Action>) {
        self.started += 1;
        let id = WatchId(self.started);
        actions.push(Action::Watch(id, spec.clone()));
        self.scopes.insert(id, scope.clone());
        self.running.insert(scope, Watch { id, spec, sight, unconfirmed: HashSet::new(), doubts: Doubts::default() });
    }

    pub fn stop(&mut self, scope: &Scope, actions: &mut Vec<Action>) -> bool {
        let Some(watch) = self.running.remove(scope) else { return false };
        self.scopes.remove(&watch.id);
        actions.push(Action::Unwatch(watch.id));
        true
    }

    pub fn scope(&self, id: WatchId) -> Option<&Scope> {
        self.scopes.get(&id)
    }

    pub fn get_mut(&mut self, scope: &Scope) -> Option<&mut Watch> {
        self.running.get_mut(scope)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Scope, &WatchState)> {
        self.running.iter().map(|(scope, watch)| (scope, &watch.sight))
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&Scope, &mut Watch)> {
        self.running.iter_mut()
    }

    pub fn sight(&self, scope: &Scope) -> Option<&WatchState> {
        self.running.get(scope).map(|watch| &watch.sight)
    }

    /// The one watch whose word counts for objects of this kind and namespace: the widest that is allowed.
    pub fn authority(&self, kind: &GroupKind, namespace: Option<&str>) -> Option<(&Scope, &Watch)> {
        let from = self.running.range(Scope::new(kind, Filter::All, None)..);
        let of_kind =
            from.take_while(|(scope, _)| scope.kind == *kind).filter(|(scope, _)| scope.filter != Filter::Parent);
        of_kind
            .filter(|(scope, _)| scope.namespace.is_none() || scope.namespace.as_deref() == namespace)
            .min_by_key(|(_, watch)| watch.sight == WatchState::Denied)
    }

    pub fn sight_of(&self, id: &ResourceId) -> Option<&WatchState> {
        self.authority(id.kind(), id.namespace()).map(|(_, watch)| &watch.sight)
    }

    pub fn is_metadata_only(&self, id: &ResourceId) -> bool {
        self.authority(id.kind(), id.namespace()).is_some_and(|(_, watch)| watch.spec.metadata_only)
    }

    /// Notes that `id` is known to exist, whatever a list in progress says.
    pub fn confirm(&mut self, id: &ResourceId) {
        for watch in self.running.values_mut().filter(|watch| !watch.unconfirmed.is_empty()) {
            watch.unconfirmed.remove(id);
        }
    }

    /// Whether a list that the graph may depend on is outstanding. A custom kind's list holds only its own objects,
    /// since a dead webhook can stall it, and pods only explain.
    pub fn is_warming(&self) -> bool {
        let explains =
            |scope: &Scope| scope.filter != Filter::Members && [kinds::POD, kinds::EVENT].contains(&scope.kind);
        self.iter()
            .any(|(scope, sight)| *sight == WatchState::Listing && kinds::is_built_in(&scope.kind) && !explains(scope))
    }

    pub fn is_listing(&self) -> bool {
        self.iter().any(|(_, sight)| *sight == WatchState::Listing)
    }
}
