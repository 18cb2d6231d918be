//! An object as the cluster holds it, cut down to what devapply uses.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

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
    /// A Secret's values, hashed.
    pub secret: BTreeMap<String, Digest>,
    /// The values themselves, if the Secret is a member of a set. They are kept only so that they can be hidden.
    pub secret_data: Option<Packed>,
    pub body: Packed,
    pub depth: Depth,
}

/// How much of an object's body is kept.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Depth {
    /// None of it.
    Metadata,
    /// All but its bulk, such as schemas, pod templates and rules, and a Secret's data.
    Trimmed,
    /// For `ready-when`, which may look anywhere.
    Whole,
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
    pub fn read(kind: &GroupKind, body: Value, depth: Depth) -> Self {
        let (shape, stamp, metadata) = (Shape::read(kind, &body), Stamp::read(&body), &body["metadata"]);
        let data = body.get("data").filter(|_| *kind == kinds::SECRET);
        let secret =
            data.into_iter().flat_map(Json::entries).map(|(key, value)| (key.clone(), Digest::of(value))).collect();
        let secret_data = data.filter(|_| stamp.set.is_some()).map(Packed::new);
        Self {
            uid: metadata["uid"].text().to_owned(),
            version: metadata["resourceVersion"].text().parse().unwrap_or(0),
            generation: metadata["generation"].int(),
            terminating: !metadata["deletionTimestamp"].is_null(),
            finalizers: metadata["finalizers"].strings(),
            managers: if stamp.set.is_some() || stamp.hash.is_some() {
                managers(&metadata["managedFields"])
            } else {
                Vec::new()
            },
            stamp,
            shape,
            secret,
            secret_data,
            body: Packed::new(&match depth {
                Depth::Metadata => Value::Null,
                Depth::Trimmed => without_bulk(kind, body),
                Depth::Whole => body,
            }),
            depth,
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
        "Secret" => &[&["data"]],
        "Service" | "ConfigMap" => &[],
        _ => &[&["spec", "template"], &["spec", "jobTemplate"], &["rules"], &["subjects"], &["webhooks"]],
    };
    let copies: [&[&str]; 2] = [&["metadata", "managedFields"], &["metadata", "annotations", keys::LAST_APPLIED]];
    for path in bulk.iter().chain(&copies) {
        body.take_at(path);
    }
    body
}

/// The live objects that are known, by id.
#[derive(Debug, Default)]
pub struct LiveStore {
    objects: BTreeMap<ResourceId, Arc<Live>>,
    /// The objects that name each uid as an owner.
    owned: HashMap<String, BTreeSet<ResourceId>>,
}

impl LiveStore {
    pub fn get(&self, id: &ResourceId) -> Option<&Arc<Live>> {
        self.objects.get(id)
    }

    pub fn insert(&mut self, id: ResourceId, live: Arc<Live>) -> Option<Arc<Live>> {
        let before = self.remove(&id);
        for owner in &live.shape.owners {
            self.owned.entry(owner.uid.clone()).or_default().insert(id.clone());
        }
        self.objects.insert(id, live);
        before
    }

    pub fn remove(&mut self, id: &ResourceId) -> Option<Arc<Live>> {
        let before = self.objects.remove(id)?;
        for owner in &before.shape.owners {
            if self.owned.get_mut(&owner.uid).is_some_and(|ids| ids.remove(id) && ids.is_empty()) {
                self.owned.remove(&owner.uid);
            }
        }
        Some(before)
    }

    pub fn owned_by<'a>(&'a self, uid: &str) -> impl Iterator<Item = (&'a ResourceId, &'a Arc<Live>)> + use<'a> {
        self.owned.get(uid).into_iter().flatten().filter_map(|id| self.objects.get_key_value(id))
    }

    pub fn iter(&self) -> impl Iterator<Item = (&ResourceId, &Arc<Live>)> {
        self.objects.iter()
    }

    /// The objects of a kind in one namespace, or in all.
    pub fn of<'a, 'k>(
        &'a self,
        kind: &GroupKind,
        namespace: Option<&'k str>,
    ) -> impl Iterator<Item = (&'a ResourceId, &'a Arc<Live>)> + use<'a, 'k> {
        let from = self.objects.range(ResourceId::new(kind.clone(), namespace, "")..);
        let kind = kind.clone();
        from.take_while(move |(id, _)| id.is(&kind) && (namespace.is_none() || id.namespace() == namespace))
    }
}
