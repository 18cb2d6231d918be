//! Finds any of many values in a text, in one pass.

use std::{ops::Range, sync::Arc};

use aho_corasick::AhoCorasick;

use super::MASK;

/// A value shorter than this turns up inside ordinary words, so it is hidden only where it stands alone.
pub const DISTINCTIVE: usize = 8;

/// Only the start of each value is indexed, since the index takes many times the memory of what it holds.
const INDEXED: usize = 48;

#[derive(Clone)]
pub struct Searcher {
    values: Vec<Arc<str>>,
    /// `None` if there are too many values to index. Then nothing is safe to show.
    starts: Option<AhoCorasick>,
}

impl Searcher {
    pub fn new(values: Vec<Arc<str>>) -> Self {
        let starts = AhoCorasick::new(values.iter().map(|value| &value.as_bytes()[..value.len().min(INDEXED)]));
        Self { values, starts: starts.ok() }
    }

    /// `joins` tells the characters next to which a short value is only part of a word.
    pub fn hide(&self, text: &str, joins: fn(char) -> bool) -> String {
        let Some(starts) = &self.starts else { return MASK.to_owned() };
        let mut found: Vec<Range<usize>> = Vec::new();
        for start in starts.find_overlapping_iter(text) {
            let value = &*self.values[start.pattern()];
            let span = start.start()..start.start() + value.len();
            let stands_alone = || !text[..span.start].ends_with(joins) && !text[span.end..].starts_with(joins);
            if text.get(span.clone()) == Some(value) && (value.len() >= DISTINCTIVE || stands_alone()) {
                found.push(span);
            }
        }
        found.sort_by_key(|span| span.start);

        let (mut hidden, mut done) = (String::new(), 0);
        for span in found {
            if span.start >= done {
                hidden.extend([&text[done..span.start], MASK]);
            }
            done = done.max(span.end);
        }
        hidden + &text[done..]
    }
}
