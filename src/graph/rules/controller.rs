//! A custom resource waits for its controllers to be Ready.

use super::prelude::*;

pub fn edges(world: &World<'_>, inferred: &Inferred<'_>, edges: &mut Edges) {
    for (id, _) in world.applied().filter(|(id, _)| !kinds::is_built_in(id.kind())) {
        for controller in inferred.of_resource(world, id) {
            if !world.runs_elsewhere(&controller.id) {
                edges.add(id, Edge::soft(Rule::Controller, Need::Controlling, &controller.id, controller.because));
            }
        }
    }
}
