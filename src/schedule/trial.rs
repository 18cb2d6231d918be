//! The writes that a run would make, for the commands that only try them.

use serde_json::Value;

use super::{Scheduler, Settings};
use crate::{
    graph::{DesiredSet, Role},
    model::{Endpoint, ResourceId},
    reconcile::{self, Intent, Refusal},
};

pub struct Trial {
    pub intent: Intent,
    /// `None` while the cluster does not serve its kind in its version.
    pub endpoint: Option<Endpoint>,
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

    /// One for each object that is devapply's to apply, unless no cluster could ever serve it.
    pub fn trials(&self) -> Vec<Trial> {
        let own = self.desired.iter().filter(|(_, desired)| {
            desired.role == Role::Applied && reconcile::unserved(&desired.object, &self.desired.catalog).is_none()
        });
        own.map(|(id, desired)| {
            let edges = self.graph.index(id).into_iter().flat_map(|index| &self.graph.nodes[index].edges);
            Trial {
                intent: self.intent(id, desired),
                endpoint: self.served.endpoint(id.kind(), Some(&desired.object.version)),
                needs: edges.map(|(_, edge)| edge.on.clone()).collect(),
            }
        })
        .collect()
    }
}
