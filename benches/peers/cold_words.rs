//! Writes `cold-words.txt` for `build.rs`: a few words that cover most of the functions that `watch` does not run.
//!
//! Words, unlike whole symbols, outlast most changes to the code and the compiler.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, BinaryHeap, HashSet},
    fs,
    ops::Range,
    path::Path,
    process::Command,
    sync::LazyLock,
};

use aho_corasick::AhoCorasick;
use regex::Regex;

use crate::{
    lab::{Lab, devapply},
    running::Running,
    saves,
};

const HEADING: &str =
    "# No function that `watch` usually runs has one of these in its symbol. Generated: see CONTRIBUTING.md.";
/// A word that would move less code than this is not worth its line.
const LEAST_BYTES: usize = 1500;
/// A shorter word could turn up in a hash.
const LEAST_LETTERS: usize = 5;

/// The linker gives equal functions one address, so it may have several names.
#[derive(Default)]
struct Function {
    bytes: usize,
    names: Vec<String>,
}

pub fn write() {
    let functions = functions();
    assert!(!functions.is_empty(), "the binary has no symbols; set CARGO_PROFILE_RELEASE_STRIP=false");
    let executed = executed();
    let (hot, cold): (Vec<_>, Vec<_>) =
        functions.into_iter().partition(|function| function.names.iter().any(|name| executed.contains(name)));
    let words = Vec::from_iter(cover(&cold, &only_in(&cold, &hot))).join("\n");
    fs::write(Path::new(env!("CARGO_MANIFEST_DIR")).join("cold-words.txt"), format!("{HEADING}\n{words}\n")).unwrap();
}

fn functions() -> Vec<Function> {
    let symbols = Command::new("nm").arg("--print-size").arg(devapply().get_program()).output().unwrap().stdout;
    let mut by_address = BTreeMap::<String, Function>::new();
    for line in String::from_utf8(symbols).unwrap().lines() {
        if let [address, size, "t" | "T", name] = line.split(' ').collect::<Vec<_>>()[..] {
            let function = by_address.entry(address.to_owned()).or_default();
            function.bytes = usize::from_str_radix(size, 16).unwrap();
            function.names.push(name.to_owned());
        }
    }
    by_address.into_values().collect()
}

/// The symbols that a first apply and each kind of save run through.
fn executed() -> HashSet<String> {
    let lab = Lab::start();
    let project = lab.project(200);
    saves::write_apps(&project, saves::SWITCHED_FILES);
    let flags = ["--tool=callgrind", "--demangle=no", "--compress-strings=no", "--callgrind-out-file=profile"];
    let mut valgrind = Command::new("valgrind");
    valgrind.args(flags).arg(devapply().get_program());
    let running = Running::start(&project, project.devapply_as(valgrind, "watch"), "all ready");
    saves::time_all(&project, &running, 1);
    running.interrupt();
    let profile = fs::read_to_string(project.path("profile")).unwrap();
    // The depth of a recursion follows an apostrophe.
    profile.lines().filter_map(|line| Some(line.strip_prefix("fn=")?.split('\'').next()?.to_owned())).collect()
}

/// The words of cold symbols that are in no hot one, each with the positions of the functions that have it.
fn only_in<'a>(cold: &'a [Function], hot: &[Function]) -> BTreeMap<&'a str, Vec<usize>> {
    let names = cold.iter().flat_map(|function| &function.names);
    let words: BTreeSet<&str> = names.flat_map(|name| words_in(name)).filter(|it| it.len() >= LEAST_LETTERS).collect();
    let words = Vec::from_iter(words);
    let search = AhoCorasick::new(&words).unwrap();
    let words_of = |function: &Function| -> HashSet<&'a str> {
        let found = function.names.iter().flat_map(|name| search.find_overlapping_iter(name));
        found.map(|found| words[found.pattern()]).collect()
    };
    let taken: HashSet<&str> = hot.iter().flat_map(words_of).collect();
    let mut holders = BTreeMap::<_, Vec<_>>::new();
    for (position, function) in cold.iter().enumerate() {
        words_of(function).difference(&taken).for_each(|word| holders.entry(*word).or_default().push(position));
    }
    holders
}

/// One to three neighbouring parts of a symbol: `5graph5rules` in Rust, or `ssl3_get` in C.
fn words_in(symbol: &str) -> Vec<&str> {
    static PART: LazyLock<Regex> = LazyLock::new(|| Regex::new("[[:alnum:]]+").unwrap());
    // The compiler adds suffixes such as `.llvm.123`.
    let symbol = symbol.split('.').next().unwrap();
    let (parts, gap) = match symbol.starts_with("_R") {
        true => (identifiers(symbol), 0),
        false => (PART.find_iter(symbol).map(|part| part.range()).collect(), 1),
    };
    let paths = parts.chunk_by(|one, next| one.end + gap == next.start);
    let runs = paths.flat_map(|path| (1..=3).flat_map(|length| path.windows(length)));
    runs.map(|run| &symbol[run[0].start..run[run.len() - 1].end]).collect()
}

/// Those of a symbol in Rust's v0 mangling, each with the length that precedes it.
fn identifiers(symbol: &str) -> Vec<Range<usize>> {
    // Hashes, back references, lifetimes and constants have digits too, and end in an underscore.
    static TOKEN: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"[sBLGK][[:alnum:]]*_|0|([1-9][0-9]*)_?").unwrap());
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(token) = TOKEN.captures_at(symbol, at) {
        let length = token.get(1).map_or(0, |digits| digits.as_str().parse().unwrap());
        at = symbol.len().min(token.get_match().end() + length);
        found.extend((length > 0).then(|| token.get_match().start()..at));
    }
    found
}

/// Takes the word that adds the most bytes, again and again.
fn cover<'a>(cold: &[Function], holders: &BTreeMap<&'a str, Vec<usize>>) -> BTreeSet<&'a str> {
    let mut left: Vec<usize> = cold.iter().map(|function| function.bytes).collect();
    // A word's gain only falls, so the last one known is a bound. Of equals, the longest word is the safest.
    let mut queue: BinaryHeap<_> = holders.keys().map(|word| (usize::MAX, word.len(), Reverse(*word))).collect();
    let mut chosen = BTreeSet::new();
    while let Some((bound, length, Reverse(word))) = queue.pop().filter(|(bound, ..)| *bound >= LEAST_BYTES) {
        let gain = holders[word].iter().map(|position| left[*position]).sum();
        if gain < bound {
            queue.push((gain, length, Reverse(word)));
        } else {
            holders[word].iter().for_each(|position| left[*position] = 0);
            chosen.insert(word);
        }
    }
    chosen
}
