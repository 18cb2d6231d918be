//! What the tests are written in: a project folder, a running `watch`, and manifests.

pub mod browser;
pub mod kubeconfig;
pub mod manifests;
mod path;
mod process;
mod project;
mod watch;

pub use devapply_sandbox::until;
pub use path::{path_with, path_with_devapply};
pub use process::Process;
pub use project::Project;
pub use watch::Watch;
