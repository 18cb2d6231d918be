//! The one set of objects that all sources make together.

mod hooks;
mod manifests;
mod versions;

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

pub use self::{hooks::HookRun, manifests::Manifests};
use super::{World, images::Images};
use crate::{
    manifest::{Part, locate},
    model::{
        Catalog, Diagnostic, FieldPath, GroupKind, Json, LiveStore, Object, Operation, Reason, ResourceId, Rules, kinds,
    },
};

/// An excerpt costs a parse of its document, which may be one `List` of everything.
const MAX_EXCERPTS: usize = 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Applied,
    /// Another tool applies it.
    Observed,
    Skipped(Reason),
}

#[derive(Clone, Debug)]
pub struct Desired {
    pub object: Arc<Object>,
    pub role: Role,
    pub source: usize,
    pub path: Arc<str>,
    /// Another file defines it differently, so neither version is written.
    pub contested: bool,
    /// The build artifacts that may replace its images have not been read, so it is not written.
    pub awaits_artifacts: bool,
    /// `None` for all but the hooks of a release.
    pub hook_run: Option<Box<HookRun>>,
}

impl Desired {
    /// Whether devapply answers for it. That includes a hook which is not to run now.
    pub fn is_own(&self) -> bool {
        self.role == Role::Applied || self.hook_run.is_some()
    }

    pub fn is_skipped(&self) -> bool {
        matches!(self.role, Role::Skipped(_))
    }
}

#[derive(Default)]
pub struct DesiredSet {
    objects: BTreeMap<ResourceId, Desired>,
    /// Ids with more than one definition.
    repeated: HashSet<ResourceId>,
    images: Images,
    /// The hooks of each release, by source. Which of them are among the objects depends on its operation.
    hooks: BTreeMap<usize, Vec<(ResourceId, Desired)>>,
    operations: BTreeMap<usize, Operation>,
    /// The cluster's kinds, and those that the manifests will add.
    pub catalog: Catalog,
    pub default_namespace: String,
    pub diagnostics: Vec<Diagnostic>,
}

impl DesiredSet {
    pub fn get(&self, id: &ResourceId) -> Option<&Desired> {
        self.objects.get(id)
    }

