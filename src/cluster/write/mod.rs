//! Carries out one write, with the follow-up requests that its answer calls for.

mod update;

use std::sync::Arc;

use http::Method;
use serde_json::Value;

use super::{
    api::{Answer, Call, object_path},
    explain::explain,
    session::Link,
};
use crate::{
    apply::{self, Decision, Refusal, ServerError},
    applyset::{self, Inventory},
    model::{Endpoint, Live, Reason, Verdict, kinds},
    redact::Redactor,
    schedule::{WriteRequest, WriteResult},
};

/// No object has this version, so an apply that demands it can create but never update. That tells what existed
/// before us at no cost. A POST would too, but the server holds one for 2 s if the kind is new.
const CREATE_ONLY: &str = "1";

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Plain,
    Force,
    DryRun,
}

/// How an attempt ends early.
enum Stop {
    Server(ServerError),
    Refused(Refusal),
}

impl From<ServerError> for Stop {
    fn from(error: ServerError) -> Self {
        Self::Server(error)
    }
}

struct Write<'a> {
    link: &'a Link,
    order: &'a WriteRequest,
    path: String,
}

pub async fn write(link: &Link, order: &WriteRequest) -> WriteResult {
    let write = Write { link, order, path: object_path(&order.endpoint, &order.intent.id) };
    let redactor = || Redactor::new([&*order.intent.object]);
    let mut refusal = match write.attempt().await {
        Ok(WriteResult::Applied { live, warnings }) => {
            return WriteResult::Applied {
                live,
                warnings: warnings.iter().map(|text| redactor().clean(text)).collect(),
            };
        }
        Ok(outcome) => return outcome,
        Err(Stop::Refused(refusal)) => refusal,
        Err(Stop::Server(error)) => match write.excuse(&error).await {
            Some(verdict) => verdict.into(),
            None => explain(&link.api, &error, &order.intent.object).await,
        },
    };
    refusal.verdict.message = redactor().clean(&refusal.verdict.message);
    WriteResult::Refused(refusal)
}

impl Write<'_> {
    async fn attempt(&self) -> Result<WriteResult, Stop> {
        let (intent, set) = (&self.order.intent, &*self.link.set);
        if self.order.probe_webhook {
            self.probe_webhook().await?;
        }
        if self.order.probe_schema {
            self.probe_schema().await?;
        }
        if let Some(live) = &self.order.live {
            return self.update(live).await;
        }
        let mut body = intent.body(set, None);
        body["metadata"]["resourceVersion"] = CREATE_ONLY.into();
        let live = match self.apply(&body, Mode::Plain).await {
            Ok(answer) => return Ok(self.applied(&body, answer, Vec::new())),
            // An existing object may also answer that it is immutable.
            Err(error) if matches!(error.code, 409 | 422) => self.link.api.find(&self.path).await?.ok_or(error)?,
            Err(error) => return Err(error.into()),
        };
        let live = self.read(live);
        match apply::decide(intent, Some(&live), set, self.link.policy) {
            Decision::Write => self.update(&live).await,
            _ => Ok(WriteResult::Found(live)),
        }
    }

    /// Any other objection is left for the write itself to meet, which knows what to do about it.
    async fn probe_webhook(&self) -> Result<(), Stop> {
        let body = self.order.intent.body(&self.link.set, self.order.live.as_deref());
        let Err(error) = self.apply(&body, Mode::DryRun).await else { return Ok(()) };
        let mut refusal = error.classify();
        if refusal.verdict.reason != Reason::WebhookUnavailable {
            return Ok(());
        }
        refusal.verdict.message.insert_str(0, "its webhook does not answer a dry run yet: ");
        Err(Stop::Refused(refusal))
    }

    /// Under the old schema, a new field is either refused or silently dropped. A dry run shows both.
    async fn probe_schema(&self) -> Result<(), Stop> {
        let body = self.order.intent.body(&self.link.set, self.order.live.as_deref());
        let objection = match self.apply(&body, Mode::DryRun).await {
            Ok(answer) => applyset::first_dropped(&body, &answer.body).map(|path| format!("{path} would be dropped")),
            Err(error) if error.is_schema_mismatch() || error.code == 422 => Some(error.message),
            Err(error) => return Err(error.into()),
        };
        let waiting =
            |why| Verdict::waiting(Reason::SchemaNotServed, format!("its CRD's new schema is not served yet: {why}"));
        objection.map_or(Ok(()), |why| Err(Stop::Refused(waiting(why).into())))
    }

    /// A user with rights in one namespace may not patch that Namespace, and has no need to.
    async fn excuse(&self, error: &ServerError) -> Option<Verdict> {
        let forbidden =
            self.order.intent.id.is(&kinds::NAMESPACE) && error.classify().verdict.reason == Reason::Forbidden;
        let exists = forbidden && self.link.api.find(&self.path).await.is_ok_and(|found| found.is_some());
        exists.then(|| {
            Verdict::ready(Reason::ManagedElsewhere, "it exists, but you may not change it, so it is left as it is")
        })
    }

    async fn apply(&self, body: &Value, mode: Mode) -> Result<Answer, ServerError> {
        apply(self.link, &self.path, body, mode).await
    }

    fn applied(&self, sent: &Value, answer: Answer, mut warnings: Vec<String>) -> WriteResult {
        warnings.extend(answer.warnings);
        warnings.extend(applyset::first_dropped(sent, &answer.body).map(|path| format!("the server dropped {path}")));
        WriteResult::Applied { live: self.read(answer.body), warnings }
    }

    fn read(&self, object: Value) -> Arc<Live> {
        Arc::new(Live::read(self.order.intent.id.kind(), object, self.order.metadata_only))
    }
}

async fn apply(link: &Link, path: &str, body: &Value, mode: Mode) -> Result<Answer, ServerError> {
    let call = Call::new(Method::PATCH, path.to_owned()).body("application/apply-patch+yaml", body);
    let call = call.query("fieldManager", &link.set.manager).query("fieldValidation", "Strict");
    link.json(call.query_if(mode != Mode::Plain, "force", true).query_if(mode == Mode::DryRun, "dryRun", "All")).await
}

/// The precondition keeps two runs of one set from losing each other's kinds.
pub async fn write_inventory(link: &Link, inventory: &Inventory, version: Option<u64>) -> WriteResult {
    let endpoint = Endpoint::core(kinds::CONFIG_MAP, "configmaps");
    let path = object_path(&endpoint, &link.set.parent);
    let read = |object| Arc::new(Live::read(&kinds::CONFIG_MAP, object, false));
    let mut body = inventory.body(&link.set);
    body["metadata"]["resourceVersion"] = version.map_or(CREATE_ONLY.to_owned(), |version| version.to_string()).into();
    let error = match apply(link, &path, &body, Mode::Force).await {
        Ok(answer) => return WriteResult::Applied { live: read(answer.body), warnings: Vec::new() },
        Err(error) => error,
    };
    let current = if error.code == 409 { link.api.find(&path).await.ok().flatten() } else { None };
    current.map_or_else(|| WriteResult::Refused(error.classify()), |parent| WriteResult::Found(read(parent)))
}
