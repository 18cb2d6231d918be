//! Gives a chart its dependencies, in a copy.
//!
//! `helm dependency build` would write into the user's folder, need a `helm repo add` for each URL, and use the network
//! each time that a local subchart is saved.

use std::{
    collections::BTreeMap,
    fs, io,
    path::{Path, PathBuf},
};

use serde_yaml::Value;
use walkdir::WalkDir;

use super::{
    cache,
    program::{Failed, Helm},
};
use crate::{blocking::blocking, config::RemoteChart, source::render::inputs};

/// Deeper than this, charts must be depending on each other.
const MAX_DEPTH: usize = 10;

struct Dependency {
    name: String,
    version: Option<String>,
    repository: String,
    /// The version that the lock file has.
    locked: Option<String>,
}

/// A chart's description, such as its `Chart.yaml`. Helm reports one that is broken.
pub fn description(file: &Path) -> Value {
    let text = fs::read_to_string(file).unwrap_or_default();
    serde_yaml::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default()
}

/// The folders that its `file://` dependencies name, by their names.
pub fn local(chart: &Path) -> BTreeMap<String, PathBuf> {
    let folder = |it: Dependency| Some((it.name, chart.join(it.repository.strip_prefix("file://")?)));
    declared(chart).into_iter().filter_map(folder).collect()
}

/// Returns the chart to render: this one if it depends on nothing, and else its copy at `copy`.
pub async fn complete(helm: Helm<'_>, chart: &Path, copy: PathBuf) -> Result<PathBuf, Failed> {
    if declared(chart).is_empty() {
        return Ok(chart.to_owned());
    }
    let mut queue = vec![(chart.to_owned(), copy.clone(), 0)];
    while let Some((from, to, depth)) = queue.pop() {
        if depth > MAX_DEPTH {
            return Err(format!("its file:// dependencies go round in a circle, by way of {}", from.display()).into());
        }
        let (source, target, subcharts) = (from.clone(), to.clone(), to.join("charts"));
        blocking(move || copy_tree(&source, &target)).await?;
        fs::create_dir_all(&subcharts)?;
        for (name, folder) in local(&from) {
            // A chart that was published has the archive, and no longer the folder.
            if folder.is_dir() {
                remove(&subcharts, &name)?;
                queue.push((folder, subcharts.join(name), depth + 1));
            } else if vendored(&subcharts, &name).is_empty() {
                return Err(format!("its dependency {name} is not at {}", folder.display()).into());
            }
        }
        let stale = missing_or_stale(helm, &from).await?;
        stale.iter().try_for_each(|dependency| remove(&subcharts, &dependency.name))?;
        for dependency in stale {
            let archive = fetch(helm, &dependency).await?;
            fs::copy(&archive, subcharts.join(archive.file_name().unwrap_or_default()))?;
        }
    }
    Ok(copy)
}

/// Those that have a repository. Charts of API version 1 keep them in files of their own.
fn declared(chart: &Path) -> Vec<Dependency> {
    let entries = |files: [&str; 2]| {
        let lists = files.map(|file| description(&chart.join(file))["dependencies"].as_sequence().cloned());
        lists.into_iter().flatten().flatten().collect::<Vec<_>>()
    };
    let version = |entry: &Value| match &entry["version"] {
        Value::Number(number) => Some(number.to_string()),
        other => other.as_str().map(str::to_owned),
    };
    let locks = entries(["Chart.lock", "requirements.lock"]);
    let read = |(position, entry): (usize, &Value)| {
        let is_plain = |name: &&str| !name.contains(['/', '\\']) && !name.starts_with('.');
        // One chart may be there twice, in two versions.
        let lock = locks.get(position).into_iter().chain(&locks).find(|lock| lock["name"] == entry["name"]);
        Some(Dependency {
            name: entry["name"].as_str().filter(is_plain)?.to_owned(),
            repository: entry["repository"].as_str().filter(|it| !it.is_empty())?.to_owned(),
            version: version(entry),
            locked: lock.and_then(version),
        })
    };
    entries(["Chart.yaml", "requirements.yaml"]).iter().enumerate().filter_map(read).collect()
}

async fn missing_or_stale(helm: Helm<'_>, chart: &Path) -> Result<Vec<Dependency>, Failed> {
    let (mut remote, subcharts) = (declared(chart), chart.join("charts"));
    remote.retain(|it| !it.repository.starts_with("file://"));
    if remote.iter().all(|it| vendored(&subcharts, &it.name).is_empty()) {
        return Ok(remote);
    }
    // Only Helm knows whether a version meets a constraint.
    let table = helm.run(vec!["dependency".into(), "list".into(), chart.into()], Vec::new()).await?;
    let is_current = |it: &Dependency| {
        let rows = table.lines().filter(|row| row.split_whitespace().next() == Some(&it.name));
        let mut statuses = rows.filter_map(|row| row.split_whitespace().next_back());
        let is_locked =
            it.locked.as_ref().is_none_or(|version| subcharts.join(format!("{}-{version}.tgz", it.name)).exists());
        statuses.all(|status| status == "unpacked" || status == "ok" && is_locked)
    };
    remote.retain(|it| vendored(&subcharts, &it.name).is_empty() || !is_current(it));
    Ok(remote)
}

/// The locked version, unless the constraint has moved on from it.
async fn fetch(
    helm: Helm<'_>,
    Dependency { name, version, repository, locked }: &Dependency,
) -> Result<PathBuf, Failed> {
    let chart = |version| RemoteChart::in_repository(repository, name, version);
    let both = version.as_ref().zip(locked.as_ref()).filter(|(wanted, locked)| wanted != locked);
    if let Some(both) = both.map(|(wanted, locked)| format!("{wanted}, {locked}"))
        && let Ok(archive) = cache::fetch(helm, &RemoteChart { version: Some(both), ..chart(None) }).await
    {
        return Ok(archive);
    }
    cache::fetch(helm, &chart(version.as_deref())).await
}

/// The folder or the archives that hold the chart of this name.
fn vendored(subcharts: &Path, name: &str) -> Vec<PathBuf> {
    let is_it = |file: &str| {
        let version = file.strip_prefix(name).and_then(|rest| rest.strip_prefix('-')?.strip_suffix(".tgz"));
        file == name || version.is_some_and(|it| it.trim_start_matches('v').starts_with(|c: char| c.is_ascii_digit()))
    };
    let entries = fs::read_dir(subcharts).into_iter().flatten().flatten();
    entries.filter(|entry| is_it(&entry.file_name().to_string_lossy())).map(|entry| entry.path()).collect()
}

fn remove(subcharts: &Path, name: &str) -> io::Result<()> {
    vendored(subcharts, name)
        .iter()
        .try_for_each(|it| if it.is_dir() { fs::remove_dir_all(it) } else { fs::remove_file(it) })
}

fn copy_tree(from: &Path, to: &Path) -> io::Result<()> {
    for entry in WalkDir::new(from)
        .follow_links(true)
        .into_iter()
        .filter_entry(|it| it.depth() == 0 || inputs::counts(it.path()))
    {
        let entry = match entry {
            // An editor's lock is a link that leads nowhere.
            Err(error) if error.path().is_some_and(|path| !inputs::counts(path)) => continue,
            entry => entry?,
        };
        let target = to.join(entry.path().strip_prefix(from).unwrap_or(entry.path()));
        if entry.file_type().is_dir() { fs::create_dir_all(target)? } else { _ = fs::copy(entry.path(), target)? }
    }
    Ok(())
}
