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
mod workers;

use tokio::sync::mpsc::UnboundedSender;

pub use self::workers::Workers;
use self::{download::Download, follow::Follower, parse::Format, render::Recipe, tree::Tree};
use crate::{
    config::{Project, Source},
    fswatch,
    model::Batch,
};

/// Reads every source, and with `follow` goes on to send what changes. The channel closes when nothing more can come.
pub fn spawn(
    project: &Project,
    default_namespace: &str,
    follow: Option<fswatch::Options>,
    batches: UnboundedSender<Batch>,
) -> Workers {
    let (mut workers, mut trees) = (Workers::new(), Vec::new());
    let manifests = project.sources.iter().map(|source| (source, Format::Manifests));
    let artifacts = project.build_artifacts.iter().map(|source| (source, Format::BuildArtifacts));
    for (index, (source, format)) in manifests.chain(artifacts).enumerate() {
        let batches = batches.clone();
        match source.clone() {
            Source::Files { location, except } => trees.push(Tree::new(index, format, &project.root, location, except)),
            Source::Rendered { renderer, timeout } => {
                let (name, root, default_namespace) =
                    (renderer.shown(), project.root.clone(), default_namespace.to_owned());
                let recipe = Recipe { source: index, renderer, timeout, root, default_namespace };
                match follow {
                    None => workers.start_task(&name, recipe.render_once(batches)),
                    Some(options) => {
                        let follower = render::Follower::new(recipe, workers.watcher(options));
                        workers.start_thread(&name, move || follower.run(&batches));
                    }
                }
            }
            Source::Bundle { url, timeout, .. } => {
                let name = url.to_string();
                let download = Download { source: index, stored: source.stored(), url, timeout };
                workers.start_task(&name, download.run(follow.is_some(), batches));
            }
            source @ (Source::Stdin | Source::Pipe(_)) => {
                let read = move || _ = batches.send(stream::read(index, &source, format, follow.is_some()));
                workers.start_thread("a pipe", read);
            }
        }
    }

    match (follow, project.sources.first()) {
        // Even with no files, there are the settings to watch.
        (Some(options), Some(first)) => {
            let follower =
                Follower::new(trees, first.stored(), project.settings_file.clone(), workers.watcher(options));
            workers.start_thread("the files", move || follower.run(&batches));
        }
        _ if trees.is_empty() => {}
        _ => workers.start_thread("the files", move || _ = batches.send(read_once(trees))),
    }
    workers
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
