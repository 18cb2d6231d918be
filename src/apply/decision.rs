//! Whether an object needs a write.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Intent, Policy, conflict};
use crate::{
    applyset::{Set, fields},
    model::{Live, Manager},
};

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    /// It is as intended, but for the fields that these warnings say others have taken.
    Keep(Vec<String>),
    Write,
    /// It must be gone before it can be created again.
    AwaitDeletion,
    /// Another set holds it.
    Leave {
        identical: bool,
    },
}

/// Compares hashes and ownership. Values would show false drift: `0.5` comes back as `500m`.
pub fn decide(intent: &Intent, live: Option<&Live>, set: &Set, policy: Policy) -> Decision {
    let Some(live) = live else { return Decision::Write };
    if live.terminating {
        return Decision::AwaitDeletion;
    }
    let same_hash = live.stamp.hash == Some(intent.hash());
    if live.stamp.set.is_some() && !set.labels(live) && !fields::is_written_by(live, set) {
        return Decision::Leave { identical: same_hash && live.has_secret_values(&intent.object.body) };
    }
    let current = same_hash && set.labels(live) && live.stamp.source.as_deref() == Some(&intent.path);
    let Some(own) = fields::own_entry(live, set).filter(|_| current) else { return Decision::Write };

    let mut manifest = intent.body(set, Some(live));
    let mut warnings = Vec::new();
    let lost = fields::uncovered(&manifest, &own.fields());
    for path in &lost {
        let mut others = live.managers.iter().filter(|manager| conflict::keeps_fields(&manager.name, policy));
        match others.find(|manager| fields::owns(&manifest, &manager.fields(), path)) {
            Some(manager) => warnings.push(conflict::ceded(path, &manager.name)),
            None => return Decision::Write,
        }
    }
    lost.iter().rev().for_each(|path| path.remove(&mut manifest));
    if live.has_secret_values(&manifest) { Decision::Keep(warnings) } else { Decision::Write }
}

/// The manager that holds a field which was ours. One who only removed a field leaves no name.
pub fn drifted_by<'a>(intent: &Intent, live: &'a Live, set: &Set) -> &'a str {
    let manifest = intent.body(set, Some(live));
    let lost = fields::uncovered(&manifest, &fields::own_entry(live, set).map(Manager::fields).unwrap_or_default());
    let took = |manager: &&Manager| lost.iter().any(|path| fields::owns(&manifest, &manager.fields(), path));
    live.managers.iter().rfind(took).map_or("another writer", |manager| &manager.name)
}

/// Changes whenever anything that [`decide`] reads of the live object does, short of who took a lost field.
pub fn footprint(live: &Live, set: &Set) -> u64 {
    let mut hasher = DefaultHasher::new();
    (&live.uid, live.terminating, &live.stamp, &live.secret, fields::own_entry(live, set)).hash(&mut hasher);
    hasher.finish()
}
