//! Looks into a workload that is not ready: its worst pod, the latest warning event and the last log lines.

use std::collections::{HashMap, HashSet};

use super::{Action, Filter, Scheduler, Stale, evaluate::Evaluation, watches::Scope};
use crate::{
    health,
    model::{Json, Live, PodFault, Reason, ResourceId, State, kinds},
};

#[derive(Default)]
pub struct Pods {
    /// The workloads that are not ready. Only they care about pods.
    troubled: HashSet<ResourceId>,
    logs: HashMap<ResourceId, Logs>,
}

struct Logs {
    /// They are read once for each restart.
    restarts: i64,
    lines: Vec<String>,
    pending: bool,
}

impl Pods {
    pub fn reset(&mut self) {
        self.logs.clear();
    }

    pub fn awaits_logs(&self) -> bool {
        self.logs.values().any(|logs| logs.pending)
    }
}

impl Scheduler {
    pub(super) fn examine_pods(&mut self, id: &ResourceId, live: &Live, evaluation: &mut Evaluation) {
        let Some(workload) = live.shape.workload() else { return };
        if !matches!(evaluation.verdict.state, State::Progressing | State::Failed) {
            self.pods.troubled.remove(id);
            return;
        }
        self.pods.troubled.insert(id.clone());
        self.request_watch(Scope::new(&kinds::EVENT, Filter::Warnings, id.namespace()));
        if !id.is(&kinds::POD) {
            self.request_watch(Scope::new(&kinds::POD, Filter::All, id.namespace()));
        }
        // Until the change is observed, the pods are still those of the last one.
        if evaluation.verdict.reason == Reason::NotObserved {
            return;
        }
        let pods = self.live.of(&kinds::POD, id.namespace()).map(|(pod_id, pod)| (pod_id, &**pod));
        let own = pods.filter(|(pod_id, pod)| {
            *pod_id == id || !workload.selector.is_empty() && workload.selector.matches(&pod.shape.labels)
        });
        let Some((pod, mut fault)) = health::fault_of(own).map(|(pod, fault)| (pod.clone(), fault)) else {
            // With no pod, the controller's complaint is all there is.
            if let Some(warning) =
                self.latest_warning(id).filter(|_| evaluation.verdict.reason == Reason::ReplicasNotReady)
            {
                evaluation.verdict.message = format!("{}: {warning}", evaluation.verdict.message);
            }
            return;
        };
        fault.event = self.latest_warning(&pod);
        fault.message = self.redactor().clean(&fault.message);
        fault.logs = self.last_lines(pod, &fault);
        if let Some(verdict) = health::verdict_for(&fault).filter(|_| !evaluation.verdict.is_final()) {
            evaluation.verdict = verdict;
        }
        evaluation.pod = Some(fault);
    }

    pub(super) fn request_watch(&mut self, scope: Scope) {
        if self.watches.requested.insert(scope) {
            self.invalidate(Stale::Watches);
        }
    }

    fn latest_warning(&self, about: &ResourceId) -> Option<String> {
        let uid = self.live.get(about)?.uid.as_str();
        let events = self.live.of(&kinds::EVENT, about.namespace()).map(|(_, event)| event);
        let event =
            &events.filter(|event| event.body["involvedObject"]["uid"] == uid).max_by_key(|event| event.version)?.body;
        Some(self.redactor().clean(&format!("{}: {}", event["reason"].text(), event["message"].text())))
    }

    fn last_lines(&mut self, pod: ResourceId, fault: &PodFault) -> Vec<String> {
        let has_exited = fault.restarts > 0 || matches!(fault.reason.as_str(), "Error" | "CrashLoopBackOff");
        let Some(container) = fault.container.clone().filter(|_| has_exited) else { return Vec::new() };
        let logs =
            self.pods.logs.entry(pod.clone()).or_insert(Logs { restarts: -1, lines: Vec::new(), pending: false });
        if logs.restarts != fault.restarts && !logs.pending {
            (logs.restarts, logs.pending) = (fault.restarts, true);
            self.actions.push(Action::ReadLogs { pod, container });
        }
        logs.lines.clone()
    }

    pub(super) fn on_logs(&mut self, pod: ResourceId, lines: &[String]) {
        let lines = lines.iter().map(|line| self.redactor().clean(line)).collect();
        if let Some(logs) = self.pods.logs.get_mut(&pod) {
            logs.lines = lines;
            logs.pending = false;
        }
        self.on_pod_news(&pod, false);
    }

    pub(super) fn on_pod_news(&mut self, about: &ResourceId, gone: bool) {
        if gone {
            self.pods.logs.remove(about);
        }
        self.pods.troubled.retain(|id| {
            let index = self.graph.index(id);
            self.dirty.extend(index.filter(|_| id.namespace() == about.namespace()));
            index.is_some()
        });
    }
}
