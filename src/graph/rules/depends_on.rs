//! An object waits for what its `depends-on` annotation names.

use super::prelude::*;

pub fn edges(world: &World<'_>, _: &Inferred<'_>, edges: &mut Edges) {
    for (id, desired) in world.applied() {
        for target in &desired.object.declared.depends_on {
            let target = world.desired.id(target.kind(), target.namespace().or(id.namespace()), target.name());
            edges.add(id, Edge::hard(Rule::Declared, Need::Ready, &target, "its depends-on annotation names it"));
        }
    }
}
