//! One YAML document to a tree with positions, with the meaning that kubectl's go-yaml v2 gives it.

mod failure;
mod node;
mod parse;
mod repair;
mod scalar;
mod write;

pub use self::{
    failure::{Failure, Fault},
    node::{Entry, Node},
    parse::{MAX_ALIASED_VALUES, MAX_DEPTH, MAX_EXPANSION, MAX_VALUES, RepeatedKey, Size, parse},
    write::to_yaml,
};
