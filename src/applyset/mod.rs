//! The stored format: the set's names, its inventory, who is a member, and what protects one from deletion.

mod cascade;
pub mod fields;
mod guard;
mod inventory;
mod release;
mod set;
mod tier;

pub use self::{
    cascade::{Listed, cascades, holders},
    fields::first_dropped,
    guard::{Guard, Lifted, came_from, guard, guard_against_replacing, holds_others_data, is_member},
    inventory::{Inventory, JobRun, Orphan},
    release::{ReleaseRecord, StoredRelease},
    set::{Set, Writer},
    tier::Tier,
};
