//! The recent saves: what each wrote and deleted, and how it ended.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    sync::Arc,
};

use serde::Serialize;

use crate::{
    model::{Change, Moment, Packed, Reason, Resource, ResourceId, State},
    redact,
};

pub const SAVES_KEPT: usize = 50;
/// A switch of branches may change thousands of objects, and each diff keeps two manifests alive.
pub const DIFFS_KEPT: usize = 20;

/// The JSON of an entry of `/api/v1/saves`.
#[derive(Clone, Default, Serialize)]
pub struct Save {
    pub number: u64,
    pub at: Moment,
    pub files: BTreeSet<String>,
    pub outcome: Outcome,
    /// When the last of its resources settled.
    pub end: Option<Moment>,
    /// The timeline's run that it was part of.
    pub run: Option<u64>,
    pub written: BTreeSet<ResourceId>,
    pub deleted: BTreeSet<ResourceId>,
    /// What it has set going, and is not settled yet, each with its state.
    pub pending: BTreeMap<ResourceId, State>,
    /// A later save has taken one of its resources over, so its outcome stays as it was then.
    #[serde(skip)]
    is_overtaken: bool,
    #[serde(skip)]
    edits: BTreeMap<ResourceId, Edit>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    #[default]
    Pending,
    Ready,
    Failed,
    /// One of its files has an error.
    Broken,
    /// A later save changed a resource before that had settled.
    Superseded,
}

/// It holds Secrets as they are, so only [`Save::diffs`] may look inside.
#[derive(Clone)]
pub struct Edit {
    pub before: Option<Arc<Packed>>,
    pub after: Arc<Packed>,
}

#[derive(Default)]
pub struct Saves {
    /// Oldest first.
    all: VecDeque<Save>,
    /// The newest has yet to see the change that it led to.
    is_fresh: bool,
    /// The members that are on their way to being deleted.
    deleting: BTreeSet<ResourceId>,
}

impl Save {
    /// Masks Secrets. It can take a while for large manifests.
    pub fn diffs(&self) -> BTreeMap<ResourceId, String> {
        let diff = |Edit { before, after }: &Edit| {
            redact::difference(before.as_ref().map(|it| it.unpack()).as_ref(), Some(&after.unpack()))
        };
        self.edits.iter().map(|(id, edit)| (id.clone(), diff(edit))).collect()
    }

    fn conclude(&mut self, now: Moment) {
        if self.is_overtaken || self.outcome == Outcome::Broken {
            return;
        }
        self.outcome = match self.pending.values().any(|state| *state == State::Failed) {
            true => Outcome::Failed,
            false if self.pending.is_empty() => Outcome::Ready,
            false => Outcome::Pending,
        };
        if self.outcome == Outcome::Ready {
            self.end.get_or_insert(now);
        }
    }
}

impl Saves {
    /// Files that arrive before the next change are one save.
    pub fn begin(&mut self, files: Vec<String>, is_broken: bool, now: Moment) {
        if !std::mem::replace(&mut self.is_fresh, true) {
            let number = self.all.back().map_or(1, |last| last.number + 1);
            self.all.push_back(Save { number, at: now, ..Save::default() });
            self.all.drain(..self.all.len().saturating_sub(SAVES_KEPT));
        }
        let Some(save) = self.all.back_mut() else { return };
        save.files.extend(files);
        save.outcome = if is_broken { Outcome::Broken } else { save.outcome };
    }

    /// For a write that has landed. `edit` tells how it changed the manifest, if it did.
    pub fn note_write(&mut self, id: &ResourceId, edit: impl FnOnce() -> Option<Edit>) {
        let Some(save) = self.all.iter_mut().rfind(|save| save.pending.contains_key(id)) else { return };
        save.written.insert(id.clone());
        if save.edits.len() < DIFFS_KEPT && !save.edits.contains_key(id) {
            save.edits.extend(edit().map(|edit| (id.clone(), edit)));
        }
    }

    /// `run` is the number of the run that is under way.
    pub fn record(&mut self, change: &Change, run: Option<u64>, now: Moment) {
        let is_fresh = std::mem::take(&mut self.is_fresh);
        for resource in &change.resources {
            self.follow(resource, is_fresh);
        }
        for id in change.removed.iter().chain(change.external.iter().map(|it| &it.id)) {
            let was_deleted = self.deleting.remove(id);
            for save in &mut self.all {
                if save.pending.remove(id).is_some() && was_deleted {
                    save.deleted.insert(id.clone());
                }
            }
        }
        for save in self.all.iter_mut().filter(|save| save.end.is_none()) {
            save.run = save.run.or(run.filter(|_| !save.pending.is_empty()));
            save.conclude(now);
        }
    }

    fn follow(&mut self, resource: &Resource, is_fresh: bool) {
        let Resource { id, verdict, .. } = resource;
        let is_deleting = verdict.state == State::Deleting && verdict.reason != Reason::Releasing;
        if is_deleting {
            self.deleting.insert(id.clone())
        } else {
            self.deleting.remove(id)
        };

        let mut holder = self.all.iter().rposition(|save| save.pending.contains_key(id));
        if verdict.state.is_settled() {
            holder.inspect(|index| _ = self.all[*index].pending.remove(id));
            return;
        }
        // A later write follows from a save that is still under way, as the roll of what uses an edited ConfigMap does.
        let newest = self.all.len().checked_sub(1);
        let is_open = self.all.back().is_some_and(|save| save.outcome == Outcome::Pending);
        let is_write = matches!(verdict.state, State::Applying | State::Deleting) || verdict.reason == Reason::Paused;
        let is_its_file =
            || resource.source.as_ref().zip(self.all.back()).is_some_and(|(it, save)| save.files.contains(&it.file));
        let joins = match holder {
            Some(_) => is_fresh && is_write && is_its_file(),
            None => is_fresh && (is_write || is_its_file()) || is_open && is_write,
        };
        if joins && holder != newest {
            if let Some(earlier) = holder.map(|index| &mut self.all[index]) {
                earlier.pending.remove(id);
                earlier.outcome =
                    if earlier.outcome == Outcome::Pending { Outcome::Superseded } else { earlier.outcome };
                earlier.is_overtaken = true;
            }
            holder = newest;
        }
        if let Some(index) = holder {
            self.all[index].pending.insert(id.clone(), verdict.state);
        }
    }

    /// Newest first.
    pub fn all(&self) -> Vec<Save> {
        self.all.iter().rev().cloned().collect()
    }
}
