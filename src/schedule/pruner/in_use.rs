//! Finds the candidates that are still needed: by pods, or by an object that would be deleted with them.

use std::collections::HashMap;

use super::{Review, decision::Decision};
use crate::{
    applyset,
    model::{Json, Live, Reason, ResourceId, Rule, State, kinds, shape::Workload},
    schedule::{
        Filter,
        cache::{Scope, WatchState},
        settings::Until,
    },
};

/// For each candidate that pods of one namespace use, the pod that will keep it longest.
pub type Users = HashMap<ResourceId, (Outlook, ResourceId)>;

/// What is to become of a user.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Outlook {
    /// A pod that is being deleted, or whose workload is.
    Going,
    /// A pod that its workload's rollout will replace.
    Replaced,
    Stays,
}

impl Review<'_> {
    /// An object of the files that Kubernetes would delete after this candidate. No confirmation overrules it.
    pub fn takes_what_stays(&mut self, id: &ResourceId, live: &Live) -> Option<ResourceId> {
        let facts = self.facts;
        if facts.settings.behavior().tears_down {
            return None;
        }
        let mut owned = self.applier.graph().edges_to(id).filter(|(_, edge)| edge.rule == Rule::Owner);
        if let Some(child) = owned.next().map(|(child, _)| child).or_else(|| self.owned_member_that_stays(live)) {
            return Some(child.clone());
        }
        if !id.is(&kinds::NAMESPACE) && !id.is(&kinds::CRD) {
            return None;
        }
        let holders = self.holders_in_use.get_or_insert_with(|| {
            let wanted = facts.desired().iter().filter(|(_, desired)| !desired.is_skipped()).map(|(id, _)| id);
            // These came from files that this run does not read.
            let members = facts.cache.live().iter().filter(|(id, live)| {
                let is_of_other_files = !facts.is_from_this_run(live.stamp.source.as_deref().unwrap_or("-"));
                is_of_other_files && !facts.desired().contains(id) && applyset::is_member(live, &facts.settings.set)
            });
            let mut holders = HashMap::new();
            for id in wanted.chain(members.map(|(id, _)| id)) {
                for holder in applyset::holders(id, facts.cache.served()) {
                    holders.entry(holder).or_insert_with(|| id.clone());
                }
            }
            holders
        });
        holders.get(id).cloned()
    }

    /// It is asked last, and no confirmation overrules it. `down` deletes the workloads first, and needs none of this.
    pub fn hold_if_in_use(&mut self, id: &ResourceId) -> Option<Decision> {
        let behavior = self.facts.settings.behavior();
        if behavior.tears_down || ![kinds::CONFIG_MAP, kinds::SECRET, kinds::SERVICE_ACCOUNT].contains(id.kind()) {
            return None;
        }
        let namespace = id.namespace()?;
        self.pruner.watch_requests.insert(Scope::new(&kinds::POD, Filter::All, Some(namespace)));
        if !self.facts.cache.has_listed_all(&kinds::POD, namespace) {
            let is_denied = self.facts.cache.watch_state(&kinds::POD, Some(namespace)) == Some(&WatchState::Denied);
            if !is_denied {
                return Some(Decision::wait(Reason::Starting, "looking for pods that use it"));
            }
        }
        let users = self.applier.graph().world(self.facts.graph_inputs()).users_of(id);
        if let Some(user) = users.iter().find(|it| kinds::SERVERS.contains(it.kind()) || it.is(&kinds::CRON_JOB)) {
            return Some(Decision::orphan(Reason::InUse, format!("{} still uses it", user.prose())));
        }
        if !self.users.contains_key(namespace) {
            self.users.insert(namespace.to_owned(), self.users_in(namespace));
        }
        let (outlook, user) = self.users[namespace].get(id)?;
        let why = format!("{} still uses it", user.prose());
        match (outlook, behavior.until) {
            // This run waits for no pod.
            (Outlook::Going, Until::Applied) if behavior.applies => None,
            (Outlook::Stays, _) | (Outlook::Replaced, Until::Applied) => Some(Decision::orphan(Reason::InUse, why)),
            _ => Some(Decision::wait(Reason::InUse, why)),
        }
    }

    fn users_in(&self, namespace: &str) -> Users {
        let mut users = Users::new();
        for (id, pod) in self.facts.cache.live().of(&kinds::POD, Some(namespace)) {
            let needed = pod.shape.workload().into_iter().flat_map(|workload| workload.needs(id));
            let candidates: Vec<ResourceId> = needed.filter(|it| self.pruner.candidates.contains_key(it)).collect();
            if candidates.is_empty() || ["Succeeded", "Failed"].contains(&pod.body["status"]["phase"].text()) {
                continue;
            }
            let outlook = self.outlook_of(id, pod);
            for used in candidates {
                if users.get(&used).is_none_or(|(known, _)| *known < outlook) {
                    users.insert(used, (outlook, id.clone()));
                }
            }
        }
        users
    }

    fn outlook_of(&self, id: &ResourceId, pod: &Live) -> Outlook {
        let selects = |workload: &ResourceId, it: &Workload| {
            workload == id
                || workload.namespace() == id.namespace()
                    && !it.selector.is_empty()
                    && it.selector.matches(&pod.shape.labels)
        };
        let mut departed = self.pruner.departed.iter().filter(|(workload, _)| !self.facts.desired().contains(workload));
        if pod.terminating || departed.any(|(workload, it)| selects(workload, it)) {
            return Outlook::Going;
        }
        let mut workloads = kinds::SERVERS.iter().flat_map(|kind| self.facts.desired().of(kind, id.namespace()));
        let owner = workloads.find(|(workload, it)| it.object.shape.workload().is_some_and(|it| selects(workload, it)));
        let is_rolling = |workload: &ResourceId| {
            let Some(live) =
                self.facts.cache.get(workload).filter(|_| self.facts.desired().applied(workload).is_some())
            else {
                return false;
            };
            let spec = &live.body["spec"];
            // The news of a Deployment may come before that of its old pods.
            let is_certain = workload.is(&kinds::DEPLOYMENT) && spec["paused"] != true;
            is_certain || self.applier.resource(workload).is_some_and(|it| it.verdict.state != State::Ready)
        };
        if owner.is_some_and(|(workload, _)| is_rolling(workload)) { Outlook::Replaced } else { Outlook::Stays }
    }
}
