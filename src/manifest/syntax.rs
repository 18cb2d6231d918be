//! Explains why a document does not parse.

use super::{
    document::{Document, Spot},
    excerpt::abridged,
    problem::Problem,
    yaml::{Failure, Fault, MAX_DEPTH, MAX_EXPANSION, RepeatedKey},
};
use crate::model::Diagnostic;

pub fn explain(_text: &str, failure: &Failure) -> Problem {
    let message = match &failure.fault {
        Fault::TooDeep => format!("nesting is deeper than the limit of {MAX_DEPTH} levels"),
        Fault::TooManyAliases => format!("aliases expand past the limit of {MAX_EXPANSION} times the document's size"),
        _ => "this is not valid YAML".to_owned(),
    };
    Problem::new(Spot::private(failure.span.clone()), Diagnostic::error(message))
}

pub fn repeated_key(document: &Document, key: &RepeatedKey) -> Problem {
    let RepeatedKey { earlier, later, depth } = key;
    let public = *depth <= 2 || !document.may_hold_secret();
    let name = if public { abridged(&document.text()[later.clone()]) } else { "this key".to_owned() };
    let diagnostic = Diagnostic::warning(format!("{name} is set twice; the last value is used"));
    Problem::new(Spot::private(later.clone()), diagnostic).related(Spot::private(earlier.clone()))
}

pub fn unrendered_template() -> Diagnostic {
    Diagnostic::error("this is a template that has not been rendered")
        .fix("name its chart or its renderer as a source in devapply.yaml, or put the text in quotes")
}
