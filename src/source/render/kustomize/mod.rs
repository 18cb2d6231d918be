//! Builds a kustomization, with a comment on each object that names its file.

mod inputs;
mod known;
mod origins;

use std::path::Path;

pub use self::{inputs::gather, known::Save};
use self::{known::KnownOrigins, origins::Wrapper};
use super::{
    Recipe,
    process::{Failure, Outcome},
};
use crate::config::Kustomization;

pub async fn build(recipe: &Recipe, Kustomization { location, flags }: &Kustomization, save: Option<&Save>) -> Outcome {
    let run = |folder: &Path| {
        let line = |program: &str, verb: &str| {
            (program.to_owned(), [verb.into(), folder.into()].into_iter().chain(flags.iter().map(Into::into)).collect())
        };
        recipe.run(vec![line("kustomize", "build"), line("kubectl", "kustomize")])
    };
    let (can_wrap, mut plain) = (Wrapper::fits(location), None);
    if can_wrap && let Some(known) = save.and_then(|save| KnownOrigins::before(save, location)) {
        let outcome = run(&location.absolute).await;
        match outcome.result.as_ref().map(|output| known.with_comments(output)) {
            Ok(Some(output)) => return Outcome { result: Ok(output), ..outcome },
            Ok(None) | Err(Failure::Exit(_)) => plain = Some(outcome),
            Err(_) => return outcome,
        }
    }
    if can_wrap && let Some(wrapper) = Wrapper::around(location) {
        let outcome = run(wrapper.path()).await;
        match outcome.result.as_ref().map(|output| wrapper.restore(output, location)) {
            Ok(Some(output)) => return Outcome { result: Ok(output), ..outcome },
            // The errors to show are those of the user's own kustomization.
            Ok(None) | Err(Failure::Exit(_)) => {}
            Err(_) => return outcome,
        }
    }
    let outcome = match plain {
        Some(outcome) => outcome,
        None => run(&location.absolute).await,
    };
    Outcome { result: outcome.result.map(|output| origins::note(output, location)), ..outcome }
}
