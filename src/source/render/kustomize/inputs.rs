//! The files that building a kustomization reads.

use std::{fs, path::Path};

use serde::Deserialize;
use serde_yaml::Value;

use crate::{config::layout, source::render::inputs::Inputs};

/// The keys, at any depth, whose strings name files or other kustomizations.
const PATH_KEYS: [&str; 7] =
    ["resources", "bases", "components", "crds", "configurations", "patchesStrategicMerge", "patches"];
/// Those that name the settings of plugins, which name files in their turn.
const PLUGIN_KEYS: [&str; 3] = ["generators", "transformers", "validators"];
/// Those that name what a ConfigMap or a Secret is made of, as `path` or `key=path`.
const DATA_KEYS: [&str; 3] = ["files", "envs", "env"];
/// Those that name a patch or a replacement.
const PATCH_KEYS: [&str; 3] = ["path", "patches", "patchesStrategicMerge"];
/// Those that change what is in objects, and neither their names nor their origins.
const CONTENT_KEYS: [&str; 6] = ["images", "replicas", "labels", "commonLabels", "commonAnnotations", "literals"];

/// Adds what the kustomization in `folder` refers to, wherever that is. Remote bases are paths that do not exist.
pub fn gather(folder: &Path, inputs: &mut Inputs) {
    let Some(folder) = inputs.add(folder).filter(|real| real.is_dir()) else { return };
    for name in layout::KUSTOMIZATIONS {
        gather_settings(&folder.join(name), &folder, inputs);
    }
}

fn gather_settings(file: &Path, folder: &Path, inputs: &mut Inputs) {
    let Some(text) = inputs.add(file).and_then(|real| fs::read_to_string(real).ok()) else { return };
    let documents = serde_yaml::Deserializer::from_str(text.trim_start_matches('\u{feff}'));
    for document in documents.map_while(|document| Value::deserialize(document).ok()) {
        Walk { folder, inputs, in_secret: document["kind"] == "SecretGenerator" }.visit("", &document);
        inputs.snapshot.outline.push(without_content(&document));
        // kustomize itself writes the charts that have a repository.
        let home = folder.join(document["helmGlobals"]["chartHome"].as_str().unwrap_or("charts"));
        let charts = document["helmCharts"].as_sequence().into_iter().flatten().filter(|chart| chart["repo"].is_null());
        charts.filter_map(|chart| chart["name"].as_str()).for_each(|name| inputs.add_tree(&home.join(name)));
    }
}

fn without_content(settings: &Value) -> Value {
    let is_content = |key: &Value, value: &Value| {
        key.as_str().is_some_and(|key| CONTENT_KEYS.contains(&key))
            || key == "patch" && value.as_str().is_some_and(|patch| !may_change_origins(patch))
    };
    match settings {
        Value::Sequence(items) => items.iter().map(without_content).collect(),
        Value::Mapping(entries) => {
            let rest = entries.iter().filter(|(key, value)| !is_content(key, value));
            Value::Mapping(rest.map(|(key, value)| (key.clone(), without_content(value))).collect())
        }
        other => other.clone(),
    }
}

/// kustomize keeps an object's origin among its annotations, where a patch can replace it.
fn may_change_origins(patch: &str) -> bool {
    ["annotations", "/metadata", "$patch"].iter().any(|word| patch.contains(word))
}

struct Walk<'a> {
    folder: &'a Path,
    inputs: &'a mut Inputs,
    in_secret: bool,
}

impl Walk<'_> {
    fn visit(&mut self, key: &str, value: &Value) {
        match value {
            // Text of several lines is an inline patch.
            Value::String(text) if !text.contains('\n') => self.follow(key, text),
            Value::Sequence(items) => items.iter().for_each(|item| self.visit(key, item)),
            Value::Mapping(entries) => {
                let in_secret = self.in_secret || key == "secretGenerator";
                let mut inner = Walk { folder: self.folder, inputs: self.inputs, in_secret };
                entries.iter().for_each(|(key, value)| inner.visit(key.as_str().unwrap_or_default(), value));
            }
            _ => {}
        }
    }

    fn follow(&mut self, key: &str, text: &str) {
        let path = self.folder.join(text);
        if PATCH_KEYS.contains(&key) && path.is_file() {
            let patch = fs::read_to_string(&path).ok().filter(|patch| may_change_origins(patch));
            self.inputs.snapshot.outline.extend(patch.map(Value::from));
        }
        if DATA_KEYS.contains(&key) {
            let file = text.split_once('=').map_or(path, |(_, path)| self.folder.join(path));
            if self.in_secret { self.inputs.add_confidential(&file) } else { _ = self.inputs.add(&file) }
        } else if ["valuesFile", "additionalValuesFiles"].contains(&key) {
            self.inputs.add_confidential(&path);
        } else if PLUGIN_KEYS.contains(&key) && !path.is_dir() {
            gather_settings(&path, self.folder, self.inputs);
        } else if PLUGIN_KEYS.contains(&key) || PATH_KEYS.contains(&key) {
            gather(&path, self.inputs);
        } else if ["path", "paths", "targetFilePath"].contains(&key) && !path.is_dir() {
            self.inputs.add(&path);
        }
    }
}
