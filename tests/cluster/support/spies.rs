//! A `watch` whose renderers note each of their runs.

use std::{fs, os::unix::fs::PermissionsExt, process::Command};

use devapply_sandbox::program;

use super::{Project, Watch, path_with};

/// A Helm that stands by is first sent more comments than a pipe holds, so it is noted only once it reads its input.
/// It counts as a run when it is let go.
const SPY: &str = r#"#!/bin/sh
case "$*" in
*'--values - '*)
    for chart; do :; done
    { yes '#' | head -n 100000; echo $$ "$@" >> .git/waiting; cat; test -L "$chart" && echo "$@" >> .git/runs; } | REAL "$@" ;;
*) echo "$@" >> .git/runs; exec REAL "$@" ;;
esac
"#;

pub fn watch(project: &Project) -> Watch {
    let watch = start(project);
    watch.until_ready();
    watch
}

/// Returns before the project is ready.
pub fn start(project: &Project) -> Watch {
    start_through(project, SPY)
}

/// `script` stands in for each renderer, and `REAL` in it for the real one. Temporary files go into `.git/tmp`.
pub fn start_through(project: &Project, script: &str) -> Watch {
    for name in ["kustomize", "helm"] {
        let (spy, real) = (format!(".git/bin/{name}"), program(name).unwrap());
        project.write(&spy, script.replace("REAL", &format!("'{}'", real.display())));
        fs::set_permissions(project.path(&spy), fs::Permissions::from_mode(0o755)).unwrap();
    }
    project.write(".git/waiting", "");
    fs::create_dir(project.path(".git/tmp")).unwrap();
    let mut command = project.command("watch --port 0");
    command.env("PATH", path_with([project.path(".git/bin")])).env("TMPDIR", project.path(".git/tmp"));
    Watch::start(command)
}

/// The process id and arguments of each that has noted that it stands by, and is still there.
pub fn waiting(project: &Project) -> Vec<String> {
    let noted = fs::read_to_string(project.path(".git/waiting")).unwrap();
    noted.lines().filter(|note| is_running(note.split(' ').next().unwrap())).map(str::to_owned).collect()
}

fn is_running(id: &str) -> bool {
    let state = Command::new("ps").args(["-o", "stat=", "-p", id]).output().unwrap().stdout;
    state.trim_ascii().first().is_some_and(|state| *state != b'Z')
}

/// Forgets the runs so far. It renames the file into place, since a write that stalls may rightly cost a second run.
pub fn save(project: &Project, file: &str, text: &str) {
    project.write(".git/runs", "");
    project.write(".git/draft", text);
    fs::rename(project.path(".git/draft"), project.path(file)).unwrap();
}

/// The arguments of each run since the last save.
pub fn runs(project: &Project) -> Vec<String> {
    fs::read_to_string(project.path(".git/runs")).unwrap().lines().map(str::to_owned).collect()
}
