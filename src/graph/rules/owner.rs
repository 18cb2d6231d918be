//! An object waits for its owners, since the garbage collector deletes a child whose owner's uid is unknown.

use super::prelude::*;

pub fn edges(world: &World<'_>, _: &Inferred<'_>, edges: &mut Edges) {
    for (id, desired) in world.applied() {
        for owner in &desired.object.shape.owners {
            let owner = world.desired.id(&owner.kind, id.namespace(), &owner.name);
            edges.add(id, Edge::soft(Rule::Owner, Need::Applied, &owner, "its ownerReferences name it"));
        }
    }
}
