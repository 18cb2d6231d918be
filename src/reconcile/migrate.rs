//! Moves field ownership to devapply's apply, so that a field which leaves the file leaves the object.

use serde_json::{Value, json};

use super::Set;
use crate::model::Json;

/// The managers under which kubectl applies a manifest.
pub const KUBECTL_APPLY: [(&str, &str); 2] = [("kubectl-client-side-apply", "Update"), ("kubectl", "Apply")];

/// A merge patch that folds these managers' entries into ours, or `None` if the object has none of them.
pub fn fold_ownership(object: &Value, managers: &[(&str, &str)], set: &Set) -> Option<Value> {
    let is = |entry: &Value, (name, operation): (&str, &str)| {
        entry["manager"] == name && entry["operation"] == operation && entry["subresource"].is_null()
    };
    let listed = |entry: &Value| managers.iter().any(|manager| is(entry, *manager));
    let entries = object["metadata"]["managedFields"].items();
    let mut own = entries.iter().find(|entry| listed(entry))?.clone();
    (own["manager"], own["operation"]) = (json!(set.manager), json!("Apply"));
    let (folded, mut kept): (Vec<&Value>, Vec<&Value>) =
        entries.iter().partition(|entry| listed(entry) || is(entry, (&set.manager, "Apply")));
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
