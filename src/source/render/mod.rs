//! Sources that a program prints: kustomizations, Helm charts and commands.

mod echo;
mod follow;
mod group;
mod helm;
mod inputs;
mod kustomize;
mod process;
mod stderr;

use std::{path::PathBuf, sync::Arc, time::Duration};

use tokio::{sync::mpsc::UnboundedSender, task};

pub use self::follow::Follower;
use self::{
    inputs::Inputs,
    process::{Failure, Invocation, Outcome},
};
use super::parse::{self, Content, Finding};
use crate::{
    config::Renderer,
    manifest::MAX_SOURCE_BYTES,
    model::{Batch, Diagnostic, Object, Place, Update},
};

/// All that it takes to render one source.
pub struct Recipe {
    pub source: usize,
    pub renderer: Renderer,
    pub timeout: Duration,
    /// The project's, in which programs run.
    pub root: PathBuf,
    pub default_namespace: String,
}

impl Recipe {
    pub async fn render_once(self, batches: UnboundedSender<Batch>) {
        let outcome = self.invocation().run().await;
        task::spawn_blocking(move || {
            _ = batches.send(Batch { updates: vec![self.update(outcome, &[])], loaded: vec![self.source] });
        });
    }

    fn invocation(&self) -> Invocation {
        let choices = match &self.renderer {
            Renderer::Kustomize(location) => kustomize::command_lines(&location.absolute),
            Renderer::Helm(chart) => vec![helm::command_line(chart, &self.default_namespace)],
            Renderer::Command(command) => {
                vec![(command.program.clone(), command.arguments.iter().map(Into::into).collect())]
            }
        };
        Invocation { choices, folder: self.root.clone(), timeout: self.timeout }
    }

    fn inputs(&self) -> Inputs {
        let mut inputs = Inputs::default();
        match &self.renderer {
            Renderer::Kustomize(location) => kustomize::gather(&location.absolute, &mut inputs),
            Renderer::Helm(chart) => helm::gather(chart, &mut inputs),
            Renderer::Command(command) => command.inputs.iter().for_each(|input| inputs.add_tree(input)),
        }
        inputs
    }

    /// `last_good` holds the Secrets whose values the program is most likely to quote.
    fn update(&self, Outcome { program, result, stderr }: Outcome, last_good: &[Arc<Object>]) -> Update {
        let shown = self.renderer.shown();
        let problem = match result {
            Ok(stdout) if !parse::is_blank(&stdout) => return self.parse(stdout),
            Ok(_) => Diagnostic::warning(format!("{shown} rendered nothing, so any objects that it had are kept"))
                .fix("to remove them, have it print a comment"),
            Err(failure) => self.explain(&program, &failure),
        };
        self.held(Diagnostic { output: stderr::presentable(&stderr, &self.inputs(), last_good), ..problem })
    }

    fn parse(&self, stdout: Vec<u8>) -> Update {
        // The name tells every message, here and later, that its line is in no file.
        let shown = format!("{} (rendered)", self.renderer.shown());
        let (stored, content) = (self.renderer.stored(), Content::Bytes(stdout));
        let mut update = Finding { source: self.source, stored, shown, content }.parse();
        if let (Renderer::Helm(chart), Some(objects)) = (&self.renderer, &mut update.objects) {
            helm::place_in_namespace(chart, objects);
        }
        update
    }

    /// Reports a problem, and keeps the last good objects.
    fn held(&self, problem: Diagnostic) -> Update {
        let diagnostics = vec![problem.at(Place::file(&self.renderer.shown()))];
        Update { source: self.source, path: self.renderer.stored(), diagnostics, ..Update::default() }
    }

    fn explain(&self, program: &str, failure: &Failure) -> Diagnostic {
        let error = |why: String| Diagnostic::error(format!("cannot render {}: {why}", self.renderer.shown()));
        match failure {
            Failure::Missing => error(format!("{program} was not found")).fix(match self.renderer {
                Renderer::Kustomize(_) => "install kustomize or kubectl",
                Renderer::Helm(_) => "install Helm",
                Renderer::Command(_) => "install it, or give its path from the project's root, such as ./generate",
            }),
            Failure::Io(cause) => error(format!("cannot run {program}: {cause}")),
            Failure::Exit(status) => error(format!("{program} failed ({status})")),
            Failure::TimedOut => {
                error(format!("{program} took longer than {}", humantime::format_duration(self.timeout)))
                    .fix("if it needs longer, give the source a `timeout` in devapply.yaml")
            }
            Failure::TooLarge => {
                error(format!("{program} printed more than the limit of {} MiB", MAX_SOURCE_BYTES >> 20))
            }
        }
    }
}
