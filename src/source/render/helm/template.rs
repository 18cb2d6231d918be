//! `helm template`, with or without a cluster.

use std::{
    ffi::OsString,
    fs, io,
    path::{Path, PathBuf},
};

use tempfile::TempDir;
use walkdir::WalkDir;

use super::{
    cache, dependencies,
    program::{Failed, Helm},
};
use crate::{
    blocking::blocking,
    cluster::ChartView,
    config::{Chart, ChartOrigin, Values, layout},
    model::{Catalog, OwnObjects, kinds},
};

/// Helm's own name for a release that has none.
const NAMELESS: &str = "release-name";

pub struct Template<'a> {
    helm: Helm<'a>,
    view: Option<&'a ChartView>,
    release: String,
    namespace: &'a str,
    chart: PathBuf,
    flags: Vec<OsString>,
    environment: Vec<(&'static str, OsString)>,
    /// It holds values and Secrets, so only the user may read it.
    scratch: TempDir,
}

impl<'a> Template<'a> {
    pub async fn prepare(
        helm: Helm<'a>,
        chart: &'a Chart,
        default_namespace: &'a str,
        view: Option<&'a ChartView>,
        catalog: &Catalog,
    ) -> Result<Self, Failed> {
        let scratch = private_folder().map_err(|error| format!("cannot make a temporary folder: {error}"))?;
        let (path, name) = match &chart.origin {
            ChartOrigin::Local(location) => {
                let description = dependencies::description(&location.absolute.join(layout::CHART));
                let name = description["name"].as_str().unwrap_or(NAMELESS).to_owned();
                (dependencies::complete(helm, &location.absolute, scratch.path().join("chart")).await?, name)
            }
            ChartOrigin::Remote(remote) => (cache::fetch(helm, remote).await?, remote.name().to_owned()),
        };
        let namespace = chart.namespace.as_deref().unwrap_or(default_namespace);
        let mut flags: Vec<OsString> = vec!["--include-crds".into(), format!("--namespace={namespace}").into()];
        for (number, values) in chart.values.iter().enumerate() {
            let file = match values {
                Values::File(file) => file.clone(),
                Values::Inline(json) => write(&scratch, &format!("inline-values-{number}.yaml"), json)?,
            };
            flags.extend(["--values".into(), file.into()]);
        }
        let mut environment = Vec::new();
        if let Some(view) = view {
            flags.extend(flags_for_cluster(helm.version().await?));
            let kubeconfig = write(&scratch, "kubeconfig", &view.kubeconfig())?;
            environment = vec![
                // No folder can be made there, so Helm spends no time on a cache that nothing would read.
                ("KUBECACHEDIR", kubeconfig.clone().into()),
                ("KUBECONFIG", kubeconfig.into()),
                ("HELM_KUBECONTEXT", OsString::new()),
                ("HELM_KUBEAPISERVER", OsString::new()),
                // In older versions, discovery is one request for each version of each group.
                ("HELM_BURST_LIMIT", "10000".into()),
            ];
        } else {
            for (kind, info) in catalog.iter().filter(|(kind, _)| !kinds::is_built_in(kind)) {
                let versions = info.versions.iter().map(|version| kind.api_version(version));
                flags.extend(versions.map(|it| format!("--api-versions={it},{it}/{}", kind.kind).into()));
            }
        }
        let release = chart.release.clone().unwrap_or_else(|| name.to_lowercase().replace('_', "-"));
        Ok(Self { helm, view, release, namespace, chart: path, flags, environment, scratch })
    }

    pub async fn is_installed_by_helm(&self) -> Result<bool, Failed> {
        let Some(view) = self.view else { return Ok(false) };
        Ok(view.has_helm_release(self.namespace, &self.release).await?)
    }

    /// The manifests, and how many bytes at their start are from `crds` folders. With `earlier`, the chart finds
    /// its own objects as they were then.
    ///
    /// They go by way of files. What Helm prints it first checks against the cluster, and it would refuse a custom
    /// resource whose CRD comes later, and an object that it did not create.
    pub async fn render(&self, is_upgrade: bool, earlier: Option<OwnObjects>) -> Result<(String, usize), Failed> {
        if let Some(view) = self.view {
            view.show_own_objects(earlier);
        }
        let output = tempfile::tempdir_in(&self.scratch)?;
        let mut arguments: Vec<OsString> = vec!["template".into(), "--output-dir".into(), output.path().into()];
        arguments.extend(self.flags.iter().cloned().chain(is_upgrade.then(|| "--is-upgrade".into())));
        arguments.extend(["--".into(), self.release.clone().into(), self.chart.clone().into()]);
        self.helm.run_unheard(arguments, self.environment.clone()).await?;
        Ok(blocking(move || collect(output.path())).await?)
    }
}

/// Helm 3 asks the cluster for its capabilities only with `--validate`, and has had `lookup` here since 3.13.
fn flags_for_cluster(version: &str) -> Vec<OsString> {
    let mut numbers = version.trim_start_matches('v').split('.').map(|number| number.parse::<u32>().ok());
    let flags: &[&str] = match (numbers.next().flatten(), numbers.next().flatten()) {
        (Some(3), Some(..13)) => &["--validate"],
        (Some(3), _) => &["--validate", "--dry-run=server"],
        _ => &["--dry-run=server"],
    };
    flags.iter().chain(&["--disable-openapi-validation"]).map(Into::into).collect()
}

fn collect(output: &Path) -> io::Result<(String, usize)> {
    let (mut crds, mut rest) = (String::new(), String::new());
    for entry in WalkDir::new(output).sort_by_file_name() {
        let entry = entry?;
        let is_template = entry.path().iter().rev().take(entry.depth()).any(|name| name == "templates");
        if entry.file_type().is_file() {
            (if is_template { &mut rest } else { &mut crds }).push_str(&fs::read_to_string(entry.path())?);
        }
    }
    let crd_bytes = crds.len();
    Ok((crds + &rest, crd_bytes))
}

fn write(folder: &TempDir, name: &str, text: &str) -> io::Result<PathBuf> {
    let file = folder.path().join(name);
    fs::write(&file, text).map(|()| file)
}

fn private_folder() -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    builder.prefix("devapply-").tempdir()
}
