//! Takes an object that devapply applies one step towards its manifest, or says what stops it.

use super::{
    Action, Filter, Goal, Link, Scheduler,
    entry::{Retry, Synced},
    evaluate::Evaluation,
    fight::Fight,
    watches::{Scope, WatchState},
};
use crate::{
    apply::{self, Decision, Intent},
    graph::{Desired, Index, Need},
    health,
    manifest::{Part, locate},
    model::{Diagnostic, Digest, FieldPath, Live, Object, Reason, ResourceId, Rule, State, Verdict, kinds, nearest},
};

impl Scheduler {
    pub(super) fn drive(&mut self, index: Index, id: &ResourceId) -> Evaluation {
        let Some(desired) = self.desired.get(id) else { return Verdict::waiting(Reason::Starting, "starting").into() };
        if let Some(evaluation) = self.defect(index, desired) {
            return evaluation;
        }
        let intent = self.intent(id, desired);
        if self.writes.is_in_flight(id) {
            return self.while_writing(index, intent.key(), Reason::Writing);
        }
        if self.watches.sight_of(id) == Some(&WatchState::Listing) {
            return Verdict::waiting(Reason::Starting, "reading the cluster").into();
        }
        let live = self.live.get(id).cloned();
        match (self.decide(index, &intent, live.as_deref()), live) {
            (Decision::Keep(mut warnings), Some(live)) => {
                warnings.extend(stale_owner_uids(&intent));
                Evaluation { warnings, ..self.assess(id, &live) }
            }
            (Decision::AwaitDeletion, Some(live)) => health::terminating(&live).into(),
            (Decision::Leave { identical: true }, Some(live)) => {
                let warnings = vec!["another set applied the same manifest, so it is left to that set".to_owned()];
                Evaluation { warnings, ..self.assess(id, &live) }
            }
            (Decision::Leave { .. }, _) => {
                Verdict::failed(Reason::Conflict, "another set manages it, with other content").into()
            }
            (_, None) if id.is(&kinds::JOB) && self.ledger.has_run(id, intent.hash()) => Evaluation {
                applied: true,
                ..Verdict::ready(Reason::Complete, "complete, and removed by its TTL").into()
            },
            (_, live) => self.write(index, intent, live.is_none()),
        }
    }

    pub(super) fn intent(&self, id: &ResourceId, desired: &Desired) -> Intent {
        let owners = desired.object.shape.owners.iter().map(|owner| {
            let owner_id = self.desired.id(&owner.kind, id.namespace(), &owner.name);
            let unseen = self.watches.sight_of(&owner_id) == Some(&WatchState::Denied);
            self.live.get(&owner_id).map(|live| live.uid.clone()).or_else(|| unseen.then(|| owner.uid.clone()))
        });
        Intent {
            id: id.clone(),
            object: desired.object.clone(),
            path: desired.path.clone(),
            owners: owners.collect(),
            inputs: self.inputs(id, &desired.object),
        }
    }

    /// Read from the cluster and not the manifests, so that pods roll only once the new data is there for them.
    fn inputs(&self, id: &ResourceId, object: &Object) -> Option<Digest> {
        let rolls = kinds::SERVERS.contains(id.kind()) && object.declared.restart != Some(false);
        let used = object.shape.workload().filter(|_| rolls)?.uses.keys();
        let revisions = used.filter_map(|(kind, name)| {
            let live = self.live.get(&id.sibling(kind.clone(), name)).filter(|live| self.settings.set.labels(live))?;
            // A Secret that is made anew counts from the start again.
            Some((name, live.stamp.revision.as_ref()?, (*kind == kinds::SECRET).then_some(&live.uid)))
        });
        Some(revisions.collect::<Vec<_>>()).filter(|all| !all.is_empty()).map(|all| Digest::of(&all))
    }

