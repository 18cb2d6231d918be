//! Has kustomize say which file each object is from.
//!
//! It says so only if the topmost kustomization asks, so the user's is built as the one resource of another.

use std::{
    collections::HashMap,
    fs,
    path::{Component, Path, PathBuf},
};

use serde_json::json;
use tempfile::TempDir;

use super::output::{self, ORIGIN_KEY};
use crate::{
    config::{Location, layout},
    model::ResourceId,
};

/// These count only in the topmost kustomization.
const OF_THE_TOP: [&str; 4] = ["buildMetadata", "sortOptions", "openapi", "kind: Component"];

/// Each object's file, as kustomize tells it.
pub type Told = HashMap<ResourceId, String>;

pub struct Wrapper {
    folder: TempDir,
}

impl Wrapper {
    pub fn around(location: &Location) -> Option<Self> {
        let text = layout::KUSTOMIZATIONS.iter().find_map(|name| fs::read_to_string(location.absolute.join(name)).ok());
        text.filter(|text| !OF_THE_TOP.iter().any(|key| text.contains(key)))?;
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

    /// The output as the user's own kustomization gives it, and each object's file. `None` if that is not certain.
    pub fn restore(wrapped: &[u8], location: &Location) -> Option<(String, Told)> {
        let show = |path: &str| location.show_real(&Path::new("/").join(path.trim_start_matches("../")));
        let (mut text, mut files) = (String::new(), HashMap::new());
        for document in output::documents(str::from_utf8(wrapped).ok()?) {
            let Some(annotation) = output::annotation(document) else {
                text.push_str(document);
                continue;
            };
            files.insert(output::id(document), annotation.file(show));
            text.extend([&document[..annotation.span.start], &document[annotation.span.end..]]);
        }
        // A replacement may have copied an object's annotations into its pods.
        (!text.contains(ORIGIN_KEY)).then_some((text, files))
    }
}
