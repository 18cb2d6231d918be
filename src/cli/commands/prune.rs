//! `devapply prune`

use crate::cli::{
    Failure, output,
    remote::{Remote, RemoteArgs},
};

#[derive(clap::Args)]
#[command(after_help = "`devapply status` shows the orphans.

Examples:
  devapply prune
  devapply prune --set-name shop")]
pub struct Args {
    #[command(flatten)]
    remote: RemoteArgs,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let confirmed = Remote::find(&args.remote)?.prune()?;
    if confirmed.is_empty() {
        output::say("there is no orphan to confirm");
    }
    confirmed.iter().for_each(|id| output::say(&format!("deleting {}", id.prose())));
    Ok(())
}
