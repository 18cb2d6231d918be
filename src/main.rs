//! The `devapply` binary.

fn main() -> std::process::ExitCode {
    devapply::run(std::env::args_os())
}
