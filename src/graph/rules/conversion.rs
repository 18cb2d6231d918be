//! A custom resource waits for its CRD's conversion webhook. The CRD itself never does.

use super::prelude::*;

pub fn edges(world: &World<'_>, _: &Inferred<'_>, edges: &mut Edges) {
    for (_, _, crd) in world.crds() {
        let Some(service) = &crd.converter else { continue };
        let mut gates = super::webhook::backend_edges(world, service, "it converts between the kind's versions");
        gates.retain(|edge| !world.runs_elsewhere(&edge.on));
        for (id, _) in world.desired.of(&crd.kind, None).filter(|(id, _)| world.is_applied(id)) {
            gates.iter().for_each(|edge| edges.add(id, edge.clone()));
        }
    }
}
