//! Every Kubernetes call.

mod api;
mod context;
mod discovery;
mod logs;
mod session;
mod watch;
mod write;

pub use self::{
    context::{Context, ContextArgs},
    session::{Message, Session},
};
