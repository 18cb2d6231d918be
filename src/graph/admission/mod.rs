//! Which of the manifests' objects an admission webhook is called for.

mod conditions;

use std::{
    cell::OnceCell,
    collections::{BTreeMap, HashMap},
};

use self::conditions::Conditions;
use super::{Desired, World};
use crate::model::{
    GroupKind, Labels, ResourceId, kinds,
    shape::{Request, Webhook},
};

#[derive(Clone, Copy)]
pub struct Match {
    /// It is called for the workload's pods, whether or not for the workload itself.
    pub sees_pods: bool,
    /// Its `matchConditions` are known to hold.
    pub is_certain: bool,
}

pub struct Matcher<'a, 'w> {
    world: &'a World<'w>,
    namespaces: HashMap<&'w str, Labels>,
    /// What a webhook for each API group might see. For a workload, that includes the group of its pods.
    by_group: OnceCell<HashMap<&'w str, Vec<(&'w ResourceId, &'w Desired)>>>,
}

impl<'a, 'w> Matcher<'a, 'w> {
    pub fn new(world: &'a World<'w>) -> Self {
        Self { world, namespaces: HashMap::new(), by_group: OnceCell::new() }
    }

    pub fn matches(&mut self, hook: &Webhook) -> Vec<(&'w ResourceId, Match)> {
        let conditions = Conditions::compile(&hook.conditions);
        let candidates = self.in_groups_of(hook).into_iter();
        candidates.filter_map(|(id, it)| Some((id, self.check(hook, &conditions, id, it)?))).collect()
    }

    fn in_groups_of(&self, hook: &Webhook) -> BTreeMap<&'w ResourceId, &'w Desired> {
        if hook.groups().any(|group| group == "*") {
            return self.world.applied().collect();
        }
        let by_group = self.by_group.get_or_init(|| {
            let mut by_group: HashMap<_, Vec<_>> = HashMap::new();
            for (id, desired) in self.world.applied() {
                for group in [&*id.kind().group].into_iter().chain(desired.object.shape.workload().map(|_| "")) {
                    by_group.entry(group).or_default().push((id, desired));
                }
            }
            by_group
        });
        hook.groups().filter_map(|group| by_group.get(group)).flatten().copied().collect()
    }

    fn check(
        &mut self,
        hook: &Webhook,
        conditions: &Conditions,
        id: &'w ResourceId,
        desired: &Desired,
    ) -> Option<Match> {
        let (world, object) = (self.world, &desired.object);
        let namespace = if id.is(&kinds::NAMESPACE) { Some(id.name()) } else { id.namespace() };
        let namespace_labels =
            namespace.map(|name| &*self.namespaces.entry(name).or_insert_with(|| world.namespace_labels(name)));
        // `None` if it is not called, or else whether that is certain.
        let call = |operation, kind: &GroupKind, version: &str, labels: &Labels| {
            let info = world.catalog().get(kind)?;
            let request = Request {
                operation,
                kind,
                name: id.is(kind).then(|| id.name()),
                namespace: id.namespace(),
                version,
                equivalents: &info.versions,
                plural: &info.plural,
                labels,
                namespace_labels,
            };
            let holds = hook.matches(&request).then(|| conditions.hold_for(&request))?;
            (holds != Some(false)).then_some(holds.is_some())
        };
        let for_pods = object.shape.workload().filter(|_| !id.is(&kinds::POD)).and_then(|workload| {
            let create = |kind: &GroupKind| call("CREATE", kind, "v1", &workload.pod_labels);
            create(&kinds::POD).max(id.is(&kinds::DEPLOYMENT).then(|| create(&kinds::REPLICA_SET)).flatten())
        });
        let write = |operation| call(operation, id.kind(), &object.version, &object.shape.labels);
        let is_certain = for_pods.max(write("CREATE")).max(write("UPDATE"))?;
        Some(Match { sees_pods: for_pods == Some(is_certain), is_certain })
    }
}
