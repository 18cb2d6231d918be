//! Arguments, commands and terminal output.

mod args;
mod commands;
mod failure;
mod interrupt;
mod logging;
mod output;
mod remote;
mod run;
mod running;
mod state;
mod writer;

use std::{ffi::OsString, process::ExitCode};

use clap::Parser;

use self::{args::Cli, failure::Failure};

pub fn main(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    let cli = match Cli::try_parse_from(arguments) {
        Ok(cli) => cli,
        Err(usage) => {
            let _ = usage.print();
            return ExitCode::from(if usage.use_stderr() { 2 } else { 0 });
        }
    };
    logging::start(&cli.output);
    // The work is waiting, and small steps between waits. A second thread costs more in hand-overs than it saves.
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.map_err(Failure::from).and_then(|runtime| {
        let result = runtime.block_on(cli.command.run());
        // A credential plugin may be waiting for input that will never come.
        runtime.shutdown_background();
        result
    });
    result.map_or_else(Failure::report, |()| ExitCode::SUCCESS)
}
