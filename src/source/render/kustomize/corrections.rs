//! Where kustomize has named another file than an object's name does, or the name tells none.

use std::collections::HashMap;

use serde_json::Value;

use super::{
    layers::Declaration,
    matching::{Matching, without_hash},
    wrapper::Told,
};
use crate::model::ResourceId;

/// They are kept from one build to the next.
#[derive(Default)]
pub struct Corrections {
    /// By ids without their hash, which changes with each edit of a generator's data.
    files: HashMap<ResourceId, Option<String>>,
    /// As they were when kustomize was asked.
    doubts: Vec<Value>,
    left_over: Vec<Declaration>,
}

impl Corrections {
    pub fn new(mut told: Told, doubts: Vec<Value>, matching: &Matching) -> Self {
        let mut files = HashMap::new();
        for (id, matched) in &matching.files {
            let told = told.remove(id);
            if matched.is_none() || told.is_some() && told != *matched {
                files.insert(key(id), told);
            }
        }
        Self { files, doubts, left_over: matching.left_over.clone() }
    }

    pub fn are_for(&self, doubts: &[Value]) -> bool {
        self.doubts == doubts
    }

    /// Whether kustomize would say the same again.
    pub fn hold_for(&self, doubts: &[Value], matching: &Matching) -> bool {
        self.are_for(doubts)
            && self.left_over == matching.left_over
            && matching.unmatched().all(|id| self.files.contains_key(&key(id)))
    }

    pub fn file_of(&self, id: &ResourceId) -> Option<String> {
        self.files.get(&key(id))?.clone()
    }
}

fn key(id: &ResourceId) -> ResourceId {
    id.sibling(id.kind().clone(), without_hash(id))
}
