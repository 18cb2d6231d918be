//! An object as the cluster holds it, cut down to what devapply uses.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::Value;

use super::{Digest, GroupKind, Json, Packed, ResourceId, asks_to_be_kept, keys, kinds, shape::Shape};

#[derive(Debug)]
pub struct Live {
    pub uid: String,
    /// The `resourceVersion`. It orders a write's answer against watch events; 0 if it is not a number.
    pub version: u64,
    pub generation: i64,
    pub terminating: bool,
    pub finalizers: Vec<String>,
    pub stamp: Stamp,
    /// Kept for the members of a set only.
    pub managers: Vec<Manager>,
    pub shape: Shape,
    /// A Secret's values, hashed. The values themselves are never stored.
    pub secret: BTreeMap<String, Digest>,
    /// The object without its bulk: schemas, pod templates, rules.
    pub body: Packed,
}

/// The marks that devapply, or another ApplySet tool, left on an object.
#[derive(Clone, Debug, Default, Hash)]
pub struct Stamp {
    pub set: Option<String>,
    pub hash: Option<Digest>,
    pub source: Option<String>,
    pub writer: Option<String>,
    pub adopted: bool,
    /// Changes when the data of a ConfigMap or a Secret does.
    pub revision: Option<String>,
    /// It is marked never to be deleted.
    pub keep: bool,
}

/// One entry of `managedFields`.
#[derive(Debug, Hash)]
pub struct Manager {
    pub name: String,
    pub applied: bool,
    /// `fieldsV1`.
    fields: Packed,
}

impl Manager {
    pub fn fields(&self) -> Value {
        self.fields.unpack()
    }
}

impl Live {
    /// With `metadata_only`, nothing of the body is kept.
    pub fn read(kind: &GroupKind, mut body: Value, metadata_only: bool) -> Self {
        let shape = Shape::read(kind, &body);
        let managed = body.take_at(&["metadata", "managedFields"]).unwrap_or_default();
        body.take_at(&["metadata", "annotations", keys::LAST_APPLIED]);
        let mut secret = BTreeMap::new();
        if *kind == kinds::SECRET {
            for (key, value) in body.get_mut("data").and_then(Value::as_object_mut).into_iter().flatten() {
                secret.insert(key.clone(), Digest::of(&std::mem::replace(value, "(hidden)".into())));
            }
        }
        let metadata = &body["metadata"];
        let stamp = Stamp::read(&body);
        Self {
            uid: metadata["uid"].text().to_owned(),
            version: metadata["resourceVersion"].text().parse().unwrap_or(0),
            generation: metadata["generation"].int(),
            terminating: !metadata["deletionTimestamp"].is_null(),
            finalizers: metadata["finalizers"].strings(),
            managers: if stamp.set.is_some() || stamp.hash.is_some() { managers(&managed) } else { Vec::new() },
            stamp,
            shape,
            secret,
            body: Packed::new(&if metadata_only { Value::Null } else { without_bulk(kind, body) }),
        }
    }

    /// Whether it holds every value of this Secret's manifest. True for any other kind.
    pub fn has_secret_values(&self, manifest: &Value) -> bool {
        let mut values = manifest["data"].entries();
        manifest["kind"] != "Secret"
            || manifest["apiVersion"] != "v1"
            || values.all(|(key, value)| self.secret.get(key) == Some(&Digest::of(value)))
    }
}

impl Stamp {
    fn read(object: &Value) -> Self {
        let metadata = &object["metadata"];
        let annotation = |key: &str| metadata["annotations"][key].filled();
        Self {
            set: metadata["labels"][keys::PART_OF].filled().map(Into::into),
            hash: annotation(keys::HASH).and_then(Digest::parse),
            source: annotation(keys::SOURCE).map(Into::into),
            writer: annotation(keys::WRITER).map(Into::into),
            adopted: annotation(keys::ADOPTED).is_some(),
            revision: annotation(keys::REVISION).map(Into::into),
            keep: asks_to_be_kept(object),
        }
    }
}

fn managers(managed: &Value) -> Vec<Manager> {
    let entries = managed.items().iter().filter(|entry| entry["subresource"] != "status");
    entries
        .map(|entry| Manager {
            name: entry["manager"].text().to_owned(),
            applied: entry["operation"] == "Apply",
            fields: Packed::new(&entry["fieldsV1"]),
        })
        .collect()
}

fn without_bulk(kind: &GroupKind, mut body: Value) -> Value {
    let bulk: &[&[&str]] = match &*kind.kind {
        _ if !kinds::is_built_in(kind) => &[],
        "CustomResourceDefinition" => &[&["spec"]],
        "Pod" => &[&["spec", "containers"], &["spec", "initContainers"], &["spec", "volumes"]],
        "Service" | "ConfigMap" | "Secret" => &[],
        _ => &[&["spec", "template"], &["spec", "jobTemplate"], &["rules"], &["subjects"], &["webhooks"]],
    };
    for path in bulk {
        body.take_at(path);
    }
    body
}

/// The live objects that are known, by id.
#[derive(Debug, Default)]
pub struct LiveStore(BTreeMap<ResourceId, Arc<Live>>);

impl LiveStore {
    pub fn get(&self, id: &ResourceId) -> Option<&Arc<Live>> {
        self.0.get(id)
    }

    pub fn insert(&mut self, id: ResourceId, live: Arc<Live>) -> Option<Arc<Live>> {
        self.0.insert(id, live)
    }

    pub fn remove(&mut self, id: &ResourceId) -> Option<Arc<Live>> {
        self.0.remove(id)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ResourceId, &Arc<Live>)> {
        self.0.iter()
    }

    /// The objects of a kind in one namespace, or in all.
    pub fn of<'a, 'k>(
        &'a self,
        kind: &GroupKind,
        namespace: Option<&'k str>,
    ) -> impl Iterator<Item = (&'a ResourceId, &'a Arc<Live>)> + use<'a, 'k> {
        let from = self.0.range(ResourceId::new(kind.clone(), namespace, "")..);
        let kind = kind.clone();
        from.take_while(move |(id, _)| id.is(&kind) && (namespace.is_none() || id.namespace() == namespace))
    }
}
