//! Tries again, at the user's word, what has failed or is backing off.

use super::{Action, Declined, Filter, Link, RemoveMode, RemoveRequest, RemoveResult, Scheduler, watches::Scope};
use crate::{
    applyset,
    graph::{Index, Role},
    model::{Reason, Remedy, ResourceId, Verdict, kinds},
};

pub enum Way {
    Write,
    /// Read the inventory again, which lifts the hold on writing it if the cause is gone.
    Inventory,
    /// Delete the failed Job, so that it is created again.
    Rerun(Box<RemoveRequest>),
}

impl Scheduler {
    /// Retries these resources, or all, and returns those for which there was something to try.
    pub fn retry(&mut self, ids: Option<Vec<ResourceId>>) -> Result<Vec<ResourceId>, Declined> {
        let retried = self.offering(Remedy::Retry, ids)?;
        self.departures.backlog.clear();
        if self.paused {
            return Err(Declined::Paused);
        }
        let mut inventory = false;
        for id in &retried {
            if let Some(departure) = self.departures.all.get_mut(id) {
                departure.answer = None;
                continue;
            }
            let Some(index) = self.graph.index(id) else { continue };
            match self.entries[index].verdict().and_then(|verdict| self.way_to_retry(index, verdict)) {
                Some(Way::Write) => {}
                Some(Way::Inventory) => inventory = true,
                Some(Way::Rerun(removal)) => {
                    self.entries[index].rerun = Some(removal.uid.clone());
                    self.actions.push(Action::Remove(removal));
                }
                None => continue,
            }
            (self.entries[index].retry_state, self.entries[index].fight) = (None, None);
            self.dirty.insert(index);
        }
        if inventory {
            let parent = Scope::new(&kinds::CONFIG_MAP, Filter::Parent, self.settings.set.parent.namespace());
            self.watches.restart(&parent, &mut self.actions);
        }
        Ok(retried)
    }

    /// `None` where another try would change nothing, as for a crash loop, which the kubelet retries by itself.
    pub(super) fn way_to_retry(&self, index: Index, verdict: &Verdict) -> Option<Way> {
        if self.paused || self.link != Link::Up || verdict.state.is_settled() {
            return None;
        }
        let id = &self.graph.nodes[index].id;
        let object = &self.desired.get(id).filter(|desired| desired.role == Role::Applied)?.object;
        match (verdict.reason, self.live.get(id)) {
            (Reason::JobFailed, Some(live)) => {
                let protected = applyset::guard_against_replacing(id, live, object, &self.settings.set).is_some();
                let allowed = !protected && object.declared.recreate != Some(false);
                let endpoint = self.served.endpoint(id.kind(), None).filter(|_| allowed)?;
                let (id, uid, version, means) =
                    (id.clone(), live.uid.clone(), live.version, RemoveMode::DeleteUnlessClaims);
                Some(Way::Rerun(Box::new(RemoveRequest { id, endpoint, uid, version, means })))
            }
            (Reason::InventoryNotWritten, _) => Some(Way::Inventory),
            (Reason::Fight, _) => Some(Way::Write),
            (Reason::Terminating, _) => None,
            (reason, _) => {
                let retry_state = self.entries[index].retry_state.as_ref()?;
                (retry_state.refusal.verdict.reason == reason).then_some(Way::Write)
            }
        }
    }

    /// A Job that could not be deleted stays failed, and says why it did not run again.
    pub(super) fn on_rerun_answered(&mut self, id: &ResourceId, removed: RemoveResult) {
        let why = match removed {
            RemoveResult::Done => return,
            RemoveResult::Spared(why) => why,
            RemoveResult::Refused(refusal) => refusal.verdict.message,
        };
        let Some(index) = self.graph.index(id) else { return };
        let entry = &mut self.entries[index];
        if let Some(synced) = entry.rerun.take().and(entry.synced.as_mut()) {
            synced.warnings.push(format!("it was not run again: {why}"));
            synced.warnings.dedup();
            self.dirty.insert(index);
        }
    }
}
