//! `devapply status`

use crate::cli::{
    Failure, output,
    remote::{Remote, RemoteArgs},
};

#[derive(clap::Args)]
pub struct Args {
    /// Print the whole state as JSON
    #[arg(short, long, value_name = "FORMAT", value_parser = ["json"])]
    output: Option<String>,

    #[command(flatten)]
    remote: RemoteArgs,
}

pub fn run(args: &Args) -> Result<(), Failure> {
    let snapshot = Remote::find(&args.remote)?.state()?;
    if args.output.is_some() {
        output::json(&snapshot);
    } else {
        output::result(&output::status(&snapshot));
        snapshot.diagnostics.iter().for_each(output::diagnostic);
    }
    Ok(())
}
