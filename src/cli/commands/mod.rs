//! One file per command.

mod apply;
mod plan;
mod watch;
mod why;

use super::Failure;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Apply the manifests, keep applying as they and the cluster change, and serve the dashboard
    Watch(watch::Args),
    /// Apply the manifests once, and wait until all is ready
    Apply(apply::Args),
    /// Print what waits for what, and why
    Plan(plan::Args),
    /// Ask the running watch what a resource is waiting for
    Why(why::Args),
}

impl Command {
    pub async fn run(self) -> Result<(), Failure> {
        match self {
            Self::Watch(args) => watch::run(args).await,
            Self::Apply(args) => apply::run(args).await,
            Self::Plan(args) => plan::run(args).await,
            Self::Why(args) => why::run(&args),
        }
    }
}
