//! An object that an admission webhook matches waits for the configuration and, if it fails closed, for the backend.
//!
//! What the backend itself needs is the exception: it goes in first, and the configuration waits for it.

use std::sync::Arc;

use super::prelude::*;
use crate::{
    graph::{
        OwnWebhook,
        admission::{Match, Matcher},
    },
    model::shape::Webhook,
};

pub fn edges(world: &World<'_>, _: &Inferred<'_>, edges: &mut Edges) {
    let mut matcher = Matcher::new(world);
    for (configuration, shape) in kinds::WEBHOOKS.iter().flat_map(|kind| world.all(kind)) {
        // Some operators fill in their rules at run time.
        let live = world.live.get(configuration).map_or(&[][..], |live| live.shape.webhooks());
        for hook in shape.webhooks().iter().chain(live.iter().filter(|hook| !shape.webhooks().contains(hook))) {
            let matched = matcher.matches(hook);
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

    let need = if hook.fails_closed { Need::Probed } else { Need::Applied };
    let in_doubt = Edge::soft(Rule::Webhook, need, configuration, format!("its webhook {} may match", hook.name));

    for &(id, Match { sees_pods, is_certain }) in matched {
        if !needed_by_backend.contains(id) {
            let gates = if is_certain { &gates[..] } else { std::slice::from_ref(&in_doubt) };
            gates.iter().for_each(|edge| edges.add(id, edge.clone()));
        } else if hook.fails_closed && world.is_applied(configuration) {
            let (need, because) = match sees_pods && is_certain {
                true => (Need::Ready, "it would block the pods that its own backend needs"),
                false => (Need::Applied, "it would block this object, which its own backend needs"),
            };
            edges.add(configuration, Edge::soft(Rule::Webhook, need, id, because));
        }
    }
    if let Some(service) = hook.service.clone().filter(|_| hook.fails_closed) {
        let backends = world.backends(&service).into_iter().cloned().collect();
        let own =
            Arc::new(OwnWebhook { configuration: configuration.clone(), name: hook.name.clone(), service, backends });
        needed_by_backend.into_iter().for_each(|id| edges.own_webhooks.entry(id).or_default().push(own.clone()));
    }
}
