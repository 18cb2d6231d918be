//! One object's write: whether it is needed, its steps, and what the server's answers mean.

mod conflict;
mod decision;
mod intent;
mod refusal;
mod rejection;
mod served;
mod takeover;

pub use self::{
    conflict::{Resolution, resolve_conflicts},
    decision::{Decision, decide, drifted_by, footprint},
    intent::Intent,
    refusal::{Cause, Refusal, ServerError},
    served::unserved,
    takeover::{Takeover, fold_ownership},
};
use crate::{
    applyset::Lifted,
    model::{Object, kinds},
};

/// What the user allows a write to do.
#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    pub force_conflicts: bool,
    /// Replace any object whose immutable fields have changed.
    pub recreate: bool,
    pub pruning: Pruning,
    pub lifted: Lifted,
}

impl Policy {
    /// Whether the user lets this object be replaced. A guard may still forbid it.
    pub fn replaces(self, object: &Object) -> bool {
        object.declared.recreate.unwrap_or(self.recreate || object.kind == kinds::JOB || object.kind == kinds::POD)
    }
}

/// What becomes of a member that has left the files.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Pruning {
    #[default]
    Off,
    /// It is shown as an orphan until the user confirms.
    OnRequest,
    On,
}
