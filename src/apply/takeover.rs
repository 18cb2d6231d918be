//! Moves field ownership to devapply's apply, so that a field which leaves the file leaves the object.

use serde_json::{Value, json};

use super::conflict::is_person;
use crate::{
    applyset::{MANAGER_PREFIX, Set},
    model::Json,
};

/// Whose fields to take.
#[derive(Clone, Copy, Debug)]
pub enum Takeover {
    /// Those of whatever applied this manifest before: kubectl, another set, or a plain patch of our own.
    Appliers,
    OwnPatches,
    People,
}

/// A merge patch that folds these managers' entries into ours, or `None` if the object has none of them.
pub fn fold_ownership(object: &Value, takeover: Takeover, set: &Set) -> Option<Value> {
    let is_own = |entry: &Value| entry["manager"] == set.manager && entry["operation"] == "Apply";
    let listed = |entry: &Value| {
        let (manager, applied) = (entry["manager"].text(), entry["operation"] == "Apply");
        let inherited = match takeover {
            Takeover::Appliers => {
                manager == "kubectl-client-side-apply"
                    || manager == "kubectl" && applied
                    || manager.starts_with(MANAGER_PREFIX)
            }
            Takeover::OwnPatches => manager == set.manager,
            Takeover::People => is_person(manager),
        };
        inherited && !is_own(entry) && entry["subresource"].is_null()
    };
    let entries = object["metadata"]["managedFields"].items();
    let mut own = entries.iter().find(|entry| listed(entry))?.clone();
    (own["manager"], own["operation"]) = (json!(set.manager), json!("Apply"));
    let (folded, mut kept): (Vec<&Value>, Vec<&Value>) =
        entries.iter().partition(|entry| listed(entry) || is_own(entry));
    folded.into_iter().for_each(|entry| unite(&mut own["fieldsV1"], &entry["fieldsV1"]));
    kept.push(&own);
    Some(json!({"metadata": {"resourceVersion": object["metadata"]["resourceVersion"], "managedFields": kept}}))
}

fn unite(fields: &mut Value, more: &Value) {
    let Some(fields) = fields.as_object_mut() else { return };
    for (key, child) in more.entries() {
        unite(fields.entry(key).or_insert_with(|| json!({})), child);
    }
}
