//! A `watch` whose renderers note each of their runs.

use std::{fs, os::unix::fs::PermissionsExt};

use devapply_sandbox::program;

use super::{Project, Watch, path_with};

pub fn watch(project: &Project) -> Watch {
    for name in ["kustomize", "helm"] {
        let (spy, real) = (format!(".git/bin/{name}"), program(name).unwrap());
        project.write(&spy, format!("#!/bin/sh\necho \"$@\" >> .git/runs\nexec '{}' \"$@\"\n", real.display()));
        fs::set_permissions(project.path(&spy), fs::Permissions::from_mode(0o755)).unwrap();
    }
    let mut command = project.command("watch --port 0");
    command.env("PATH", path_with([project.path(".git/bin")]));
    let watch = Watch::start(command);
    watch.until_ready();
    watch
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
