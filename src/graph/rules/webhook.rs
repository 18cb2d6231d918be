//! An object that an admission webhook matches waits for the configuration and, if it fails closed, for the backend.
//!
//! What the backend itself needs is the exception: it goes in first, and the configuration waits for it.

use std::collections::HashMap;

use super::prelude::*;
use crate::{
    graph::Desired,
    model::{
        GroupKind, Labels,
        shape::{Request, Webhook},
    },
};

/// What a webhook sees of an object. For a workload, that may be its pods.
#[derive(Clone, Copy, PartialEq)]
enum Match {
    Object,
    Pods,
}

pub fn edges(world: &World<'_>, _: &Inferred<'_>, edges: &mut Edges) {
    let mut matcher = Matcher { world, namespaces: HashMap::new() };
    for (configuration, shape) in kinds::WEBHOOKS.iter().flat_map(|kind| world.all(kind)) {
        // Some operators fill in their rules at run time.
        let live = world.live.get(configuration).map_or(&[][..], |live| live.shape.webhooks());
        for hook in shape.webhooks().iter().chain(live.iter().filter(|hook| !shape.webhooks().contains(hook))) {
            let matched: Vec<_> =
                world.applied().filter_map(|(id, desired)| Some((id, matcher.check(hook, id, desired)?))).collect();
            if !matched.is_empty() {
                gate(world, configuration, hook, &matched, edges);
            }
        }
    }
}

/// The edges that hold an object until the Service answers.
pub fn backend_edges(world: &World<'_>, service: &ResourceId, because: &str) -> Vec<Edge> {
    let backends = world.backends(service).into_iter().map(|id| Edge::soft(Rule::Webhook, Need::Serving, id, because));
    backends
        .chain([Edge::soft(Rule::Webhook, Need::Applied, service, "the API server calls the webhook through it")])
        .collect()
}

fn gate(
    world: &World<'_>,
    configuration: &ResourceId,
    hook: &Webhook,
    matched: &[(&ResourceId, Match)],
    edges: &mut Edges,
) {
    let because = format!("it backs the webhook {}", hook.name);
    let mut gates = hook.service.as_ref().map(|service| backend_edges(world, service, &because)).unwrap_or_default();
    let needed_by_backend = edges.closure(gates.iter().map(|edge| edge.on.clone()));
    gates.retain(|edge| hook.fails_closed && !world.runs_elsewhere(&edge.on));
    gates.push(Edge::soft(Rule::Webhook, Need::Applied, configuration, format!("its webhook {} matches", hook.name)));

    for &(id, seen) in matched {
        if !needed_by_backend.contains(id) {
            gates.iter().for_each(|edge| edges.add(id, edge.clone()));
        } else if hook.fails_closed {
            edges.own_webhooks.insert(id.clone(), configuration.clone());
            let edge = match seen {
                Match::Pods if !hook.conditional => (Need::Ready, "it would block the pods that its own backend needs"),
                _ => (Need::Applied, "it would block this object, which its own backend needs"),
            };
            if world.is_applied(configuration) {
                edges.add(configuration, Edge::soft(Rule::Webhook, edge.0, id, edge.1));
            }
        }
    }
}

struct Matcher<'a, 'w> {
    world: &'a World<'w>,
    namespaces: HashMap<String, Labels>,
}

impl Matcher<'_, '_> {
    fn check(&mut self, hook: &Webhook, id: &ResourceId, desired: &Desired) -> Option<Match> {
        let object = &desired.object;
        let namespace = if id.is(&kinds::NAMESPACE) { Some(id.name()) } else { id.namespace() };
        if let Some(name) = namespace.filter(|name| !self.namespaces.contains_key(*name)) {
            self.namespaces.insert(name.to_owned(), self.world.namespace_labels(name));
        }
        let sees = |operation, kind: &GroupKind, version: &str, labels: &Labels| {
            let Some(info) = self.world.catalog().get(kind) else { return false };
            hook.matches(&Request {
                operation,
                group: &kind.group,
                version,
                equivalents: &info.versions,
                plural: &info.plural,
                namespaced: info.namespaced,
                labels,
                namespace_labels: namespace.and_then(|name| self.namespaces.get(name)),
            })
        };
        let sees_pods = object.shape.workload().filter(|_| !id.is(&kinds::POD)).is_some_and(|workload| {
            sees("CREATE", &kinds::POD, "v1", &workload.pod_labels)
                || id.is(&kinds::DEPLOYMENT) && sees("CREATE", &kinds::REPLICA_SET, "v1", &workload.pod_labels)
        });
        if sees_pods {
            return Some(Match::Pods);
        }
        let writes = ["CREATE", "UPDATE"];
        writes
            .into_iter()
            .any(|write| sees(write, id.kind(), &object.version, &object.shape.labels))
            .then_some(Match::Object)
    }
}