    /// A fault in the manifests, which no write could get past.
    fn defect(&self, index: Index, desired: &Desired) -> Option<Evaluation> {
        if self.graph.nodes[index].id == self.settings.set.parent {
            return Some(
                Verdict::new(State::Skipped, Reason::ManagedElsewhere, "it is this set's own inventory").into(),
            );
        }
        if desired.contested {
            return Some(Verdict::failed(Reason::DefinedTwice, "defined twice, differently").into());
        }
        if desired.awaits_artifacts {
            return Some(Verdict::waiting(Reason::ImagesNotKnown, "the build artifacts have not been read").into());
        }
        if let Some(cycle) = &self.graph.nodes[index].cycle {
            return Some(Verdict::failed(Reason::DependencyCycle, format!("dependency cycle: {cycle}")).into());
        }
        let (reason, diagnostic) = apply::unserved(&desired.object, &self.desired.catalog)?;
        let verdict = Verdict::failed(reason, diagnostic.message.clone());
        Some(Evaluation { diagnostics: vec![diagnostic], ..verdict.into() })
    }

    fn decide(&mut self, index: Index, intent: &Intent, live: Option<&Live>) -> Decision {
        let (set, entry) = (&self.settings.set, &mut self.entries[index]);
        let Some(live) = live else { return Decision::Write };
        let (key, footprint) = (intent.key(), apply::footprint(live, set));
        if let Some(synced) = entry.synced.as_mut().filter(|synced| (synced.key, synced.footprint) == (key, footprint))
        {
            // Lets go of the text of the file's earlier reading.
            synced.object = intent.object.clone();
            return Decision::Keep(synced.warnings.clone());
        }
        let decision = apply::decide(intent, Some(live), set, self.settings.policy);
        if let Decision::Keep(warnings) = &decision {
            entry.synced = Some(Synced { key, footprint, object: intent.object.clone(), warnings: warnings.clone() });
            entry.retry_state.take_if(|retry_state| retry_state.retry != Retry::OnEdit);
            entry.fight.iter_mut().for_each(Fight::end_round);
        }
        decision
    }

    /// Everything that must hold for a write, in the order in which a user wants to hear of it.
    fn write(&mut self, index: Index, intent: Intent, creating: bool) -> Evaluation {
        let (id, key) = (intent.id.clone(), intent.key());
        // The inventory needs its Namespace, and everything else needs the inventory.
        let is_home = id == self.home();
        if let Link::Down(why) = &self.link {
            return Verdict::waiting(Reason::Disconnected, why).into();
        }
        if let Some(evaluation) = self
            .missing_owner(index, &intent)
            .or_else(|| self.held_unless_waived(index, &intent, creating).filter(|_| !is_home))
        {
            return evaluation;
        }
        if let Some(source) = self.unread_source_ahead(&id) {
            return Verdict::waiting(Reason::Starting, format!("{source} has not been read yet")).into();
        }
        if self.settings.goal == Goal::Plan {
            return Verdict::waiting(Reason::Planned, "would be applied").into();
        }
        let Some(endpoint) = self.served.endpoint(id.kind(), Some(&intent.object.version)) else {
            return self.await_kind(index, &id);
        };
        if let Some(verdict) = self.ledger.objection(&id, &self.settings.set).filter(|_| !is_home && !self.paused) {
            return verdict.into();
        }
        if let Some(evaluation) = self.held_by_setback(index, &intent) {
            return evaluation;
        }
        if let Some(verdict) = self.held_by_fight(index, &intent).or_else(|| self.held_by_pause()) {
            return verdict.into();
        }
        let sent = self.dispatch(index, intent, endpoint);
        self.while_writing(index, key, if sent { Reason::Writing } else { Reason::Queued })
    }

    /// A source that is still loading may hold this object's controller, or be declared to come before it.
    fn unread_source_ahead(&self, id: &ResourceId) -> Option<&str> {
        let sources = &self.settings.rules.sources;
        let unread = &sources.get(*self.loading.first()?)?.name;
        (!kinds::is_built_in(id.kind()) || !sources[self.desired.get(id)?.source].after.is_empty()).then_some(unread)
    }

    /// A retry keeps showing what it is waiting for, rather than flicker.
    fn while_writing(&self, index: Index, key: Digest, reason: Reason) -> Evaluation {
        match self.entries[index]
            .retry_state
            .as_ref()
            .filter(|retry_state| retry_state.key == key && retry_state.refusal.is_transient())
        {
            Some(retry_state) => self.retrying(index, retry_state.refusal.verdict.clone()),
            None => Verdict::new(State::Applying, reason, if reason == Reason::Queued { "queued" } else { "applying" })
                .into(),
        }
    }