    /// The object, if it is devapply's to apply.
    pub fn applied(&self, id: &ResourceId) -> Option<&Desired> {
        self.get(id).filter(|desired| desired.role == Role::Applied)
    }

    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    pub fn contains(&self, id: &ResourceId) -> bool {
        self.objects.contains_key(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ResourceId, &Desired)> {
        self.objects.iter()
    }

    /// The objects of a kind in one namespace, or in all.
    pub fn of<'a, 'k>(
        &'a self,
        kind: &GroupKind,
        namespace: Option<&'k str>,
    ) -> impl Iterator<Item = (&'a ResourceId, &'a Desired)> + use<'a, 'k> {
        let from = self.objects.range(ResourceId::new(kind.clone(), namespace, "")..);
        let kind = kind.clone();
        from.take_while(move |(id, _)| id.is(&kind) && (namespace.is_none() || id.namespace() == namespace))
    }

    /// The id of an object of `kind` that is said to be in `namespace`, which a cluster-scoped kind ignores.
    pub fn id(&self, kind: &GroupKind, namespace: Option<&str>, name: &str) -> ResourceId {
        let namespace = self.catalog.is_namespaced(kind).then(|| namespace.unwrap_or(&self.default_namespace));
        ResourceId::new(kind.clone(), namespace, name)
    }

    fn id_of(&self, object: &Object) -> ResourceId {
        self.id(&object.kind, object.namespace(), object.name())
    }

    fn swap(&mut self, old: &Arc<Object>, new: &Arc<Object>) -> Option<ResourceId> {
        let id = self.id_of(old);
        let is_from_old = |desired: &&mut Desired| Arc::ptr_eq(&desired.object.origin.file, &old.origin.file);
        let desired = self.objects.get_mut(&id).filter(is_from_old)?;
        let [before, after] = [old, new].map(|object| self.images.put_into(&id, object, &self.catalog));
        (old.orders_like(new) && before.matched == after.matched && !self.repeated.contains(&id)).then(|| {
            desired.object = after.object;
            id
        })
    }

    fn add(&mut self, id: ResourceId, new: Desired) {
        let Some(first) = self.objects.get_mut(&id) else {
            self.objects.insert(id, new);
            return;
        };
        // A chart may hold an object twice, once as a hook that another hook needs.
        let gives_way = |it: &Desired, to: &Desired| {
            let [declared, other] = [it, to].map(|desired| &desired.object.declared);
            declared.is_implied || declared.hook.is_some() && other.hook.is_none() && it.path == to.path
        };
        match (first.role, new.role) {
            _ if gives_way(&new, first) => {}
            _ if gives_way(first, &new) => *first = new,
            (Role::Applied, Role::Applied) if versions::are_two(&first.object, &new.object) => {
                self.diagnostics.push(versions::warning(&id, [&first.object, &new.object]));
                if versions::is_preferred(&new.object, &first.object, &self.catalog) {
                    *first = new;
                }
            }
            (Role::Applied, Role::Applied) if !same_content(&first.object, &new.object) => {
                first.contested = true;
                let name = |object: &Object| match self.diagnostics.len() < MAX_EXCERPTS {
                    true => locate(object, &FieldPath::of(&["metadata", "name"]), Part::Value),
                    false => object.origin.place(),
                };
                let problem = Diagnostic::error(format!("{} is defined twice, differently", id.prose()));
                let problem = problem.at(name(&new.object)).related(name(&first.object));
                self.diagnostics.push(problem.fix("remove or rename one of the two"));
            }
            (Role::Applied, Role::Observed) | (Role::Skipped(Reason::LocalConfig | Reason::HookNotRun), _) => {
                *first = new
            }
            _ => {}
        }
        self.repeated.insert(id);
    }

    /// With its backend skipped, a configuration could only refuse every request that it matches.
    fn skip_webhooks_without_backend(&mut self, rules: &Rules) {
        if rules.skip.is_empty() {
            return;
        }
        let nothing_live = LiveStore::default();
        let world = World::new(self, &nothing_live, rules);
        let skipped = |id: &ResourceId| self.get(id).is_some_and(Desired::is_skipped);
        let unbacked = |service: &ResourceId| {
            let backends = world.backends(service);
            skipped(service) || !backends.is_empty() && backends.into_iter().all(skipped)
        };
        let configurations: Vec<ResourceId> = (kinds::WEBHOOKS.iter().flat_map(|kind| world.all(kind)))
            .filter(|(_, shape)| shape.webhooks().iter().filter_map(|hook| hook.service.as_ref()).any(unbacked))
            .map(|(id, _)| id.clone())
            .collect();
        for id in configurations {
            self.objects.entry(id).and_modify(|desired| desired.role = Role::Skipped(Reason::BackendSkipped));
        }
    }

    fn report_idle_selectors(&mut self, rules: &Rules) {
        for (flag, selectors) in [("--skip", &rules.skip), ("--observe-only", &rules.observe_only)] {
            for selector in selectors {
                if !self.iter().any(|(id, desired)| selector.matches(id, &desired.object.shape.labels, &self.catalog)) {
                    self.diagnostics.push(Diagnostic::warning(format!("{flag} {} matches nothing", selector.spelled)));
                }
            }
        }
    }
}

/// Equal, although one may name the namespace that the other gets by default.
fn same_content(one: &Object, other: &Object) -> bool {
    let bare = |object: &Object| {
        let mut body = object.body.unpack();
        body.take_at(&["metadata", "namespace"]);
        body
    };
    one.digest == other.digest || bare(one) == bare(other)
}
