//! A write to an object that exists: adopting it, settling who owns which field, and replacing it if need be.

use serde_json::{Value, json};

use super::{Steps, Stop, WriteResult};
use crate::{
    apply::{
        ApplyOptions, Refusal, Server, ServerError,
        conflict::{Resolution, resolve_conflicts},
        takeover::{Takeover, fold_ownership},
    },
    applyset,
    model::{FieldPath, Live, Reason, Verdict, keys, kinds},
};

impl<S: Server> Steps<'_, S> {
    pub(super) async fn update(&mut self, live: &Live) -> Result<WriteResult, Stop> {
        // A field that leaves the file leaves the object only if our apply is its one owner.
        if !applyset::is_written_by(live, self.set) {
            self.take_over(Takeover::Appliers).await?;
        } else if live.managers.iter().any(|manager| manager.name == self.set.manager && !manager.applied) {
            self.take_over(Takeover::OwnPatches).await?;
        }
        let body = self.intent.body(self.set, Some(live));
        let error = match self.apply_around_conflicts(body.clone(), live).await {
            Err(Stop::Server(error)) if error.code == 422 => error,
            result => return result,
        };
        if self.is_blocked_by_defaulted_strategy(&error) {
            tracing::debug!("removing its defaulted rollingUpdate");
            self.server
                .merge_patch(&json!({"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}}))
                .await?;
        } else if !self.would_be_valid_if_new().await {
            return Err(error.into());
        } else if clashes_with_leftovers(&error) {
            self.take_over(Takeover::People).await?;
        } else {
            return Err(self.replace(live, &error).await?.into());
        }
        self.apply_around_conflicts(body, live).await
    }

    async fn take_over(&mut self, whose: Takeover) -> Result<(), ServerError> {
        let Some(object) = self.server.get().await? else { return Ok(()) };
        let Some(patch) = fold_ownership(&object, whose, self.set) else { return Ok(()) };
        tracing::debug!(?whose, "taking over fields");
        self.server.merge_patch(&patch).await
    }

    async fn apply_around_conflicts(&mut self, mut body: Value, live: &Live) -> Result<WriteResult, Stop> {
        let error = match self.server.apply(&body, ApplyOptions::PLAIN).await {
            Ok(answer) => return Ok(self.applied(&body, answer)),
            Err(error) => error,
        };
        let resolution = resolve_conflicts(&error, &body, self.policy).ok_or(error)?;
        for (path, manager) in &resolution.ceded {
            tracing::debug!(field = path.to_string(), manager, "leaving a field to its manager");
            path.remove(&mut body);
        }
        if let Some((path, manager)) = self.edited_field(&resolution, &body, live).await? {
            return Err(Resolution::refusal(path, manager).into());
        }
        tracing::debug!("forcing the fields that conflict and are ours to take");
        let mut answer = self.server.apply(&body, ApplyOptions::FORCE).await?;
        answer.warnings.splice(..0, resolution.warnings());
        Ok(self.applied(&body, answer))
    }

    /// A field that is another manager's, and that the user has just edited. `rest` is the manifest without such fields.
    async fn edited_field<'r>(
        &mut self,
        resolution: &'r Resolution,
        rest: &Value,
        live: &Live,
    ) -> Result<Option<&'r (FieldPath, String)>, ServerError> {
        if let Some(previous) = &self.request.previous {
            let is_edited = |path: &FieldPath| path.get(&previous.body) != path.get(&self.intent.object.body);
            return Ok(resolution.ceded.iter().find(|(path, _)| is_edited(path)));
        }
        if resolution.ceded.is_empty() || live.stamp.hash.is_none_or(|hash| hash == self.intent.hash()) {
            return Ok(None);
        }
        // The manifest has changed since an earlier run. If the rest of it changes nothing, the edit was here.
        let before = self.server.get().await?;
        let after = self.server.apply(rest, ApplyOptions::DRY_RUN).await?;
        Ok(resolution.ceded.last().filter(|_| before.map(content) == Some(content(after.body))))
    }

    /// The server defaulted `rollingUpdate`, so nobody owns it and no apply can remove it.
    fn is_blocked_by_defaulted_strategy(&self, error: &ServerError) -> bool {
        let strategy = &self.intent.object.body["spec"]["strategy"];
        self.intent.id.is(&kinds::DEPLOYMENT)
            && strategy["type"] == "Recreate"
            && strategy["rollingUpdate"].is_null()
            && matches!(&error.causes[..], [cause] if cause.field == "spec.strategy.rollingUpdate")
    }

    /// The server validates a create before it looks for the name. So for an object that exists, a 409 shows that the
    /// manifest is valid, and that only the change was at fault.
    async fn would_be_valid_if_new(&mut self) -> bool {
        self.server.dry_run_create(&self.intent.body(self.set, None)).await.is_err_and(|error| error.code == 409)
    }

    /// Deletes the object if that is allowed. The scheduler creates it again once it is gone.
    async fn replace(&mut self, live: &Live, error: &ServerError) -> Result<Refusal, ServerError> {
        let object = &self.intent.object;
        let field =
            error.causes.first().map(|cause| FieldPath::follow(&cause.field, &object.body).0).unwrap_or_default();
        let name = if field.0.is_empty() { "a field".to_owned() } else { field.to_string() };
        let problem = format!("{name} cannot be changed once the object exists");
        if let Some(fix) = self.objection_to_replacing(live).await? {
            return Ok(Refusal::failed(Reason::Immutable, problem).at(field, &fix));
        }
        tracing::debug!(why = problem, "replacing it");
        self.server.delete(&live.uid).await?;
        Ok(Verdict::waiting(Reason::Terminating, format!("being replaced, since {problem}")).into())
    }

    async fn objection_to_replacing(&mut self, live: &Live) -> Result<Option<String>, ServerError> {
        let (id, object) = (&self.intent.id, &self.intent.object);
        let because = |why: &str| format!("it is not replaced, because {why}; delete it yourself, or undo the change");
        if let Some(why) = applyset::guard_against_replacing(id, live, object, self.set) {
            return Ok(Some(because(why)));
        }
        if !self.policy.replaces(object) {
            let fix =
                format!("to replace the object, pass --recreate or annotate it with {}: \"true\"", keys::RECREATE);
            return Ok(Some(fix));
        }
        let claim = self.server.claim_at_stake(&live.uid).await?;
        Ok(claim.map(|claim| because(&format!("deleting it deletes the claim {claim}"))))
    }
}

/// Whether the manifest is invalid only when merged with what others left on the object, such as a second port of the
/// same name. Nothing is immutable then.
fn clashes_with_leftovers(error: &ServerError) -> bool {
    let phrases =
        ["may not specify more than", "may not be specified when", "may not have more than one", "must be unique"];
    error
        .causes
        .iter()
        .any(|cause| cause.reason == "FieldValueDuplicate" || phrases.iter().any(|it| cause.message.contains(it)))
}

/// An object without what changes on every write.
fn content(mut object: Value) -> Value {
    let bookkeeping = ["managedFields", "resourceVersion", "generation"].map(|key| FieldPath::of(&["metadata", key]));
    let paths =
        bookkeeping.into_iter().chain(keys::STAMPS.map(FieldPath::annotation)).chain([FieldPath::of(&["status"])]);
    paths.for_each(|path| path.remove(&mut object));
    object
}
