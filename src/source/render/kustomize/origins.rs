//! Has kustomize say which file each object is from, and turns that into a `# Source:` comment as Helm writes them.
//!
//! It says so only if the topmost kustomization asks, so the user's is built as the one resource of another.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

use serde_json::json;
use tempfile::TempDir;

use crate::config::{Location, layout};

pub const KEY: &str = "config.kubernetes.io/origin";
pub const COMMENT: &str = "# Source: ";
pub const SEPARATOR: &str = "\n---\n";
/// These count only in the topmost kustomization.
const OF_THE_TOP: [&str; 4] = ["buildMetadata", "sortOptions", "openapi", "kind: Component"];

pub struct Wrapper {
    folder: TempDir,
}

impl Wrapper {
    pub fn fits(location: &Location) -> bool {
        let text = layout::KUSTOMIZATIONS.iter().find_map(|name| fs::read_to_string(location.absolute.join(name)).ok());
        text.is_some_and(|text| !OF_THE_TOP.iter().any(|key| text.contains(key)))
    }

    pub fn around(location: &Location) -> Option<Self> {
        let folder = TempDir::with_prefix("devapply-").ok()?;
        // kustomize refuses an absolute path.
        let up =
            folder.path().canonicalize().ok()?.components().skip(1).map(|_| Component::ParentDir).collect::<PathBuf>();
        let way = up.join(location.absolute.canonicalize().ok()?.strip_prefix("/").ok()?);
        let settings = json!({"resources": [way.to_str()?], "buildMetadata": ["originAnnotations"]});
        fs::write(folder.path().join(layout::KUSTOMIZATIONS[0]), settings.to_string()).ok()?;
        Some(Self { folder })
    }

    pub fn path(&self) -> &Path {
        self.folder.path()
    }

    /// The output as the user's own kustomization gives it, but for the comments. `None` if that is not certain.
    pub fn restore(&self, output: &[u8], location: &Location) -> Option<Vec<u8>> {
        let show = |path: &str| location.show_real(&Path::new("/").join(path.trim_start_matches("../")));
        let text = with_comments(str::from_utf8(output).ok()?, true, show);
        // A replacement may have copied an object's annotations into its pods.
        (!text.contains(KEY)).then(|| text.into_bytes())
    }
}

/// For a kustomization that asks for the annotations itself, and so keeps them.
pub fn note(output: Vec<u8>, location: &Location) -> Vec<u8> {
    match str::from_utf8(&output) {
        Ok(text) if text.contains(KEY) => {
            with_comments(text, false, |path| location.shown(Path::new(path))).into_bytes()
        }
        _ => output,
    }
}

/// kustomize prints every object in one layout, so lines are enough to go by.
fn with_comments(output: &str, removes: bool, show: impl Fn(&str) -> String) -> String {
    let document = |text: &str| {
        let metadata = text.find("\nmetadata:\n  annotations:\n")? + "\nmetadata:\n".len();
        let length_of = |rest: &str, indent| -> usize {
            let is_inside = |line: &&str| line.starts_with(indent) || *line == "\n";
            rest.split_inclusive('\n').take_while(is_inside).map(str::len).sum()
        };
        let first = metadata + "  annotations:\n".len();
        let annotations = &text[first..first + length_of(&text[first..], "    ")];
        let heading = format!("    {KEY}: |\n");
        let start = first + annotations.find(&heading)?;
        let body = start + heading.len();
        let end = body + length_of(&text[body..], "      ");
        let origin: serde_yaml::Value = serde_yaml::from_str(&text[body..end]).ok()?;
        let path = origin["path"].as_str().or(origin["configuredIn"].as_str())?;
        let file = origin["repo"].as_str().map_or_else(|| show(path), |repository| format!("{repository}/{path}"));
        let (start, end) = match end - start == annotations.len() {
            _ if !removes => (0, 0),
            true => (metadata, end),
            false => (start, end),
        };
        Some(format!("{COMMENT}{}\n{}{}", file.replace('\n', " "), &text[..start], &text[end..]))
    };
    let documents = output.split_inclusive(SEPARATOR);
    documents.map(|text| document(text).unwrap_or_else(|| text.to_owned())).collect()
}
