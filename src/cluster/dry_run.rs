//! Asks the server what it would make of each write. Every request here is a read or has `dryRun=All`.

use std::collections::HashMap;

use futures::{StreamExt, TryStreamExt, stream};
use http::Method;
use serde_json::Value;

use super::{
    Context,
    api::{Answer, Api, Call, collection_path, object_path},
    explain::explain,
};
use crate::{
    apply::{self, Intent, Policy, ServerError},
    applyset::Set,
    model::{Endpoint, Live, ResourceId},
    redact::Redactor,
    schedule::{DryRun, PlannedWrite, Settings},
};

const AT_ONCE: usize = 16;

/// Tries each trial that has an endpoint. The error is one sentence, for a cluster that has stopped answering.
pub async fn dry_runs(
    context: &Context,
    settings: &Settings,
    planned_writes: &[PlannedWrite],
) -> Result<HashMap<ResourceId, DryRun>, String> {
    let (api, set, policy) = (&Api::new(context).await?, &*settings.set, settings.policy);
    let attempts = planned_writes.iter().filter_map(|PlannedWrite { intent, endpoint, .. }| {
        Some(Attempt { api, set, policy, intent, endpoint: endpoint.as_ref()? })
    });
    let runs = attempts.map(async |attempt| Ok((attempt.intent.id.clone(), attempt.run().await?)));
    stream::iter(runs).buffer_unordered(AT_ONCE).try_collect().await.map_err(|error: ServerError| {
        format!("cannot reach the cluster of context {} at {}: {}", context.name, api.server(), error.message)
    })
}

struct Attempt<'a> {
    api: &'a Api,
    set: &'a Set,
    policy: Policy,
    intent: &'a Intent,
    endpoint: &'a Endpoint,
}

impl Attempt<'_> {
    async fn run(&self) -> Result<DryRun, ServerError> {
        let Intent { id, object, .. } = self.intent;
        let before = match self.api.find(&object_path(self.endpoint, id)).await {
            Ok(before) => before,
            Err(error) => return self.refused(error).await,
        };
        let live = before.clone().map(|before| Live::read(id.kind(), before, false));
        match self.apply_around_conflicts(self.intent.body(self.set, live.as_ref())).await {
            Ok(Answer { body: after, warnings }) => {
                let warnings = warnings.iter().map(|text| Redactor::new([&**object]).clean(text)).collect();
                Ok(DryRun::Accepted { before, after, warnings })
            }
            Err(error) if error.code == 422 && before.is_some() && self.would_be_valid_if_new().await => {
                Ok(DryRun::Immutable(error.refusal_of(object, None)))
            }
            Err(error) => self.refused(error).await,
        }
    }

    async fn refused(&self, error: ServerError) -> Result<DryRun, ServerError> {
        match error.code {
            0 | 401 => Err(error),
            _ => Ok(DryRun::Refused(explain(self.api, &error, &self.intent.object).await)),
        }
    }

    /// Leaves to other managers the fields that a real write would.
    async fn apply_around_conflicts(&self, mut body: Value) -> Result<Answer, ServerError> {
        let error = match self.apply(&body, false).await {
            Ok(answer) => return Ok(answer),
            Err(error) => error,
        };
        let resolution = apply::resolve_conflicts(&error, &body, self.policy).ok_or(error)?;
        resolution.ceded.iter().for_each(|(path, _)| path.remove(&mut body));
        let mut answer = self.apply(&body, true).await?;
        answer.warnings.extend(resolution.warnings());
        Ok(answer)
    }

    async fn apply(&self, body: &Value, force: bool) -> Result<Answer, ServerError> {
        let call = Call::new(Method::PATCH, object_path(self.endpoint, &self.intent.id));
        self.send(call.body("application/apply-patch+yaml", body).query_if(force, "force", true)).await
    }

    async fn would_be_valid_if_new(&self) -> bool {
        self.api.json(trial_create(self.intent, self.endpoint, self.set)).await.is_err_and(|error| error.code == 409)
    }

    async fn send(&self, call: Call) -> Result<Answer, ServerError> {
        let call = call.query("fieldManager", &self.set.manager).query("fieldValidation", "Strict");
        self.api.json(call.query("dryRun", "All")).await
    }
}

/// The server validates a create before it looks for the name. So for an object that exists, a 409 to this shows that
/// the manifest is valid, and that only the change was at fault.
pub(super) fn trial_create(intent: &Intent, endpoint: &Endpoint, set: &Set) -> Call {
    let call = Call::new(Method::POST, collection_path(endpoint, intent.id.namespace()));
    let call = call.body("application/json", &intent.body(set, None)).query("dryRun", "All");
    call.query("fieldManager", &set.manager).query("fieldValidation", "Strict")
}
