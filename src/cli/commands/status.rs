//! `devapply status`

use crate::cli::{
    Failure,
    args::FormatArgs,
    output,
    remote::{Remote, RemoteArgs},
};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  devapply status
  devapply status --port 10360 -o json")]
pub struct Args {
    #[command(flatten)]
    format: FormatArgs,

    #[command(flatten)]
    remote: RemoteArgs,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let snapshot = Remote::find(&args.remote)?.state()?;
    if args.format.is_json() {
        output::json(&snapshot);
    } else {
        output::result(&output::status(&snapshot));
        snapshot.diagnostics.iter().for_each(output::diagnostic);
    }
    Ok(())
}
