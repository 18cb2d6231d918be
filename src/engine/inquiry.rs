//! The slow part of describing a resource, which runs in the asker's task so that the engine never waits for it.

use crate::{
    cluster::EventReader,
    model::{Detail, Transition},
    schedule::Dossier,
};

pub struct Inquiry {
    pub(super) dossier: Dossier,
    pub(super) history: Vec<Transition>,
    /// `None` while there is no connection.
    pub(super) events: Option<EventReader>,
}

impl Inquiry {
    /// `None` if the process is stopping.
    pub async fn finish(self) -> Option<Detail> {
        let Self { dossier, history, events } = self;
        let events = match events {
            Some(reader) => reader.about(dossier.namespace(), dossier.subjects()).await,
            None => Vec::new(),
        };
        tokio::task::spawn_blocking(move || dossier.into_detail(&events, history)).await.ok()
    }
}
