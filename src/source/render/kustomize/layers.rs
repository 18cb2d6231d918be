//! The objects that a kustomization's files declare, under the names that its prefixes, suffixes and namespaces give them.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::doubts;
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
/// These take no prefix and no suffix.
const FIXED_NAMES: [GroupKind; 3] = [kinds::CRD, kinds::API_SERVICE, kinds::NAMESPACE];

/// A kustomization with its bases and components.
pub struct Layers {
    location: Location,
    top: Option<Layer>,
    /// The settings that may make or rename objects unseen, and the bases that cannot be read here, such as URLs.
    pub doubts: Vec<Value>,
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

struct Declarations(Vec<Declaration>);

impl Layers {
    /// Reads the kustomizations, and none of the manifests.
    pub fn read(location: Location) -> Self {
        let folder = location.absolute.canonicalize().unwrap_or_else(|_| location.absolute.clone());
        let mut layers = Self { location, top: None, doubts: Vec::new(), count: 0 };
        layers.top = layers.layer(&folder, &[]);
        layers
    }

    /// `above` are the real paths of the kustomizations that have led here.
    fn layer(&mut self, folder: &Path, above: &[PathBuf]) -> Option<Layer> {
        let layer = self.try_layer(folder, above);
        self.doubts.extend(layer.is_none().then(|| folder.to_string_lossy().into()));
        layer
    }

    fn try_layer(&mut self, folder: &Path, above: &[PathBuf]) -> Option<Layer> {
        let file = layout::KUSTOMIZATIONS.iter().map(|name| folder.join(name)).find(|file| file.is_file())?;
        let real = folder.canonicalize().ok().filter(|real| !above.contains(real) && self.count < MAX_LAYERS)?;
        let settings = manifest::read_settings(fs::read(&file).ok()?).into_iter().next()?;
        self.count += 1;
        self.doubts.extend(doubts::of(&settings, &file));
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

    pub fn declarations(self) -> Vec<Declaration> {
        let mut declared = Declarations(Vec::new());
        self.top.inspect(|top| declared.add_layer(top, 0, &self.location));
        declared.0
    }
}

impl Declarations {
    /// Takes kustomize's steps in its order. They act on the objects from `first` on, which for a component include its parent's.
    fn add_layer(&mut self, layer: &Layer, first: usize, location: &Location) {
        for resource in &layer.resources {
            match resource {
                Resource::File(file) => self.add_manifests(file, location),
                Resource::Base(base) => self.add_layer(base, self.0.len(), location),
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
        self.0[first..].iter_mut().for_each(|declaration| declaration.rename(&layer.settings));
    }

    fn add_manifests(&mut self, file: &Path, location: &Location) {
        if self.0.len() >= MAX_OBJECTS {
            return;
        }
        let Ok(bytes) = File::open(file).and_then(parse::bytes_of) else { return };
        let shown = location.show_real(file);
        let update =
            Finding { source: 0, stored: String::new(), shown: shown.clone(), content: Content::Bytes(bytes) }.parse();
        for object in update.objects.unwrap_or(update.salvaged).iter().filter(|it| !it.declared.local_config) {
            self.add(ResourceId::new(object.kind.clone(), object.namespace(), object.name()), shown.clone());
        }
    }

    fn add(&mut self, id: ResourceId, file: String) {
        self.0.push(Declaration { id, file, former_names: Vec::new() });
    }

    fn replace(&mut self, id: &ResourceId, first: usize, file: String) {
        let has_had_name = |it: &mut Declaration| {
            it.id.is(id.kind()) && (it.id.name() == id.name() || it.former_names.iter().any(|name| name == id.name()))
        };
        let namesakes: Vec<_> = self.0.extract_if(first.., has_had_name).collect();
        // Several are left unmatched, and so kustomize is asked.
        if let Ok([replaced]) = <[_; 1]>::try_from(namesakes) {
            self.0.push(Declaration { file, ..replaced });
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
