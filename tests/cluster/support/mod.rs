//! What the tests are written in: a project folder, a running `watch`, and manifests.

pub mod browser;
pub mod kubeconfig;
pub mod manifests;
mod project;
mod watch;

pub use devapply_sandbox::until;
pub use project::Project;
pub use watch::Watch;
