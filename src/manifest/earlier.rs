//! The objects of an earlier reading, by the text of their documents. A save changes few of those that a renderer prints.

use std::{collections::HashMap, sync::Arc};

use super::document::Document;
use crate::model::Object;

pub struct Earlier<'a>(HashMap<&'a str, &'a [Arc<Object>]>);

impl<'a> Earlier<'a> {
    /// Takes those of `objects` that were read under this name.
    pub fn of(name: &str, objects: &'a [Arc<Object>]) -> Self {
        let documents = objects.chunk_by(|one, next| {
            Arc::ptr_eq(&one.origin.file, &next.origin.file) && one.origin.document == next.origin.document
        });
        let by_text = documents.filter_map(|objects| {
            let origin = &objects[0].origin;
            (origin.is_reusable && origin.file.name == name)
                .then(|| (&origin.file.text()[origin.document.clone()], objects))
        });
        Self(by_text.collect())
    }

    pub fn objects_in(&self, document: &Document) -> Option<Vec<Arc<Object>>> {
        let moved = |object: &Arc<Object>| Arc::new(object.with_origin(document.origin_like(&object.origin)));
        Some(self.0.get(document.text())?.iter().map(moved).collect())
    }
}
