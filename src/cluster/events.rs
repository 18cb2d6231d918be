//! Reads Events on demand, for whoever looks at a resource.

use std::sync::Arc;

use futures::future::join_all;
use serde_json::Value;

use super::{
    api::{Call, QUICK, collection_path},
    session::Link,
};
use crate::model::{Endpoint, Json, kinds};

/// It is used outside the engine's task, and its failures say nothing about the session.
pub struct EventReader(pub(super) Arc<Link>);

impl EventReader {
    /// The events of the objects with these uids. What cannot be read is left out: it only adds to an explanation.
    pub async fn about(&self, namespace: Option<&str>, uids: impl Iterator<Item = &str>) -> Vec<Value> {
        // Recorders file a cluster-scoped object's events under `default`.
        let path = collection_path(&Endpoint::core(kinds::EVENT, "events"), namespace.or(Some("default")));
        let call = |uid| Call::get(&path).query("fieldSelector", format!("involvedObject.uid={uid}")).within(QUICK);
        let lists = join_all(uids.map(|uid| self.0.api.json(call(uid)))).await;
        lists.iter().flatten().flat_map(|list| list.body["items"].items()).cloned().collect()
    }
}
