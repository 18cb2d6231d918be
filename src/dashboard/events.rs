//! The event stream: a snapshot, then each change.
//!
//! Nothing is queued for a client. Its stream is polled only while its socket takes more, so one that stalls merely
//! loses its place in the engine's fixed ring of changes, and starts over when it reads again.

use std::{sync::Arc, time::Duration};

use axum::response::{
    Sse,
    sse::{Event, KeepAlive},
};
use futures::{Stream, StreamExt, stream};
use tokio::sync::broadcast::{Receiver, error::RecvError};

use crate::{engine::Handle, model::Change};

/// The page takes three missed in a row for a lost connection.
const KEEP_ALIVE: Duration = Duration::from_secs(10);

type Encoded = Result<Event, axum::Error>;
type Changes = Receiver<Arc<Change>>;

/// A stream that ends when the engine stops, or `None` if it already has.
pub async fn open(engine: Handle) -> Option<Sse<impl Stream<Item = Encoded>>> {
    let (snapshot, changes) = start(&engine).await?;
    let rest = stream::unfold(changes, move |changes| next(engine.clone(), changes));
    Some(Sse::new(stream::iter([snapshot]).chain(rest)).keep_alive(KeepAlive::new().interval(KEEP_ALIVE)))
}

async fn start(engine: &Handle) -> Option<(Encoded, Changes)> {
    let (snapshot, changes) = engine.subscribe().await?;
    Some((Event::default().event("snapshot").json_data(snapshot), changes))
}

async fn next(engine: Handle, mut changes: Changes) -> Option<(Encoded, Changes)> {
    match changes.recv().await {
        Ok(change) => Some((Event::default().event("change").json_data(change), changes)),
        Err(RecvError::Lagged(_)) => start(&engine).await,
        Err(RecvError::Closed) => None,
    }
}
