//! How other tasks talk to the engine, which alone owns the state.

use std::sync::Arc;

use tokio::sync::{broadcast, mpsc, oneshot};

use crate::model::{Change, Snapshot};

/// The state now, and every change after it. A receiver that lags has missed some, and must subscribe again.
pub type Subscription = (Snapshot, broadcast::Receiver<Arc<Change>>);

pub enum Request {
    Subscribe(oneshot::Sender<Subscription>),
}

/// Every call answers `None` once the engine has stopped.
#[derive(Clone)]
pub struct Handle(pub mpsc::Sender<Request>);

impl Handle {
    pub async fn subscribe(&self) -> Option<Subscription> {
        let (reply, answer) = oneshot::channel();
        self.0.send(Request::Subscribe(reply)).await.ok()?;
        answer.await.ok()
    }

    pub async fn snapshot(&self) -> Option<Snapshot> {
        Some(self.subscribe().await?.0)
    }
}
