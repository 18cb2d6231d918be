//! Sorts the server's errors into transient and lasting ones. The code alone does not tell.

use super::rejection;
use crate::{
    manifest::{Part, locate},
    model::{Diagnostic, FieldPath, Object, Reason, State, Verdict},
    redact::{Redactor, Text},
    schema::Fault,
};

#[derive(Clone, Debug, Default)]
pub struct ServerError {
    /// The HTTP status, or 0 if there was no answer.
    pub code: u16,
    pub message: String,
    pub causes: Vec<Cause>,
}

#[derive(Clone, Debug, Default)]
pub struct Cause {
    pub reason: String,
    pub field: String,
    pub message: String,
}

/// Why a write did not land. A transient one is retried with backoff. Any other stands until something changes.
///
/// It keeps the server's words as they came. They are put in plain words, and cleaned, each time that they are shown.
#[derive(Clone, Debug)]
pub struct Refusal {
    state: State,
    reason: Reason,
    /// Our own words, which any of the server's follow.
    words: String,
    error: Option<ServerError>,
    /// What the server's published schema finds wrong with the object.
    schema_faults: Vec<Fault>,
    /// The field at fault, and what to do about it.
    field: Option<(FieldPath, String)>,
}

/// Refusals with a 4xx code that only say that the cluster has not caught up yet.
const NOT_YET: [&str; 6] = [
    "because it is being terminated",
    "custom resource definition is terminating",
    "error looking up service account",
    "status unknown for quota",
    "no PriorityClass with name",
    "not yet ready to handle request",
];

impl From<Verdict> for Refusal {
    fn from(Verdict { state, reason, message }: Verdict) -> Self {
        Self { state, reason, words: message, error: None, schema_faults: Vec::new(), field: None }
    }
}

impl From<ServerError> for Refusal {
    fn from(error: ServerError) -> Self {
        let (state, reason) = error.classify();
        Self::from(Verdict::new(state, reason, "")).quoting(error)
    }
}

impl Refusal {
    pub fn failed(reason: Reason, message: impl Into<String>) -> Self {
        Verdict::failed(reason, message).into()
    }

    pub fn at(self, path: FieldPath, fix: &str) -> Self {
        Self { field: Some((path, fix.to_owned())), ..self }
    }

    pub fn quoting(self, error: ServerError) -> Self {
        Self { error: Some(error), ..self }
    }

    pub fn with_schema_faults(self, schema_faults: Vec<Fault>) -> Self {
        Self { schema_faults, ..self }
    }

    /// For one that is about to be out of date.
    pub fn into_transient(self) -> Self {
        Self { state: State::Waiting, reason: Reason::Retrying, ..self }
    }

    pub fn reason(&self) -> Reason {
        self.reason
    }

    pub fn error(&self) -> Option<&ServerError> {
        self.error.as_ref()
    }

    pub fn is_transient(&self) -> bool {
        self.state == State::Waiting
    }

    /// The server asked for fewer requests.
    pub fn is_throttled(&self) -> bool {
        self.error().is_some_and(|error| error.code == 429)
    }

    pub fn text(&self) -> Text {
        let quoted = self.error().map_or("", |error| error.message.trim_start_matches("Internal error occurred: "));
        Text::quoted(quoted).after(&self.words)
    }

    /// `object` is the manifest that was refused, if it was one.
    pub fn verdict(&self, object: Option<&Object>, redactor: &Redactor) -> Verdict {
        // A denial keeps its words, which say who denied it.
        let faults = match object.filter(|_| self.reason == Reason::Invalid) {
            Some(object) => self.faults(object, redactor).iter().map(|fault| fault.message(object)).collect(),
            None => Vec::new(),
        };
        let message = if faults.is_empty() { redactor.show(&self.text()) } else { faults.join("; ") };
        Verdict::new(self.state, self.reason, message)
    }

    /// The refusal at its places in the manifest.
    pub fn diagnostics(&self, object: &Object, redactor: &Redactor) -> Vec<Diagnostic> {
        let mut diagnostics: Vec<_> = self.faults(object, redactor).iter().map(|it| it.diagnostic(object)).collect();
        if let Some((path, fix)) = &self.field {
            diagnostics.push(Diagnostic::error(&self.words).at(locate(object, path, Part::Value)).fix(fix));
        }
        diagnostics.sort_by_key(|diagnostic| (diagnostic.place.line, diagnostic.place.column));
        diagnostics
    }

    /// The fields that the server objected to.
    fn faults(&self, object: &Object, redactor: &Redactor) -> Vec<Fault> {
        match &self.error {
            Some(error) if !self.is_transient() => rejection::faults(error, object, &self.schema_faults, redactor),
            _ => Vec::new(),
        }
    }
}

impl ServerError {
    pub fn unanswered(message: String) -> Self {
        Self { message, ..Self::default() }
    }

    /// An unknown field or a wrong type. The server reports these as its own fault, with HTTP 500.
    pub fn is_schema_mismatch(&self) -> bool {
        [
            "failed to create typed patch object",
            "failed to convert new object",
            "strict decoding error",
            "cannot be handled as a",
        ]
        .iter()
        .any(|phrase| self.message.contains(phrase))
    }

    /// Whether the fault may be the connection's, and not this request's.
    pub fn may_be_of_the_connection(&self) -> bool {
        matches!(self.code, 0 | 401)
    }

    pub fn reason(&self) -> Reason {
        self.classify().1
    }

    fn classify(&self) -> (State, Reason) {
        let says = |phrase: &str| self.message.contains(phrase);
        match self.code {
            _ if says("denied the request") || says("denied request") => (State::Failed, Reason::Denied),
            _ if says("failed calling webhook") || says("conversion webhook for") => {
                (State::Waiting, Reason::WebhookUnavailable)
            }
            _ if self.is_schema_mismatch() => (State::Failed, Reason::Invalid),
            _ if NOT_YET.into_iter().any(says) => (State::Waiting, Reason::Retrying),
            0 | 401 | 404 | 408 | 409 | 410 | 429 | 500.. => (State::Waiting, Reason::Retrying),
            403 => (State::Failed, Reason::Forbidden),
            _ => (State::Failed, Reason::Invalid),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_classified_by_message_as_well_as_code() {
        for (code, message, passes, reason) in [
            (500, "failed to create typed patch object (a/b): .spec.x: field not declared", false, Reason::Invalid),
            (500, r#"Internal error occurred: failed calling webhook "a.b": EOF"#, true, Reason::WebhookUnavailable),
            (500, r#"admission webhook "a.b" denied the request: no"#, false, Reason::Denied),
            (500, "etcdserver: leader changed", true, Reason::Retrying),
            (404, "the server could not find the requested resource", true, Reason::Retrying),
            (403, "unable to create new content in namespace a because it is being terminated", true, Reason::Retrying),
            (403, r#"User "a" cannot patch resource "pods""#, false, Reason::Forbidden),
            (422, "spec.replicas: Invalid value", false, Reason::Invalid),
            (0, "connection refused", true, Reason::Retrying),
        ] {
            let refusal = Refusal::from(ServerError { code, message: message.to_owned(), causes: Vec::new() });
            assert_eq!((refusal.is_transient(), refusal.reason()), (passes, reason), "{message}");
        }
    }
}
