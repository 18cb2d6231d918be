//! Takes an object out of the set: by deleting it, or by removing its label.

use serde_json::json;

use super::{api::Api, claims::claim_at_stake, write::ObjectClient};
use crate::{
    apply::Server,
    applyset::Set,
    model::keys,
    schedule::{RemoveMode, RemoveRequest, RemoveResult},
};

pub async fn remove(api: &Api, set: &Set, request: &RemoveRequest) -> RemoveResult {
    let RemoveRequest { id, endpoint, uid, version, mode } = request;
    let mut object = ObjectClient { api, set, endpoint, id };
    if let RemoveMode::DeleteUnlessClaims { except, watched } = mode {
        match claim_at_stake(api, id, uid, except, watched.as_ref()).await {
            Ok(None) => {}
            Ok(Some(claim)) => return RemoveResult::Spared(format!("deleting it deletes the claim {claim}")),
            Err(error) if error.code == 403 => {
                return RemoveResult::Spared("you may not see whether it owns a claim".to_owned());
            }
            Err(error) => return RemoveResult::Refused(error.into()),
        }
    }
    // Whoever changed it since we looked may have made it theirs.
    let version = (*version != 0).then(|| version.to_string());
    let result = if *mode == RemoveMode::Release {
        object.merge_patch(&json!({"metadata": {"resourceVersion": version, "labels": {keys::PART_OF: null}}})).await
    } else {
        object.delete_if(json!({"uid": uid, "resourceVersion": version}), "Background").await
    };
    match result {
        Err(error) if error.code != 404 => RemoveResult::Refused(error.into()),
        _ => RemoveResult::Done,
    }
}
