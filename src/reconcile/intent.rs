//! Exactly what devapply means an object to be: its manifest, and what is filled in from other objects.

use std::sync::Arc;

use serde_json::{Value, json};

use super::{Set, fields};
use crate::model::{Digest, Json, Live, Object, ResourceId, keys, kinds};

#[derive(Clone, Debug)]
pub struct Intent {
    pub id: ResourceId,
    pub object: Arc<Object>,
    /// Its file, from the project's root.
    pub path: Arc<str>,
    /// The live uid of each owner. One that does not exist is left out of the write.
    pub owners: Vec<Option<String>>,
}

impl Intent {
    /// The hash that is stored on the object. It leaves out a Secret's values, so it helps nobody guess them.
    pub fn hash(&self) -> Digest {
        let mut manifest = self.object.digest;
        if self.id.is(&kinds::SECRET) {
            let mut body = self.object.body.clone();
            body.get_mut("data")
                .and_then(Value::as_object_mut)
                .into_iter()
                .flatten()
                .for_each(|(_, value)| drop(value.take()));
            manifest = Digest::of(&body);
        }
        if self.owners.is_empty() { manifest } else { Digest::of(&(manifest, &self.owners)) }
    }

    /// Differs whenever the write would. It stays in this process.
    pub fn key(&self) -> Digest {
        Digest::of(&(self.object.digest, &self.owners, &self.path))
    }

    /// The object to send, given what the cluster holds.
    pub fn body(&self, set: &Set, live: Option<&Live>) -> Value {
        let mut body = self.object.body.clone();
        let metadata = &mut body["metadata"];
        match self.id.namespace() {
            Some(namespace) => metadata["namespace"] = namespace.into(),
            None => drop(metadata.take_at(&["namespace"])),
        }
        if let Some(Value::Array(references)) = metadata.get_mut("ownerReferences") {
            let mut uids = self.owners.iter();
            references.retain_mut(|reference| match (uids.next(), reference) {
                (Some(Some(uid)), Value::Object(reference)) => {
                    reference.insert("uid".to_owned(), uid.as_str().into());
                    true
                }
                (_, reference) => !reference.is_object(),
            });
        }
        let mut mark = |map: &str, key: &str, value: Value| {
            // Any other type is the server's to reject.
            if metadata[map].is_null() || metadata[map].is_object() {
                metadata[map][key] = value;
            }
        };
        mark("labels", keys::PART_OF, json!(set.id));
        mark("annotations", keys::HASH, json!(self.hash()));
        mark("annotations", keys::SOURCE, json!(self.path));
        mark("annotations", keys::WRITER, json!(set.writer));
        if live.is_some_and(|live| live.stamp.adopted || !fields::is_written_by(live, set)) {
            mark("annotations", keys::ADOPTED, json!("true"));
        }
        body
    }
}
