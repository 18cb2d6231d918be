//! Flags and `devapply.yaml` to one validated set of settings.

mod args;
mod choose;
mod document;
mod file;
mod location;
mod position;
mod project;
mod root;
mod set_name;
#[cfg(test)]
mod tests;

pub use args::ProjectArgs;
pub use location::Location;
pub use project::{Project, SettingsFile, Source};
pub use root::{has_manifest_extension, root_of};
