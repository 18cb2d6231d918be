//! Gathers what is known about one resource. That only copies pointers: the writing up is left to whoever asked.

use std::sync::Arc;

use serde_json::Value;

use super::{Declined, Scheduler, entry::Entry};
use crate::{
    manifest::to_yaml,
    model::{
        ClusterEvent, Condition, Dependent, Detail, Json, LastChange, Live, Moment, Object, Packed, Resource,
        ResourceId, Transition, kinds,
    },
    redact::{self, Redactor},
};

const EVENTS_SHOWN: usize = 50;

/// The last write that changed the manifest. What it changed it to is the entry's `synced` object.
#[derive(Clone)]
pub struct Edit {
    at: Moment,
    /// Not the `Object`, which would keep its whole file's old text alive.
    before: Option<Arc<Packed>>,
}

/// It holds Secrets as they are, so only [`DetailSource::into_detail`] may look inside.
pub struct DetailSource {
    resource: Arc<Resource>,
    dependents: Vec<Dependent>,
    manifest: Option<Arc<Object>>,
    edit: Option<(Edit, Arc<Object>)>,
    live: Option<Arc<Live>>,
    failing_pod: Option<Arc<Live>>,
    secrets: Vec<Arc<Object>>,
}

impl Entry {
    /// Call it before `synced` moves on. A write that only undoes drift is no edit.
    pub fn note_edit(&mut self, written: &Object, at: Moment) {
        let before = self.synced.as_ref().map(|synced| &synced.object);
        if before.is_none_or(|before| before.digest != written.digest) {
            self.edit = Some(Edit { at, before: before.map(|object| Arc::new(object.body.repack())) });
        }
    }
}

impl Scheduler {
    pub fn detail_source(&self, id: &ResourceId) -> Result<DetailSource, Declined> {
        let resource = self.known(id)?.clone();
        let index = self.graph.index(id);
        let pod = resource.root_cause.as_ref().filter(|cause| cause.id == *id).and_then(|cause| cause.pod.as_ref());
        let pod = pod.map(|fault| id.sibling(kinds::POD, &fault.name)).filter(|pod| pod != id);
        let edit = |entry: &Entry| entry.edit.clone().zip(entry.synced.as_ref().map(|synced| synced.object.clone()));
        Ok(DetailSource {
            dependents: self.dependents(id),
            manifest: self.desired.get(id).map(|desired| desired.object.clone()),
            edit: index.and_then(|index| edit(&self.entries[index])),
            live: self.live.get(id).cloned(),
            failing_pod: pod.and_then(|pod| self.live.get(&pod).cloned()),
            secrets: self.desired.of(&kinds::SECRET, None).map(|(_, desired)| desired.object.clone()).collect(),
            resource,
        })
    }

    fn dependents(&self, id: &ResourceId) -> Vec<Dependent> {
        let mut indices = self.graph.index(id).map(|it| self.graph.nodes[it].dependents.clone()).unwrap_or_default();
        indices.dedup();
        let edges = indices.into_iter().map(|index| &self.graph.nodes[index]).flat_map(|node| {
            node.edges.iter().filter(|(_, edge)| edge.on == *id).map(move |(_, edge)| (&node.id, edge))
        });
        edges.map(|(id, edge)| Dependent { id: id.clone(), rule: edge.rule, because: edge.because.clone() }).collect()
    }
}

impl DetailSource {
    pub fn namespace(&self) -> Option<&str> {
        self.resource.id.namespace()
    }

    /// The uids of the objects whose events explain it.
    pub fn subjects(&self) -> impl Iterator<Item = &str> {
        self.live.iter().chain(&self.failing_pod).map(|live| live.uid.as_str())
    }

    /// Masks Secrets. It can take a while for a large manifest.
    pub fn into_detail(self, events: &[Value], history: Vec<Transition>) -> Detail {
        let redactor = Redactor::new(self.secrets.iter().map(AsRef::as_ref));
        let clean = |text: &str| redactor.clean(text);
        let conditions = self.live.iter().flat_map(|live| live.body["status"]["conditions"].items());
        let mut events: Vec<ClusterEvent> = events.iter().map(|event| ClusterEvent::read(event, clean)).collect();
        events.sort_by_key(|event| event.at);
        events.drain(..events.len().saturating_sub(EVENTS_SHOWN));
        Detail {
            resource: self.resource,
            dependents: self.dependents,
            conditions: conditions.map(|condition| Condition::read(condition, clean)).collect(),
            events,
            manifest: self.manifest.map(|object| to_yaml(&redact::masked(&object.body.unpack()))),
            last_change: self.edit.map(|(Edit { at, before }, after)| LastChange {
                at,
                diff: redact::difference(before.map(|it| it.unpack()).as_ref(), Some(&after.body.unpack())),
            }),
            history,
        }
    }
}
