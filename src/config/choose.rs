//! Merges the PATHs of a run with the sources that `devapply.yaml` declares.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use super::{Location, Source, file::DeclaredSource};
use crate::model::SourceRule;

const STDIN: &str = "-";

struct Chosen {
    source: Source,
    observe: bool,
    /// The declared source that it is, or the innermost that it lies in.
    declared: Option<usize>,
}

/// Whether a PATH can be read only once, as standard input and `<(command)` can.
pub fn is_stream(path: &Path, cwd: &Path) -> bool {
    path == STDIN
        || path == "/dev/stdin"
        || path.starts_with("/dev/fd")
        || cwd.join(path).metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// The sources of a run and their rules, in the same order. With no `paths`, all that are declared.
pub fn sources(
    paths: &[PathBuf],
    observed: &[PathBuf],
    declared: &[DeclaredSource],
    cwd: &Path,
    root: &Path,
) -> (Vec<Source>, Vec<SourceRule>) {
    let places: Vec<_> = declared.iter().map(|source| Location::in_project(&source.path, cwd, root)).collect();
    let files = |location: Location, observe: bool| {
        let around = (0..places.len()).filter(|at| places[*at].way_to(&location).is_some());
        let innermost = around.max_by_key(|at| places[*at].from_root.iter().count());
        let observe = observe || innermost.is_some_and(|at| declared[at].observe);
        Chosen { source: Source::Files { location, except: Vec::new() }, observe, declared: innermost }
    };
    let typed = |path: &PathBuf, observe: bool| match path {
        _ if path == STDIN => Chosen { source: Source::Stdin, observe, declared: None },
        _ if is_stream(path, cwd) => Chosen { source: Source::Pipe(cwd.join(path)), observe, declared: None },
        _ => files(Location::typed(path, cwd, root), observe),
    };

    let mut chosen: Vec<_> = paths.iter().map(|path| typed(path, false)).collect();
    for (source, place) in declared.iter().zip(&places) {
        // A declared source inside a PATH is split off, so that it keeps its place in the order.
        let inside = |outer: &Chosen| outer.source.location().is_some_and(|outer| outer.way_to(place).is_some());
        if paths.is_empty() || source.observe || chosen[..paths.len()].iter().any(inside) {
            chosen.push(files(place.clone(), false));
        }
    }
    chosen.extend(observed.iter().map(|path| typed(path, true)));

    let chosen = without_repeats(chosen);
    let rule = |one: &Chosen| SourceRule {
        name: match one
            .declared
            .filter(|at| one.source.location().is_some_and(|own| own.way_to(&places[*at]).is_some()))
        {
            Some(at) => declared[at].name.clone(),
            None => one.source.shown(),
        },
        path: one.source.stored(),
        observe: one.observe,
        after: one.declared.map(|at| earlier(at, declared, &chosen)).unwrap_or_default(),
    };
    chosen.iter().map(|one| (without_inner(one, &chosen), rule(one))).unzip()
}

fn without_repeats(all: Vec<Chosen>) -> Vec<Chosen> {
    let same = |a: &Source, b: &Source| match (a.location(), b.location()) {
        (Some(a), Some(b)) => a.from_root == b.from_root,
        _ => a == b,
    };
    let mut kept: Vec<Chosen> = Vec::new();
    for one in all {
        match kept.iter_mut().find(|first| same(&first.source, &one.source)) {
            Some(first) => first.observe |= one.observe,
            None => kept.push(one),
        }
    }
    kept
}

/// Leaves each file to its innermost source, except that what is observed stays observed.
fn without_inner(outer: &Chosen, all: &[Chosen]) -> Source {
    let Some(location) = outer.source.location() else { return outer.source.clone() };
    let inner = all.iter().filter(|inner| inner.observe || !outer.observe);
    let ways = inner.filter_map(|inner| location.way_to(inner.source.location()?));
    let except = ways.filter(|way| !way.as_os_str().is_empty()).map(Path::to_owned).collect();
    Source::Files { location: location.clone(), except }
}

/// The chosen sources that a declared one waits for, also by way of those that this run leaves out.
fn earlier(later: usize, declared: &[DeclaredSource], chosen: &[Chosen]) -> Vec<usize> {
    let (mut seen, mut found) = (BTreeSet::new(), BTreeSet::new());
    let mut queue = declared[later].after.clone();
    while let Some(next) = queue.pop() {
        let parts: Vec<_> = (0..chosen.len()).filter(|at| chosen[*at].declared == Some(next)).collect();
        if seen.insert(next) && parts.is_empty() {
            queue.extend(&declared[next].after);
        }
        found.extend(parts);
    }
    found.into_iter().collect()
}
