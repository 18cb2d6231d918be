//! The graph, what is remembered of each of its nodes, and which of them need another look.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::entry::Entry;
use crate::{
    graph::{Graph, Index},
    model::{Diagnostic, ResourceId},
};

#[derive(Default)]
pub struct Nodes {
    pub graph: Graph,
    /// Parallel to the graph's nodes.
    pub entries: Vec<Entry>,
    pub dirty: BTreeSet<Index>,
    /// The resources from manifests that are neither ready nor skipped.
    pub unsettled: HashSet<ResourceId>,
    /// The workloads whose pods have started during this run, or just before it.
    pub young: HashSet<ResourceId>,
    /// The workloads that an autoscaler has been seen to scale.
    pub scaled: HashSet<ResourceId>,
    /// The webhook configurations whose entries have a lift.
    pub lifted: BTreeSet<ResourceId>,
    /// The resources whose status has changed since it was last published.
    pub changed: BTreeSet<ResourceId>,
    pub diagnostics: BTreeMap<ResourceId, Vec<Diagnostic>>,
    pub diagnostics_changed: bool,
}

impl Nodes {
    /// Carries each surviving node's entry over, and returns the ids of the others.
    pub fn replace_graph(&mut self, graph: Graph) -> Vec<ResourceId> {
        let old = std::mem::replace(&mut self.graph, graph);
        let mut entries: HashMap<ResourceId, Entry> =
            old.nodes.into_iter().map(|node| node.id).zip(self.entries.drain(..)).collect();
        self.entries = self.graph.nodes.iter().map(|node| entries.remove(&node.id).unwrap_or_default()).collect();
        self.dirty = (0..self.entries.len()).collect();
        for id in entries.keys() {
            self.changed.insert(id.clone());
            self.unsettled.remove(id);
            self.young.remove(id);
            self.scaled.remove(id);
            self.lifted.remove(id);
            self.diagnostics.remove(id);
        }
        entries.into_keys().collect()
    }

    pub fn id(&self, index: Index) -> &ResourceId {
        &self.graph.nodes[index].id
    }

    pub fn entry(&self, id: &ResourceId) -> Option<&Entry> {
        Some(&self.entries[self.graph.index(id)?])
    }

    pub fn entry_mut(&mut self, id: &ResourceId) -> Option<&mut Entry> {
        Some(&mut self.entries[self.graph.index(id)?])
    }

    pub fn touch(&mut self, id: &ResourceId) {
        self.dirty.extend(self.graph.index(id));
    }

    pub fn touch_where(&mut self, is_affected: impl Fn(&ResourceId, &Entry) -> bool) {
        let nodes = self.graph.nodes.iter().zip(&self.entries).enumerate();
        self.dirty.extend(nodes.filter(|(_, (node, entry))| is_affected(&node.id, entry)).map(|(index, _)| index));
    }

    pub fn set_diagnostics(&mut self, id: &ResourceId, diagnostics: &[Diagnostic]) {
        if self.diagnostics.get(id).map_or(&[][..], Vec::as_slice) == diagnostics {
            return;
        }
        self.diagnostics_changed = true;
        match diagnostics {
            [] => self.diagnostics.remove(id),
            _ => self.diagnostics.insert(id.clone(), diagnostics.to_vec()),
        };
    }
}
