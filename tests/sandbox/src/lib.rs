//! A real Kubernetes control plane on loopback, with a simulated node. `docs/sandbox.md` is the manual.
//!
//! The API blocks, and is made for tests: apart from [`Sandbox::start`] and [`program`], a call that fails panics.

mod api;
mod audit;
mod authority;
mod control_plane;
mod error;
mod json;
mod lock;
mod network;
mod node;
mod programs;
mod proxy;
mod sandbox;
mod stand_ins;
#[cfg(test)]
mod tests;
mod until;
mod workers;

pub use audit::AuditEvent;
pub use control_plane::Port;
pub use error::Error;
pub use network::Admission;
pub use programs::program;
pub use proxy::{Call, Fault, Proxy};
pub use sandbox::Sandbox;
pub use until::until;
