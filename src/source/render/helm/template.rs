//! A chart that is ready to be rendered.

use std::fs;

use tempfile::TempDir;

use super::{
    cache,
    command::{Command, Files},
    dependencies,
    program::{self, Failed, Helm},
    scratch,
    standby::WaitingHelm,
};
use crate::{
    cluster::ChartView,
    config::{Chart, ChartOrigin, Values, layout},
    model::{Catalog, OwnObjects},
};

/// Helm's own name for a release that has none.
const NAMELESS: &str = "release-name";

pub struct Template<'a> {
    command: Command<'a>,
    view: Option<&'a ChartView>,
    release: String,
    namespace: &'a str,
    files: Files,
    scratch: TempDir,
}

impl<'a> Template<'a> {
    pub async fn prepare(
        helm: Helm<'a>,
        chart: &'a Chart,
        namespace: &'a str,
        view: Option<&'a ChartView>,
        catalog: &Catalog,
    ) -> Result<Self, Failed> {
        let scratch = scratch::folder()?;
        let path = match &chart.origin {
            ChartOrigin::Local(location) => {
                dependencies::complete(helm, &location.absolute, scratch.path().join("chart")).await?
            }
            ChartOrigin::Remote(remote) => cache::fetch(helm, remote).await?,
        };
        let mut files = Files { chart: path, values: Vec::new() };
        for (number, values) in chart.values.iter().enumerate() {
            files.values.push(match values {
                Values::File(file) => file.clone(),
                Values::Inline(json) => {
                    let file = scratch.path().join(format!("inline-values-{number}.yaml"));
                    fs::write(&file, json)?;
                    file
                }
            });
        }
        let command = Command::new(helm, namespace, view, catalog, scratch.path()).await?;
        Ok(Self { command, view, release: release_name(chart), namespace, files, scratch })
    }

    pub async fn is_installed_by_helm(&self) -> Result<bool, Failed> {
        let Some(view) = self.view else { return Ok(false) };
        Ok(view.has_helm_release(self.namespace, &self.release).await?)
    }

    /// The manifests, and how many bytes at their start are from `crds` folders. With `earlier`, the chart finds
    /// its own objects as they were then.
    pub async fn render(&self, is_upgrade: bool, earlier: Option<OwnObjects>) -> Result<(String, usize), Failed> {
        self.show_own_objects(earlier);
        let output = tempfile::tempdir_in(&self.scratch)?;
        program::stdout(self.command.invocation(&self.release, &self.files, is_upgrade, output.path()).run().await)?;
        Ok(scratch::manifests(output).await?)
    }

    /// As [`Self::render`] of an upgrade. If the waiting Helm fails, a new one names the user's files in its error.
    pub async fn render_upgrade_by(&self, helm: WaitingHelm) -> Result<(String, usize), Failed> {
        self.show_own_objects(None);
        match helm.render(&self.release, &self.files).await? {
            Some(manifests) => Ok(manifests),
            None => self.render(true, None).await,
        }
    }

    fn show_own_objects(&self, earlier: Option<OwnObjects>) {
        if let Some(view) = self.view {
            view.show_own_objects(earlier);
        }
    }
}

pub fn release_name(chart: &Chart) -> String {
    if let Some(release) = &chart.release {
        return release.clone();
    }
    let name = match &chart.origin {
        ChartOrigin::Local(location) => {
            let description = dependencies::description(&location.absolute.join(layout::CHART));
            description["name"].as_str().unwrap_or(NAMELESS).to_owned()
        }
        ChartOrigin::Remote(remote) => remote.name().to_owned(),
    };
    name.to_lowercase().replace('_', "-")
}
