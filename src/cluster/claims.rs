//! Finds out whether deleting an object would take a claim with it.

use std::collections::HashSet;

use serde_json::Value;

use super::{
    api::{Api, Call, collection_path, object_path},
    discovery::discover,
};
use crate::{
    apply::ServerError,
    model::{Endpoint, GroupKind, Json, ResourceId, kinds},
};

/// The name of a claim that the garbage collector would delete after this object, through any chain of owners.
pub async fn claim_at_stake(
    api: &Api,
    id: &ResourceId,
    uid: &str,
    except: &[ResourceId],
) -> Result<Option<String>, ServerError> {
    let is_namespace = id.is(&kinds::NAMESPACE);
    let endpoint = Endpoint::core(kinds::CLAIM, "persistentvolumeclaims");
    let namespace = if is_namespace { Some(id.name()) } else { id.namespace() };
    let claims = api.json(Call::get(collection_path(&endpoint, namespace))).await?.body;
    let name = |claim: &Value| claim["metadata"]["name"].text().to_owned();
    let id_of = |claim: &Value| ResourceId::new(kinds::CLAIM, claim["metadata"]["namespace"].filled(), &name(claim));
    let mut claims = claims["items"].items().iter().filter(|claim| !except.contains(&id_of(claim)));
    if is_namespace {
        return Ok(claims.next().map(name));
    }
    let owned: Vec<&Value> = claims.filter(|claim| !owners(claim).is_empty()).collect();
    if owned.is_empty() {
        return Ok(None);
    }

    let catalog = discover(api).await?;
    let mut seen = HashSet::new();
    for claim in owned {
        let mut pending = owners(claim).to_vec();
        while let Some(owner) = pending.pop() {
            let kind = GroupKind::of(owner["apiVersion"].text(), owner["kind"].text());
            let defines_it = *id == catalog.crd_id(&kind);
            if owner["uid"] == uid || defines_it {
                return Ok(Some(name(claim)));
            }
            let Some(endpoint) = catalog.endpoint(&kind, None).filter(|_| seen.insert(owner["uid"].to_string())) else {
                continue;
            };
            let namespace = claim["metadata"]["namespace"].filled().filter(|_| catalog.is_namespaced(&kind));
            let path = object_path(&endpoint, &ResourceId::new(kind, namespace, owner["name"].text()));
            pending.extend(api.find(&path).await?.iter().flat_map(owners).cloned());
        }
    }
    Ok(None)
}

fn owners(object: &Value) -> &[Value] {
    object["metadata"]["ownerReferences"].items()
}
