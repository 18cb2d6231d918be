//! No fault so far: the pod or its container is still on its way.

use serde_json::Value;

use super::{Cause, Container};
use crate::{model::Json, redact::Redactor};

pub fn find(container: &Container<'_>) -> Option<Cause> {
    let running = || Cause { reason: "NotReady".into(), message: "running, but not ready".into(), ..Cause::default() };
    Some(container.waiting().unwrap_or_else(running))
}

/// For a pod none of whose containers is to blame.
pub fn of_pod(pod: &Value, redactor: &Redactor) -> Cause {
    let (status, scheduled) = (&pod["status"], pod.condition("PodScheduled"));
    let source = if scheduled["status"] == "False" { scheduled } else { status };
    let reason = source["reason"].filled().unwrap_or(status["phase"].text());
    Cause { reason: reason.to_owned(), message: redactor.clean(source["message"].text()), ..Cause::default() }
}
