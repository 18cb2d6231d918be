//! Whether an edge holds a write back, and how to say so.

use super::{Scheduler, entry::Standing};
use crate::{
    graph::{Edge, Index, Need},
    model::{Reason, Rule, State, Verdict, kinds},
};

pub fn is_met(need: Need, target: &Standing, creating: bool) -> bool {
    target.open
        || match need {
            Need::Applied => target.applied,
            Need::Ready => target.ready,
            Need::Controlling | Need::Serving if creating => target.ready,
            // The update may be what cures a failed controller.
            Need::Controlling => target.ready || target.failed || !target.rolling,
            Need::Serving => target.ready || target.failed || target.serving && !target.rolling,
            Need::Hidden => true,
        }
}

impl Scheduler {
    /// Of the edges that `unmet` picks, the one that leads to the gravest fault, else the first.
    pub(super) fn worst_edge(&self, index: Index, unmet: impl Fn(&Edge, &Standing) -> bool) -> Option<&(Index, Edge)> {
        let edges =
            self.graph.nodes[index].edges.iter().filter(|(target, edge)| unmet(edge, &self.entries[*target].standing));
        edges.min_by_key(|(target, _)| {
            let cause = self.entries[*target].resource.as_ref().and_then(|resource| resource.root_cause.as_ref());
            cause.map_or((true, true), |cause| (!cause.verdict.is_final(), cause.verdict.state != State::Failed))
        })
    }

    pub(super) fn waiting_for(&self, target: Index, edge: &Edge) -> Verdict {
        let on = &edge.on;
        let (reason, subject) = match edge.rule {
            Rule::Namespace => (Reason::NamespaceNotReady, format!("namespace {}", on.name())),
            Rule::Crd => (Reason::CrdNotEstablished, format!("CRD {}", on.name())),
            Rule::Controller => (Reason::ControllerNotReady, format!("controller {}", on.path())),
            Rule::Webhook if edge.need == Need::Serving => {
                (Reason::WebhookNotReady, format!("webhook backend {}", on.path()))
            }
            Rule::Webhook => (Reason::WebhookNotReady, on.prose()),
            Rule::ApiService => (Reason::ApiServiceNotAvailable, on.prose()),
            Rule::Reference => (Reason::ReferenceNotApplied, on.prose()),
            Rule::Owner => (Reason::OwnerNotApplied, format!("owner {}", on.prose())),
            Rule::Declared if on.is(&kinds::BARRIER) => {
                (Reason::DependencyNotReady, format!("the stage \"{}\"", on.name()))
            }
            Rule::Declared => (Reason::DependencyNotReady, on.prose()),
        };
        let predicate = match self.entries[target].verdict() {
            Some(verdict) if verdict.reason == Reason::ReplicasNotReady => format!("has {}", verdict.message),
            Some(verdict) if verdict.reason == Reason::NotDeployed => "does not exist yet".to_owned(),
            Some(verdict) if verdict.reason == Reason::Terminating => format!("is {}", verdict.message),
            Some(verdict) if verdict.state == State::Failed => "has failed".to_owned(),
            Some(verdict) if verdict.state == State::Progressing => format!("is not ready: {}", verdict.message),
            _ if on.is(&kinds::BARRIER) => "is not finished".to_owned(),
            _ => "is not applied yet".to_owned(),
        };
        Verdict::waiting(reason, format!("{subject} {predicate}"))
    }
}
