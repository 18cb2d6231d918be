//! The objects that a kustomization's files declare, under the names that its prefixes, suffixes and namespaces give them.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use serde_json::Value;

use crate::{
    config::{Location, layout},
    manifest,
    model::{GroupKind, Json, MAX_OBJECTS, ResourceId, kinds},
    source::parse::{self, Content, Finding},
};

/// Bases that each name the next one twice would otherwise never be done with.
const MAX_LAYERS: usize = 10_000;
const GENERATORS: [(&str, GroupKind); 2] =
    [("configMapGenerator", kinds::CONFIG_MAP), ("secretGenerator", kinds::SECRET)];
/// Only kustomize can tell which objects these make.
const PLUGINS: [&str; 3] = ["helmCharts", "helmChartInflationGenerator", "generators"];
/// These take no prefix and no suffix.
const FIXED_NAMES: [GroupKind; 3] = [kinds::CRD, kinds::API_SERVICE, kinds::NAMESPACE];

/// A kustomization with its bases and components.
pub struct Layers {
    location: Location,
    top: Option<Layer>,
    /// The places that give objects and cannot be read here: URLs, and kustomizations with plugins.
    pub unreadable: Vec<PathBuf>,
    count: usize,
}

struct Layer {
    /// It keeps every `..` and link on the way, as kustomize's own word for an origin does.
    file: PathBuf,
    settings: Value,
    resources: Vec<Resource>,
    components: Vec<Layer>,
}

enum Resource {
    File(PathBuf),
    Base(Layer),
}

#[derive(Clone, PartialEq)]
pub struct Declaration {
    pub id: ResourceId,
    pub file: String,
    /// A generator may replace it by any name that it has had.
    former_names: Vec<String>,
}

pub struct Declarations {
    pub all: Vec<Declaration>,
    /// No object can come from anywhere else.
    pub are_complete: bool,
}

impl Layers {
    /// Reads the kustomizations, and none of the manifests.
    pub fn read(location: Location) -> Self {
        let folder = location.absolute.canonicalize().unwrap_or_else(|_| location.absolute.clone());
        let mut layers = Self { location, top: None, unreadable: Vec::new(), count: 0 };
        layers.top = layers.layer(&folder, &[]);
        layers
    }

    /// `above` are the real paths of the kustomizations that have led here.
    fn layer(&mut self, folder: &Path, above: &[PathBuf]) -> Option<Layer> {
        let layer = self.try_layer(folder, above);
        self.unreadable.extend(layer.is_none().then(|| folder.to_owned()));
        layer
    }

    fn try_layer(&mut self, folder: &Path, above: &[PathBuf]) -> Option<Layer> {
        let file = layout::KUSTOMIZATIONS.iter().map(|name| folder.join(name)).find(|file| file.is_file())?;
        let real = folder.canonicalize().ok().filter(|real| !above.contains(real) && self.count < MAX_LAYERS)?;
        let settings = manifest::read_settings(fs::read(&file).ok()?).into_iter().next()?;
        self.count += 1;
        if PLUGINS.iter().any(|key| !settings[key].items().is_empty()) {
            self.unreadable.push(file.clone());
        }
        let above = [above, &[real]].concat();
        let paths = |key: &str| settings[key].items().iter().map(|entry| folder.join(entry.text()));
        let resource = |path: PathBuf| match path.is_file() {
            true => Some(Resource::File(path)),
            false => self.layer(&path, &above).map(Resource::Base),
        };
        let resources = paths("resources").chain(paths("bases")).filter_map(resource).collect();
        let components = paths("components").filter_map(|path| self.layer(&path, &above)).collect();
        Some(Layer { file, settings, resources, components })
    }

    pub fn declarations(self) -> Declarations {
        let mut declared = Declarations { all: Vec::new(), are_complete: self.unreadable.is_empty() };
        self.top.inspect(|top| declared.add_layer(top, 0, &self.location));
        declared
    }
}

impl Declarations {
    /// Takes kustomize's steps in its order. They act on the objects from `first` on, which for a component include its parent's.
    fn add_layer(&mut self, layer: &Layer, first: usize, location: &Location) {
        for resource in &layer.resources {
            match resource {
                Resource::File(file) => self.add_manifests(file, location),
                Resource::Base(base) => self.add_layer(base, self.all.len(), location),
            }
        }
        for (key, kind) in GENERATORS {
            for generator in layer.settings[key].items() {
                let id = ResourceId::new(kind.clone(), generator["namespace"].filled(), generator["name"].text());
                match generator["behavior"].text() {
                    "merge" => {}
                    "replace" => self.replace(&id, first, location.show_real(&layer.file)),
                    _ => self.add(id, location.show_real(&layer.file)),
                }
            }
        }
        layer.components.iter().for_each(|component| self.add_layer(component, first, location));
        self.all[first..].iter_mut().for_each(|declaration| declaration.rename(&layer.settings));
    }

    fn add_manifests(&mut self, file: &Path, location: &Location) {
        let bytes = File::open(file).and_then(parse::bytes_of);
        let (Ok(bytes), ..MAX_OBJECTS) = (bytes, self.all.len()) else { return self.are_complete = false };
        let shown = location.show_real(file);
        let update =
            Finding { source: 0, stored: String::new(), shown: shown.clone(), content: Content::Bytes(bytes) }.parse();
        // A patch may mend an object that is left out here for its mistakes.
        self.are_complete &= update.objects.is_some() && update.gap.is_none();
        for object in update.objects.unwrap_or(update.salvaged) {
            self.add(ResourceId::new(object.kind.clone(), object.namespace(), object.name()), shown.clone());
        }
    }

    fn add(&mut self, id: ResourceId, file: String) {
        self.all.push(Declaration { id, file, former_names: Vec::new() });
    }

    fn replace(&mut self, id: &ResourceId, first: usize, file: String) {
        let has_had_name = |it: &mut Declaration| {
            it.id.is(id.kind()) && (it.id.name() == id.name() || it.former_names.iter().any(|name| name == id.name()))
        };
        let namesakes: Vec<_> = self.all.extract_if(first.., has_had_name).collect();
        match <[_; 1]>::try_from(namesakes) {
            Ok([replaced]) => self.all.push(Declaration { file, ..replaced }),
            Err(_) => self.are_complete = false,
        }
    }
}

impl Declaration {
    fn rename(&mut self, settings: &Value) {
        let (id, namespace) = (&self.id, settings["namespace"].filled());
        let name = match namespace {
            Some(namespace) if id.is(&kinds::NAMESPACE) => namespace.to_owned(),
            _ if FIXED_NAMES.contains(id.kind()) => id.name().to_owned(),
            _ => [settings["namePrefix"].text(), id.name(), settings["nameSuffix"].text()].concat(),
        };
        self.former_names.extend((name != id.name()).then(|| id.name().to_owned()));
        self.id = ResourceId::new(id.kind().clone(), namespace.or(id.namespace()), &name);
    }
}
