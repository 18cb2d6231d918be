//! Sorts the server's errors into those that pass and those that last. The code alone does not tell.

use super::rejection;
use crate::{
    manifest::{Part, locate},
    model::{Diagnostic, FieldPath, Object, Reason, State, Verdict},
    redact::Redactor,
    schema::{Fault, Schema},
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

/// Why a write did not land. A waiting verdict is retried with backoff. Any other stands until something changes.
#[derive(Clone, Debug)]
pub struct Refusal {
    pub verdict: Verdict,
    /// The field at fault, and what to do about it.
    pub field: Option<(FieldPath, String)>,
    /// The fields that the server objected to.
    pub faults: Vec<Fault>,
    /// The server asked for fewer requests.
    pub throttled: bool,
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

impl Refusal {
    pub fn failed(reason: Reason, message: impl Into<String>) -> Self {
        Verdict::failed(reason, message).into()
    }

    pub fn at(self, path: FieldPath, fix: &str) -> Self {
        Self { field: Some((path, fix.to_owned())), ..self }
    }

    /// The refusal at its place in the manifest.
    pub fn diagnostics(&self, object: &Object) -> Vec<Diagnostic> {
        let located = self.field.iter().map(|(path, fix)| (locate(object, path, Part::Value), fix));
        let own = located.map(|(place, fix)| Diagnostic::error(&self.verdict.message).at(place).fix(fix));
        let mut diagnostics: Vec<_> = own.chain(self.faults.iter().map(|fault| fault.diagnostic(object))).collect();
        diagnostics.sort_by_key(|diagnostic| (diagnostic.place.line, diagnostic.place.column));
        diagnostics
    }

    pub fn is_transient(&self) -> bool {
        self.verdict.state == State::Waiting
    }
}

impl From<Verdict> for Refusal {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, field: None, faults: Vec::new(), throttled: false }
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

    /// Classifies the error and puts it in plain words, without a Secret's values.
    pub fn refusal_of(&self, object: &Object, published: Option<&Schema>) -> Refusal {
        let mut refusal = self.classify();
        if !refusal.is_transient() {
            refusal.faults = rejection::faults(self, object, published);
        }
        // A denial keeps its words, which say who denied it.
        if refusal.verdict.reason == Reason::Invalid && !refusal.faults.is_empty() {
            let messages: Vec<String> = refusal.faults.iter().map(|fault| fault.message(object)).collect();
            refusal.verdict.message = messages.join("; ");
        }
        refusal.verdict.message = Redactor::new([object]).clean(&refusal.verdict.message);
        refusal
    }

    pub fn classify(&self) -> Refusal {
        let says = |phrase: &str| self.message.contains(phrase);
        let (state, reason) = match self.code {
            _ if says("denied the request") || says("denied request") => (State::Failed, Reason::Denied),
            _ if says("failed calling webhook") || says("conversion webhook for") => {
                (State::Waiting, Reason::WebhookUnavailable)
            }
            _ if self.is_schema_mismatch() => (State::Failed, Reason::Invalid),
            _ if NOT_YET.into_iter().any(says) => (State::Waiting, Reason::Retrying),
            0 | 401 | 404 | 408 | 409 | 410 | 429 | 500.. => (State::Waiting, Reason::Retrying),
            403 => (State::Failed, Reason::Forbidden),
            _ => (State::Failed, Reason::Invalid),
        };
        let message = self.message.trim_start_matches("Internal error occurred: ");
        Refusal { throttled: self.code == 429, ..Verdict::new(state, reason, message).into() }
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
            let refusal = ServerError { code, message: message.to_owned(), causes: Vec::new() }.classify();
            assert_eq!((refusal.is_transient(), refusal.verdict.reason), (passes, reason), "{message}");
        }
    }
}
