//! Which of the manifests' objects an admission webhook is called for.

mod conditions;

use std::collections::HashMap;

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
}

impl<'a, 'w> Matcher<'a, 'w> {
    pub fn new(world: &'a World<'w>) -> Self {
        Self { world, namespaces: HashMap::new() }
    }

    pub fn matches(&mut self, hook: &Webhook) -> Vec<(&'w ResourceId, Match)> {
        let conditions = Conditions::compile(&hook.conditions);
        self.world.applied().filter_map(|(id, it)| Some((id, self.check(hook, &conditions, id, it)?))).collect()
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
