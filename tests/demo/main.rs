//! `cargo demo [PATH] [FLAG]...`: `devapply watch` on an example, against a sandbox that lasts until Ctrl-C.

use std::{env, ffi::OsString, path::Path, process::ExitCode};

use devapply_sandbox::Sandbox;

fn main() -> ExitCode {
    eprintln!("starting a Kubernetes control plane; the first time, this installs it");
    let sandbox = match Sandbox::start() {
        Ok(sandbox) => sandbox,
        Err(error) => {
            eprintln!("error: {error}");
            return ExitCode::from(2);
        }
    };
    sandbox.play_controllers();

    let mut arguments: Vec<OsString> = env::args_os().skip(1).collect();
    if arguments.first().is_none_or(|first| first.to_string_lossy().starts_with('-')) {
        let quickstart = Path::new(env!("CARGO_MANIFEST_DIR")).join("examples/quickstart");
        let here = env::current_dir().unwrap_or_default();
        arguments.insert(0, quickstart.strip_prefix(here).unwrap_or(&quickstart).into());
    }
    eprintln!("edit the files in {} and watch; Ctrl-C removes the cluster", arguments[0].display());
    eprintln!("to look inside it: export KUBECONFIG={}\n", sandbox.kubeconfig().display());

    let watch = ["devapply", "watch", "--context", "devapply-sandbox", "--kubeconfig"].map(OsString::from);
    devapply::run(watch.into_iter().chain([sandbox.kubeconfig().into()]).chain(arguments))
}
