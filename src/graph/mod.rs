//! Objects and cluster facts to edges, each with a reason.

mod access;
mod acyclic;
mod admission;
mod desired;
mod edge;
mod images;
mod inference;
mod rules;
mod world;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

pub use self::{
    access::{Access, Grant},
    desired::{Desired, DesiredSet, HookRun, Manifests, Role},
    edge::{Edge, Need, OwnWebhook},
    rules::pre_hooks_of,
    world::World,
};
use self::{edge::Edges, inference::Inferred};
use crate::model::{Catalog, Diagnostic, ResourceId, Rule, kinds};

/// A position in [`Graph::nodes`].
pub type Index = usize;

#[derive(Default)]
pub struct Graph {
    /// Every node comes after all that it waits for.
    pub nodes: Vec<Node>,
    index: HashMap<ResourceId, Index>,
    /// The controllers of each CRD, by the CRD's name.
    pub controllers: BTreeMap<String, Vec<ResourceId>>,
    /// The workloads that an autoscaler in the manifests has as its target.
    pub autoscaled: HashSet<ResourceId>,
    /// Cycles, and the edges dropped to avoid more of them.
    pub diagnostics: Vec<Diagnostic>,
}

pub struct Node {
    pub id: ResourceId,
    pub edges: Vec<(Index, Edge)>,
    pub dependents: Vec<Index>,
    /// The cycle of hard edges that it is part of, spelled out.
    pub cycle: Option<String>,
    /// The webhooks that fail closed, and whose backends need this object in order to start.
    pub own_webhooks: Vec<Arc<OwnWebhook>>,
}

impl Graph {
    pub fn build(world: &World<'_>) -> Self {
        let inferred = Inferred::from(world);
        let mut edges = Edges::default();
        for rule in rules::ALL {
            rule(world, &inferred, &mut edges);
        }
        let (nodes, diagnostics) = acyclic::order(world, edges);
        let index = nodes.iter().enumerate().map(|(index, node)| (node.id.clone(), index)).collect();
        let manifests = world.desired.iter().filter(|(_, desired)| !desired.is_skipped());
        let targets = manifests.filter_map(|(id, desired)| Some((id, desired.object.shape.scale_target()?)));
        let autoscaled = targets.map(|(id, (kind, name))| id.sibling(kind.clone(), name)).collect();
        Self { nodes, index, controllers: inferred.by_crd_name(), autoscaled, diagnostics }
    }

    /// The edges that wait for this object, each with the object that it leaves from.
    pub fn edges_to<'a>(&'a self, id: &'a ResourceId) -> impl Iterator<Item = (&'a ResourceId, &'a Edge)> {
        let mut dependents = self.index(id).map(|index| self.nodes[index].dependents.clone()).unwrap_or_default();
        dependents.dedup();
        dependents.into_iter().map(|index| &self.nodes[index]).flat_map(move |node| {
            node.edges.iter().filter(move |(_, edge)| edge.on == *id).map(|(_, edge)| (&node.id, edge))
        })
    }

    /// Those that a custom resource waits for, or else those of its kind.
    pub fn controllers_of(&self, id: &ResourceId, catalog: &Catalog) -> Vec<ResourceId> {
        let edges = self.index(id).into_iter().flat_map(|index| &self.nodes[index].edges).map(|(_, edge)| edge);
        let own: Vec<ResourceId> = edges.filter(|it| it.rule == Rule::Controller).map(|it| it.on.clone()).collect();
        if !own.is_empty() || kinds::is_built_in(id.kind()) {
            return own;
        }
        self.controllers.get(catalog.crd_id(id.kind()).name()).cloned().unwrap_or_default()
    }

    pub fn index(&self, id: &ResourceId) -> Option<Index> {
        self.index.get(id).copied()
    }
}