    fn held_by_setback(&mut self, index: Index, intent: &Intent) -> Option<Evaluation> {
        let retry_state =
            self.entries[index].retry_state.as_ref().filter(|retry_state| retry_state.key == intent.key())?;
        let verdict = retry_state.refusal.verdict.clone();
        match retry_state.retry {
            Retry::At(at) if at <= self.now => None,
            Retry::At(at) => {
                self.timers.insert((at, Some(intent.id.clone())));
                Some(self.retrying(index, verdict))
            }
            // A refusal that does no harm, such as that of a Namespace which exists.
            _ if verdict.state == State::Ready => {
                Some(Evaluation { applied: true, warnings: vec![verdict.message.clone()], ..verdict.into() })
            }
            _ => Some(Evaluation { diagnostics: retry_state.refusal.diagnostics(&intent.object), ..verdict.into() }),
        }
    }

    /// A webhook that does not answer is best explained by its backend.
    fn retrying(&self, index: Index, verdict: Verdict) -> Evaluation {
        let backend = self.worst_edge(index, |edge, target| edge.need == Need::Serving && !target.ready);
        let blocked_by = backend.map(|(target, _)| *target).filter(|_| verdict.reason == Reason::WebhookUnavailable);
        Evaluation { blocked_by, ..verdict.into() }
    }

    /// The garbage collector would delete the child as fast as it could be created.
    fn missing_owner(&self, index: Index, intent: &Intent) -> Option<Evaluation> {
        let mut owners = self.graph.nodes[index].edges.iter().filter(|(_, edge)| edge.rule == Rule::Owner);
        let (_, edge) = owners.find(|(target, edge)| {
            !self.desired.contains(&edge.on)
                && self.entries[*target].verdict().is_some_and(|v| v.reason == Reason::NotDeployed)
        })?;
        let message = format!("its owner {} is in neither the manifests nor the cluster", edge.on.prose());
        let place = locate(&intent.object, &FieldPath::of(&["metadata", "ownerReferences"]), Part::Key);
        let diagnostic =
            Diagnostic::error(&message).at(place).fix("add the owner to the manifests, or remove the reference");
        Some(Evaluation { diagnostics: vec![diagnostic], ..Verdict::failed(Reason::OwnerMissing, message).into() })
    }

    /// The watch of CRDs announces most kinds. Discovery is polled for those that it cannot.
    fn await_kind(&mut self, index: Index, id: &ResourceId) -> Evaluation {
        let blind = self.watches.sight(&Scope::new(&kinds::CRD, Filter::All, None)) != Some(&WatchState::Synced);
        if blind || self.graph.nodes[index].edges.iter().any(|(_, edge)| edge.rule == Rule::ApiService) {
            let (ask, again) = self.rediscovery.poll(self.now);
            self.actions.extend(ask.then_some(Action::Discover));
            self.timers.insert((again, Some(id.clone())));
        }
        let kind = id.kind();
        let siblings = self
            .desired
            .catalog
            .iter()
            .map(|(other, _)| other)
            .filter(|other| other.group == kind.group && *other != kind);
        let hint =
            nearest(&kind.kind, siblings.map(|other| &*other.kind)).map(|name| format!("; did you mean {name}?"));
        Verdict::waiting(Reason::KindNotServed, format!("nothing defines {kind} yet{}", hint.unwrap_or_default()))
            .into()
    }
}

fn stale_owner_uids(intent: &Intent) -> impl Iterator<Item = String> {
    let owners = intent.object.shape.owners.iter().zip(&intent.owners);
    owners.filter(|(owner, live)| !owner.uid.is_empty() && live.as_ref().is_some_and(|uid| *uid != owner.uid)).map(
        |(owner, _)| {
            format!("the uid of its owner {} {} is stale, so the live one was used", owner.kind.kind, owner.name)
        },
    )
}
