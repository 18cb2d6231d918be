//! What `build.rs` does to a release build. A tiny program stands in for devapply, which takes minutes to optimize.
#![cfg(target_os = "linux")]

use std::{fs, os::unix::fs::PermissionsExt, path::Path, process::Command};

use tempfile::TempDir;

use crate::support::Project;

const BUILD_SCRIPT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/build.rs");

/// Builds and runs a program with one cold function and one other, and returns the section of each.
fn sections(folder: &Path, rustflags: &str) -> [String; 2] {
    let names = [format!("a_{}", include_str!("../../cold-words.txt").lines().last().unwrap()), "usual".to_owned()];
    let manifest = format!("[package]\nname = 'tiny'\nedition = '2024'\nbuild = {BUILD_SCRIPT:?}\n[workspace]\n");
    let functions = names
        .iter()
        .map(|name| format!("#[unsafe(no_mangle)] #[inline(never)] fn {name}() {{ println!({name:?}) }}\n"));
    let program = format!("{}fn main() {{ {}(); {}() }}", String::from_iter(functions), names[0], names[1]);
    fs::create_dir(folder.join("src")).unwrap();
    fs::write(folder.join("Cargo.toml"), manifest).unwrap();
    fs::write(folder.join("src/main.rs"), program).unwrap();

    let mut cargo = Command::new(env!("CARGO"));
    cargo.args(["run", "--release", "--offline", "--target-dir=target"]).env("RUSTFLAGS", rustflags);
    Project::finish(cargo.current_dir(folder), "").exits(0).says("usual\n");

    let table = Project::finish(Command::new("objdump").arg("--syms").arg(folder.join("target/release/tiny")), "");
    names.map(|name| {
        let line = table.stdout.lines().find(|line| line.ends_with(&format!(" {name}"))).unwrap();
        line.split_whitespace().find(|word| word.starts_with(".text")).unwrap().to_owned()
    })
}

#[test]
fn cold_functions_are_kept_apart_by_the_default_linker_and_by_gnu_ld() {
    for rustflags in ["", "-Clink-arg=-fuse-ld=bfd"] {
        assert_eq!(sections(TempDir::new().unwrap().path(), rustflags), [".text.cold", ".text"], "{rustflags}");
    }
}

#[test]
fn a_linker_that_takes_no_script_builds_it_all_the_same() {
    let folder = TempDir::new().unwrap();
    let linker = folder.path().join("linker");
    fs::write(&linker, "#!/bin/sh\ncase \" $*\" in *' -T'*) exit 1;; esac\nexec cc \"$@\"\n").unwrap();
    fs::set_permissions(&linker, fs::Permissions::from_mode(0o755)).unwrap();

    assert_eq!(sections(folder.path(), &format!("-Clinker={}", linker.display())), [".text", ".text"]);
}
