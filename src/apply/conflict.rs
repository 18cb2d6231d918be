//! What to do when another manager owns a field of the manifest.

use serde_json::Value;

use super::{Cause, Policy, Refusal, ServerError, managers};
use crate::{
    applyset::fields,
    model::{FieldPath, Manager, Reason},
    redact::Text,
};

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
///
/// At adoption nothing says that a manager still runs, so only an autoscaler keeps its field. Any other that does
/// run takes its field again, and then keeps it.
pub fn resolve_conflicts(error: &ServerError, body: &Value, policy: Policy, adopts: bool) -> Option<Resolution> {
    let mut conflicts = error.causes.iter().filter(|cause| rival(cause).is_some()).peekable();
    conflicts.peek()?;
    let mut ceded: Vec<(FieldPath, String)> = conflicts
        .filter_map(|cause| {
            let manager = rival(cause)?;
            let (path, whole) = FieldPath::follow(&cause.field, body);
            let scales = cause.field == ".spec.replicas" || cause.message.contains(" with subresource ");
            (whole && managers::keeps_fields(manager, policy) && (scales || !adopts))
                .then(|| (path, manager.to_owned()))
        })
        .collect();
    ceded.sort_by(|one, other| other.cmp(one));
    ceded.dedup_by(|one, other| one.0 == other.0);
    Some(Resolution { ceded })
}

/// Removes the conflicts over fields that their manager does not own in `object`. Returns whether those were all.
pub fn drop_settled_conflicts(error: &mut ServerError, body: &Value, object: &Value) -> bool {
    let (managers, had_causes) = (Manager::all(object), !error.causes.is_empty());
    error.causes.retain(|cause| {
        let Some(name) = rival(cause) else { return true };
        let (path, _) = FieldPath::follow(&cause.field, body);
        managers.iter().any(|manager| manager.name == name && fields::owns(body, &manager.fields(), &path))
    });
    had_causes && error.causes.is_empty()
}

fn rival(cause: &Cause) -> Option<&str> {
    cause.message.split('"').nth(1).filter(|_| cause.reason == "FieldManagerConflict")
}
