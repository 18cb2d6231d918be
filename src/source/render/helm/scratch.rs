//! The temporary folder of a render, and the manifests that Helm writes there.

use std::{fs, io, path::Path, process::Stdio};

use tempfile::TempDir;
use tokio::process::{Child, Command};
use walkdir::WalkDir;

use crate::blocking::blocking;

/// It holds values and Secrets, so only the user may read it. The error is one sentence.
pub fn folder() -> Result<TempDir, String> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("devapply-").tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))
}

/// Removes a folder if devapply is killed, as when its terminal is closed. Once dropped, it does nothing.
pub struct Cleaner {
    /// It waits for the end of its input, which the kernel sees to however devapply exits.
    _shell: Child,
}

impl Cleaner {
    pub fn start(folder: &TempDir) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", r#"read -r _; rm -rf -- "$1""#, "devapply-cleaner"]).arg(folder.path());
        // The terminal's signals go to devapply's group.
        #[cfg(unix)]
        shell.process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
        Ok(Self { _shell: shell.spawn()? })
    }
}

/// The manifests in `output`, and how many bytes at their start are from `crds` folders.
pub async fn manifests(output: TempDir) -> io::Result<(String, usize)> {
    blocking(move || collect(output.path())).await
}

fn collect(output: &Path) -> io::Result<(String, usize)> {
    let (mut crds, mut rest) = (String::new(), String::new());
    for entry in WalkDir::new(output).sort_by_file_name() {
        let entry = entry?;
        let is_template = entry.path().iter().rev().take(entry.depth()).any(|name| name == "templates");
        if entry.file_type().is_file() {
            (if is_template { &mut rest } else { &mut crds }).push_str(&fs::read_to_string(entry.path())?);
        }
    }
    let crd_bytes = crds.len();
    Ok((crds + &rest, crd_bytes))
}
