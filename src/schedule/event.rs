//! What goes into the scheduler, and what comes out.

use std::sync::Arc;

use crate::{
    apply::{Intent, Refusal},
    applyset::Inventory,
    model::{Batch, Catalog, Endpoint, Live, Object, ResourceId},
};

#[derive(Debug)]
pub enum Event {
    Sources(Batch),
    /// There is a new connection, possibly to a new cluster, which serves these kinds.
    Connected(Catalog),
    /// Every watch and request of the last connection has ended with it.
    Disconnected(String),
    /// The answer to [`Action::Discover`], if there was one.
    Discovered(Option<Catalog>),
    Watch(WatchId, Observation),
    Written(ResourceId, WriteResult),
    InventoryWritten(WriteResult),
    Removed(ResourceId, RemoveResult),
    Logs {
        pod: ResourceId,
        lines: Vec<String>,
    },
}

#[derive(Debug)]
pub enum Observation {
    /// A list starts. What it does not mention before [`Observation::Listed`] is gone.
    Listing,
    Seen(ResourceId, Arc<Live>),
    /// With the object's last state.
    Gone(ResourceId, Arc<Live>),
    Listed,
    /// The user may not list or watch this. The watch has ended.
    Denied,
    /// The watch is being retried.
    Failing(String),
}

#[derive(Debug)]
pub enum WriteResult {
    Applied {
        live: Arc<Live>,
        warnings: Vec<String>,
    },
    /// Nothing was written, because the object turned out to exist like this.
    Found(Arc<Live>),
    Refused(Refusal),
}

#[derive(Debug)]
pub enum Action {
    Watch(WatchId, WatchSpec),
    Unwatch(WatchId),
    Discover,
    Write(Box<WriteRequest>),
    /// Writes the parent, provided that it still has this version.
    WriteInventory {
        inventory: Inventory,
        version: Option<u64>,
    },
    Remove(Box<RemoveRequest>),
    ReadLogs {
        pod: ResourceId,
        container: String,
    },
}

/// Never reused, so that a stopped watch's last events can be told from its successor's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct WatchId(pub u64);

#[derive(Clone, Debug, PartialEq)]
pub struct WatchSpec {
    pub endpoint: Endpoint,
    /// `None` for all namespaces.
    pub namespace: Option<String>,
    pub filter: Filter,
    pub metadata_only: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Filter {
    All,
    Members,
    /// The set's inventory.
    Parent,
    /// Events of type Warning.
    Warnings,
}

#[derive(Debug)]
pub struct WriteRequest {
    pub intent: Intent,
    pub endpoint: Endpoint,
    /// `None` if it is believed not to exist.
    pub live: Option<Arc<Live>>,
    /// The manifest that was last in the cluster, if this run saw one. It tells which fields the user edited.
    pub previous: Option<Arc<Object>>,
    /// Its CRD has only just changed, so the server may still use the old schema.
    pub probe_schema: bool,
    /// Its webhook's backend is Ready, but the API server has not been seen to reach it.
    pub probe_webhook: bool,
    pub metadata_only: bool,
}

/// Takes an object out of the set, provided that it is still the one that was judged.
#[derive(Debug)]
pub struct RemoveRequest {
    pub id: ResourceId,
    pub endpoint: Endpoint,
    pub uid: String,
    pub version: u64,
    pub means: RemoveMode,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum RemoveMode {
    /// Only its label goes.
    Release,
    DeleteUnlessClaims,
    Delete,
}

#[derive(Debug)]
pub enum RemoveResult {
    Done,
    /// It was not deleted, for this reason, which the user can overrule.
    Spared(String),
    Refused(Refusal),
}
