//! Whether an object needs a write.

use std::{
    fmt,
    hash::{DefaultHasher, Hash, Hasher},
};

use super::{Intent, Policy, conflict};
use crate::{
    applyset::{Set, fields},
    model::{FieldPath, Live, Manager},
    redact::Text,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Decision {
    /// It is as intended, but for the fields that these warnings say others have taken.
    Keep(Vec<Text>),
    Write(Why),
    /// It must be gone before it can be created again.
    AwaitDeletion,
    /// Another set holds it.
    Leave {
        identical: bool,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub enum Why {
    Absent,
    NotAMember,
    Edited,
    Moved,
    Drifted(FieldPath),
    SecretDiffers,
}

impl fmt::Display for Why {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Absent => f.write_str("the set does not have it"),
            Self::NotAMember => f.write_str("it is not a member of the set"),
            Self::Edited => f.write_str("its manifest, an owner or the data that its pods use has changed"),
            Self::Moved => f.write_str("it has moved to another file"),
            Self::Drifted(path) => write!(f, "{path} was changed in the cluster"),
            Self::SecretDiffers => f.write_str("its values differ"),
        }
    }
}

/// Compares hashes and ownership. Values would show false drift: `0.5` comes back as `500m`.
pub fn decide(intent: &Intent, live: Option<&Live>, set: &Set, policy: Policy) -> Decision {
    let Some(live) = live else { return Decision::Write(Why::Absent) };
    if live.terminating {
        return Decision::AwaitDeletion;
    }
    let same_hash = live.stamp.hash == Some(intent.hash());
    if live.stamp.set.is_some() && !set.labels(live) && !fields::is_written_by(live, set) {
        return Decision::Leave { identical: same_hash && live.has_secret_values(&intent.object.body) };
    }
    let Some(own) = fields::own_entry(live, set).filter(|_| set.labels(live)) else {
        return Decision::Write(Why::NotAMember);
    };
    if !same_hash {
        return Decision::Write(Why::Edited);
    }
    if live.stamp.source.as_deref() != Some(&intent.path) {
        return Decision::Write(Why::Moved);
    }

    let mut manifest = intent.body(set, Some(live));
    let mut warnings = Vec::new();
    let lost = fields::uncovered(&manifest, &own.fields());
    for path in &lost {
        let mut others = live.managers.iter().filter(|manager| conflict::keeps_fields(&manager.name, policy));
        match others.find(|manager| fields::owns(&manifest, &manager.fields(), path)) {
            Some(manager) => warnings.push(conflict::ceded(path, &manager.name)),
            None => return Decision::Write(Why::Drifted(path.clone())),
        }
    }
    lost.iter().rev().for_each(|path| path.remove(&mut manifest));
    if live.has_secret_values(&manifest) { Decision::Keep(warnings) } else { Decision::Write(Why::SecretDiffers) }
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
