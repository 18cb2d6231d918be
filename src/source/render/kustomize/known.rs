//! Takes the objects' origins from the last build, since asking kustomize for them makes a build a quarter slower.
//!
//! Origins are also evidence for which controller serves a kind, so they must be those that a new run would find.

use std::{collections::HashMap, path::PathBuf, sync::Arc};

use super::origins::{COMMENT, KEY, SEPARATOR};
use crate::{
    config::{Location, layout},
    model::SourceText,
};

/// kustomize ends the name of a generated ConfigMap or Secret with a dash and ten of these.
const HASH_DIGITS: &str = "2456789bcdfghkmt";
const HASH_LENGTH: usize = 10;

/// All that has changed since the last good build is the content of one file.
pub struct Save {
    pub file: PathBuf,
    pub last_output: Arc<SourceText>,
}

pub struct KnownOrigins<'a> {
    files: HashMap<Vec<&'a str>, &'a str>,
    /// The saved file, if it holds manifests. Only there may objects come and go.
    saved_manifest: Option<&'a str>,
}

impl<'a> KnownOrigins<'a> {
    pub fn before(Save { file: saved, last_output }: &'a Save, location: &Location) -> Option<Self> {
        let mut files = HashMap::new();
        for document in last_output.text().split_inclusive(SEPARATOR) {
            let file = document.strip_prefix(COMMENT)?.lines().next()?;
            // What lies at a URL may have changed unseen.
            if file.contains(':') || document.contains(KEY) || files.insert(identity(document), file).is_some() {
                return None;
            }
        }
        let is_kustomization = layout::KUSTOMIZATIONS.iter().any(|name| saved.ends_with(name));
        let saved = location.show_real(saved);
        let saved_manifest = files.values().copied().find(|file| *file == saved && !is_kustomization);
        Some(Self { files, saved_manifest })
    }

    /// Gives a plain build its comments, if every other file still has the objects that it had.
    pub fn with_comments(self, output: &[u8]) -> Option<Vec<u8>> {
        let output = str::from_utf8(output).ok().filter(|text| !text.is_empty() && !text.contains(KEY))?;
        let (mut unseen, mut commented) = (self.files, String::new());
        for document in output.split_inclusive(SEPARATOR) {
            let file = unseen.remove(&identity(document)).or(self.saved_manifest)?;
            commented.extend([COMMENT, file, "\n", document]);
        }
        unseen.values().all(|file| Some(*file) == self.saved_manifest).then(|| commented.into_bytes())
    }
}

/// The lines that name an object, less the hash of a generated one.
fn identity(document: &str) -> Vec<&str> {
    let of_type = document.lines().filter(|line| line.starts_with("apiVersion: ") || line.starts_with("kind: "));
    let mut lines: Vec<&str> = of_type.collect();
    let may_be_generated = matches!(lines[..], [_, "kind: ConfigMap" | "kind: Secret"]);
    let metadata = document.lines().skip_while(|line| *line != "metadata:").skip(1);
    for line in metadata.take_while(|line| line.is_empty() || line.starts_with(' ')) {
        if line.starts_with("  name: ") && may_be_generated {
            lines.push(without_hash(line));
        } else if line.starts_with("  name: ") || line.starts_with("  namespace: ") {
            lines.push(line);
        }
    }
    lines
}

fn without_hash(name: &str) -> &str {
    let is_hash = |end: &str| end.len() == HASH_LENGTH && end.chars().all(|digit| HASH_DIGITS.contains(digit));
    name.rsplit_once('-').filter(|(_, end)| is_hash(end)).map_or(name, |(start, _)| start)
}
