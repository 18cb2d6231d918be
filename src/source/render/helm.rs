//! How a chart is rendered, and which files that reads.

use std::{ffi::OsString, fs, path::Path, sync::Arc};

use super::{inputs::Inputs, process::CommandLine};
use crate::{
    config::{Chart, layout},
    model::Object,
};

pub fn command_line(chart: &Chart, default_namespace: &str) -> CommandLine {
    let namespace = chart.namespace.as_deref().unwrap_or(default_namespace);
    let mut arguments: Vec<OsString> = vec!["template".into(), "--include-crds".into()];
    arguments.push(format!("--namespace={namespace}").into());
    arguments.extend(chart.values.iter().flat_map(|file| ["--values".into(), file.into()]));
    arguments.push("--".into());
    arguments.extend(chart.release.clone().or_else(|| name_of(&chart.location.absolute)).map(Into::into));
    arguments.push(chart.location.absolute.clone().into());
    ("helm".to_owned(), arguments)
}

fn name_of(chart: &Path) -> Option<String> {
    let text = fs::read_to_string(chart.join(layout::CHART)).ok()?;
    let description: serde_yaml::Value = serde_yaml::from_str(text.trim_start_matches('\u{feff}')).ok()?;
    Some(description["name"].as_str()?.to_lowercase().replace('_', "-"))
}

pub fn gather(chart: &Chart, inputs: &mut Inputs) {
    inputs.add_tree(&chart.location.absolute);
    let defaults = inputs.snapshot.files().filter(|file| file.ends_with("values.yaml"));
    let defaults: Vec<_> = defaults.map(Path::to_owned).collect();
    chart.values.iter().chain(&defaults).for_each(|file| inputs.add_confidential(file));
}

/// Does what `helm install` does and `helm template` does not. On a cluster-scoped object it is ignored later.
pub fn place_in_namespace(chart: &Chart, objects: &mut [Arc<Object>]) {
    let Some(namespace) = &chart.namespace else { return };
    for object in objects.iter_mut().filter_map(Arc::get_mut).filter(|object| object.namespace().is_none()) {
        object.move_to(namespace);
    }
}
