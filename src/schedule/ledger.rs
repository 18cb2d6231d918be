//! Keeps the inventory ahead of the members, so that no crash can leave an object that nothing tracks.

use std::{collections::BTreeMap, sync::Arc};

use super::{
    Action, Goal, Link, Scheduler, Stale, WriteResult, backoff,
    entry::{Retry, RetryState},
    watches::WatchState,
};
use crate::{
    applyset::{Inventory, JobRun, Set},
    graph::{DesiredSet, Role},
    health::{self, Expectation},
    model::{Digest, GroupKind, Live, Moment, Reason, ResourceId, State, Verdict, kinds},
};

#[derive(Default)]
pub struct Ledger {
    /// What the cluster holds, and its version.
    stored: Inventory,
    version: Option<u64>,
    uid: String,
    /// The version at which the watch last reported the parent deleted.
    deleted_at: u64,
    /// Whether the parent has been seen since the current list began.
    listed: bool,
    /// The kinds and namespaces of the manifests.
    expected: Inventory,
    /// What this run has learned of short-lived Jobs. `None` clears a record.
    jobs: BTreeMap<ResourceId, Option<JobRun>>,
    save: Save,
    tries: u32,
}

#[derive(Default, PartialEq)]
enum Save {
    #[default]
    Idle,
    InFlight,
    /// With no time to retry at, it stands until the parent changes.
    Held(Verdict, Option<Moment>),
}

impl Ledger {
    pub fn reset(&mut self) {
        *self = Self { expected: std::mem::take(&mut self.expected), ..Self::default() };
    }

    pub fn expect(&mut self, desired: &DesiredSet, set: &Set) {
        self.expected = Inventory::default();
        desired.iter().filter(|(_, d)| d.role == Role::Applied).for_each(|(id, _)| self.expected.admit(id, set));
    }

    pub fn begin_list(&mut self) {
        self.listed = false;
    }

    /// Whether the list showed the parent.
    pub fn end_list(&self) -> bool {
        self.listed
    }

    /// The kinds that may have members.
    pub fn kinds(&self) -> impl Iterator<Item = &GroupKind> {
        self.stored.kinds.union(&self.expected.kinds)
    }

    pub fn namespaces<'a>(&'a self, set: &'a Set) -> impl Iterator<Item = &'a str> {
        self.stored.namespaces.union(&self.expected.namespaces).map(String::as_str).chain(set.parent.namespace())
    }

    pub fn has_run(&self, job: &ResourceId, hash: Digest) -> bool {
        self.jobs.get(job).map_or(self.stored.jobs.get(job), Option::as_ref).is_some_and(|run| run.hash == hash)
    }

    pub fn jobs(&self) -> impl Iterator<Item = (&ResourceId, &JobRun)> {
        self.stored.jobs.iter()
    }

    /// So that a Job which comes back to the files runs again.
    pub fn forget_job(&mut self, id: &ResourceId) {
        if self.stored.jobs.contains_key(id) || self.jobs.contains_key(id) {
            self.jobs.insert(id.clone(), None);
        }
    }

    /// Why `id` may not be written yet, if it may not.
    pub fn objection(&self, id: &ResourceId, set: &Set) -> Option<Verdict> {
        (!self.stored.covers(id, set)).then(|| match &self.save {
            Save::Held(verdict, _) => verdict.clone(),
            _ => Verdict::new(State::Applying, Reason::Queued, "queued"),
        })
    }

    pub fn is_stored(&self) -> bool {
        self.version.is_some()
    }

    pub fn is_saving(&self) -> bool {
        self.save == Save::InFlight
    }

    /// What keeps the parent from being written or deleted, if anything does.
    pub fn obstacle(&self) -> Option<&Verdict> {
        if let Save::Held(verdict, _) = &self.save { Some(verdict) } else { None }
    }

    /// The parent's uid and version, if it exists and a request for it may leave now.
    pub fn begin_deletion(&mut self, now: Moment) -> Option<(String, u64)> {
        let version = self.version.filter(|_| self.is_due(now))?;
        self.save = Save::InFlight;
        Some((self.uid.clone(), version))
    }

    pub fn end_deletion(&mut self) {
        *self = Self { deleted_at: self.version.map_or(self.deleted_at, |version| version + 1), ..Self::default() };
    }

    fn is_due(&self, now: Moment) -> bool {
        match self.save {
            Save::Idle => true,
            Save::InFlight => false,
            Save::Held(_, retry) => retry.is_some_and(|at| at <= now),
        }
    }

    fn target(&self) -> Inventory {
        let mut target = self.stored.clone();
        target.kinds.extend(self.expected.kinds.iter().cloned());
        target.namespaces.extend(self.expected.namespaces.iter().cloned());
        for (id, run) in &self.jobs {
            match run {
                Some(run) => target.jobs.insert(id.clone(), run.clone()),
                None => target.jobs.remove(id),
            };
        }
        target
    }
}

