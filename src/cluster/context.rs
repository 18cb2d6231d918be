//! Which cluster to talk to, and whether it may be written to.

use std::{env, path::PathBuf};

use kube::config::{self, Config, Kubeconfig};

use super::{api::explain, client_config};

#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ContextArgs {
    /// The kubeconfig file [default: $KUBECONFIG, else ~/.kube/config]
    #[arg(long, value_name = "FILE", env = "DEVAPPLY_KUBECONFIG")]
    pub kubeconfig: Option<PathBuf>,

    /// The kubeconfig context [default: the current one, as it is at the start]
    #[arg(long, value_name = "NAME", env = "DEVAPPLY_CONTEXT")]
    pub context: Option<String>,

    /// The namespace for objects that name none [default: the context's]
    #[arg(short, long, value_name = "NAME", env = "DEVAPPLY_NAMESPACE")]
    pub namespace: Option<String>,
}

/// A context, pinned by name. Its address and credentials are read afresh for each connection.
#[derive(Clone, Debug)]
pub struct Context {
    pub name: String,
    pub namespace: String,
    /// The server's address at the start.
    pub server: String,
    pub files: Vec<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("no kubeconfig found at {0}; pass --kubeconfig or set KUBECONFIG")]
    NoFile(String),
    #[error("cannot read the kubeconfig {0}: {1}")]
    Unreadable(PathBuf, String),
    #[error("the kubeconfig has no current context; pass --context")]
    NoCurrent,
    #[error("the kubeconfig has no context named {0}; it has {1}")]
    Unknown(String, String),
    #[error("cannot use the context {0}: {1}")]
    Unusable(String, String),
    #[error("the context {0} does not look like a local cluster; to write to it anyway, pass --allow-context {0}")]
    NotLocal(String),
}

impl Context {
    pub fn pin(args: &ContextArgs) -> Result<Self, Error> {
        let files = args.kubeconfig.clone().map_or_else(default_files, |file| vec![file]);
        let kubeconfig = merge(&files)?;
        let current = kubeconfig.current_context.clone().filter(|name| !name.is_empty());
        let name = args.context.clone().or(current).ok_or(Error::NoCurrent)?;
        let context = find(&kubeconfig, &name)?;
        let cluster = client_config::cluster_of(&kubeconfig, context);
        let namespace = args.namespace.iter().chain(&context.namespace).find(|name| !name.is_empty());
        Ok(Self {
            namespace: namespace.map_or("default", String::as_str).to_owned(),
            server: cluster.and_then(|cluster| cluster.server.clone()).unwrap_or_default(),
            name,
            files,
        })
    }

    /// The name decides, not the address: a tunnel to production is on loopback too.
    pub fn check_writable(&self, allowed: &[String]) -> Result<(), Error> {
        const LOCAL: [&str; 9] = [
            "kind",
            "minikube",
            "docker-desktop",
            "docker-for-desktop",
            "rancher-desktop",
            "orbstack",
            "colima",
            "microk8s",
            "devapply-sandbox",
        ];
        let local = LOCAL.contains(&self.name.as_str())
            || ["kind-", "k3d-", "colima-"].iter().any(|it| self.name.starts_with(it));
        if local || allowed.contains(&self.name) { Ok(()) } else { Err(Error::NotLocal(self.name.clone())) }
    }

    pub(super) fn config(&self) -> Result<Config, Error> {
        let kubeconfig = merge(&self.files)?;
        let config = client_config::read(&kubeconfig, find(&kubeconfig, &self.name)?);
        config.map_err(|error| Error::Unusable(self.name.clone(), explain(&*error)))
    }
}

fn find<'a>(kubeconfig: &'a Kubeconfig, name: &str) -> Result<&'a config::Context, Error> {
    let context = kubeconfig.contexts.iter().find(|it| it.name == name).and_then(|it| it.context.as_ref());
    context.ok_or_else(|| {
        let known: Vec<&str> = kubeconfig.contexts.iter().map(|it| it.name.as_str()).collect();
        Error::Unknown(name.to_owned(), if known.is_empty() { "none".to_owned() } else { known.join(", ") })
    })
}

fn default_files() -> Vec<PathBuf> {
    let listed = env::var_os("KUBECONFIG").unwrap_or_default();
    let files: Vec<PathBuf> = env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty()).collect();
    if files.is_empty() { vec![env::home_dir().unwrap_or_default().join(".kube/config")] } else { files }
}

/// Like kubectl, passes over listed files that do not exist.
fn merge(files: &[PathBuf]) -> Result<Kubeconfig, Error> {
    let mut present = files.iter().filter(|file| file.exists()).peekable();
    if present.peek().is_none() {
        return Err(Error::NoFile(
            files.iter().map(|file| file.display().to_string()).collect::<Vec<_>>().join(" or "),
        ));
    }
    present.try_fold(Kubeconfig::default(), |merged, file| {
        let next = Kubeconfig::read_from(file).and_then(|next| merged.merge(next));
        next.map_err(|error| Error::Unreadable(file.clone(), explain(&error)))
    })
}
