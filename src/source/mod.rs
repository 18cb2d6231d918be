//! Sources to batches of objects, once or as they change.
//!
//! All files share one thread, so that what is saved together arrives together. Any other source has its own, so that
//! it cannot hold up the rest.

mod follow;
mod ignores;
mod parse;
mod scan;
mod stamp;
mod stream;
#[cfg(test)]
mod tests;
mod tree;

use std::thread;

use tokio::sync::mpsc::UnboundedSender;

use self::{follow::Follower, tree::Tree};
use crate::{
    config::{Project, Source},
    model::Batch,
    watch::{self, Watcher},
};

/// Watching ends when this is dropped. Dropping never blocks.
#[must_use]
pub struct Guard {
    _stop: Option<watch::Stop>,
}

/// Reads every source, and with `follow` goes on to send what changes. The channel closes when nothing more can come.
pub fn spawn(project: &Project, follow: Option<watch::Options>, batches: UnboundedSender<Batch>) -> Guard {
    let mut trees = Vec::new();
    for (index, source) in project.sources.iter().cloned().enumerate() {
        match source {
            Source::Files { location, except } => trees.push(Tree::new(index, &project.root, location, except)),
            Source::Stdin | Source::Pipe(_) => {
                let batches = batches.clone();
                thread::spawn(move || _ = batches.send(stream::read(index, &source, follow.is_some())));
            }
        }
    }

    let stop = match follow {
        _ if trees.is_empty() => None,
        None => {
            thread::spawn(move || _ = batches.send(read_once(trees)));
            None
        }
        Some(options) => {
            let (watcher, stop) = Watcher::new(options);
            let follower = Follower::new(trees, project.settings_file.clone(), watcher);
            thread::spawn(move || follower.run(&batches));
            Some(stop)
        }
    };
    Guard { _stop: stop }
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
