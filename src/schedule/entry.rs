//! What the scheduler remembers about one node from one evaluation to the next.

use std::sync::Arc;

use super::{controls::Waiver, detail_source::Edit, fight::Fight};
use crate::{
    apply::Refusal,
    model::{Digest, GroupKind, Moment, Object, Resource, Verdict},
};

#[derive(Default)]
pub struct Entry {
    pub standing: Standing,
    pub resource: Option<Arc<Resource>>,
    /// When its verdict last showed progress.
    pub progressed: Moment,
    pub retry_state: Option<RetryState>,
    pub synced: Option<Synced>,
    pub fight: Option<Fight>,
    /// The uid and generation that were last seen ready, or that it had when first seen.
    pub settled: Option<(String, i64)>,
    /// When this run last set out to create it.
    pub created: Option<Moment>,
    /// Whether this run has written it.
    pub written: bool,
    pub edit: Option<Edit>,
    pub waiver: Option<Waiver>,
    /// The uid of the failed Job that the user asked to run again.
    pub rerun: Option<String>,
    /// For a part of a webhook: the kinds that have been written through it since its standing last changed.
    pub admitted: Vec<GroupKind>,
}

/// What dependents look at. When it changes, they try again at once.
#[derive(Clone, Default, PartialEq)]
pub struct Standing {
    /// Its current manifest is in the cluster. For what devapply does not write: it exists.
    pub applied: bool,
    pub ready: bool,
    pub failed: bool,
    /// It is skipped or unreadable, and so gates nothing.
    pub open: bool,
    /// A change of its own has yet to finish rolling out.
    pub rolling: bool,
    /// It has a replica that answers.
    pub serving: bool,
    /// Its uid and generation.
    pub incarnation: Option<(String, i64)>,
    /// That of its data, if it is a ConfigMap or a Secret.
    pub revision: Option<String>,
}

/// The last write's refusal. It binds only the intent that was refused.
pub struct RetryState {
    pub key: Digest,
    pub refusal: Refusal,
    pub retry: Retry,
    pub tries: u32,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Retry {
    At(Moment),
    /// When something that it depends on changes. For a denial, also once more than `landed` writes have landed.
    OnChange {
        landed: u64,
    },
    /// Only when its manifest changes.
    OnEdit,
}

/// The last time that the cluster was known to hold the intent.
pub struct Synced {
    pub key: Digest,
    /// While the live object keeps this footprint, there is nothing to decide.
    pub footprint: u64,
    pub object: Arc<Object>,
    pub warnings: Vec<String>,
}

impl Entry {
    /// Something that it depends on has changed, so a refused write is worth another try.
    pub fn nudge(&mut self) {
        if let Some(retry_state) = self.retry_state.as_mut().filter(|retry_state| retry_state.retry != Retry::OnEdit) {
            retry_state.retry = Retry::At(Moment::default());
            retry_state.tries = 0;
        }
    }

    pub fn verdict(&self) -> Option<&Verdict> {
        self.resource.as_ref().map(|resource| &resource.verdict)
    }
}
