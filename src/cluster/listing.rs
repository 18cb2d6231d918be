//! Lists every object that a deletion could reach.

use std::collections::BTreeSet;

use futures::{StreamExt, stream};

use super::{
    Reader,
    api::{Call, collection_path},
    watch::LIST_METADATA,
};
use crate::{
    apply::ServerError,
    applyset::Listed,
    model::{Catalog, Endpoint, Json, ResourceId},
};

const AT_ONCE: usize = 8;
const PAGE: usize = 500;

#[derive(Default)]
pub struct Listing {
    pub objects: Vec<Listed>,
    /// The kinds that could not be listed.
    pub unread: BTreeSet<String>,
}

impl Reader {
    /// An object in a namespace can own only what is in that namespace.
    pub async fn all_in_reach_of(&self, roots: &[ResourceId], catalog: &Catalog) -> Listing {
        let mut scopes: BTreeSet<Option<&str>> = roots.iter().map(ResourceId::namespace).collect();
        if scopes.contains(&None) {
            scopes = [None].into();
        }
        let mut lists = Vec::new();
        // Events are no loss, and would bury the rest.
        for (kind, info) in catalog.iter().filter(|(kind, _)| kind.kind != "Event") {
            let Some(endpoint) = catalog.endpoint(kind, None) else { continue };
            let within = scopes.iter().filter(|scope| scope.is_none() || info.namespaced);
            for scope in within {
                lists.push(self.list(endpoint.clone(), *scope));
            }
        }
        let (mut listing, mut answers) = (Listing::default(), stream::iter(lists).buffer_unordered(AT_ONCE));
        while let Some((endpoint, answer)) = answers.next().await {
            match answer {
                Ok(objects) => listing.objects.extend(objects),
                // Some kinds, such as reviews, store nothing.
                Err(error) if matches!(error.code, 404 | 405) => {}
                Err(_) => drop(listing.unread.insert(endpoint.kind.to_string())),
            }
        }
        listing
    }

    async fn list(&self, endpoint: Endpoint, namespace: Option<&str>) -> (Endpoint, Result<Vec<Listed>, ServerError>) {
        let (mut objects, mut next) = (Vec::new(), String::new());
        loop {
            let call = Call::get(collection_path(&endpoint, namespace)).accept(LIST_METADATA).query("limit", PAGE);
            let page = match self.0.api.json(call.query_if(!next.is_empty(), "continue", &next)).await {
                Ok(answer) => answer.body,
                Err(error) => return (endpoint, Err(error)),
            };
            // What has no uid, such as a pod's metrics, is computed and not stored.
            objects.extend(page["items"].items().iter().map(|item| &item["metadata"]).filter_map(|metadata| {
                Some(Listed {
                    id: ResourceId::new(endpoint.kind.clone(), metadata["namespace"].filled(), metadata["name"].text()),
                    uid: metadata["uid"].filled()?.to_owned(),
                    owners: metadata["ownerReferences"].items().iter().map(|it| it["uid"].text().to_owned()).collect(),
                })
            }));
            page["metadata"]["continue"].text().clone_into(&mut next);
            if next.is_empty() {
                return (endpoint, Ok(objects));
            }
        }
    }
}
