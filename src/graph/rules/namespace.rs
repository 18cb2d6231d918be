//! Anything namespaced waits for its Namespace.

use std::collections::HashMap;

use super::prelude::*;

pub fn edges(world: &World<'_>, _: &Inferred<'_>, edges: &mut Edges) {
    let mut shared = HashMap::new();
    for (id, _) in world.applied() {
        let Some(name) = id.namespace() else { continue };
        let edge = shared.entry(name).or_insert_with(|| {
            let namespace = ResourceId::new(kinds::NAMESPACE, None, name);
            Edge::hard(Rule::Namespace, Need::Ready, &namespace, "it is in this namespace")
        });
        edges.add(id, edge.clone());
    }
}
