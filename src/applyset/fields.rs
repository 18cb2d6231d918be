//! Which fields of a manifest a manager owns, by `managedFields`.

use serde_json::Value;

use super::Set;
use crate::model::{FieldPath, Json, Live, Manager, Step};

pub fn own_entry<'a>(live: &'a Live, set: &Set) -> Option<&'a Manager> {
    live.managers.iter().find(|manager| manager.applied && manager.name == set.manager)
}

pub fn is_written_by(live: &Live, set: &Set) -> bool {
    own_entry(live, set).is_some()
}

/// The fields that `manifest` sets and that `owned` does not cover.
pub fn uncovered(manifest: &Value, owned: &Value) -> Vec<FieldPath> {
    let mut found = Vec::new();
    collect(manifest, owned, &mut FieldPath::default(), &mut found);
    found
}

fn collect(value: &Value, owned: &Value, path: &mut FieldPath, found: &mut Vec<FieldPath>) {
    // A node with no children is a scalar, or a map or list that is owned as a whole.
    if owned.as_object().is_some_and(serde_json::Map::is_empty) {
        return;
    }
    let keys = value.entries().map(|(key, child)| (Step::Key(key.clone()), child));
    let items = value.items().iter().enumerate().map(|(index, child)| (Step::Index(index), child));
    for (step, child) in keys.chain(items).filter(|(_, child)| !is_blank(child)) {
        let node = descend(owned, &step, child);
        path.0.push(step);
        match node {
            _ if is_identity(path) => {}
            Some(node) => collect(child, node, path, found),
            // Another manager may own single keys of a map, so name each.
            None if child.is_object() => collect(child, &Value::Null, path, found),
            None => found.push(path.clone()),
        }
        path.0.pop();
    }
}

/// Whether `owned` holds the field at `path` of `manifest`.
pub fn owns(manifest: &Value, owned: &Value, path: &FieldPath) -> bool {
    let walked = path.0.iter().try_fold((manifest, owned), |(value, owned), step| {
        if owned.as_object().is_some_and(serde_json::Map::is_empty) {
            return Some((value, owned));
        }
        let child = step.get(value)?;
        Some((child, descend(owned, step, child)?))
    });
    owned.entries().next().is_some() && walked.is_some()
}

fn descend<'a>(owned: &'a Value, step: &Step, child: &Value) -> Option<&'a Value> {
    let Step::Key(key) = step else {
        return owned.entries().find(|(name, _)| selects(name, child)).map(|(_, node)| node);
    };
    owned.get(format!("f:{key}"))
}

/// Whether a name in `fieldsV1`, such as `k:{"name":"web"}`, stands for this item of a list.
pub fn selects(name: &str, item: &Value) -> bool {
    let parse = |prefix| serde_json::from_str::<Value>(name.strip_prefix(prefix)?).ok();
    // A key that the item lacks was defaulted, as a port's protocol is.
    let has_keys = |keys: Value| keys.entries().all(|(key, value)| item.get(key).is_none_or(|own| own == value));
    parse("k:").is_some_and(has_keys) || parse("v:").as_ref() == Some(item)
}

/// The server records no owner for these.
fn is_identity(path: &FieldPath) -> bool {
    match path.0.as_slice() {
        [Step::Key(key)] => key == "apiVersion" || key == "kind",
        [Step::Key(parent), Step::Key(key)] => parent == "metadata" && (key == "name" || key == "namespace"),
        _ => false,
    }
}

fn is_blank(value: &Value) -> bool {
    value.is_null()
        || value.as_array().is_some_and(Vec::is_empty)
        || value.as_object().is_some_and(|map| map.is_empty())
}

/// The first field of `sent` that is missing from what the server made of it.
pub fn first_dropped(sent: &Value, stored: &Value) -> Option<FieldPath> {
    let keys = sent.entries().map(|(key, child)| (Step::Key(key.clone()), child));
    // Lists that others add to, or that admission reorders, cannot be compared by position.
    let comparable = if sent.items().len() == stored.items().len() { sent.items() } else { &[] };
    let items = comparable.iter().enumerate().map(|(index, child)| (Step::Index(index), child));
    keys.chain(items).filter(|(_, child)| !is_zero(child)).find_map(|(step, child)| {
        let below = step.get(stored).map_or(Some(FieldPath::default()), |kept| first_dropped(child, kept))?;
        Some(FieldPath(vec![step]).join(&below))
    })
}

/// Go leaves these out when it writes an object, although it kept them.
fn is_zero(value: &Value) -> bool {
    match value {
        Value::Object(map) => map.values().all(is_zero),
        _ => is_blank(value) || *value == false || *value == 0 || *value == "",
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn coverage_follows_keyed_lists_sets_and_atomic_values() {
        let manifest = json!({
            "apiVersion": "v1", "metadata": {"name": "a", "labels": {}, "finalizers": ["x", "y"]},
            "spec": {"replicas": 2, "selector": {"a": "b"}, "ports": [{"port": 80, "name": "web"}, {"port": 81}]},
        });
        let owned = json!({
            "f:metadata": {"f:finalizers": {r#"v:"x""#: {}}},
            "f:spec": {"f:selector": {}, "f:ports": {r#"k:{"port":80,"protocol":"TCP"}"#: {".": {}, "f:port": {}}}},
        });
        let paths = uncovered(&manifest, &owned);
        let spelled: Vec<String> = paths.iter().map(ToString::to_string).collect();
        assert_eq!(spelled, ["metadata.finalizers[1]", "spec.ports[0].name", "spec.ports[1].port", "spec.replicas"]);

        let autoscaler = json!({"f:spec": {"f:replicas": {}}});
        assert_eq!(
            paths.iter().map(|path| owns(&manifest, &autoscaler, path)).collect::<Vec<_>>(),
            [false, false, false, true]
        );
    }

    #[test]
    fn a_dropped_field_is_told_from_an_omitted_zero() {
        let sent = json!({"spec": {"paused": false, "items": [{"a": 1, "b": 2}]}});
        assert_eq!(first_dropped(&sent, &json!({"spec": {"items": [{"a": 1, "b": "2"}]}})), None);
        assert_eq!(
            first_dropped(&sent, &json!({"spec": {"items": [{"a": 1}]}})).unwrap().to_string(),
            "spec.items[0].b"
        );
    }
}
