//! The reasons why a container is not ready. A new one is a file here, and a line in [`ALL`].

mod cannot_start;
mod crash_loop;
mod exited;
mod image_pull;
mod starting;

use serde_json::Value;

pub use self::starting::of_pod;
use crate::{
    model::{Json, Reason},
    redact::Redactor,
};

/// The first that applies counts.
const ALL: [fn(&Container<'_>) -> Option<Cause>; 5] =
    [crash_loop::find, image_pull::find, cannot_start::find, exited::find, starting::find];

pub struct Container<'a> {
    /// Its entry in the pod's status.
    pub status: &'a Value,
    pub pod: &'a Value,
    pub redactor: &'a Redactor,
}

#[derive(Default)]
pub struct Cause {
    /// The kubelet's or the scheduler's word for it, such as `CrashLoopBackOff`.
    pub reason: String,
    pub message: String,
    /// If it makes the workload fail: the reason for that, and what follows "pod NAME is in REASON".
    pub failure: Option<(Reason, String)>,
    pub has_exited: bool,
}

/// `None` if it is ready, or has done its work.
pub fn of(container: &Container<'_>) -> Option<Cause> {
    let is_done = container.status["state"]["terminated"]["exitCode"] == 0 && container.restarts() == 0;
    if container.status["ready"] == true || is_done {
        return None;
    }
    ALL.iter().find_map(|find| find(container))
}

impl Container<'_> {
    fn restarts(&self) -> i64 {
        self.status["restartCount"].int()
    }

    /// Why it waits, in the kubelet's words.
    fn waiting(&self) -> Option<Cause> {
        let waiting = &self.status["state"]["waiting"];
        let (reason, message) =
            (waiting["reason"].filled()?.to_owned(), self.redactor.clean(waiting["message"].text()));
        Some(Cause { reason, message, ..Cause::default() })
    }

    /// The same as a failure, if the kubelet's reason is one of these.
    fn fails_while_waiting(&self, reasons: &[&str], failure: Reason) -> Option<Cause> {
        let cause = self.waiting().filter(|cause| reasons.contains(&cause.reason.as_str()))?;
        let detail = if cause.message.is_empty() { String::new() } else { format!(": {}", cause.message) };
        Some(Cause { failure: Some((failure, detail)), ..cause })
    }
}
