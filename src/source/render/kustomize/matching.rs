//! Matches the objects that kustomize printed with those that the files declare.

use std::collections::HashMap;

use super::layers::Declaration;
use crate::model::{GroupKind, ResourceId, kinds};

/// kustomize ends the name of a generated ConfigMap or Secret with a dash and ten of these.
const HASH_DIGITS: &str = "2456789bcdfghkmt";
const HASH_LENGTH: usize = 10;

pub struct Matching {
    /// The printed objects in their order, each with the file that declares its name.
    pub files: Vec<(ResourceId, Option<String>)>,
    /// The declarations that no object was matched with.
    pub left_over: Vec<Declaration>,
}

/// What an object has in common with its declaration, from the most to the least.
#[derive(Clone, Copy)]
enum Likeness {
    Id,
    IdWithoutHash,
    /// kustomize gives a cluster-scoped object no namespace.
    Name,
}

impl Matching {
    pub fn of(printed: impl Iterator<Item = ResourceId>, declarations: Vec<Declaration>) -> Self {
        let mut matching = Self { files: printed.map(|id| (id, None)).collect(), left_over: declarations };
        for likeness in [Likeness::Id, Likeness::IdWithoutHash, Likeness::Name] {
            matching.settle(likeness);
        }
        matching
    }

    pub fn unmatched(&self) -> impl Iterator<Item = &ResourceId> {
        self.files.iter().filter(|(_, file)| file.is_none()).map(|(id, _)| id)
    }

    /// Objects that are alike are from one file if it alone declares such objects, and enough of them.
    fn settle(&mut self, likeness: Likeness) {
        let mut groups: HashMap<_, (Vec<usize>, Vec<usize>)> = HashMap::new();
        for (index, (id, _)) in self.files.iter().enumerate().filter(|(_, (_, file))| file.is_none()) {
            groups.entry(likeness.key(id)).or_default().0.push(index);
        }
        for (index, declaration) in self.left_over.iter().enumerate() {
            groups.entry(likeness.key(&declaration.id)).and_modify(|(_, declarations)| declarations.push(index));
        }
        let mut is_matched = vec![false; self.left_over.len()];
        for (objects, declarations) in Vec::from_iter(groups.into_values()) {
            let file = |index: &usize| &self.left_over[*index].file;
            if objects.len() <= declarations.len() && declarations.iter().all(|it| file(it) == file(&declarations[0])) {
                for (object, declaration) in objects.into_iter().zip(declarations) {
                    (self.files[object].1, is_matched[declaration]) = (Some(file(&declaration).clone()), true);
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
        }
    }
}

pub fn without_hash(id: &ResourceId) -> &str {
    let is_hash = |end: &str| end.len() == HASH_LENGTH && end.chars().all(|digit| HASH_DIGITS.contains(digit));
    match id.name().rsplit_once('-') {
        Some((start, end)) if is_hash(end) && (id.is(&kinds::CONFIG_MAP) || id.is(&kinds::SECRET)) => start,
        _ => id.name(),
    }
}
