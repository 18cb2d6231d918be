//! The one loop that feeds the scheduler, runs its actions and publishes status.

mod handle;

pub use handle::{Handle, Request};
