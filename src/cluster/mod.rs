//! Every Kubernetes call.

mod api;
mod claims;
mod client_config;
mod context;
mod discovery;
mod dry_run;
mod events;
mod explain;
mod logs;
mod proxy;
mod read_back;
mod remove;
mod session;
mod transport;
mod watch;
mod wire;
mod write;

pub use self::{
    context::{Context, ContextArgs},
    dry_run::dry_runs,
    events::EventReader,
    read_back::read_back,
    session::{Message, Session},
};
