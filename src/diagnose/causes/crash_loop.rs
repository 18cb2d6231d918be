//! A container that keeps exiting.

use super::{Cause, Container, exited};
use crate::model::{Reason, count};

const REASON: &str = "CrashLoopBackOff";

pub fn find(container: &Container<'_>) -> Option<Cause> {
    let (state, restarts) = (&container.status["state"], container.restarts());
    let exit = if state["waiting"]["reason"] == REASON {
        &container.status["lastState"]["terminated"]
    } else if state["terminated"].is_object() && restarts > 0 && container.pod["status"]["phase"] != "Failed" {
        // Between two backoffs, the kubelet reports it as terminated.
        &state["terminated"]
    } else {
        return None;
    };
    let detail = format!(" after {}", count(usize::try_from(restarts).unwrap_or(0), "restart"));
    Some(Cause { reason: REASON.to_owned(), failure: Some((Reason::CrashLoopBackOff, detail)), ..exited::with(exit) })
}
