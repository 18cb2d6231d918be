//! The writes that a run would make, for the commands that only try them.

use serde_json::Value;

use super::{Scheduler, Settings};
use crate::{
    apply::{self, Intent, Refusal},
    applyset,
    graph::{DesiredSet, Role},
    model::{Endpoint, ResourceId},
};

pub struct PlannedWrite {
    pub intent: Intent,
    /// `None` while the cluster does not serve its kind in its version.
    pub endpoint: Option<Endpoint>,
    pub exists: bool,
    /// The cluster has its manifest already, so a run would not write it.
    pub applied: bool,
    /// A run would replace it if an immutable field has changed.
    pub replaceable: bool,
    /// What it would wait for.
    pub needs: Vec<ResourceId>,
}

/// What the server would make of a write. It has no `Debug`, since the objects hold a Secret's values.
pub enum DryRun {
    Accepted {
        before: Option<Value>,
        after: Value,
        warnings: Vec<String>,
    },
    /// The object is valid, but the live one cannot be changed into it.
    Immutable(Refusal),
    Refused(Refusal),
}

impl Scheduler {
    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn desired(&self) -> &DesiredSet {
        &self.desired
    }

    /// The objects that devapply applies, in dependency order, and where the cluster serves each.
    pub fn own_objects(&self) -> Vec<(ResourceId, Endpoint)> {
        let located = |id: &ResourceId| {
            let desired = self.desired.get(id).filter(|desired| desired.role == Role::Applied)?;
            Some((id.clone(), self.served.endpoint(id.kind(), Some(&desired.object.version))?))
        };
        self.graph.nodes.iter().filter_map(|node| located(&node.id)).collect()
    }

    /// One for each object that is devapply's to apply, unless no cluster could ever serve it.
    pub fn planned_writes(&self) -> Vec<PlannedWrite> {
        let own = self.desired.iter().filter(|(_, desired)| {
            desired.role == Role::Applied && apply::unserved(&desired.object, &self.desired.catalog).is_none()
        });
        own.map(|(id, desired)| {
            let edges = self.graph.index(id).into_iter().flat_map(|index| &self.graph.nodes[index].edges);
            let (object, live) = (&*desired.object, self.live.get(id));
            let unguarded = |live| applyset::guard_against_replacing(id, live, object, &self.settings.set).is_none();
            PlannedWrite {
                intent: self.intent(id, desired),
                endpoint: self.served.endpoint(id.kind(), Some(&desired.object.version)),
                exists: live.is_some(),
                applied: self.graph.index(id).is_some_and(|index| self.entries[index].standing.applied),
                replaceable: self.settings.policy.replaces(object) && live.is_some_and(|live| unguarded(live)),
                needs: edges.map(|(_, edge)| edge.on.clone()).collect(),
            }
        })
        .collect()
    }
}
