//! How other tasks talk to the engine, which alone owns the state.

use std::sync::Arc;

use tokio::sync::{broadcast, mpsc, oneshot};

use crate::model::{Change, ResourceId, Snapshot};

/// The state now, and every change after it. A receiver that lags has missed some, and must subscribe again.
pub type Subscription = (Snapshot, broadcast::Receiver<Arc<Change>>);

pub enum Request {
    Subscribe(oneshot::Sender<Subscription>),
    /// Confirms the deletion of the orphans, and answers with their ids.
    Prune(oneshot::Sender<Vec<ResourceId>>),
}

/// Every call answers `None` once the engine has stopped.
#[derive(Clone)]
pub struct Handle(pub mpsc::Sender<Request>);

impl Handle {
    pub async fn subscribe(&self) -> Option<Subscription> {
        self.ask(Request::Subscribe).await
    }

    pub async fn prune(&self) -> Option<Vec<ResourceId>> {
        self.ask(Request::Prune).await
    }

    async fn ask<T>(&self, request: fn(oneshot::Sender<T>) -> Request) -> Option<T> {
        let (reply, answer) = oneshot::channel();
        self.0.send(request(reply)).await.ok()?;
        answer.await.ok()
    }

    pub async fn snapshot(&self) -> Option<Snapshot> {
        Some(self.subscribe().await?.0)
    }
}
