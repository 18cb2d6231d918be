//! Sources to batches of objects, once or as they change.
//!
//! All files share one thread, so that what is saved together arrives together. Any other source has its own, so that
//! it cannot hold up the rest.

mod download;
mod follow;
mod ignores;
mod nested;
mod parse;
mod render;
mod scan;
mod stamp;
mod stream;
#[cfg(test)]
mod tests;
mod tree;

use std::thread;

use tokio::{sync::mpsc::UnboundedSender, task::JoinHandle};

use self::{download::Download, follow::Follower, parse::Format, render::Recipe, tree::Tree};
use crate::{
    config::{Project, Source},
    fswatch::{self, Watcher},
    model::Batch,
};

/// Watching ends, and renderers are killed, when this is dropped. Dropping never blocks.
#[derive(Default)]
#[must_use]
pub struct Guard {
    /// That of the files comes last.
    stops: Vec<fswatch::Stop>,
    tasks: Vec<Task>,
}

/// Aborted when dropped.
struct Task(JoinHandle<()>);

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Reads every source, and with `follow` goes on to send what changes. The channel closes when nothing more can come.
pub fn spawn(
    project: &Project,
    default_namespace: &str,
    follow: Option<fswatch::Options>,
    batches: UnboundedSender<Batch>,
) -> Guard {
    let (mut guard, mut trees) = (Guard::default(), Vec::new());
    let manifests = project.sources.iter().map(|source| (source, Format::Manifests));
    let artifacts = project.build_artifacts.iter().map(|source| (source, Format::BuildArtifacts));
    for (index, (source, format)) in manifests.chain(artifacts).enumerate() {
        let batches = batches.clone();
        match source.clone() {
            Source::Files { location, except } => trees.push(Tree::new(index, format, &project.root, location, except)),
            Source::Rendered { renderer, timeout } => {
                let (root, default_namespace) = (project.root.clone(), default_namespace.to_owned());
                let recipe = Recipe { source: index, renderer, timeout, root, default_namespace };
                match follow {
                    None => guard.run(recipe.render_once(batches)),
                    Some(options) => {
                        let follower = render::Follower::new(recipe, guard.watcher(options));
                        thread::spawn(move || follower.run(&batches));
                    }
                }
            }
            Source::Bundle { url, timeout, .. } => {
                let download = Download { source: index, stored: source.stored(), url, timeout };
                guard.run(download.run(follow.is_some(), batches));
            }
            source @ (Source::Stdin | Source::Pipe(_)) => {
                thread::spawn(move || _ = batches.send(stream::read(index, &source, format, follow.is_some())));
            }
        }
    }

    match (follow, project.sources.first()) {
        // Even with no files, there are the settings to watch.
        (Some(options), Some(first)) => {
            let follower = Follower::new(trees, first.stored(), project.settings_file.clone(), guard.watcher(options));
            thread::spawn(move || follower.run(&batches));
        }
        _ if trees.is_empty() => {}
        _ => _ = thread::spawn(move || _ = batches.send(read_once(trees))),
    }
    guard
}

impl Guard {
    fn run(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        self.tasks.push(Task(tokio::spawn(task)));
    }

    fn watcher(&mut self, options: fswatch::Options) -> Watcher {
        let (watcher, stop) = Watcher::new(options);
        self.stops.push(stop);
        watcher
    }
}

/// Takes files as they are, open or not: a script may well keep open the temporary file that it passes.
fn read_once(mut trees: Vec<Tree>) -> Batch {
    let mut findings = Vec::new();
    for tree in &mut trees {
        tree.scan();
        findings.extend(tree.losses());
        for file in tree.stale_files() {
            findings.extend(tree.read(file).map(|draft| tree.accept(draft)));
        }
    }
    Batch { updates: parse::all(findings), loaded: trees.iter().map(|tree| tree.source).collect() }
}
