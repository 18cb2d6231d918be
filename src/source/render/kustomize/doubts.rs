//! What in a kustomization keeps an object's name from telling its file.

use std::{fs, path::Path};

use serde_json::{Value, json};

use crate::{manifest, model::Json};

/// Only kustomize can tell what these make, or what they rename.
const PLUGINS: [&str; 4] = ["helmCharts", "helmChartInflationGenerator", "generators", "transformers"];
/// The paths of a JSON patch that lead to an object's kind, name or namespace.
const RENAMING_PATHS: [&str; 2] = ["/kind", "/metadata/name"];

/// The settings themselves, so that a change of one can be told. `file` is the kustomization.
pub fn of(settings: &Value, file: &Path) -> Vec<Value> {
    let named_file = |entry: &Value| fs::read(file.with_file_name("").join(entry["path"].filled()?)).ok();
    let mut doubts = Vec::new();
    for plugin in PLUGINS.iter().flat_map(|key| settings[key].items()) {
        // A chart's values often change, and never move its objects to another file.
        doubts.push(json!([file.to_string_lossy(), plugin.get("name").unwrap_or(plugin)]));
    }
    for patch in ["patches", "patchesJson6902"].iter().flat_map(|key| settings[key].items()) {
        let bytes = named_file(patch).unwrap_or_else(|| patch["patch"].text().into());
        let text = String::from_utf8_lossy(&bytes);
        let is_allowed = ["allowNameChange", "allowKindChange"].iter().any(|option| patch["options"][option] == true);
        if is_allowed || RENAMING_PATHS.iter().any(|path| text.contains(path)) {
            doubts.push(json!([patch["target"], text]));
        }
    }
    for entry in settings["replacements"].items() {
        for document in named_file(entry).map_or_else(|| vec![entry.clone()], manifest::read_settings) {
            let replacements = document.as_array().cloned().unwrap_or_else(|| vec![document]);
            doubts.extend(replacements.into_iter().filter(renames));
        }
    }
    doubts
}

fn renames(replacement: &Value) -> bool {
    let is_renaming =
        |path: &Value| ["kind", "metadata.name", "metadata.namespace"].contains(&path.text().trim_start_matches('.'));
    // A target with no path has its name replaced.
    let renames = |target: &Value| {
        target["fieldPaths"].items().is_empty() || target["fieldPaths"].items().iter().any(is_renaming)
    };
    replacement["targets"].items().iter().any(renames)
}
