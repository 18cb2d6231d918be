//! Pods and events to the reason why a workload is not ready, and reasons to what the user can do about them.

mod causes;
mod fix;

use serde_json::Value;

use self::causes::{Cause, Container};
pub use self::fix::{fix_for, fix_for_webhook_deadlock};
use crate::{
    model::{Json, Live, LiveStore, PodFault, ResourceId, Verdict, kinds, shape::Workload},
    redact::Redactor,
};

pub struct Diagnosis {
    pub pod: ResourceId,
    /// Without its logs.
    pub fault: PodFault,
    /// The workload's verdict, if the fault is one that waiting alone will hardly cure.
    pub failure: Option<Verdict>,
    /// The container has exited, so its log may say why.
    pub needs_log: bool,
}

/// The worst of the pods of the newest revision. An older revision's faults are what the newest may be fixing.
pub fn workload(id: &ResourceId, workload: &Workload, store: &LiveStore, redactor: &Redactor) -> Option<Diagnosis> {
    let is_selected = |pod: &Live| !workload.selector.is_empty() && workload.selector.matches(&pod.shape.labels);
    let all = store.of(&kinds::POD, id.namespace());
    let pods: Vec<_> = all.filter(|(pod_id, pod)| !pod.terminating && (*pod_id == id || is_selected(pod))).collect();
    let (_, newest) =
        pods.iter().max_by_key(|(_, pod)| (pod.body["metadata"]["creationTimestamp"].text(), pod.version))?;
    let current = pods.iter().filter(|(_, pod)| revision(pod) == revision(newest));
    let diagnoses = current.filter_map(|(pod_id, pod)| diagnose_pod(pod_id, &pod.body, redactor));
    let mut worst = diagnoses.max_by_key(|it| (it.failure.is_some(), it.fault.restarts))?;
    worst.fault.event = latest_warning(&worst.pod, store, redactor);
    Some(worst)
}

pub fn latest_warning(about: &ResourceId, store: &LiveStore, redactor: &Redactor) -> Option<String> {
    let uid = store.get(about)?.uid.as_str();
    let events = store.of(&kinds::EVENT, about.namespace()).map(|(_, event)| event);
    let event = events.filter(|event| event.body["involvedObject"]["uid"] == uid).max_by_key(|event| event.version)?;
    Some(redactor.clean(&format!("{}: {}", event.body["reason"].text(), event.body["message"].text())))
}

fn revision(pod: &Live) -> [Option<&str>; 2] {
    ["pod-template-hash", "controller-revision-hash"].map(|key| pod.shape.labels.get(key))
}

fn diagnose_pod(id: &ResourceId, pod: &Value, redactor: &Redactor) -> Option<Diagnosis> {
    if pod["status"]["phase"] == "Succeeded" || pod.condition("Ready")["status"] == "True" {
        return None;
    }
    let statuses =
        ["initContainerStatuses", "containerStatuses"].into_iter().flat_map(|list| pod["status"][list].items());
    let of_containers = statuses.filter_map(|status| Some((status, causes::of(&Container { status, pod, redactor })?)));
    let (status, cause) = match of_containers.min_by_key(|(_, cause)| cause.failure.is_none()) {
        Some(worst) => worst,
        None => (&Value::Null, causes::of_pod(pod, redactor)),
    };
    let Cause { reason, message, failure, has_exited } = cause;
    let (name, restarts) = (id.name().to_owned(), status["restartCount"].int());
    Some(Diagnosis {
        pod: id.clone(),
        failure: failure.map(|(code, detail)| Verdict::failed(code, format!("pod {name} is in {reason}{detail}"))),
        needs_log: has_exited || restarts > 0,
        fault: PodFault {
            container: status["name"].filled().map(str::to_owned),
            name,
            reason,
            message,
            restarts,
            ..PodFault::default()
        },
    })
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::*;
    use crate::model::{Depth, shape::Shape};

    #[test]
    fn only_the_newest_revision_can_fail_a_workload() {
        let pod = |name: &str, created: &str, reason: &str| {
            let body = json!({
                "metadata": {"creationTimestamp": created, "labels": {"app": "web", "pod-template-hash": name}},
                "status": {"containerStatuses": [{"name": "app", "restartCount": 3, "state": {"waiting": {"reason": reason}}}]},
            });
            (ResourceId::new(kinds::POD, Some("shop"), name), Live::read(&kinds::POD, body, Depth::Trimmed))
        };
        let id = ResourceId::new(kinds::DEPLOYMENT, Some("shop"), "web");
        let manifest = json!({"spec": {"selector": {"matchLabels": {"app": "web"}}, "template": {"spec": {}}}});
        let shape = Shape::read(&kinds::DEPLOYMENT, &manifest);
        let mut store = LiveStore::default();
        let mut failure_with = |(pod, live)| {
            store.insert(pod, Arc::new(live));
            workload(&id, shape.workload().unwrap(), &store, &Redactor::default()).unwrap().failure
        };

        let alone = failure_with(pod("old", "2026-01-01", "CrashLoopBackOff")).unwrap();
        assert_eq!(alone.message, "pod old is in CrashLoopBackOff after 3 restarts");
        assert_eq!(failure_with(pod("new", "2026-01-02", "ContainerCreating")), None);
    }
}
