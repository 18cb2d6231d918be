//! A container that has exited, and has not been restarted.

use serde_json::Value;

use super::{Cause, Container};
use crate::model::Json;

pub fn find(container: &Container<'_>) -> Option<Cause> {
    container.status["state"].get("terminated").map(with)
}

pub fn with(exit: &Value) -> Cause {
    let message = format!("exited with code {} ({})", exit["exitCode"].int(), exit["reason"].text());
    Cause { reason: "Error".to_owned(), message, failure: None, has_exited: true }
}
