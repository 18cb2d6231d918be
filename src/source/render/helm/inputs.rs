//! All that the user gives a chart to be rendered from.

use std::{fs, io, path::Path};

use super::dependencies;
use crate::{
    blocking::blocking,
    cluster::proxy,
    config::{Chart, ChartOrigin, Values},
    model::Digest,
    source::render::inputs::Inputs,
};

pub fn gather(chart: &Chart, inputs: &mut Inputs) {
    match &chart.origin {
        ChartOrigin::Local(location) => {
            let (mut folders, mut seen) = (vec![location.absolute.clone()], Vec::new());
            while let Some(folder) = folders.pop() {
                inputs.add_tree(&folder);
                if let Some(real) = folder.canonicalize().ok().filter(|real| !seen.contains(real)) {
                    folders.extend(dependencies::local(&real).into_values());
                    seen.push(real);
                }
            }
        }
        ChartOrigin::Remote(remote) => {
            let login = remote.repository.as_ref().and_then(|url| proxy::login(&url.parse().ok()?));
            inputs.confidential_text.extend(login.map(|(_, password)| format!("password: {password}")));
        }
    }
    let defaults = inputs.snapshot.files().filter(|file| file.ends_with("values.yaml"));
    defaults.map(Path::to_owned).collect::<Vec<_>>().iter().for_each(|file| inputs.add_confidential(file));
    for values in &chart.values {
        match values {
            Values::File(file) => inputs.add_confidential(file),
            Values::Inline(json) => inputs.confidential_text.push(json.clone()),
        }
    }
}

/// The same for every checkout of the project, wherever it lies.
pub async fn digest(chart: &Chart, root: &Path, default_namespace: &str) -> io::Result<Digest> {
    let (chart, root, default_namespace) = (chart.clone(), root.to_owned(), default_namespace.to_owned());
    blocking(move || {
        // Helm reports a file that cannot be read, if it needs it.
        let content = |file: &Path| fs::read(file).ok().map(|bytes| Digest::of_bytes(&bytes));
        let mut inputs = Inputs::default();
        gather(&chart, &mut inputs);
        let name = |file: &Path| {
            file.strip_prefix(&root).ok().or(file.file_name().map(Path::new)).map(|it| it.display().to_string())
        };
        let mut files: Vec<_> = inputs.snapshot.files().map(|file| (name(file), content(file))).collect();
        files.sort();
        let values = chart.values.iter().map(|values| match values {
            Values::File(file) => content(file),
            Values::Inline(json) => Some(Digest::of(json)),
        });
        let remote =
            if let ChartOrigin::Remote(it) = &chart.origin { Some((&it.reference, &it.version)) } else { None };
        Ok(Digest::of(&(files, values.collect::<Vec<_>>(), remote, default_namespace)))
    })
    .await
}
