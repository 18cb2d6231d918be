//! Matches the objects that kustomize printed with those that the files declare.

use std::collections::HashMap;

use super::layers::{Declaration, Declarations};
use crate::model::{GroupKind, ResourceId, kinds};

/// kustomize ends the name of a generated ConfigMap or Secret with a dash and ten of these.
const HASH_DIGITS: &str = "2456789bcdfghkmt";
const HASH_LENGTH: usize = 10;

pub struct Matching {
    /// Of each printed object, where it is certain.
    pub files: Vec<Option<String>>,
    /// The declarations that no object was matched with.
    pub left_over: Vec<Declaration>,
}

/// What an object has in common with its declaration, from the most to the least.
#[derive(Clone, Copy, PartialEq)]
enum Likeness {
    Id,
    IdWithoutHash,
    /// kustomize gives a cluster-scoped object no namespace, and a patch may give another.
    Name,
    /// A patch has renamed it.
    Kind,
}

impl Matching {
    pub fn of(printed: &[ResourceId], Declarations { all, are_complete }: Declarations) -> Self {
        let mut matching = Self { files: vec![None; printed.len()], left_over: all };
        let all = [Likeness::Id, Likeness::IdWithoutHash, Likeness::Name];
        for likeness in all.into_iter().chain(are_complete.then_some(Likeness::Kind)) {
            matching.settle(printed, likeness);
        }
        matching
    }

    /// Objects that are alike are from one file if it alone declares such objects, and enough of them.
    fn settle(&mut self, printed: &[ResourceId], likeness: Likeness) {
        let mut groups: HashMap<_, (Vec<usize>, Vec<usize>)> = HashMap::new();
        for (index, id) in printed.iter().enumerate().filter(|(index, _)| self.files[*index].is_none()) {
            groups.entry(likeness.key(id)).or_default().0.push(index);
        }
        for (index, declaration) in self.left_over.iter().enumerate() {
            groups.entry(likeness.key(&declaration.id)).and_modify(|(_, declarations)| declarations.push(index));
        }
        let mut is_matched = vec![false; self.left_over.len()];
        for (objects, declarations) in groups.into_values() {
            let file = |index: &usize| &self.left_over[*index].file;
            if objects.len() <= declarations.len() && declarations.iter().all(|it| file(it) == file(&declarations[0])) {
                for (object, declaration) in objects.into_iter().zip(declarations) {
                    (self.files[object], is_matched[declaration]) = (Some(file(&declaration).clone()), true);
                }
            }
        }
        let mut is_matched = is_matched.into_iter();
        self.left_over.retain(|_| is_matched.next() == Some(false));
    }
}

impl Likeness {
    fn key(self, id: &ResourceId) -> (&GroupKind, Option<&str>, &str) {
        match self {
            Self::Id => (id.kind(), id.namespace(), id.name()),
            Self::IdWithoutHash => (id.kind(), id.namespace(), without_hash(id)),
            Self::Name => (id.kind(), None, without_hash(id)),
            Self::Kind => (id.kind(), None, ""),
        }
    }
}

fn without_hash(id: &ResourceId) -> &str {
    let is_hash = |end: &str| end.len() == HASH_LENGTH && end.chars().all(|digit| HASH_DIGITS.contains(digit));
    match id.name().rsplit_once('-') {
        Some((start, end)) if is_hash(end) && (id.is(&kinds::CONFIG_MAP) || id.is(&kinds::SECRET)) => start,
        _ => id.name(),
    }
}
