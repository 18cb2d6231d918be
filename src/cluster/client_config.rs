//! A context of a kubeconfig to the settings of a client.
//!
//! kube can do this, but not without reading the proxy variables in its own way: it sends loopback to the proxy, lets
//! `NO_PROXY` overrule `proxy-url`, and fails on a trailing comma.

use std::{env, error::Error, fs};

use base64::prelude::{BASE64_STANDARD, Engine};
use kube::config::{Cluster, Config, Context, Kubeconfig};
use rustls::pki_types::{CertificateDer, pem::PemObject};

use super::proxy;

pub fn read(kubeconfig: &Kubeconfig, context: &Context) -> Result<Config, Box<dyn Error>> {
    let cluster = cluster_of(kubeconfig, context)
        .ok_or_else(|| format!("the kubeconfig has no cluster named {}", context.cluster))?;
    let mut config = Config::new(cluster.server.as_deref().ok_or("its cluster has no server")?.parse()?);
    config.root_cert = authorities(cluster)?;
    config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
    config.tls_server_name.clone_from(&cluster.tls_server_name);

    let proxy = filled(&cluster.proxy_url).cloned();
    let proxy = proxy.or_else(|| proxy::for_server(&config.cluster_url, |name| env::var(name).ok()));
    // The address may hold a password, so it is not shown.
    config.proxy_url = proxy.map(|url| url.parse()).transpose().map_err(|_| "the address of its proxy is not a URL")?;

    let user = kubeconfig.auth_infos.iter().find(|it| Some(&it.name) == context.user.as_ref());
    config.auth_info = user.and_then(|it| it.auth_info.clone()).unwrap_or_default();
    if let Some(plugin) = config.auth_info.exec.as_mut().filter(|plugin| plugin.provide_cluster_info) {
        plugin.cluster = Some(cluster.try_into()?);
    }
    Ok(config)
}

pub fn cluster_of<'a>(kubeconfig: &'a Kubeconfig, context: &Context) -> Option<&'a Cluster> {
    kubeconfig.clusters.iter().find(|it| it.name == context.cluster)?.cluster.as_ref()
}

/// `None` leaves it to the system's.
fn authorities(cluster: &Cluster) -> Result<Option<Vec<Vec<u8>>>, Box<dyn Error>> {
    let pem = match (filled(&cluster.certificate_authority_data), filled(&cluster.certificate_authority)) {
        (Some(data), _) => BASE64_STANDARD.decode(data.replace(char::is_whitespace, ""))?,
        (_, Some(file)) => fs::read(file).map_err(|error| format!("cannot read {file}: {error}"))?,
        _ => return Ok(None),
    };
    let certificates = CertificateDer::pem_slice_iter(&pem).map(|certificate| certificate.map(|der| der.to_vec()));
    Ok(Some(certificates.collect::<Result<_, _>>()?))
}

fn filled(field: &Option<String>) -> Option<&String> {
    field.as_ref().filter(|text| !text.is_empty())
}
