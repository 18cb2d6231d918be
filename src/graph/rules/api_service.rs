//! An object that an aggregated API server serves waits for its APIService to be Available.

use super::prelude::*;
use crate::model::shape::Detail;

pub fn edges(world: &World<'_>, _: &Inferred<'_>, edges: &mut Edges) {
    for (api_id, shape) in world.all(&kinds::API_SERVICE) {
        let Detail::ApiService(api) = &shape.detail else { continue };
        let Some(service) = &api.service else { continue };
        let backends = world.backends(service);
        let served = world.applied().filter(|(id, d)| id.kind().group == api.group && d.object.version == api.version);
        for (id, _) in served {
            // The backend comes first, so that a root cause leads to its pods.
            for backend in backends.iter().filter(|backend| !world.runs_elsewhere(backend)) {
                edges.add(id, Edge::soft(Rule::ApiService, Need::Serving, backend, "it backs the APIService"));
            }
            edges.add(id, Edge::soft(Rule::ApiService, Need::Ready, api_id, "it serves this kind"));
        }
    }
}
