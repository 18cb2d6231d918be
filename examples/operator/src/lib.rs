//! An operator that serves a page for each `Website`.

pub mod api;
pub mod certificate;
mod children;
pub mod controller;
mod directory;
mod status;
pub mod webhook;

/// The field manager of its writes, and the source of its events.
const NAME: &str = "website-operator";
