//! Finds out whether deleting an object would take a claim with it.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    api::{Api, Call, collection_path, object_path},
    discovery::discover,
    watch::LIST_METADATA,
};
use crate::{
    apply::ServerError,
    model::{
        Endpoint, Json, ResourceId, kinds,
        shape::{Owner, Shape},
    },
    schedule::WatchedClaims,
};

/// More claims than a development cluster usually has, and still a small answer.
const PAGE: usize = 50;

type Claims = Vec<(ResourceId, Vec<Owner>)>;

/// The name of a claim that the garbage collector would delete after this object, through any chain of owners.
pub async fn claim_at_stake(
    api: &Api,
    id: &ResourceId,
    uid: &str,
    except: &[ResourceId],
    watched: Option<&WatchedClaims>,
) -> Result<Option<String>, ServerError> {
    let is_namespace = id.is(&kinds::NAMESPACE);
    let mut claims = suspects(api, if is_namespace { Some(id.name()) } else { id.namespace() }, watched).await?;
    claims.retain(|(claim, owners)| !except.contains(claim) && (is_namespace || !owners.is_empty()));
    if is_namespace || claims.is_empty() {
        return Ok(claims.first().map(|(claim, _)| claim.name().to_owned()));
    }

    let catalog = discover(api).await?;
    let mut seen = HashSet::new();
    for (claim, mut pending) in claims {
        while let Some(owner) = pending.pop() {
            let defines_it = *id == catalog.crd_id(&owner.kind);
            if owner.uid == uid || defines_it {
                return Ok(Some(claim.name().to_owned()));
            }
            let Some(endpoint) = catalog.endpoint(&owner.kind, None).filter(|_| seen.insert(owner.uid)) else {
                continue;
            };
            let namespace = claim.namespace().filter(|_| catalog.is_namespaced(&owner.kind));
            let path = object_path(&endpoint, &ResourceId::new(owner.kind.clone(), namespace, &owner.name));
            pending.extend(api.find(&path).await?.iter().flat_map(|it| Shape::read(&owner.kind, it).owners));
        }
    }
    Ok(None)
}

/// A watch may lag, so it is believed only for more claims than a page holds, and if the server counts as many.
async fn suspects(api: &Api, namespace: Option<&str>, watched: Option<&WatchedClaims>) -> Result<Claims, ServerError> {
    let path = collection_path(&Endpoint::core(kinds::CLAIM, "persistentvolumeclaims"), namespace);
    let list = || Call::get(&path).accept(LIST_METADATA);
    if let Some(watched) = watched {
        let page = api.json(list().query("limit", PAGE)).await?.body;
        let (claims, metadata) = (read(&page), &page["metadata"]);
        if metadata["continue"].filled().is_none() {
            return Ok(claims);
        }
        if metadata["remainingItemCount"].as_u64().map(|rest| rest as usize + claims.len()) == Some(watched.count) {
            return Ok(watched.suspects.clone());
        }
    }
    Ok(read(&api.json(list()).await?.body))
}

fn read(list: &Value) -> Claims {
    let id = |metadata: &Value| ResourceId::new(kinds::CLAIM, metadata["namespace"].filled(), metadata["name"].text());
    list["items"].items().iter().map(|it| (id(&it["metadata"]), Shape::read(&kinds::CLAIM, it).owners)).collect()
}
