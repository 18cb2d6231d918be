//! What the user can ask of a running `watch`: pause, apply now and prune. Retrying has a file of its own.

use std::{collections::BTreeSet, sync::Arc};

use super::{Scheduler, evaluate::Evaluation, gate};
use crate::{
    apply::Intent,
    graph::{Edge, Index, Role},
    model::{Digest, Reason, Remedy, Resource, ResourceId, Rule, State, Verdict},
};

/// Why a request was not carried out, as a sentence for the user.
#[derive(Debug, thiserror::Error)]
pub enum Declined {
    #[error("the set has no resource {0}")]
    Unknown(ResourceId),
    #[error("writing is paused; resume first")]
    Paused,
    #[error("{} is not waiting at an inferred gate", .0.prose())]
    NotGated(ResourceId),
    #[error("{} must wait for {}, because {}", .id.prose(), .edge.on.prose(), .edge.because)]
    Bound { id: ResourceId, edge: Edge },
}

/// The user's leave to pass the inferred gates. It is good for one write of one manifest.
#[derive(Clone, Copy, PartialEq)]
pub enum Waiver {
    Granted(Digest),
    Spent(Digest),
}

impl Scheduler {
    /// Requests that are already under way still finish.
    pub fn set_paused(&mut self, paused: bool) {
        self.paused = paused;
        self.departures.backlog.clear();
        self.touch_all();
    }

    pub(super) fn held_by_pause(&self) -> Option<Verdict> {
        self.paused.then(|| Verdict::waiting(Reason::Paused, "writing is paused"))
    }

    /// Lets one write past the inferred gates.
    pub fn apply_now(&mut self, id: &ResourceId) -> Result<(), Declined> {
        let verdict = &self.known(id)?.verdict;
        let index = self.graph.index(id).ok_or_else(|| Declined::NotGated(id.clone()))?;
        let manifest = self.waivable(index, verdict)?;
        self.entries[index].waiver = Some(Waiver::Granted(manifest));
        self.entries[index].nudge();
        self.dirty.insert(index);
        Ok(())
    }

    /// The digest of its manifest, if only inferred gates hold it.
    fn waivable(&self, index: Index, verdict: &Verdict) -> Result<Digest, Declined> {
        let id = &self.graph.nodes[index].id;
        let own = self.desired.get(id).filter(|desired| desired.role == Role::Applied && verdict.reason.is_gate());
        let desired = own.ok_or_else(|| Declined::NotGated(id.clone()))?;
        match self.binding_gate(index) {
            Some((_, edge)) => Err(Declined::Bound { id: id.clone(), edge: edge.clone() }),
            None if self.paused => Err(Declined::Paused),
            None => Ok(desired.object.digest),
        }
    }

    /// A closed gate that is no guess: the server would refuse the write, or the user asked for the order.
    fn binding_gate(&self, index: Index) -> Option<&(Index, Edge)> {
        self.worst_edge(index, |edge, target| {
            matches!(edge.rule, Rule::Namespace | Rule::Crd | Rule::Declared) && !gate::is_met(edge.need, target, true)
        })
    }

    pub(super) fn held_unless_waived(&self, index: Index, intent: &Intent, creating: bool) -> Option<Evaluation> {
        let (entry, manifest) = (&self.entries[index], intent.object.digest);
        if entry.waiver == Some(Waiver::Granted(manifest)) && self.binding_gate(index).is_none() {
            return None;
        }
        // Back at the gate, it would seem that nothing had been tried.
        let retry_state = entry.retry_state.iter().filter(|_| entry.waiver == Some(Waiver::Spent(manifest)));
        let warnings = retry_state.map(|it| format!("applying it early failed: {}", it.refusal.verdict.message));
        self.held_by_gate(index, creating).map(|evaluation| Evaluation { warnings: warnings.collect(), ..evaluation })
    }

    pub(super) fn spend_waiver(&mut self, index: Index) {
        let waiver = &mut self.entries[index].waiver;
        *waiver = if let Some(Waiver::Granted(manifest)) = *waiver { Some(Waiver::Spent(manifest)) } else { None };
    }

    /// Confirms the deletion of these orphans, or of all, and returns those that it did confirm.
    pub fn prune(&mut self, ids: Option<Vec<ResourceId>>) -> Result<Vec<ResourceId>, Declined> {
        let confirmed = self.offering(Remedy::Prune, ids)?;
        self.departures.backlog.clear();
        for id in &confirmed {
            if let Some(departure) = self.departures.all.get_mut(id) {
                (departure.confirmed, departure.answer) = (true, None);
            }
        }
        Ok(confirmed)
    }

    /// Those of `ids`, or of all resources, to which a remedy applies.
    pub(super) fn offering(&self, remedy: Remedy, ids: Option<Vec<ResourceId>>) -> Result<Vec<ResourceId>, Declined> {
        let resources = match ids {
            Some(ids) => ids.iter().map(|id| self.known(id).cloned()).collect::<Result<_, _>>()?,
            None => self.snapshot().resources,
        };
        let offered = resources.iter().filter(|resource| resource.actions.contains(&remedy));
        Ok(offered.map(|it| it.id.clone()).collect::<BTreeSet<_>>().into_iter().collect())
    }

    pub(super) fn known(&self, id: &ResourceId) -> Result<&Arc<Resource>, Declined> {
        let node = || self.entries[self.graph.index(id)?].resource.as_ref();
        self.departed(id).or_else(node).ok_or_else(|| Declined::Unknown(id.clone()))
    }

    pub(super) fn remedies(&self, index: Index, verdict: &Verdict) -> Vec<Remedy> {
        if verdict.reason.is_gate() {
            return self.waivable(index, verdict).map(|_| Remedy::ApplyNow).into_iter().collect();
        }
        self.way_to_retry(index, verdict).map(|_| Remedy::Retry).into_iter().collect()
    }
}

/// What the user can do about a member that has left the manifests. What a broken source may still hold stays.
pub fn remedies_for_departure(verdict: &Verdict) -> Vec<Remedy> {
    match (verdict.state, verdict.reason) {
        (_, Reason::PruningPaused) => Vec::new(),
        (State::Orphaned, _) => vec![Remedy::Prune],
        (State::Failed, _) | (_, Reason::Retrying | Reason::WebhookUnavailable) => vec![Remedy::Retry],
        _ => Vec::new(),
    }
}
