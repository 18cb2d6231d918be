//! The last good objects of every file.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{Desired, DesiredSet, Role};
use crate::{
    graph::images::{Images, WithImages},
    model::{
        Catalog, Diagnostic, Gap, Hook, HookTool, Object, Reason, Replacement, ResourceId, Rules, Selector, SourceRule,
        SourceText, Update,
    },
};

const MAX_OBJECTS: usize = 100_000;

#[derive(Default)]
struct File {
    objects: Vec<Arc<Object>>,
    diagnostics: Vec<Diagnostic>,
    text: Option<Arc<SourceText>>,
    /// Its objects are left over from an earlier reading, or there never was a good one.
    stale: bool,
    /// It was read under earlier settings, and may have gone since.
    inherited: bool,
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
        (file.diagnostics, file.text) = (update.diagnostics, update.text);
        match update.gap {
            Some(gap) => self.gaps.insert(key.clone(), gap),
            None => self.gaps.remove(&key),
        };
        (file.stale, file.inherited) = (update.objects.is_none(), false);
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

    /// For new settings. `renumber` gives each source's new index, if it is still one.
    pub fn inherit(&mut self, renumber: impl Fn(usize) -> Option<usize>) {
        let files = std::mem::take(&mut self.files).into_iter();
        let kept = files.filter_map(|((source, path), file)| Some(((renumber(source)?, path), file)));
        let last_good = |file: File| File { objects: file.objects, inherited: true, ..File::default() };
        self.files = kept.map(|(key, file)| (key, last_good(file))).collect();
        (self.gaps, self.broken) = Default::default();
    }

    /// Drops the inherited files that the first reading of their source did not find. Returns whether there were any.
    pub fn drop_inherited(&mut self, source: usize) -> bool {
        self.files.extract_if(.., |(of, _), file| *of == source && file.inherited).count() > 0
    }

    pub fn diagnostics(&self) -> impl Iterator<Item = &Diagnostic> {
        self.files.values().flat_map(|file| &file.diagnostics)
    }

    pub fn texts(&self) -> impl Iterator<Item = &Arc<SourceText>> {
        self.files.values().filter_map(|file| file.text.as_ref())
    }

    pub fn has_errors(&self) -> bool {
        self.broken > 0
    }

    /// Whether every file's objects are the ones that it holds now.
    pub fn is_current(&self) -> bool {
        self.files.values().all(|file| !file.stale)
    }

    /// The paths of the files that are broken, with no good reading to go by.
    pub fn never_read(&self) -> impl Iterator<Item = &str> {
        self.files.iter().filter(|(_, file)| file.stale && file.objects.is_empty()).map(|((_, path), _)| &**path)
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
            let rule = rules.sources.get(*source);
            let role = role(&id, object, rule, rules, &set.catalog);
            let WithImages { object, matched, awaits_artifacts } = set.images.put_into(&id, object, &set.catalog);
            used_images.extend(matched);
            let is_hook =
                role == Role::Applied && object.declared.hook.as_ref().is_some_and(|it| is_of_release(it, rule));
            let (source, path) = (*source, path.clone());
            let desired = Desired { object, role, source, path, contested: false, awaits_artifacts, hook_run: None };
            if is_hook { set.hooks.entry(source).or_default().push((id, desired)) } else { set.add(id, desired) }
        }
        set.skip_webhooks_without_backend(rules);
        if !set.objects.is_empty() {
            set.report_idle_selectors(rules);
            set.diagnostics.extend(set.images.report_unused(&used_images));
        }
        set
    }
}

/// Helm's hooks outside a chart are ordinary objects with a place in the order. `down` has hooks from no source.
fn is_of_release(hook: &Hook, source: Option<&SourceRule>) -> bool {
    source.is_none_or(|source| !source.observe && (source.is_chart || hook.tool == HookTool::ArgoCd))
}

fn role(id: &ResourceId, object: &Object, source: Option<&SourceRule>, rules: &Rules, catalog: &Catalog) -> Role {
    let any = |selectors: &[Selector]| selectors.iter().any(|s| s.matches(id, &object.shape.labels, catalog));
    let never_runs =
        |hook: &Hook| if is_of_release(hook, source) { hook.events.is_empty() } else { hook.side().is_none() };
    if object.declared.local_config {
        Role::Skipped(Reason::LocalConfig)
    } else if object.declared.hook.as_deref().is_some_and(never_runs) {
        Role::Skipped(Reason::HookNotRun)
    } else if any(&rules.skip) {
        Role::Skipped(Reason::SkippedByFlag)
    } else if source.is_some_and(|source| source.observe) || any(&rules.observe_only) {
        Role::Observed
    } else {
        Role::Applied
    }
}
