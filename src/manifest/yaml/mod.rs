//! One YAML document to a tree with positions, with the meaning that kubectl's go-yaml v2 gives it.

mod node;
mod parse;
mod scalar;

pub use self::{
    node::{Entry, Node},
    parse::{Failure, Fault, MAX_DEPTH, MAX_EXPANSION, RepeatedKey, parse},
};