impl Scheduler {
    pub(super) fn keep_inventory(&mut self) {
        let target = self.ledger.target();
        // With no parent, `down` has nothing to keep.
        let needed = target != self.ledger.stored && (self.settings.goal != Goal::Down || self.ledger.is_stored());
        let may_write = self.link == Link::Up && self.settings.goal != Goal::Plan && !self.paused;
        if !needed || !may_write || !self.ledger.is_due(self.now) {
            return;
        }
        let home = self.home();
        let missing = self.live.get(&home).is_none_or(|live| live.terminating);
        if missing && self.watches.sight_of(&home) == Some(&WatchState::Synced) {
            let verdict = Verdict::waiting(Reason::InventoryNotWritten, format!("{} does not exist yet", home.prose()));
            // Already due, so every pass looks for the namespace again.
            return self.hold_inventory(verdict, Some(Moment::default()));
        }
        self.ledger.save = Save::InFlight;
        self.doubt_if_listing(&self.settings.set.parent.clone());
        self.actions.push(Action::WriteInventory { inventory: target, version: self.ledger.version });
    }

    /// The Namespace of the parent, which alone may be written before it.
    pub(super) fn home(&self) -> ResourceId {
        ResourceId::new(kinds::NAMESPACE, None, self.settings.set.parent.namespace().unwrap_or_default())
    }

    fn hold_inventory(&mut self, mut verdict: Verdict, retry: Option<Moment>) {
        verdict.message =
            format!("cannot write the inventory, {}: {}", self.settings.set.parent.prose(), verdict.message);
        verdict.reason = Reason::InventoryNotWritten;
        let held = Save::Held(verdict, retry);
        if self.ledger.save != held {
            self.ledger.save = held;
            self.board.review_diagnostics();
            self.touch_all();
        }
    }

    pub(super) fn on_inventory_written(&mut self, outcome: WriteResult) {
        self.ledger.save = Save::Idle;
        match outcome {
            WriteResult::Applied { live, .. } | WriteResult::Found(live) => {
                self.ledger.tries = 0;
                self.on_parent(Some(live));
            }
            WriteResult::Refused(refusal) => {
                let retry = refusal.is_transient().then(|| self.now + backoff::delay(self.ledger.tries));
                self.ledger.tries += 1;
                self.timers.extend(retry.map(|at| (at, None)));
                self.hold_inventory(refusal.verdict, retry);
            }
        }
    }

    pub(super) fn on_parent(&mut self, parent: Option<Arc<Live>>) {
        let version = parent.as_ref().map(|live| live.version);
        // The answer to a write may arrive after the watch has seen the parent come and go.
        if version.is_some_and(|version| version < self.ledger.deleted_at) {
            return;
        }
        self.ledger.listed |= parent.is_some();
        if version.is_some() && version < self.ledger.version {
            return;
        }
        self.ledger.version = version;
        self.ledger.uid = parent.as_ref().map(|live| live.uid.clone()).unwrap_or_default();
        if matches!(self.ledger.save, Save::Held(..)) {
            self.ledger.save = Save::Idle;
        }
        let stored =
            parent.map_or(Ok(Inventory::default()), |live| Inventory::read(&live.body)).unwrap_or_else(|why| {
                self.hold_inventory(Verdict::failed(Reason::InventoryNotWritten, why), None);
                Inventory::default()
            });
        if (&stored.kinds, &stored.namespaces) != (&self.ledger.stored.kinds, &self.ledger.stored.namespaces) {
            self.invalidate(Stale::Watches);
            self.touch_all();
        }
        self.ledger.stored = stored;
    }

    pub(super) fn on_parent_deleted(&mut self, last: &Live) {
        self.ledger.deleted_at = last.version;
        // Unless it has been made again since.
        if self.ledger.version <= Some(last.version) {
            self.on_parent(None);
        }
    }

    /// A Job with a TTL may come and go between two evaluations, so its fate is noted as each state arrives.
    pub(super) fn on_job(&mut self, id: &ResourceId, job: &Live, gone: bool) {
        let short_lived = id.is(&kinds::JOB) && !job.body["spec"]["ttlSecondsAfterFinished"].is_null();
        let Some(hash) = job.stamp.hash.filter(|_| short_lived && self.settings.set.labels(job)) else { return };
        let verdict = health::outcome(id.kind(), job, Expectation::default());
        let counts = verdict.state == State::Ready || verdict.state != State::Failed && !gone;
        self.ledger
            .jobs
            .insert(id.clone(), counts.then(|| JobRun { hash, path: job.stamp.source.clone().unwrap_or_default() }));

        // Without this it would be created again the moment that it vanished, and fail for ever.
        let intent =
            self.desired.get(id).map(|desired| self.intent(id, desired)).filter(|intent| intent.hash() == hash);
        let index = self.graph.index(id).filter(|index| self.entries[*index].rerun.as_ref() != Some(&job.uid));
        if let Some((intent, index)) = intent.zip(index).filter(|_| verdict.state == State::Failed) {
            let refusal = verdict.into();
            self.entries[index].retry_state =
                Some(RetryState { key: intent.key(), refusal, retry: Retry::OnEdit, tries: 0 });
        }
    }
}
