//! Why a workload's pods are not ready.

use serde_json::Value;

use crate::model::{Json, Live, PodFault, Reason, ResourceId, Verdict, count};

/// The worst of the pods of the newest revision. An older revision's faults are what the newest may be fixing.
pub fn fault_of<'a>(pods: impl Iterator<Item = (&'a ResourceId, &'a Live)>) -> Option<(&'a ResourceId, PodFault)> {
    let pods: Vec<_> = pods.filter(|(_, pod)| !pod.terminating).collect();
    let created = |pod: &'a Live| (pod.body["metadata"]["creationTimestamp"].text(), pod.version);
    let revision =
        |pod: &'a Live| ["pod-template-hash", "controller-revision-hash"].map(|key| pod.shape.labels.get(key));
    let newest = revision(pods.iter().map(|(_, pod)| *pod).max_by_key(|pod| created(pod))?);
    let faults =
        pods.into_iter().filter(|(_, pod)| revision(pod) == newest).filter_map(|(id, pod)| Some((id, fault(id, pod)?)));
    faults.max_by_key(|(_, fault)| (failure(fault).is_some(), fault.restarts))
}

/// The workload's verdict, if the fault is one that waiting alone will hardly cure.
pub fn verdict_for(fault: &PodFault) -> Option<Verdict> {
    let PodFault { name, reason, message, restarts, .. } = fault;
    let detail = match failure(fault)? {
        Reason::CrashLoopBackOff => format!(" after {}", count(usize::try_from(*restarts).unwrap_or(0), "restart")),
        _ if message.is_empty() => String::new(),
        _ => format!(": {message}"),
    };
    Some(Verdict::failed(failure(fault)?, format!("pod {name} is in {reason}{detail}")))
}

fn failure(fault: &PodFault) -> Option<Reason> {
    match fault.reason.as_str() {
        "CrashLoopBackOff" => Some(Reason::CrashLoopBackOff),
        "ErrImagePull" | "ImagePullBackOff" | "InvalidImageName" | "ErrImageNeverPull" => Some(Reason::ImagePullFailed),
        "CreateContainerConfigError" | "CreateContainerError" | "RunContainerError" => {
            Some(Reason::ContainerConfigError)
        }
        _ => None,
    }
}

fn fault(id: &ResourceId, pod: &Live) -> Option<PodFault> {
    let status = &pod.body["status"];
    if status["phase"] == "Succeeded" || pod.body.condition("Ready")["status"] == "True" {
        return None;
    }
    let containers = status["initContainerStatuses"].items().iter().chain(status["containerStatuses"].items());
    let worst = containers.filter_map(|container| container_fault(container, status["phase"] == "Failed"));
    let fault = worst.min_by_key(|fault| failure(fault).is_none()).unwrap_or_else(|| {
        let scheduled = pod.body.condition("PodScheduled");
        let source = if scheduled["status"] == "False" { scheduled } else { status };
        let reason = source["reason"].filled().unwrap_or(status["phase"].text());
        PodFault { reason: reason.to_owned(), message: source["message"].text().to_owned(), ..PodFault::default() }
    });
    Some(PodFault { name: id.name().to_owned(), ..fault })
}

fn container_fault(container: &Value, pod_failed: bool) -> Option<PodFault> {
    let (waiting, ended) = (&container["state"]["waiting"], &container["state"]["terminated"]);
    let restarts = container["restartCount"].int();
    let exit = |state: &Value| format!("exited with code {} ({})", state["exitCode"].int(), state["reason"].text());
    let last = &container["lastState"]["terminated"];
    let (reason, message) = match waiting["reason"].filled() {
        _ if container["ready"] == true || ended["exitCode"] == 0 && restarts == 0 => return None,
        Some("CrashLoopBackOff") => ("CrashLoopBackOff", exit(last)),
        Some(reason) => (reason, waiting["message"].text().to_owned()),
        // Between two backoffs, the kubelet reports a crash-looping container as terminated.
        None if !ended.is_null() && restarts > 0 && !pod_failed => ("CrashLoopBackOff", exit(ended)),
        None if !ended.is_null() => ("Error", exit(ended)),
        None => ("NotReady", "running, but not ready".to_owned()),
    };
    let container = container["name"].filled().map(str::to_owned);
    Some(PodFault { container, reason: reason.to_owned(), message, restarts, ..PodFault::default() })
}
