//! The stored format: the set's names, its inventory, who is a member, and what protects one from deletion.

pub mod fields;
mod guard;
mod inventory;
mod set;
mod tier;

pub use self::{
    fields::first_dropped,
    guard::{Guard, Lifted, came_from, guard, guard_against_replacing, is_member},
    inventory::{Inventory, JobRun, Orphan},
    set::{Set, Writer},
    tier::Tier,
};
