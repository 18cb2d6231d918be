//! The last good objects of every file, and the one set that they make together.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use super::{
    World,
    images::{Images, WithImages},
};
use crate::{
    manifest::{Part, locate},
    model::{
        Catalog, Diagnostic, FieldPath, Gap, GroupKind, Hook, Json, LiveStore, Object, Reason, Replacement, ResourceId,
        Rules, Selector, Update, kinds,
    },
};

const MAX_OBJECTS: usize = 100_000;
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
}

impl Desired {
    pub fn is_skipped(&self) -> bool {
        matches!(self.role, Role::Skipped(_))
    }
}

#[derive(Default)]
struct File {
    objects: Vec<Arc<Object>>,
    diagnostics: Vec<Diagnostic>,
    /// Its objects are left over from an earlier reading, or there never was a good one.
    stale: bool,
}

#[derive(Default)]
pub struct Manifests {
    files: BTreeMap<(usize, Arc<str>), File>,
    gaps: BTreeMap<(usize, Arc<str>), Gap>,
    /// How many of them have an error.
    broken: usize,
    /// The last good content of the build artifacts.
    built: Option<Vec<Replacement>>,
}

impl Manifests {
    /// Takes in a file's new content. If only content changed, `set` is patched and the changed ids are returned.
    /// Otherwise `set` is out of date and must be resolved again.
    pub fn update(&mut self, update: Update, set: &mut DesiredSet) -> Option<Vec<ResourceId>> {
        let key = (update.source, Arc::from(update.path));
        let file = self.files.entry(key.clone()).or_default();
        let broken = |diagnostics: &[Diagnostic]| usize::from(diagnostics.iter().any(Diagnostic::is_error));
        self.broken = self.broken + broken(&update.diagnostics) - broken(&file.diagnostics);
        file.diagnostics = update.diagnostics;
        match update.gap {
            Some(gap) => self.gaps.insert(key.clone(), gap),
            None => self.gaps.remove(&key),
        };
        file.stale = update.objects.is_none();
        let Some(objects) = update.objects else { return Some(Vec::new()) };
        let before = std::mem::replace(&mut file.objects, objects);
        let changed = (before.len() == file.objects.len())
            .then(|| before.iter().zip(&file.objects).map(|(old, new)| set.swap(old, new)).collect())
            .flatten();
        if file.objects.is_empty() && file.diagnostics.is_empty() {
            self.files.remove(&key);
        }
        if update.built.is_some() && update.built != self.built {
            self.built = update.built;
            return None;
        }
        changed
    }

    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.files.values().flat_map(|file| &file.diagnostics)
    }

    pub fn has_errors(&self) -> bool {
        self.broken > 0
    }

    /// Whether every file's objects are the ones that it holds now.
    pub fn is_current(&self) -> bool {
        self.files.values().all(|file| !file.stale)
    }

    /// With their paths.
    pub fn gaps(&self) -> impl Iterator<Item = (&str, Gap)> {
        self.gaps.iter().map(|((_, path), gap)| (&**path, *gap))
    }

    /// Gives every object its id and its role. `served` is what the cluster knows.
    pub fn resolve(&self, served: &Catalog, rules: &Rules, default_namespace: &str) -> DesiredSet {
        let objects = || self.files.iter().flat_map(|(key, file)| file.objects.iter().map(move |object| (key, object)));
        let mut set = DesiredSet {
            catalog: served.clone(),
            default_namespace: default_namespace.into(),
            images: Images::new(&rules.images, self.built.as_deref()),
            ..DesiredSet::default()
        };
        if objects().count() > MAX_OBJECTS {
            let problem = Diagnostic::error("the set has more than 100,000 objects, which is the limit");
            set.diagnostics.push(problem.fix("split it into several projects"));
            return set;
        }
        for crd in objects().filter_map(|(_, object)| object.shape.crd()) {
            set.catalog.insert(crd.kind.clone(), crd.info.clone());
        }
        let mut used_images = BTreeSet::new();
        for ((source, path), object) in objects() {
            let id = set.id_of(object);
            let role =
                role(&id, object, rules.sources.get(*source).is_some_and(|rule| rule.observe), rules, &set.catalog);
            let WithImages { object, matched, awaits_artifacts } = set.images.put_into(&id, object, &set.catalog);
            used_images.extend(matched);
            set.add(
                id,
                Desired { object, role, source: *source, path: path.clone(), contested: false, awaits_artifacts },
            );
        }
        set.skip_webhooks_without_backend(rules);
        if !set.objects.is_empty() {
            set.report_idle_selectors(rules);
            set.diagnostics.extend(set.images.report_unused(&used_images));
        }
        set
    }
}

fn role(id: &ResourceId, object: &Object, observed: bool, rules: &Rules, catalog: &Catalog) -> Role {
    let any = |selectors: &[Selector]| selectors.iter().any(|s| s.matches(id, &object.shape.labels, catalog));
    if object.declared.local_config {
        Role::Skipped(Reason::LocalConfig)
    } else if object.declared.hook == Some(Hook::Never) {
        Role::Skipped(Reason::HookNotRun)
    } else if any(&rules.skip) {
        Role::Skipped(Reason::SkippedByFlag)
    } else if observed || any(&rules.observe_only) {
        Role::Observed
    } else {
        Role::Applied
    }
}

#[derive(Default)]
pub struct DesiredSet {
    objects: BTreeMap<ResourceId, Desired>,
    /// Ids with more than one definition.
    repeated: HashSet<ResourceId>,
    images: Images,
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
        match (first.role, new.role) {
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
