//! Works out one node's state, and tells its dependents if that changed.

use super::{Scheduler, entry::Standing, gate, watches::WatchState};
use crate::{
    graph::{Index, Role},
    health::{self, Expectation},
    model::{Diagnostic, Live, PodFault, ReadyWhen, Reason, ResourceId, State, Verdict, kinds},
};

/// The result of one evaluation.
pub struct Evaluation {
    pub verdict: Verdict,
    pub applied: bool,
    /// The node that it waits for.
    pub blocked_by: Option<Index>,
    pub pod: Option<PodFault>,
    pub warnings: Vec<String>,
    pub diagnostics: Vec<Diagnostic>,
}

impl From<Verdict> for Evaluation {
    fn from(verdict: Verdict) -> Self {
        Self { verdict, applied: false, blocked_by: None, pod: None, warnings: Vec::new(), diagnostics: Vec::new() }
    }
}

impl Scheduler {
    pub(super) fn evaluate(&mut self, index: Index) {
        let id = self.graph.nodes[index].id.clone();
        let evaluation = match self.desired.get(&id).map(|desired| desired.role) {
            Some(Role::Applied) => self.drive(index, &id),
            Some(Role::Skipped(reason)) => skipped(reason).into(),
            None if id.is(&kinds::BARRIER) => {
                self.held_by_gate(index, true).unwrap_or_else(|| Verdict::ready(Reason::Ready, "finished").into())
            }
            Some(Role::Observed) | None => self.observe(&id),
        };
        let standing = self.standing(index, &evaluation);
        let moved = std::mem::replace(&mut self.entries[index].standing, standing) != self.entries[index].standing;
        if moved {
            self.entries[index].admitted.clear();
        }
        if self.publish(index, evaluation) || moved {
            for &dependent in &self.graph.nodes[index].dependents {
                self.dirty.insert(dependent);
                if moved {
                    self.entries[dependent].nudge();
                }
            }
        }
    }

    pub(super) fn held_by_gate(&self, index: Index, creating: bool) -> Option<Evaluation> {
        let (target, edge) = self.worst_edge(index, |edge, target| !gate::is_met(edge.need, target, creating))?;
        Some(Evaluation { blocked_by: Some(*target), ..self.waiting_for(*target, edge).into() })
    }

    /// For what another tool applies, or nobody does.
    fn observe(&mut self, id: &ResourceId) -> Evaluation {
        let verdict = match (self.live.get(id).cloned(), self.watches.sight_of(id)) {
            (Some(live), _) => return self.assess(id, &live),
            (None, Some(WatchState::Denied)) => {
                Verdict::new(State::Skipped, Reason::Forbidden, "you may not watch it, so it gates nothing")
            }
            (None, Some(WatchState::Listing | WatchState::Fresh)) => {
                Verdict::waiting(Reason::Starting, "reading the cluster")
            }
            (None, Some(WatchState::Failing(why))) => {
                Verdict::waiting(Reason::Retrying, format!("cannot be read: {why}"))
            }
            (None, Some(WatchState::Synced) | None) => Verdict::waiting(Reason::NotDeployed, "does not exist yet"),
        };
        verdict.into()
    }

    /// The health of an object that is in the cluster as intended.
    pub(super) fn assess(&mut self, id: &ResourceId, live: &Live) -> Evaluation {
        let expectation = Expectation { ready_when: self.ready_when(id), promises_ready: self.promises_ready(id) };
        let mut verdict = health::assess(id.kind(), live, expectation);
        if health::quotes_others(id.kind(), &verdict) {
            verdict.message = self.redactor().clean(&verdict.message);
        }
        let mut evaluation = Evaluation { applied: !live.terminating, ..verdict.into() };
        self.examine_pods(id, live, &mut evaluation);
        evaluation
    }

    pub(super) fn ready_when(&self, id: &ResourceId) -> Option<&ReadyWhen> {
        let object = &self.desired.get(id)?.object;
        let mut rules = self.settings.rules.ready_when.iter();
        object.declared.ready_when.as_ref().or_else(|| {
            rules
                .find(|(selector, _)| selector.matches(id, &object.shape.labels, &self.desired.catalog))
                .map(|(_, when)| when)
        })
    }

    fn promises_ready(&self, id: &ResourceId) -> bool {
        let Some(info) = self.served.get(id.kind()).filter(|_| !kinds::is_built_in(id.kind())) else { return false };
        let crd = self.served.crd_id(id.kind());
        let version = self.desired.get(id).map(|desired| &desired.object.version).or(info.versions.first());
        let crd = self.live.get(&crd).and_then(|live| live.shape.crd());
        crd.zip(version).is_some_and(|(crd, version)| crd.promises_ready.contains(version))
    }

    fn standing(&mut self, index: Index, evaluation: &Evaluation) -> Standing {
        let id = &self.graph.nodes[index].id;
        let (live, entry) = (self.live.get(id), &mut self.entries[index]);
        let Verdict { state, reason, .. } = evaluation.verdict;
        let incarnation = live.map(|live| (live.uid.clone(), live.generation));
        if state == State::Ready || entry.settled.is_none() {
            entry.settled = Some(incarnation.clone().unwrap_or_default());
        }
        let pending = !evaluation.applied && self.desired.get(id).is_some_and(|desired| desired.role == Role::Applied);
        let changing = matches!(reason, Reason::NotObserved | Reason::RollingOut)
            || live.is_some() && entry.settled != incarnation;
        Standing {
            applied: evaluation.applied,
            ready: state == State::Ready,
            failed: state == State::Failed,
            open: state == State::Skipped,
            rolling: kinds::SERVERS.contains(id.kind()) && (pending || changing),
            serving: live.is_some_and(|live| health::is_serving(live)),
            incarnation,
            revision: live.and_then(|live| live.stamp.revision.clone()),
        }
    }
}

fn skipped(reason: Reason) -> Verdict {
    let message = match reason {
        Reason::LocalConfig => "marked as local-config",
        Reason::HookNotRun => "a Helm hook for tests, deletion or rollback",
        Reason::BackendSkipped => "its webhook's backend is skipped",
        _ => "left out by --skip",
    };
    Verdict::new(State::Skipped, reason, message)
}
