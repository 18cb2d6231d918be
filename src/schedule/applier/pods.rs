//! Gathers what `diagnose` needs for a workload that is not ready: its pods, their events and their logs.

use std::collections::{HashMap, HashSet};

use super::{
    evaluate::{Evaluation, Pass},
    nodes::Nodes,
    stale_pods::StalePods,
};
use crate::{
    diagnose,
    model::{Live, PodFault, Reason, ResourceId, State, kinds},
    redact::Text,
    schedule::{Action, Filter, RemoveResult, agenda::Agenda, cache::Scope},
};

#[derive(Default)]
pub struct Pods {
    /// The workloads that are not ready. Only they care about pods.
    troubled: HashSet<ResourceId>,
    logs: HashMap<ResourceId, Logs>,
    stale: StalePods,
}

#[derive(Default)]
struct Logs {
    /// They are read once for each restart.
    restarts: Option<i64>,
    lines: Vec<Text>,
    pending: bool,
}

impl Pods {
    pub fn forget_requests(&mut self) {
        self.logs.clear();
        self.stale = StalePods::default();
    }

    pub fn on_removed(&mut self, pod: &ResourceId, result: &RemoveResult, nodes: &mut Nodes) {
        if self.stale.on_removed(pod, result) {
            self.on_change(pod, false, nodes);
        }
    }

    pub fn awaits_logs(&self) -> bool {
        self.logs.values().any(|logs| logs.pending)
    }

    pub fn on_logs(&mut self, pod: &ResourceId, lines: Vec<Text>) {
        if let Some(logs) = self.logs.get_mut(pod) {
            (logs.lines, logs.pending) = (lines, false);
        }
    }

    /// Marks the workloads that this pod or event may explain.
    pub fn on_change(&mut self, about: &ResourceId, gone: bool, nodes: &mut Nodes) {
        if gone {
            self.logs.remove(about);
        }
        self.troubled.retain(|id| nodes.graph.index(id).is_some());
        self.troubled.iter().filter(|id| id.namespace() == about.namespace()).for_each(|id| nodes.touch(id));
    }

    /// The lines that are known. It asks for new ones if the container has been restarted since.
    fn last_lines(&mut self, pod: &ResourceId, fault: &PodFault, agenda: &mut Agenda) -> &[Text] {
        let Some(container) = &fault.container else { return &[] };
        let logs = self.logs.entry(pod.clone()).or_default();
        if logs.restarts != Some(fault.restarts) && !logs.pending {
            (logs.restarts, logs.pending) = (Some(fault.restarts), true);
            agenda.send(Action::ReadLogs { pod: pod.clone(), container: container.clone() });
        }
        &logs.lines
    }
}

impl Pass<'_> {
    pub fn examine_pods(&mut self, id: &ResourceId, live: &Live, evaluation: &mut Evaluation) {
        let Some(workload) = live.shape.workload() else { return };
        let verdict = &mut evaluation.verdict;
        if !matches!(verdict.state, State::Progressing | State::Failed) {
            self.pods.troubled.remove(id);
            return;
        }
        self.pods.troubled.insert(id.clone());
        self.watch_requests.insert(Scope::new(&kinds::EVENT, Filter::Warnings, id.namespace()));
        if !id.is(&kinds::POD) {
            self.watch_requests.insert(Scope::new(&kinds::POD, Filter::All, id.namespace()));
        }
        // Until the change is observed, the pods are still those of the last one.
        if verdict.reason == Reason::NotObserved {
            return;
        }
        self.pods.stale.delete_those_of(id, live, self.facts, self.agenda);
        let (store, redactor) = (self.facts.cache.live(), &self.facts.redactor);
        let Some(mut diagnosis) = diagnose::workload(id, workload, store, redactor) else {
            // With no pod, the controller's complaint is all there is.
            if verdict.reason == Reason::ReplicasNotReady
                && let Some(warning) = diagnose::latest_warning(id, store, redactor)
            {
                verdict.message = format!("{}: {warning}", verdict.message);
            }
            return;
        };
        if diagnosis.needs_log {
            let lines = self.pods.last_lines(&diagnosis.pod, &diagnosis.fault, self.agenda);
            diagnosis.fault.logs = lines.iter().map(|line| redactor.show(line)).collect();
        }
        if let Some(failure) = diagnosis.failure.filter(|_| !verdict.is_final()) {
            *verdict = failure;
        }
        evaluation.pod = Some(diagnosis.fault);
    }
}
