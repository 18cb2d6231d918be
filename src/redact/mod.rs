//! Removes Secrets' values from text that others wrote: server errors, warnings, events and logs.

mod object;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::Value;

pub use self::object::{difference, exported, masked};
use crate::model::{Json, Object, kinds};

const MASK: &str = "(hidden)";
/// A value shorter than this turns up inside ordinary words, so it is hidden only where it stands alone.
const DISTINCTIVE: usize = 8;

/// Every spelling of the values, longest first.
pub struct Redactor(Vec<String>);

impl Redactor {
    pub fn new<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Self {
        let mut spellings = Vec::new();
        for secret in objects.into_iter().filter(|object| object.kind == kinds::SECRET) {
            // A value under a misspelt key is no less secret.
            let content = secret
                .body
                .entries()
                .filter(|(key, _)| !["apiVersion", "kind", "metadata", "type"].contains(&key.as_str()));
            content.for_each(|(_, value)| spell(value, &mut spellings));
        }
        spellings.retain(|spelling| !spelling.is_empty());
        spellings.sort_by(|one, other| (other.len(), other).cmp(&(one.len(), one)));
        spellings.dedup();
        Self(spellings)
    }

    pub fn clean(&self, text: &str) -> String {
        self.0.iter().fold(text.to_owned(), |text, value| {
            if value.len() >= DISTINCTIVE { text.replace(value, MASK) } else { replace_word(&text, value) }
        })
    }
}

fn spell(value: &Value, spellings: &mut Vec<String>) {
    match value {
        Value::String(encoded) => {
            let decoded = BASE64_STANDARD.decode(encoded).map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
            for text in [encoded].into_iter().chain(&decoded) {
                let quoted = Value::from(text.as_str()).to_string();
                spellings.push(quoted[1..quoted.len() - 1].to_owned());
                spellings.push(text.trim().to_owned());
                spellings
                    .extend(text.lines().map(str::trim).filter(|line| line.len() >= DISTINCTIVE).map(str::to_owned));
            }
        }
        Value::Number(number) => spellings.push(number.to_string()),
        _ => value.entries().map(|(_, child)| child).chain(value.items()).for_each(|child| spell(child, spellings)),
    }
}

fn replace_word(text: &str, word: &str) -> String {
    let (mut cleaned, mut done) = (String::new(), 0);
    for (at, _) in text.match_indices(word) {
        let end = at + word.len();
        if !text[..at].ends_with(char::is_alphanumeric) && !text[end..].starts_with(char::is_alphanumeric) {
            cleaned.extend([&text[done..at], MASK]);
            done = end;
        }
    }
    cleaned + &text[done..]
}
