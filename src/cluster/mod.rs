//! Every Kubernetes call.

mod api;
mod claims;
mod client_config;
mod context;
mod discovery;
mod events;
mod logs;
mod proxy;
mod remove;
mod session;
mod watch;
mod write;

pub use self::{
    context::{Context, ContextArgs},
    events::EventReader,
    session::{Message, Session},
};
