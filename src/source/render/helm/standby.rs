//! A Helm that is started before a save, since starting takes it longer than rendering most charts.
//!
//! It waits for a first, empty values file on its standard input, and Helm reads its values before the chart. Its other
//! paths become links to the user's files only when it is let go. So a Helm that read them any sooner would fail, and
//! could not render what they were before the save.

#[cfg(unix)]
use std::os::unix::fs::symlink;
#[cfg(windows)]
use std::os::windows::fs::symlink_file as symlink;
use std::{fs, io, iter, path::PathBuf};

use tempfile::TempDir;

use super::{
    command::{Command, Files},
    program::{self, Failed, Helm},
    scratch,
};
use crate::{
    cluster::ChartView,
    model::Catalog,
    source::render::process::{Failure, Started},
};

const STANDARD_INPUT: &str = "-";

/// It renders an upgrade. It is killed when this is dropped.
pub struct WaitingHelm {
    process: Started,
    release: String,
    links: Files,
    output: TempDir,
    _scratch: TempDir,
}

impl WaitingHelm {
    /// `values` is the number of values files.
    pub async fn start(
        helm: Helm<'_>,
        release: String,
        namespace: &str,
        values: usize,
        view: &ChartView,
    ) -> Option<Self> {
        let scratch = scratch::folder().ok()?;
        let values = (0..values).map(|number| scratch.path().join(format!("values-{number}.yaml")));
        let links = Files { chart: scratch.path().join("chart"), values: values.collect() };
        // Helm checks at once that something is there.
        fs::create_dir(&links.chart).ok()?;
        let output = tempfile::tempdir_in(&scratch).ok()?;

        let values = iter::once(PathBuf::from(STANDARD_INPUT)).chain(links.values.iter().cloned());
        let files = Files { chart: links.chart.clone(), values: values.collect() };
        let command = Command::new(helm, namespace, Some(view), &Catalog::default(), scratch.path()).await.ok()?;
        let process = command.invocation(&release, &files, true, output.path()).start_waiting()?;
        Some(Self { process, release, links, output, _scratch: scratch })
    }

    /// `None` if it was started for another release, or fails in a way that a new Helm might not.
    pub async fn render(self, release: &str, files: &Files) -> Result<Option<(String, usize)>, Failed> {
        if release != self.release || self.link_to(files).is_err() {
            return Ok(None);
        }
        match program::stdout(self.process.finish().await) {
            Ok(_) => Ok(scratch::manifests(self.output).await.ok().filter(|(text, _)| !text.is_empty())),
            Err(failed @ Failed { failure: Failure::TimedOut, .. }) => Err(failed),
            Err(_) => Ok(None),
        }
    }

    fn link_to(&self, files: &Files) -> io::Result<()> {
        fs::remove_dir(&self.links.chart)?;
        symlink(&files.chart, &self.links.chart)?;
        iter::zip(&files.values, &self.links.values).try_for_each(|(file, link)| symlink(file, link))
    }
}
