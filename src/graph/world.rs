//! Everything that the rules may look at: the manifests first, then the live cluster.

use std::collections::BTreeMap;

use super::{Desired, DesiredSet, Role};
use crate::model::{
    Catalog, GroupKind, Labels, LiveStore, ResourceId, Rules, kinds,
    shape::{Crd, Detail, Shape, Workload},
};

pub struct World<'a> {
    pub desired: &'a DesiredSet,
    pub live: &'a LiveStore,
    pub rules: &'a Rules,
    crds: BTreeMap<&'a GroupKind, (&'a ResourceId, &'a Shape, &'a Crd)>,
}

impl<'a> World<'a> {
    pub fn new(desired: &'a DesiredSet, live: &'a LiveStore, rules: &'a Rules) -> Self {
        let mut world = Self { desired, live, rules, crds: BTreeMap::new() };
        // Reversed, so that of two CRDs for one kind the one in the manifests stays.
        for (id, shape) in world.all(&kinds::CRD).into_iter().rev() {
            world.crds.extend(shape.crd().map(|crd| (&crd.kind, (id, shape, crd))));
        }
        world
    }

    pub fn catalog(&self) -> &'a Catalog {
        &self.desired.catalog
    }

    /// The objects that devapply writes. Only they have edges.
    pub fn applied(&self) -> impl Iterator<Item = (&'a ResourceId, &'a Desired)> + use<'a> {
        self.desired.iter().filter(|(_, desired)| desired.role == Role::Applied)
    }

    /// The manifest of an object that someone will apply, be it devapply or another tool.
    pub fn manifest(&self, id: &ResourceId) -> Option<&'a Desired> {
        self.desired.get(id).filter(|desired| !desired.is_skipped())
    }

    pub fn is_applied(&self, id: &ResourceId) -> bool {
        self.desired.get(id).is_some_and(|desired| desired.role == Role::Applied)
    }

    pub fn shape(&self, id: &ResourceId) -> Option<&'a Shape> {
        match self.desired.get(id) {
            Some(desired) => (!desired.is_skipped()).then_some(&desired.object.shape),
            None => self.live.get(id).map(|live| &live.shape),
        }
    }

    /// Every object of a kind that is in the manifests or the cluster, and is not skipped.
    pub fn all(&self, kind: &GroupKind) -> Vec<(&'a ResourceId, &'a Shape)> {
        self.within(kind, None)
    }

    fn within(&self, kind: &GroupKind, namespace: Option<&str>) -> Vec<(&'a ResourceId, &'a Shape)> {
        let wanted = self.desired.of(kind, namespace).filter(|(_, desired)| !desired.is_skipped());
        let found = self.live.of(kind, namespace).filter(|(id, live)| !live.terminating && !self.desired.contains(id));
        wanted
            .map(|(id, desired)| (id, &desired.object.shape))
            .chain(found.map(|(id, live)| (id, &live.shape)))
            .collect()
    }

    pub fn crd(&self, kind: &GroupKind) -> Option<(&'a ResourceId, &'a Shape, &'a Crd)> {
        self.crds.get(kind).copied()
    }

    pub fn crds(&self) -> impl Iterator<Item = (&'a ResourceId, &'a Shape, &'a Crd)> {
        self.crds.values().copied()
    }

    /// Deployments, StatefulSets and DaemonSets, skipped ones included.
    pub fn servers(&self, namespace: Option<&str>) -> Vec<(&'a ResourceId, &'a Shape, &'a Workload)> {
        let skipped = |kind| self.desired.of(kind, namespace).filter(|(_, desired)| desired.is_skipped());
        kinds::SERVERS
            .iter()
            .flat_map(|kind| {
                self.within(kind, namespace).into_iter().chain(skipped(kind).map(|(id, d)| (id, &d.object.shape)))
            })
            .filter_map(|(id, shape)| Some((id, shape, shape.workload()?)))
            .collect()
    }

    /// A workload that is skipped or scaled to zero gates nothing: its author runs it on the host.
    pub fn runs_elsewhere(&self, id: &ResourceId) -> bool {
        self.desired.get(id).is_some_and(Desired::is_skipped)
            || self.shape(id).and_then(Shape::workload).is_some_and(|workload| workload.scaled_to_zero)
    }

    /// The workloads behind a Service.
    pub fn backends(&self, service: &ResourceId) -> Vec<&'a ResourceId> {
        let Some(Detail::Service(selector)) = self.shape(service).map(|shape| &shape.detail) else { return Vec::new() };
        let selected = |workload: &Workload| !selector.is_empty() && selector.matches(&workload.pod_labels);
        self.servers(service.namespace())
            .into_iter()
            .filter(|(.., workload)| selected(workload))
            .map(|(id, ..)| id)
            .collect()
    }

    /// The labels that a namespace has, or will have.
    pub fn namespace_labels(&self, name: &str) -> Labels {
        let id = ResourceId::new(kinds::NAMESPACE, None, name);
        let shapes = [self.live.get(&id).map(|live| &live.shape), self.manifest(&id).map(|it| &it.object.shape)];
        let labels = shapes.into_iter().flatten().flat_map(|shape| shape.labels.iter());
        labels.chain([("kubernetes.io/metadata.name", name)]).collect()
    }
}
