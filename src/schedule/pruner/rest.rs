//! Orphans that stand need no review, until something happens that can move one.

use std::collections::BTreeSet;

use super::{Candidate, Pruner};
use crate::{
    applyset,
    graph::{Graph, News},
    model::{Live, Reason, ResourceId, Rule, State, kinds},
    schedule::facts::Facts,
};

/// The last review of all candidates left each as an orphan.
pub struct Rest {
    /// Why nothing could be pruned then, if that was so.
    pub blocker: Option<&'static str>,
    /// One of them waits for the files to be mended.
    is_paused: bool,
    /// One of them is still needed.
    is_in_use: bool,
    /// The candidates that have come or changed since. None bears on another, so they are reviewed by themselves.
    moving: BTreeSet<ResourceId>,
}

impl Pruner {
    /// The candidates that a review must look at.
    pub(super) fn awake(&self) -> impl Iterator<Item = (&ResourceId, &Candidate)> {
        let moving = self.rest.iter().flat_map(|rest| &rest.moving).filter_map(|id| self.candidates.get_key_value(id));
        self.candidates.iter().take_while(|_| self.rest.is_none()).chain(moving)
    }

    /// For the end of a review.
    pub(super) fn rest_those_that_stand(&mut self, blocker: Option<&'static str>) {
        let mut rest = Rest { blocker, is_paused: false, is_in_use: false, moving: BTreeSet::new() };
        for (id, candidate) in self.awake() {
            match candidate.resource.as_ref().map(|it| (it.verdict.state, it.verdict.reason)) {
                Some((State::Orphaned, Reason::InUse)) => rest.is_in_use = true,
                Some((_, Reason::PruningPaused | Reason::SourceUnread)) => rest.is_paused = true,
                Some((State::Orphaned, _)) => {}
                _ if self.rest.is_none() => return,
                _ => _ = rest.moving.insert(id.clone()),
            }
        }
        self.rest = Some(rest).filter(|rest| rest.moving.is_empty() || !rest.is_paused && !rest.is_in_use);
    }

    /// `None` is a timer of no resource in particular, which no standing orphan waits for.
    pub fn on_timer(&mut self, resource: Option<&ResourceId>) {
        match resource {
            Some(id) if self.candidates.contains_key(id) => self.reconsider(),
            Some(_) => {}
            None => self.queue.clear(),
        }
    }

    /// For an object that has become a candidate, has changed as one, or is one no more.
    pub(super) fn wake_for_candidate(&mut self, id: &ResourceId, facts: &Facts) {
        let owns_or_is_owned = |live: &Live| {
            let mut owned = facts.cache.live().owned_by(&live.uid);
            !live.shape.owners.is_empty() || owned.any(|(id, _)| self.candidates.contains_key(id))
        };
        let bears_on_others = || {
            [kinds::NAMESPACE, kinds::CRD].contains(id.kind())
                || applyset::holders(id, facts.cache.served()).any(|it| self.candidates.contains_key(&it))
                || facts.cache.get(id).is_some_and(|live| owns_or_is_owned(live))
        };
        if self.rest.as_ref().is_some_and(|rest| rest.is_paused || rest.is_in_use || bears_on_others()) {
            self.rest = None;
        }
        self.rest.iter_mut().for_each(|rest| _ = rest.moving.insert(id.clone()));
    }

    pub(super) fn wake_for_object(&mut self, id: &ResourceId, states: [Option<&Live>; 2], facts: &Facts) {
        let Some(rest) = &self.rest else { return };
        let [before, after] =
            states.map(|live| live.map(|it| (&it.shape.owners, it.terminating, &it.stamp.set, &it.stamp.source)));
        let has_owners = states.iter().flatten().any(|live| !live.shape.owners.is_empty());
        let is_member = states.iter().flatten().any(|live| facts.settings.set.labels(live));
        // Its owner may be an orphan, or be owned by one.
        let bears_on_owner = before != after && has_owners && (is_member || rest.is_in_use && !id.is(&kinds::POD));
        // An orphan that is in use goes with its last pod, which the rollout of a workload may replace.
        let is_user = || {
            let mut needed =
                states.iter().flatten().filter_map(|live| live.shape.workload()).flat_map(|it| it.needs(id));
            needed.any(|it| self.candidates.contains_key(&it)) || kinds::SERVERS.contains(id.kind())
        };
        // A Namespace or a CRD is in use until its last member has gone, or has left the set.
        let may_have_left = is_member && before.is_some() && before != after;
        if bears_on_owner || rest.is_in_use && (is_user() || may_have_left) {
            self.rest = None;
        }
    }

    pub(super) fn wake_for_manifests(&mut self, facts: &Facts, graph: &Graph, news: &News) {
        let Some(rest) = &self.rest else { return };
        // Deleting an orphan may now take a manifest along.
        let depends_on_orphan = |id: &ResourceId| {
            let edges = graph.index(id).into_iter().flat_map(|index| &graph[index].edges);
            let owners = edges.filter(|(_, edge)| edge.rule == Rule::Owner).map(|(_, edge)| edge.on.clone());
            owners.chain(applyset::holders(id, facts.cache.served())).any(|it| self.candidates.contains_key(&it))
        };
        let has_doubts = rest.is_paused || !facts.sources.have_no_gap() || !self.unserved.is_empty();
        if has_doubts || news.reshaped.iter().any(|id| rest.is_in_use || depends_on_orphan(id)) {
            self.rest = None;
        }
    }
}
