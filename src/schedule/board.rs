//! The published status, and what has changed in it since it was last taken.

use std::{
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use super::{Goal, Link, Scheduler, controls, evaluate::Evaluation, gate};
use crate::{
    graph::{Edge, Index, Role},
    model::{
        Change, Dependency, Diagnostic, Live, Overview, Reason, Resource, ResourceId, Snapshot, SourceLine, State,
        Verdict, kinds,
    },
};

#[derive(Default)]
pub struct Board {
    changed: BTreeSet<ResourceId>,
    /// The resources from manifests that are neither ready, skipped nor orphaned.
    unsettled: HashSet<ResourceId>,
    /// Diagnostics that come from evaluating a resource.
    findings: BTreeMap<ResourceId, Vec<Diagnostic>>,
    diagnostics: Vec<Diagnostic>,
    diagnostics_stale: bool,
    overview: Overview,
}

impl Board {
    pub fn review_diagnostics(&mut self) {
        self.diagnostics_stale = true;
    }

    pub fn mark_changed(&mut self, id: &ResourceId) {
        self.changed.insert(id.clone());
    }

    pub fn withdraw(&mut self, id: &ResourceId) {
        self.mark_changed(id);
        self.unsettled.remove(id);
        self.findings.remove(id);
    }

    pub fn unsettled(&self) -> impl Iterator<Item = &ResourceId> {
        self.unsettled.iter()
    }
}

impl Scheduler {
    /// Records a finding as the node's status. Returns whether that changed.
    pub(super) fn publish(&mut self, index: Index, evaluation: Evaluation) -> bool {
        let id = self.graph.nodes[index].id.clone();
        let entry = &mut self.entries[index];
        if entry.verdict().is_none_or(|before| is_progress(before, &evaluation.verdict)) {
            entry.progressed = self.now;
        }
        if self.board.findings.get(&id).map_or(&[][..], Vec::as_slice) != evaluation.diagnostics {
            self.board.findings.insert(id.clone(), evaluation.diagnostics.clone());
            self.board.review_diagnostics();
        }
        let resource = self.describe(index, id.clone(), evaluation);
        if self.entries[index].resource.as_deref() == Some(&resource) {
            return false;
        }
        match resource.source.is_some() && !resource.verdict.state.is_settled() {
            true => self.board.unsettled.insert(id.clone()),
            false => self.board.unsettled.remove(&id),
        };
        self.entries[index].resource = Some(Arc::new(resource));
        self.board.changed.insert(id);
        true
    }

    fn describe(&mut self, index: Index, id: ResourceId, evaluation: Evaluation) -> Resource {
        let root_cause = self.root_cause(index, &evaluation);
        let (desired, edges) = (self.desired.get(&id), &self.graph.nodes[index].edges);
        let exists = self.live.get(&id).is_some();
        let base = match desired {
            Some(desired) => desired.role != Role::Observed,
            // Another tool may redeploy a workload at any time. Anything else only has to be there.
            None => {
                id.is(&kinds::BARRIER) || evaluation.verdict.state.is_settled() && !kinds::SERVERS.contains(id.kind())
            }
        };
        let before =
            self.entries[index].resource.as_ref().filter(|before| before.verdict.state == evaluation.verdict.state);
        let dependency = |(target, edge): &(Index, Edge)| Dependency {
            id: edge.on.clone(),
            rule: edge.rule,
            met: gate::is_met(edge.need, &self.entries[*target].standing, !exists),
            because: edge.because.clone(),
        };
        Resource {
            source: desired.map(|d| SourceLine { file: d.object.origin.file.name.clone(), line: d.object.origin.line }),
            observed: desired.is_none_or(|desired| desired.role == Role::Observed),
            base: base
                && edges.iter().all(|(target, _)| self.entries[*target].resource.as_ref().is_none_or(|it| it.base)),
            depends_on: edges.iter().map(dependency).collect(),
            blocked_by: evaluation.blocked_by.map(|blocker| self.graph.nodes[blocker].id.clone()),
            actions: self.remedies(index, &evaluation.verdict),
            warnings: evaluation.warnings,
            root_cause,
            ..Resource::new(
                id.clone(),
                self.version_of(&id),
                evaluation.verdict,
                before.map_or(self.now, |it| it.since),
            )
        }
    }

    pub(super) fn publish_departure(
        &mut self,
        id: &ResourceId,
        live: &Live,
        mut verdict: Verdict,
        blocked_by: Option<ResourceId>,
    ) {
        // One that is still in the manifests is shown as they have it, so a failure to release it must hold nothing up.
        if self.desired.contains(id) && verdict.state == State::Failed {
            verdict.state = State::Skipped;
        }
        let before = self.departures.resource(id).cloned();
        let since = before.as_ref().filter(|it| it.verdict.state == verdict.state).map_or(self.now, |it| it.since);
        let root_cause = match &blocked_by {
            Some(blocker) => self.departures.resource(blocker).and_then(|it| it.root_cause.clone()),
            None if verdict.state.is_settled() => None,
            None => Some(self.own_cause(id, &verdict.clone().into(), since)),
        };
        if before.is_some_and(|it| (&it.verdict, &it.root_cause) == (&verdict, &root_cause)) {
            return;
        }
        let source = Some(SourceLine { file: live.stamp.source.clone().unwrap_or_default(), line: 0 });
        let resource = Resource {
            source,
            blocked_by,
            root_cause,
            actions: controls::remedies_for_departure(&verdict),
            ..Resource::new(id.clone(), self.version_of(id), verdict, since)
        };
        self.departures.all.entry(id.clone()).and_modify(|departure| departure.resource = Some(Arc::new(resource)));
        self.board.changed.insert(id.clone());
    }

    fn version_of(&self, id: &ResourceId) -> &str {
        let written = self.desired.get(id).map(|desired| &desired.object.version);
        written.or_else(|| self.served.get(id.kind())?.versions.first()).map_or("v1", String::as_str)
    }

    /// How a member that has left the manifests is shown. That beats its node, if something still waits for it.
    pub(super) fn departed(&self, id: &ResourceId) -> Option<&Arc<Resource>> {
        self.departures.resource(id).filter(|_| !self.desired.contains(id))
    }

    /// While nothing can be judged, a new node is shown as waiting and an old one keeps its status.
    pub(super) fn show_unevaluated(&mut self) {
        let new: Vec<Index> =
            self.dirty.iter().copied().filter(|index| self.entries[*index].resource.is_none()).collect();
        for index in new {
            self.publish(index, Verdict::waiting(Reason::Starting, "reading the cluster").into());
        }
    }

    /// What has changed since the last call, if anything has.
    pub fn take_change(&mut self) -> Option<Change> {
        let mut change = Change::default();
        if std::mem::take(&mut self.board.diagnostics_stale) {
            self.board.findings.retain(|_, found| !found.is_empty());
            let diagnostics = self.diagnostics();
            change.diagnostics = (diagnostics != self.board.diagnostics).then(|| diagnostics.clone());
            self.board.diagnostics = diagnostics;
        }
        let (mut indices, mut departed) = (Vec::new(), Vec::new());
        for id in std::mem::take(&mut self.board.changed) {
            match (self.departed(&id), self.graph.index(&id)) {
                (Some(resource), _) => departed.push(resource.clone()),
                (None, Some(index)) => indices.push(index),
                (None, None) => change.removed.push(id),
            }
        }
        indices.sort_unstable();
        (change.resources, change.external) = self.resources(indices);
        change.resources.extend(departed);
        change.overview = self.overview();
        let same = std::mem::replace(&mut self.board.overview, change.overview.clone()) == change.overview;
        let empty = change.resources.is_empty() && change.external.is_empty() && change.removed.is_empty();
        (!same || !empty || change.diagnostics.is_some()).then_some(change)
    }

    /// The state as of the last [`Self::take_change`], in dependency order.
    pub fn snapshot(&self) -> Snapshot {
        let (mut resources, external) = self.resources(0..self.entries.len());
        resources.extend(self.departures.all.keys().filter_map(|id| self.departed(id)).cloned());
        let (overview, diagnostics) = (self.board.overview.clone(), self.board.diagnostics.clone());
        let used: BTreeSet<_> = resources.iter().chain(&external).map(|resource| resource.id.kind()).collect();
        let kinds = self.desired.catalog.names(used);
        Snapshot { overview, resources, external, diagnostics, controllers: self.graph.controllers.clone(), kinds }
    }

    fn resources(&self, indices: impl IntoIterator<Item = Index>) -> (Vec<Arc<Resource>>, Vec<Arc<Resource>>) {
        let resources = indices.into_iter().filter_map(|index| self.entries[index].resource.clone());
        resources
            .filter(|resource| self.departed(&resource.id).is_none())
            .partition(|resource| resource.source.is_some())
    }

    fn diagnostics(&self) -> Vec<Diagnostic> {
        let of_input = self.manifests.diagnostics().chain(&self.desired.diagnostics).chain(&self.graph.diagnostics);
        let link = match &self.link {
            // A run that ends for want of a first connection says so itself.
            Link::Down(why) => {
                (self.ever_connected || self.settings.goal == Goal::Watch).then(|| Diagnostic::warning(why))
            }
            _ => self.obstacle_to_down().map(|it| Diagnostic::warning(it.message)).or_else(|| self.blind_spots()),
        };
        of_input.chain(self.board.findings.values().flatten()).cloned().chain(link).collect()
    }

    fn overview(&self) -> Overview {
        let connected = self.link == Link::Up;
        // Once loaded, a short pause for a new watch is not worth reporting.
        let loaded = self.board.overview.loaded || connected && !self.knows_too_little() && self.loading.is_empty();
        let sound = connected && !self.knows_too_little() && !self.board.diagnostics.iter().any(Diagnostic::is_error);
        let settled = self.board.unsettled.is_empty() && self.departures.pending().next().is_none();
        let (set, context) = (self.settings.set.name.clone(), self.settings.context.clone());
        let connection_error = if let Link::Down(why) = &self.link { Some(why.clone()) } else { None };
        let ready = loaded && sound && settled;
        Overview { set, context, connected, connection_error, loaded, ready, paused: self.paused }
    }
}

/// The words of a retried error may vary without anything getting better.
fn is_progress(before: &Verdict, after: &Verdict) -> bool {
    (before.state, before.reason) != (after.state, after.reason) || after.state == State::Progressing && before != after
}
