//! Builds a kustomization, with a comment on each object that names its file.
//!
//! Asking kustomize for the files makes a build a quarter slower. So they are found by the objects' names while it runs.
//! It is asked only where names may mislead, and what it says is kept for the next build.

mod corrections;
mod doubts;
mod inputs;
mod layers;
mod matching;
mod output;
mod wrapper;

use std::{path::Path, sync::Arc};

pub use self::{corrections::Corrections, inputs::gather};
use self::{
    layers::Layers,
    matching::Matching,
    wrapper::{Told, Wrapper},
};
use super::{
    Recipe,
    process::{Failure, Outcome},
};
use crate::{blocking::blocking, config::Kustomization, model::SOURCE_COMMENT};

struct Build<'a> {
    recipe: &'a Recipe,
    kustomization: &'a Kustomization,
}

pub async fn build(
    recipe: &Recipe,
    kustomization: &Kustomization,
    last: Arc<Corrections>,
) -> (Outcome, Arc<Corrections>) {
    let (build, location) = (Build { recipe, kustomization }, kustomization.location.clone());
    let layers = blocking(move || Layers::read(location)).await;
    let doubts = layers.doubts.clone();
    let asks_at_once = !doubts.is_empty() && !last.are_for(&doubts);
    let ((outcome, mut told), declarations) = tokio::join!(build.run(asks_at_once), blocking(|| layers.declarations()));
    let Some(text) = outcome.result.as_deref().ok().and_then(|bytes| str::from_utf8(bytes).ok()) else {
        return (outcome, last);
    };

    let mut matching = Matching::of(output::documents(text).map(output::id), declarations);
    let corrections = if doubts.is_empty() && matching.unmatched().next().is_none() {
        Arc::default()
    } else if last.hold_for(&doubts, &matching) {
        last
    } else {
        if !asks_at_once {
            told = build.run_wrapped().await.and_then(|(_, told)| told);
        }
        Arc::new(told.map(|told| Corrections::new(told, doubts.clone(), &matching)).unwrap_or_default())
    };
    if !corrections.are_for(&doubts) {
        // kustomize could not be asked, and no file is better than a wrong one.
        matching.files.iter_mut().for_each(|(_, file)| *file = None);
    }
    let commented = build.with_comments(text, matching, &corrections);
    (Outcome { result: Ok(commented.into_bytes()), ..outcome }, corrections)
}

impl Build<'_> {
    async fn run(&self, asks: bool) -> (Outcome, Option<Told>) {
        if asks && let Some(answer) = self.run_wrapped().await {
            return answer;
        }
        (self.run_in(&self.kustomization.location.absolute).await, None)
    }

    /// `None` if the user's own kustomization may give something else. The errors to show are those of that one.
    async fn run_wrapped(&self) -> Option<(Outcome, Option<Told>)> {
        let location = &self.kustomization.location;
        let wrapper = Wrapper::around(location)?;
        let outcome = self.run_in(wrapper.path()).await;
        match &outcome.result {
            Ok(wrapped) => {
                let (text, told) = Wrapper::restore(wrapped, location)?;
                Some((Outcome { result: Ok(text.into_bytes()), ..outcome }, Some(told)))
            }
            Err(Failure::Exit(_)) => None,
            Err(_) => Some((outcome, None)),
        }
    }

    async fn run_in(&self, folder: &Path) -> Outcome {
        let line = |program: &str, verb: &str| {
            let flags = self.kustomization.flags.iter().map(Into::into);
            (program.to_owned(), [verb.into(), folder.into()].into_iter().chain(flags).collect())
        };
        self.recipe.run(vec![line("kustomize", "build"), line("kubectl", "kustomize")]).await
    }

    /// Names each object's file in a comment, as Helm does.
    fn with_comments(&self, text: &str, matching: Matching, corrections: &Corrections) -> String {
        let show = |path: &str| self.kustomization.location.shown(Path::new(path));
        let mut commented = String::new();
        for (document, (id, matched)) in output::documents(text).zip(matching.files) {
            // A kustomization may ask for the annotations itself, and then keeps them.
            let annotated = output::annotation(document).map(|it| it.file(show));
            if let Some(file) = annotated.or_else(|| corrections.file_of(&id)).or(matched) {
                commented.extend([SOURCE_COMMENT, &file.replace('\n', " "), "\n"]);
            }
            commented.push_str(document);
        }
        commented
    }
}
