//! A write to an object that exists: adopting it, settling who owns which field, and replacing it if need be.

use serde_json::{Value, json};

use super::{Mode, Stop, Write};
use crate::{
    apply::{self, Refusal, Resolution, ServerError, Takeover},
    applyset,
    cluster::{
        claims::claim_at_stake,
        dry_run::trial_create,
        remove::{delete, merge},
    },
    model::{FieldPath, Live, Reason, Verdict, keys, kinds},
    schedule::WriteResult,
};

impl Write<'_> {
    pub(super) async fn update(&self, live: &Live) -> Result<WriteResult, Stop> {
        self.gather_ownership(live).await?;
        let body = self.order.intent.body(&self.link.set, Some(live));
        match self.apply_around_conflicts(body.clone(), live).await {
            Err(Stop::Server(error)) if self.is_blocked_by_defaulted_strategy(&error) => {
                let strategy = json!({"spec": {"strategy": {"type": "Recreate", "rollingUpdate": null}}});
                merge(self.link, &self.path, &strategy).await?;
                self.apply_around_conflicts(body, live).await
            }
            Err(Stop::Server(error)) if error.code == 422 && self.would_be_valid_if_new().await => {
                if !clashes_with_leftovers(&error) {
                    return Err(self.replace(live, &error).await?);
                }
                self.inherit(Takeover::People).await?;
                self.apply_around_conflicts(body, live).await
            }
            result => result,
        }
    }

    /// A field that leaves the file leaves the object only if our apply is its one owner.
    async fn gather_ownership(&self, live: &Live) -> Result<(), ServerError> {
        let set = &self.link.set;
        if !applyset::is_written_by(live, set) {
            self.inherit(Takeover::Appliers).await?;
        } else if live.managers.iter().any(|manager| manager.name == set.manager && !manager.applied) {
            self.inherit(Takeover::OwnPatches).await?;
        }
        Ok(())
    }

    async fn inherit(&self, takeover: Takeover) -> Result<(), ServerError> {
        let object = self.link.api.find(&self.path).await?;
        match object.and_then(|object| apply::fold_ownership(&object, takeover, &self.link.set)) {
            Some(patch) => merge(self.link, &self.path, &patch).await.map(drop),
            None => Ok(()),
        }
    }

    async fn apply_around_conflicts(&self, mut body: Value, live: &Live) -> Result<WriteResult, Stop> {
        let error = match self.apply(&body, Mode::Plain).await {
            Ok(answer) => return Ok(self.applied(&body, answer, Vec::new())),
            Err(error) => error,
        };
        let resolution = apply::resolve_conflicts(&error, &body, self.link.policy).ok_or(error)?;
        resolution.ceded.iter().for_each(|(path, _)| path.remove(&mut body));
        if let Some((path, manager)) = self.edited_field(&resolution, &body, live).await? {
            return Err(Stop::Refused(Resolution::refusal(path, manager)));
        }
        let answer = self.apply(&body, Mode::Force).await?;
        Ok(self.applied(&body, answer, resolution.warnings()))
    }

    /// A field that is another manager's, and that the user has just edited. `rest` is the manifest without such fields.
    async fn edited_field<'r>(
        &self,
        resolution: &'r Resolution,
        rest: &Value,
        live: &Live,
    ) -> Result<Option<&'r (FieldPath, String)>, ServerError> {
        let intent = &self.order.intent;
        if let Some(previous) = &self.order.previous {
            return Ok(resolution
                .ceded
                .iter()
                .find(|(path, _)| path.get(&previous.body) != path.get(&intent.object.body)));
        }
        if resolution.ceded.is_empty() || live.stamp.hash.is_none_or(|hash| hash == intent.hash()) {
            return Ok(None);
        }
        // The manifest has changed since an earlier run. If the rest of it changes nothing, the edit was here.
        let (before, after) = tokio::try_join!(self.link.api.find(&self.path), self.apply(rest, Mode::DryRun))?;
        Ok(resolution.ceded.last().filter(|_| before.map(content) == Some(content(after.body))))
    }

    /// The server defaulted `rollingUpdate`, so nobody owns it and no apply can remove it.
    fn is_blocked_by_defaulted_strategy(&self, error: &ServerError) -> bool {
        let strategy = &self.order.intent.object.body["spec"]["strategy"];
        self.order.intent.id.is(&kinds::DEPLOYMENT)
            && strategy["type"] == "Recreate"
            && strategy["rollingUpdate"].is_null()
            && matches!(&error.causes[..], [cause] if cause.field == "spec.strategy.rollingUpdate")
    }

    async fn would_be_valid_if_new(&self) -> bool {
        let call = trial_create(&self.order.intent, &self.order.endpoint, &self.link.set);
        self.link.json(call).await.is_err_and(|error| error.code == 409)
    }

    /// Deletes the object if that is allowed. The scheduler creates it again once it is gone.
    async fn replace(&self, live: &Live, error: &ServerError) -> Result<Stop, ServerError> {
        let (id, object) = (&self.order.intent.id, &self.order.intent.object);
        let not_replaced =
            |why: String| format!("it is not replaced, because {why}; delete it yourself, or undo the change");
        let objection = match applyset::guard_against_replacing(id, live, object, &self.link.set) {
            Some(why) => not_replaced(why.to_owned()),
            None if !self.link.policy.replaces(object) => {
                format!("to replace the object, pass --recreate or annotate it with {}: \"true\"", keys::RECREATE)
            }
            None => match claim_at_stake(self.link, id, &live.uid).await? {
                Some(claim) => not_replaced(format!("deleting it deletes the claim {claim}")),
                None => {
                    delete(self.link, &self.path, json!({"uid": live.uid}), "Foreground").await?;
                    return Ok(Stop::Refused(Verdict::waiting(Reason::Terminating, "being replaced").into()));
                }
            },
        };
        let field =
            error.causes.first().map(|cause| FieldPath::follow(&cause.field, &object.body).0).unwrap_or_default();
        let name = if field.0.is_empty() { "a field".to_owned() } else { field.to_string() };
        Ok(Stop::Refused(
            Refusal::failed(Reason::Immutable, format!("{name} cannot be changed once the object exists"))
                .at(field, &objection),
        ))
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
