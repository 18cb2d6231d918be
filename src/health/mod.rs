//! A live object to ready, progressing or failed, with a reason. It follows kstatus and closes its blind spots.

mod built_in;
mod custom;
mod pod;
#[cfg(test)]
mod tests;
mod workload;

use serde_json::Value;

pub use self::pod::{fault_of, verdict_for};
use crate::model::{GroupKind, Json, Live, ReadyWhen, Reason, Verdict, kinds};

/// What is known of an object besides its live state.
#[derive(Clone, Copy, Default)]
pub struct Expectation<'a> {
    pub ready_when: Option<&'a ReadyWhen>,
    /// Its CRD's printer columns show a Ready condition.
    pub promises_ready: bool,
}

pub fn assess(kind: &GroupKind, live: &Live, expectation: Expectation<'_>) -> Verdict {
    if live.terminating { terminating(live) } else { outcome(kind, live, expectation) }
}

/// What its status says, even if it is being deleted.
pub fn outcome(kind: &GroupKind, live: &Live, expectation: Expectation<'_>) -> Verdict {
    match expectation.ready_when {
        Some(ready_when) => custom::declared(ready_when, live),
        None if kinds::is_built_in(kind) => built_in::assess(kind, live),
        None => custom::assess(live, expectation.promises_ready),
    }
}

pub fn terminating(live: &Live) -> Verdict {
    let message = match live.finalizers.as_slice() {
        [] => "still being deleted".to_owned(),
        finalizers => format!("still being deleted, held by the finalizer {}", finalizers.join(", ")),
    };
    Verdict::waiting(Reason::Terminating, message)
}

/// Whether the message may hold words that are not devapply's own.
pub fn quotes_others(kind: &GroupKind, verdict: &Verdict) -> bool {
    use Reason::{Applied, Complete, NoStatus, NotObserved, Ready, ReplicasNotReady, RollingOut, Running};
    let own =
        matches!(verdict.reason, Applied | Complete | NoStatus | NotObserved | ReplicasNotReady | RollingOut | Running);
    !(own || verdict.reason == Ready && kinds::is_built_in(kind))
}

/// Whether a workload has a replica that answers.
pub fn is_serving(live: &Live) -> bool {
    live.body["status"]["readyReplicas"].int() > 0 || live.body["status"]["numberReady"].int() > 0
}

/// Whether a status or a condition says that it describes an older generation.
fn is_stale(part: &Value, live: &Live) -> bool {
    part["observedGeneration"].as_i64().is_some_and(|observed| observed < live.generation)
}

fn not_observed() -> Verdict {
    Verdict::progressing(Reason::NotObserved, "its controller has not seen this change yet")
}

/// A condition's own words, or `otherwise`.
fn explain(condition: &Value, otherwise: &str) -> String {
    condition["message"].filled().or(condition["reason"].filled()).unwrap_or(otherwise).to_owned()
}
