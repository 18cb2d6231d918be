//! What could not be checked, gathered into one note.

use std::collections::BTreeMap;

use crate::model::{Diagnostic, ResourceId, count};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    Offline,
    Kind,
    Crd,
    Namespace,
    Prerequisite,
    Webhook,
    Rights,
    Unanswered,
}

impl Gap {
    fn because(self) -> &'static str {
        match self {
            Self::Offline => "no schema offline",
            Self::Kind => "kind not served",
            Self::Crd => "checked against the CRD's schema alone",
            Self::Namespace => "namespace not created yet",
            Self::Prerequisite => "needs what is not applied yet",
            Self::Webhook => "a webhook cannot be called",
            Self::Rights => "you may not write it",
            Self::Unanswered => "the server cannot judge it yet",
        }
    }
}

#[derive(Default)]
pub struct Gaps(BTreeMap<Gap, Vec<ResourceId>>);

impl Gaps {
    pub fn add(&mut self, gap: Gap, id: &ResourceId) {
        self.0.entry(gap).or_default().push(id.clone());
    }

    pub fn note(&self) -> Option<Diagnostic> {
        let describe = |(gap, ids): (&Gap, &Vec<ResourceId>)| {
            let (first, others) = ids.split_first()?;
            let others =
                if others.is_empty() { String::new() } else { format!(" and {}", count(others.len(), "other")) };
            Some(format!("{}{others} ({})", first.prose(), gap.because()))
        };
        let parts: Vec<String> = self.0.iter().filter_map(describe).collect();
        (!parts.is_empty()).then(|| Diagnostic::note(format!("not fully checked: {}", parts.join("; "))))
    }
}
