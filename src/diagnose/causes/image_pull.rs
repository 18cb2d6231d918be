//! An image that the node cannot get.

use super::{Cause, Container};
use crate::model::Reason;

pub fn find(container: &Container<'_>) -> Option<Cause> {
    let reasons = ["ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull"];
    container.fails_while_waiting(&reasons, Reason::ImagePullFailed)
}
