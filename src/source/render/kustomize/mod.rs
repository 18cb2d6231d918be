//! Builds a kustomization, with a comment on each object that names its file.
//!
//! Asking kustomize for the files makes a build a quarter slower. So they are found by the objects' names while it runs,
//! and it is asked only about the objects that this leaves in doubt.

mod inputs;
mod layers;
mod matching;
mod output;
mod wrapper;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::Arc,
};

pub use self::inputs::gather;
use self::{
    layers::{Declaration, Layers},
    matching::Matching,
    wrapper::Wrapper,
};
use super::{
    Recipe,
    process::{Failure, Outcome},
};
use crate::{blocking::blocking, config::Kustomization, model::ResourceId};

/// What kustomize has said of the objects that were in doubt. It holds while the places that they may come from are the same.
#[derive(Default)]
pub struct AskedOrigins {
    files: HashMap<ResourceId, Option<String>>,
    unreadable: Vec<PathBuf>,
    left_over: Vec<Declaration>,
}

struct Build<'a> {
    recipe: &'a Recipe,
    kustomization: &'a Kustomization,
}

/// Each object's file, as kustomize tells it.
type Told = HashMap<ResourceId, String>;

pub async fn build(
    recipe: &Recipe,
    kustomization: &Kustomization,
    last: Arc<AskedOrigins>,
) -> (Outcome, Arc<AskedOrigins>) {
    let (build, location) = (Build { recipe, kustomization }, &kustomization.location);
    let top = location.clone();
    let layers = blocking(move || Layers::read(top)).await;
    let unreadable = layers.unreadable.clone();
    let is_doubt_sure = !unreadable.is_empty() && unreadable != last.unreadable;
    let ((outcome, told), declarations) = tokio::join!(build.run(is_doubt_sure), blocking(|| layers.declarations()));
    let Some(text) = outcome.result.as_deref().ok().and_then(|bytes| str::from_utf8(bytes).ok()) else {
        return (outcome, last);
    };

    let ids: Vec<ResourceId> = output::documents(text).map(output::id).collect();
    let Matching { files, left_over } = Matching::of(&ids, declarations);
    let in_doubt = || ids.iter().zip(&files).filter(|(_, file)| file.is_none()).map(|(id, _)| id);
    let is_known = last.left_over == left_over
        && last.unreadable == unreadable
        && in_doubt().all(|id| last.files.contains_key(id));
    let asked = match told {
        None if is_known || in_doubt().next().is_none() => last,
        told => {
            let mut told = if let Some(told) = told { told } else { build.ask().await };
            let files = in_doubt().map(|id| (id.clone(), told.remove(id))).collect();
            Arc::new(AskedOrigins { files, unreadable, left_over })
        }
    };
    let file = |((document, id), matched): ((&str, &ResourceId), Option<String>)| {
        // A kustomization may ask for the annotations itself, and then keeps them.
        let own = output::annotation(document).map(|it| it.file(|path| location.shown(Path::new(path))));
        own.or(matched).or_else(|| asked.files.get(id)?.clone())
    };
    let commented = output::with_comments(text, output::documents(text).zip(&ids).zip(files).map(file));
    (Outcome { result: Ok(commented.into_bytes()), ..outcome }, asked)
}

impl Build<'_> {
    async fn run(&self, asks: bool) -> (Outcome, Option<Told>) {
        if asks && let Some((outcome, told)) = self.run_wrapped().await {
            return (outcome, Some(told));
        }
        (self.run_in(&self.kustomization.location.absolute).await, asks.then(Told::new))
    }

    async fn ask(&self) -> Told {
        self.run_wrapped().await.map(|(_, told)| told).unwrap_or_default()
    }

    /// `None` if the user's own kustomization may give something else. The errors to show are those of that one.
    async fn run_wrapped(&self) -> Option<(Outcome, Told)> {
        let location = &self.kustomization.location;
        let wrapper = Wrapper::around(location)?;
        let outcome = self.run_in(wrapper.path()).await;
        match &outcome.result {
            Ok(wrapped) => Wrapper::restore(wrapped, location)
                .map(|(text, told)| (Outcome { result: Ok(text.into_bytes()), ..outcome }, told)),
            Err(Failure::Exit(_)) => None,
            Err(_) => Some((outcome, Told::new())),
        }
    }

    async fn run_in(&self, folder: &Path) -> Outcome {
        let line = |program: &str, verb: &str| {
            let flags = self.kustomization.flags.iter().map(Into::into);
            (program.to_owned(), [verb.into(), folder.into()].into_iter().chain(flags).collect())
        };
        self.recipe.run(vec![line("kustomize", "build"), line("kubectl", "kustomize")]).await
    }
}
