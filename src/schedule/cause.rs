//! Root causes, and the way out of each.

use std::{sync::Arc, time::Duration};

use super::{Scheduler, evaluate::Evaluation};
use crate::{
    graph::Index,
    model::{Moment, Reason, ResourceId, RootCause, State, kinds},
};

const STALLED_AFTER: Duration = Duration::from_secs(30);

impl Scheduler {
    /// A blocked node shares its blocker's root cause. Any other that is not settled is its own.
    pub(super) fn root_cause(&mut self, index: Index, evaluation: &Evaluation) -> Option<Arc<RootCause>> {
        if let Some(blocker) = evaluation.blocked_by {
            return self.entries[blocker].resource.as_ref()?.root_cause.clone();
        }
        if evaluation.verdict.state.is_settled() || evaluation.verdict.state == State::Applying {
            return None;
        }
        let id = self.graph.nodes[index].id.clone();
        let mut cause = self.own_cause(&id, evaluation, self.entries[index].progressed);
        if let Some(fix) = self.unblock_own_backend(index, evaluation) {
            Arc::make_mut(&mut cause).fix = Some(fix);
        }
        Some(cause)
    }

    pub(super) fn own_cause(&mut self, id: &ResourceId, evaluation: &Evaluation, progressed: Moment) -> Arc<RootCause> {
        let stalls_at = progressed + STALLED_AFTER;
        let waits = evaluation.verdict.state != State::Failed && evaluation.verdict.reason != Reason::Paused;
        if waits && stalls_at > self.now {
            self.timers.insert((stalls_at, Some(id.clone())));
        }
        Arc::new(RootCause {
            id: id.clone(),
            verdict: evaluation.verdict.clone(),
            pod: evaluation.pod.clone(),
            stalled: waits && stalls_at <= self.now,
            fix: way_out(id, evaluation),
        })
    }

    /// A live webhook that refuses what its own backend needs is a deadlock that no order of writes can end.
    fn unblock_own_backend(&self, index: Index, evaluation: &Evaluation) -> Option<String> {
        let configuration = self.graph.nodes[index].own_webhook.as_ref()?;
        (evaluation.verdict.message.contains("failed calling webhook") && self.live.get(configuration).is_some()).then(
            || {
                let (kind, name) = (configuration.kind().kind.to_lowercase(), configuration.name());
                format!(
                    "{name} blocks its own backend; remove it with: kubectl --context {} delete {kind} {name}",
                    self.settings.context
                )
            },
        )
    }
}

fn way_out(id: &ResourceId, evaluation: &Evaluation) -> Option<String> {
    if let Some(diagnostic) = evaluation.diagnostics.first() {
        return diagnostic.fix.clone();
    }
    let is_server = kinds::SERVERS.contains(id.kind());
    Some(match evaluation.verdict.reason {
        Reason::NotDeployed if is_server => {
            "deploy it, or if it runs on the host, pass --controller CRD=none".to_owned()
        }
        Reason::NotDeployed if id.is(&kinds::NAMESPACE) => "create it, or add it to the manifests".to_owned(),
        Reason::NotDeployed => "create it, or remove the dependency on it".to_owned(),
        Reason::KindNotServed => "install its CRD, or add the CRD to the manifests".to_owned(),
        Reason::ReplicasNotReady | Reason::RollingOut if is_server => {
            format!("look at its pods, or go on without it: --skip {}/{}", id.kind().kind.to_lowercase(), id.name())
        }
        Reason::ConditionNotMet | Reason::NotObserved if !kinds::is_built_in(id.kind()) => {
            "check its controller's log, or say when it is ready with devapply.dev/ready-when".to_owned()
        }
        Reason::WebhookUnavailable => "check the webhook's Service, its backend and its caBundle".to_owned(),
        Reason::Terminating => "check that the controller behind the finalizer is running".to_owned(),
        Reason::InventoryNotWritten => {
            "the inventory lives in the default namespace of the run; -n chooses another".to_owned()
        }
        Reason::Disconnected => "it keeps trying; after a failed login, `devapply retry` tries at once".to_owned(),
        Reason::ImagesNotKnown => "build the images, with `skaffold build --file-output`".to_owned(),
        Reason::Paused => "resume from the dashboard".to_owned(),
        Reason::Fight => "stop the other writer, or leave the object to it with --observe-only".to_owned(),
        Reason::Conflict => "remove it from one of the two sets, or pass --observe-only for it here".to_owned(),
        _ => return None,
    })
}
