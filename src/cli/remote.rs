//! Finds the running `watch` of this project, and asks it.

use std::{env, io::BufReader, net::SocketAddr, time::Duration};

use serde::{Deserialize, de::DeserializeOwned};

use super::{
    Failure,
    running::{self, Address, Record},
};
use crate::{
    config,
    model::{Catalog, Resource, ResourceId, ResourceName, Snapshot},
};

#[derive(clap::Args)]
#[command(next_help_heading = "Which watch")]
pub struct RemoteArgs {
    /// Ask the watch whose dashboard has this port [default: this project's]
    #[arg(long, env = "DEVAPPLY_PORT")]
    port: Option<u16>,

    /// Ask the watch of this set
    #[arg(long, value_name = "NAME", env = "DEVAPPLY_SET_NAME")]
    set_name: Option<String>,

    /// Ask the watch of this context
    #[arg(long, value_name = "NAME", env = "DEVAPPLY_CONTEXT")]
    context: Option<String>,
}

pub struct Remote(Address);

impl Remote {
    pub fn find(args: &RemoteArgs) -> Result<Self, Failure> {
        let mut records = running::all();
        if let Some(port) = args.port {
            let known = records.into_iter().filter_map(|record| record.dashboard).find(|it| it.socket.port() == port);
            return Ok(Self(
                known.unwrap_or(Address { socket: SocketAddr::from(([127, 0, 0, 1], port)), token: String::new() }),
            ));
        }
        let here = env::current_dir()?.canonicalize()?;
        let root = config::root_of(&here);
        let nearby =
            |record: &Record| record.directory == here || record.root == root || here.starts_with(&record.root);
        records.retain(|record| args.set_name.as_ref().map_or_else(|| nearby(record), |set| *set == record.set));
        records.retain(|record| args.context.as_ref().is_none_or(|context| *context == record.context));
        // Of nested projects, the innermost is meant.
        let depth = |record: &Record| here.ancestors().position(|folder| folder == record.root).unwrap_or_default();
        let innermost = records.iter().map(depth).min();
        records.retain(|record| args.set_name.is_some() || Some(depth(record)) == innermost);
        match records.as_slice() {
            [Record { dashboard: Some(address), .. }] => Ok(Self(address.clone())),
            [_] => Err(Failure::not_started("this project's watch runs with --no-dashboard, so it cannot be asked")),
            [] => Err(Failure::not_started(
                "no watch is running for this project; start `devapply watch`, or pass --port",
            )),
            several => {
                let names: Vec<String> =
                    several.iter().map(|it| format!("--set-name {} --context {}", it.set, it.context)).collect();
                Err(Failure::not_started(format!("several watches run here; pass {}", names.join(", or "))))
            }
        }
    }

    pub fn state(&self) -> Result<Snapshot, Failure> {
        self.call("GET", "state")
    }

    /// Returns the orphans that are now to be deleted.
    pub fn prune(&self) -> Result<Vec<ResourceId>, Failure> {
        #[derive(Deserialize)]
        struct Answer {
            confirmed: Vec<ResourceId>,
        }
        self.call("POST", "prune").map(|answer: Answer| answer.confirmed)
    }

    fn call<T: DeserializeOwned>(&self, method: &str, route: &str) -> Result<T, Failure> {
        let Address { socket, token } = &self.0;
        // A proxy from the environment has no business with loopback.
        let config = ureq::Agent::config_builder().proxy(None).timeout_global(Some(Duration::from_secs(10)));
        let request = http::Request::builder().method(method).uri(format!("http://{socket}/api/v1/{route}"));
        let request = request.header("Authorization", format!("Bearer {token}")).body("")?;
        let failed = |why: String| Failure::not_started(format!("no watch of yours answers at {socket}: {why}"));
        let response = config.build().new_agent().run(request).map_err(|error| failed(error.to_string()))?;
        serde_json::from_reader(BufReader::new(response.into_body().into_reader()))
            .map_err(|error| failed(error.to_string()))
    }
}

/// The one resource that a person means by `spelled`.
pub fn pick<'a>(snapshot: &'a Snapshot, spelled: &str, namespace: Option<&str>) -> Result<&'a Resource, Failure> {
    let name: ResourceName = spelled.parse().map_err(Failure::not_started)?;
    let catalog = Catalog::from_names(&snapshot.kinds);
    let matches = |resource: &&Resource| {
        name.matches(&resource.id, &catalog)
            && namespace.zip(resource.id.namespace()).is_none_or(|(wanted, own)| wanted == own)
    };
    let found: Vec<&Resource> =
        snapshot.resources.iter().chain(&snapshot.external).map(AsRef::as_ref).filter(matches).collect();
    match found[..] {
        [one] => Ok(one),
        [] => Err(Failure::not_started(format!("the set has no resource {spelled}"))),
        _ => {
            let ids: Vec<String> = found.iter().take(5).map(|resource| resource.id.to_string()).collect();
            Err(Failure::not_started(format!("{spelled} could be {}; pass -n, or the whole id", ids.join(" or "))))
        }
    }
}
