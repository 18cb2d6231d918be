//! What to do when another manager owns a field of the manifest.

use serde_json::Value;

use super::{Policy, Refusal, ServerError};
use crate::{
    applyset::MANAGER_PREFIX,
    model::{FieldPath, Reason},
    redact::Text,
};

/// Managers that stand for a person at a keyboard. The files win over them.
const PEOPLE: [&str; 7] = ["kubectl", "k9s", "lens", "headlamp", "dashboard", "node-fetch", "before-first-apply"];

pub fn is_person(manager: &str) -> bool {
    PEOPLE.iter().any(|name| manager.to_lowercase().starts_with(name))
}

/// Whether this manager is a controller or another tool, which would only take its field back. Another set's manager
/// is not: an object of another set is never written, so this one has been released.
pub fn keeps_fields(manager: &str, policy: Policy) -> bool {
    !is_person(manager) && !policy.force_conflicts && !manager.starts_with(MANAGER_PREFIX)
}

pub fn ceded(path: &FieldPath, manager: &str) -> Text {
    Text::own(format!("{path} is left to {manager}, which has taken it; --force-conflicts takes it back"))
}

pub struct Resolution {
    /// The fields to leave out before the write is forced, each with its manager, last field first.
    pub ceded: Vec<(FieldPath, String)>,
}

impl Resolution {
    pub fn warnings(&self) -> Vec<Text> {
        self.ceded.iter().rev().map(|(path, manager)| ceded(path, manager)).collect()
    }

    /// The failure for an edit to a field that is not ours to change.
    pub fn refusal(path: &FieldPath, manager: &str) -> Refusal {
        let message = format!("{path} was edited, but {manager} manages it");
        Refusal::failed(Reason::Conflict, message)
            .at(path.clone(), "remove the field, or take it with --force-conflicts")
    }
}

/// `None` if the error is not about field ownership.
pub fn resolve_conflicts(error: &ServerError, body: &Value, policy: Policy) -> Option<Resolution> {
    let mut conflicts = error.causes.iter().filter(|cause| cause.reason == "FieldManagerConflict").peekable();
    conflicts.peek()?;
    let mut ceded: Vec<(FieldPath, String)> = conflicts
        .filter_map(|cause| {
            let manager = cause.message.split('"').nth(1)?;
            let (path, whole) = FieldPath::follow(&cause.field, body);
            (whole && keeps_fields(manager, policy)).then(|| (path, manager.to_owned()))
        })
        .collect();
    ceded.sort_by(|one, other| other.cmp(one));
    ceded.dedup_by(|one, other| one.0 == other.0);
    Some(Resolution { ceded })
}
