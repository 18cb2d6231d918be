//! Desired and live to a decision, and the server's errors to classes.

mod conflict;
mod decision;
mod difference;
mod fields;
mod guard;
mod intent;
mod inventory;
mod migrate;
mod redact;
mod refusal;
mod rejection;
mod served;
mod set;
mod teardown;

pub use self::{
    conflict::{Resolution, resolve_conflicts},
    decision::{Decision, decide, drifted_by, footprint},
    difference::{difference, exported, masked},
    fields::{first_dropped, is_written_by},
    guard::{Guard, Lifted, came_from, guard, guard_against_replacing, is_member},
    intent::Intent,
    inventory::{Inventory, JobRun},
    migrate::{Heritage, fold_ownership},
    redact::Redactor,
    refusal::{Cause, Refusal, ServerError},
    served::unserved,
    set::{Set, Writer},
    teardown::Tier,
};
use crate::model::{Object, kinds};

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
