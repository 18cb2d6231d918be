//! The temporary folder of a render, and the manifests that Helm writes there.

use std::{fs, io, path::Path};

use tempfile::TempDir;
use walkdir::WalkDir;

use crate::blocking::blocking;

/// It holds values and Secrets, so only the user may read it. The error is one sentence.
pub fn folder() -> Result<TempDir, String> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("devapply-").tempdir().map_err(|error| format!("cannot make a temporary folder: {error}"))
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
