//! An object waits for what the API server's own admission reads, where the manifests hold it.
//!
//! Most of it is read only as an object or a pod is created, so one that came too early would stay as it was.

use super::prelude::*;
use crate::model::{GroupKind, shape::Detail};

pub fn edges(world: &World<'_>, _: &Inferred<'_>, edges: &mut Edges) {
    let manifests =
        |kind: &GroupKind| world.desired.of(kind, None).filter(|(_, it)| !it.is_skipped()).collect::<Vec<_>>();
    let classes = [kinds::INGRESS_CLASS, kinds::STORAGE_CLASS, kinds::PRIORITY_CLASS, kinds::RUNTIME_CLASS];
    let classes: Vec<_> = classes.iter().flat_map(manifests).collect();
    let (limits, quotas) = (manifests(&kinds::LIMIT_RANGE), manifests(&kinds::QUOTA));
    for (id, desired) in world.applied() {
        let shape = &desired.object.shape;
        for (kind, name) in shape.classes() {
            for (class, it) in classes.iter().filter(|(class, _)| class.is(kind)) {
                let because = match name {
                    Some(name) if name == class.name() && *kind == kinds::PRIORITY_CLASS => {
                        "its pods have this priority"
                    }
                    Some(name) if name == class.name() => "it names this class",
                    None if it.object.shape.detail == Detail::DefaultClass => "it gets this default class",
                    _ => continue,
                };
                edges.add(id, Edge::soft(Rule::Reference, Need::Applied, class, because));
            }
        }
        let is_beside = |other: &ResourceId| other.namespace() == id.namespace();
        if shape.workload().is_some() || id.is(&kinds::CLAIM) {
            for (limit, _) in limits.iter().filter(|(limit, _)| is_beside(limit)) {
                edges.add(id, Edge::soft(Rule::Reference, Need::Applied, limit, "it sets limits in its namespace"));
            }
        }
        if !id.is(&kinds::QUOTA) {
            for (quota, _) in quotas.iter().filter(|(quota, _)| is_beside(quota)) {
                edges.add(id, Edge::soft(Rule::Reference, Need::Ready, quota, "it is the quota of its namespace"));
            }
        }
    }
}
