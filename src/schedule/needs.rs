//! Which watches the set needs. A folder of ConfigMaps has no reason to read the cluster's RBAC.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Filter, Goal, Scheduler, WatchSpec,
    watches::{Scope, WatchState},
};
use crate::{
    graph::Role,
    model::{Diagnostic, GroupKind, ResourceId, Rule, kinds},
};

impl Scheduler {
    pub(super) fn plan_watches(&mut self) {
        let vanished =
            self.watches.iter().map(|(scope, _)| scope).filter(|scope| self.served.get(&scope.kind).is_none());
        for scope in vanished.cloned().collect::<Vec<_>>() {
            self.watches.stop(&scope, &mut self.actions);
            self.watches.old_kinds.remove(&scope.kind);
            let stale: Vec<ResourceId> = self.live.of(&scope.kind, None).map(|(id, _)| id.clone()).collect();
            stale.iter().for_each(|id| self.forget(id, None));
        }

        // Read each kind in the version that its manifests use, since `ready-when` paths depend on it.
        let mut versions: BTreeMap<&GroupKind, &str> = BTreeMap::new();
        let mut inspected = BTreeSet::new();
        for (id, desired) in self.desired.iter() {
            versions.entry(id.kind()).or_insert(&desired.object.version);
            inspected.extend(self.ready_when(id).map(|_| id.kind()));
        }
        let mut specs = Vec::new();
        let wanted = self.within_rights(self.wanted_scopes());
        for scope in wanted.iter().filter(|scope| !self.is_covered(scope, &wanted)) {
            let endpoint = self.served.endpoint(&scope.kind, versions.get(&scope.kind).copied());
            let Some(endpoint) = endpoint.or_else(|| self.served.endpoint(&scope.kind, None)) else { continue };
            // ConfigMaps are many and large, and say nothing about their health.
            let metadata_only =
                scope.kind == kinds::CONFIG_MAP && scope.filter != Filter::Parent && !inspected.contains(&scope.kind);
            let spec = WatchSpec { endpoint, namespace: scope.namespace.clone(), filter: scope.filter, metadata_only };
            specs.push((scope.clone(), spec));
        }
        for (scope, spec) in specs {
            self.watches.ensure(scope, spec, &mut self.actions);
        }
    }

    fn wanted_scopes(&self) -> BTreeSet<Scope> {
        let mut scopes = self.watches.requested.clone();
        let mut everywhere = vec![kinds::NAMESPACE];
        everywhere.extend(kinds::WEBHOOKS.clone());
        if self.graph.nodes.iter().any(|node| node.id.is(&kinds::CRD) || self.is_custom(&node.id)) {
            everywhere.extend([kinds::CRD, kinds::API_SERVICE]);
            everywhere.extend(kinds::ROLES.iter().chain(&kinds::BINDINGS).chain(&kinds::SERVERS).cloned());
        }
        if self.settings.goal == Goal::Down {
            everywhere.push(kinds::API_SERVICE);
        }
        let mut edges = self.graph.nodes.iter().flat_map(|node| &node.edges);
        if edges.any(|(_, edge)| matches!(edge.rule, Rule::Webhook | Rule::ApiService)) {
            everywhere.extend(kinds::SERVERS.iter().cloned().chain([kinds::SERVICE]));
        }
        scopes.extend(everywhere.iter().map(|kind| Scope::new(kind, Filter::All, None)));
        scopes.insert(Scope::new(&kinds::CONFIG_MAP, Filter::Parent, self.settings.set.parent.namespace()));
        scopes.extend(self.ledger.kinds().map(|kind| Scope::new(kind, Filter::Members, None)));
        let foreign = |id: &&ResourceId| self.desired.get(id).is_none_or(|desired| desired.role == Role::Observed);
        let others = self.graph.nodes.iter().map(|node| &node.id).filter(foreign);
        scopes.extend(others.map(|id| Scope::new(id.kind(), Filter::All, id.namespace())));
        scopes
    }

    fn is_custom(&self, id: &ResourceId) -> bool {
        !kinds::is_built_in(id.kind())
            && !id.is(&kinds::BARRIER)
            && !self.desired.get(id).is_some_and(|d| d.is_skipped())
    }

    /// Adds a watch per namespace for each that was denied across the cluster.
    fn within_rights(&self, mut scopes: BTreeSet<Scope>) -> BTreeSet<Scope> {
        let denied =
            |scope: &&Scope| scope.namespace.is_none() && self.watches.sight(scope) == Some(&WatchState::Denied);
        let narrowed: Vec<Scope> = (scopes.iter().filter(denied))
            .filter(|scope| self.served.is_namespaced(&scope.kind))
            .flat_map(|scope| {
                self.ledger.namespaces(&self.settings.set).map(|name| Scope::new(&scope.kind, scope.filter, Some(name)))
            })
            .collect();
        scopes.extend(narrowed);
        scopes
    }

    fn is_covered(&self, scope: &Scope, wanted: &BTreeSet<Scope>) -> bool {
        let wider = [None, scope.namespace.as_deref()].map(|namespace| Scope::new(&scope.kind, Filter::All, namespace));
        let usable = |other: &Scope| match self.watches.sight(other) {
            Some(sight) => *sight != WatchState::Denied,
            None => wanted.contains(other),
        };
        scope.filter != Filter::Parent && wider.iter().any(|other| other != scope && usable(other))
    }

    /// Says what missing permissions keep devapply from seeing.
    pub(super) fn blind_spots(&self) -> Option<Diagnostic> {
        let denied = self.watches.iter().filter(|(_, sight)| **sight == WatchState::Denied).map(|(scope, _)| scope);
        let mut unreadable = BTreeSet::new();
        let mut elsewhere = BTreeSet::new();
        for scope in denied {
            let everywhere = scope.namespace.is_some() || !self.served.is_namespaced(&scope.kind);
            if everywhere {
                unreadable.insert(self.served.plural(&scope.kind));
            } else if scope.filter == Filter::All {
                elsewhere.insert(self.served.plural(&scope.kind));
            }
        }
        let list = |names: Vec<&String>| names.into_iter().map(String::as_str).collect::<Vec<_>>().join(", ");
        let partly = list(elsewhere.difference(&unreadable).collect());
        let what = match (list(unreadable.iter().collect()), partly) {
            (all, some) if all.is_empty() && some.is_empty() => return None,
            (all, some) if some.is_empty() => all,
            (all, some) if all.is_empty() => format!("{some} in other namespaces"),
            (all, some) => format!("{all}, nor {some} in other namespaces"),
        };
        let message =
            format!("you may not watch {what}, so controllers, webhooks and other gates there cannot be inferred");
        Some(
            Diagnostic::warning(message)
                .fix("refused writes are retried; devapply.dev/controller names a controller outright"),
        )
    }
}
