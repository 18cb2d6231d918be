//! A custom resource waits for its CRD to be Established.

use super::prelude::*;

pub fn edges(world: &World<'_>, _: &Inferred<'_>, edges: &mut Edges) {
    for (id, _) in world.applied() {
        if let Some((crd, ..)) = world.crd(id.kind()) {
            edges.add(id, Edge::hard(Rule::Crd, Need::Ready, crd, "it defines this kind"));
        }
    }
}
