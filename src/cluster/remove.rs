//! Takes an object out of the set: by deleting it, or by removing its label.

use http::Method;
use serde_json::{Value, json};

use super::{
    api::{Answer, Call, object_path},
    claims::claim_at_stake,
    session::Link,
};
use crate::{
    apply::ServerError,
    model::keys,
    schedule::{RemoveMode, RemoveRequest, RemoveResult},
};

pub async fn remove(link: &Link, removal: &RemoveRequest) -> RemoveResult {
    match attempt(link, removal).await {
        Ok(removed) => removed,
        Err(error) if error.code == 404 => RemoveResult::Done,
        Err(error) => RemoveResult::Refused(error.classify()),
    }
}

async fn attempt(link: &Link, removal: &RemoveRequest) -> Result<RemoveResult, ServerError> {
    let RemoveRequest { id, endpoint, uid, version, means } = removal;
    let path = object_path(endpoint, id);
    // Whoever changed it since we looked may have made it theirs.
    let version = (*version != 0).then(|| version.to_string());
    if *means == RemoveMode::Release {
        let patch = json!({"metadata": {"resourceVersion": version, "labels": {keys::PART_OF: null}}});
        return merge(link, &path, &patch).await.map(|_| RemoveResult::Done);
    }
    if *means == RemoveMode::DeleteUnlessClaims {
        match claim_at_stake(link, id, uid).await {
            Ok(None) => {}
            Ok(Some(claim)) => return Ok(RemoveResult::Spared(format!("deleting it deletes the claim {claim}"))),
            Err(error) if error.code == 403 => {
                return Ok(RemoveResult::Spared("you may not see whether it owns a claim".to_owned()));
            }
            // It must not read as "already gone".
            Err(error) => return Ok(RemoveResult::Refused(error.classify())),
        }
    }
    delete(link, &path, json!({"uid": uid, "resourceVersion": version}), "Background").await.map(|_| RemoveResult::Done)
}

pub async fn delete(link: &Link, path: &str, preconditions: Value, propagation: &str) -> Result<Answer, ServerError> {
    let options = json!({"preconditions": preconditions, "propagationPolicy": propagation});
    link.json(Call::new(Method::DELETE, path.to_owned()).body("application/json", &options)).await
}

pub async fn merge(link: &Link, path: &str, patch: &Value) -> Result<Answer, ServerError> {
    let call = Call::new(Method::PATCH, path.to_owned()).body("application/merge-patch+json", patch);
    link.json(call.query("fieldManager", &link.set.manager)).await
}
