//! Desired and live to a decision, and the server's errors to classes.

mod conflict;
mod decision;
mod fields;
mod intent;
mod inventory;
mod redact;
mod refusal;
mod served;
mod set;

pub use self::{
    conflict::{Resolution, resolve_conflicts},
    decision::{Decision, decide, footprint},
    fields::first_dropped,
    intent::Intent,
    inventory::Inventory,
    redact::Redactor,
    refusal::{Cause, Refusal, ServerError},
    served::unserved,
    set::Set,
};

/// What the user allows a write to do.
#[derive(Clone, Copy, Debug, Default)]
pub struct Policy {
    pub force_conflicts: bool,
}
