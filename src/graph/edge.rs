//! An edge says that one object waits for a condition of another, and why.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use crate::model::{ResourceId, Rule};

/// The condition that an edge waits for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Need {
    /// Its current manifest is in the cluster.
    Applied,
    /// Applied, and a dry run has passed. It is for a webhook of which only the server can tell whether it matches.
    Probed,
    Ready,
    /// Ready, for a create. An update waits only while the controller's own change rolls out.
    Controlling,
    /// Ready, for a create. An update needs only one replica that answers.
    Serving,
    /// No gate: the pods will wait for it by themselves. It counts when looking for cycles and causes.
    Hidden,
}

#[derive(Clone, Debug)]
pub struct Edge {
    pub on: ResourceId,
    pub need: Need,
    pub rule: Rule,
    pub because: Arc<str>,
    /// A cycle of hard edges is an error. A soft edge that would close a cycle is dropped.
    pub hard: bool,
}

impl Edge {
    pub fn soft(rule: Rule, need: Need, on: &ResourceId, because: impl Into<Arc<str>>) -> Self {
        Self { on: on.clone(), need, rule, because: because.into(), hard: false }
    }

    pub fn hard(rule: Rule, need: Need, on: &ResourceId, because: impl Into<Arc<str>>) -> Self {
        Self { hard: true, ..Self::soft(rule, need, on, because) }
    }
}

/// A webhook, as the objects that its backend needs know it.
pub struct OwnWebhook {
    pub configuration: ResourceId,
    pub name: String,
    pub service: ResourceId,
    pub backends: Vec<ResourceId>,
}

/// The edges that the rules have found so far.
#[derive(Default)]
pub struct Edges {
    pub from: HashMap<ResourceId, Vec<Edge>>,
    pub own_webhooks: HashMap<ResourceId, Vec<Arc<OwnWebhook>>>,
}

impl Edges {
    pub fn add(&mut self, from: &ResourceId, edge: Edge) {
        self.from.entry(from.clone()).or_default().push(edge);
    }

    /// `roots` and all that they wait for, directly or not.
    pub fn closure(&self, roots: impl IntoIterator<Item = ResourceId>) -> HashSet<ResourceId> {
        let mut found = HashSet::new();
        let mut stack: Vec<ResourceId> = roots.into_iter().collect();
        while let Some(id) = stack.pop() {
            if found.insert(id.clone()) {
                stack.extend(self.from.get(&id).into_iter().flatten().map(|edge| edge.on.clone()));
            }
        }
        found
    }
}
