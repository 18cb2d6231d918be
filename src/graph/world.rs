//! Everything that the rules may look at: the manifests first, then the live cluster.

use std::collections::{BTreeMap, HashMap};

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
    /// By each label of their pods.
    servers_by_label: HashMap<(&'a str, &'a str), Vec<(&'a ResourceId, &'a Workload)>>,
}

impl<'a> World<'a> {
    pub fn new(desired: &'a DesiredSet, live: &'a LiveStore, rules: &'a Rules) -> Self {
        let mut world = Self { desired, live, rules, crds: BTreeMap::new(), servers_by_label: HashMap::new() };
        // Reversed, so that of two CRDs for one kind the one in the manifests stays.
        for (id, shape) in world.all(&kinds::CRD).into_iter().rev() {
            world.crds.extend(shape.crd().map(|crd| (&crd.kind, (id, shape, crd))));
        }
        for (id, _, workload) in world.servers(None) {
            for label in workload.pod_labels.iter() {
                world.servers_by_label.entry(label).or_default().push((id, workload));
            }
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

    pub fn crds_of(&self, group: &str) -> impl Iterator<Item = (&'a ResourceId, &'a Shape, &'a Crd)> {
        let from = self.crds.range::<GroupKind, _>(GroupKind::new(group, "")..);
        from.take_while(move |(kind, _)| kind.group == group).map(|(_, crd)| *crd)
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
        let labelled =
            selector.required().map(|label| self.servers_by_label.get(&label).map_or(&[][..], Vec::as_slice));
        let fewest = labelled.min_by_key(|servers| servers.len()).unwrap_or_default().iter();
        let selected =
            fewest.filter(|(id, it)| id.namespace() == service.namespace() && selector.matches(&it.pod_labels));
        selected.map(|(id, _)| *id).collect()
    }

    /// The labels that a namespace has, or will have.
    pub fn namespace_labels(&self, name: &str) -> Labels {
        let id = ResourceId::new(kinds::NAMESPACE, None, name);
        let shapes = [self.live.get(&id).map(|live| &live.shape), self.manifest(&id).map(|it| &it.object.shape)];
        let labels = shapes.into_iter().flatten().flat_map(|shape| shape.labels.iter());
        labels.chain([("kubernetes.io/metadata.name", name)]).collect()
    }
}
