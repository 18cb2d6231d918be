//! Links the binary so that `watch` maps few of its pages.
//!
//! A run executes a quarter of the code, but Linux maps the 64 kB around each page that is touched. So the functions
//! that are seldom run are kept apart. `cold-words.txt` tells them by their names.

use std::{env, fs, io, path::Path, process::Command};

const COLD_WORDS: &str = include_str!("cold-words.txt");

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=cold-words.txt");
    // It adds seconds to each link, so debug builds go without.
    if variable("PROFILE") != "release" || variable("CARGO_CFG_TARGET_OS") != "linux" {
        return Ok(());
    }
    env::set_current_dir(variable("OUT_DIR"))?;
    fs::write("cold.ld", linker_script())?;
    fs::write("probe.rs", "fn main() {}")?;
    let script = format!("-T{}", Path::new(&variable("OUT_DIR")).join("cold.ld").display());
    // The loader reads all relocations at the start, and unpacked they are over a megabyte.
    for argument in [&script, "-Wl,-z,pack-relative-relocs"].into_iter().filter(|argument| works(argument)) {
        println!("cargo::rustc-link-arg-bins={argument}");
    }
    Ok(())
}

fn linker_script() -> String {
    let words = COLD_WORDS.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    // One rule for each, since GNU ld takes many minutes over one rule with them all.
    let rules: String = words.map(|word| format!("*(.text.*{word}*)\n")).collect();
    format!("SECTIONS {{ .text.cold : {{\n{rules}}} }} INSERT AFTER .text;\n")
}

/// Whether a program links with it, and runs. Not all linkers take a script, and packed relocations need glibc 2.36.
fn works(argument: &str) -> bool {
    let mut rustc = Command::new(variable("RUSTC"));
    rustc.args(["probe.rs", "--target", &variable("TARGET"), &format!("-Clink-arg={argument}")]);
    rustc.args(env::var("RUSTC_LINKER").map(|linker| format!("-Clinker={linker}")));
    rustc.args(variable("CARGO_ENCODED_RUSTFLAGS").split_terminator('\x1f'));
    let succeeds = |command: &mut Command| command.output().is_ok_and(|output| output.status.success());
    succeeds(&mut rustc) && succeeds(&mut Command::new("./probe"))
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}
