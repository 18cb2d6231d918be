//! A container that cannot be created or started, as when a variable's Secret is missing.

use super::{Cause, Container};
use crate::model::Reason;

pub fn find(container: &Container<'_>) -> Option<Cause> {
    let reasons = ["CreateContainerConfigError", "CreateContainerError", "RunContainerError"];
    container.fails_while_waiting(&reasons, Reason::ContainerConfigError)
}
