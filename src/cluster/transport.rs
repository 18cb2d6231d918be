//! kube's client, with new connections made cheap. Each watch keeps one to itself, so a run opens dozens.

use hyper_util::{
    client::legacy::{self, connect::HttpConnector},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config,
    client::{Body, ConfigExt},
};
use rustls::crypto::{CryptoProvider, ring};
use tower::{BoxError, ServiceBuilder};

/// This may run a credential plugin.
#[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is what kube is built with")]
pub fn client(config: Config) -> kube::Result<Client> {
    // rustls would offer P-384 first, which costs each side a few milliseconds. Whoever installs a default first wins.
    let kx_groups = vec![ring::kx_group::X25519, ring::kx_group::SECP256R1, ring::kx_group::SECP384R1];
    let _ = CryptoProvider { kx_groups, ..ring::default_provider() }.install_default();
    if config.proxy_url.is_some() {
        return Client::try_from(config);
    }

    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_connect_timeout(config.connect_timeout);
    // kube leaves Nagle's algorithm on, and the first request then waits 40 ms for the handshake to be acknowledged.
    tcp.set_nodelay(true);
    let pool = legacy::Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .build::<_, Body>(config.rustls_https_connector_with_connector(tcp)?);
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(Client::new(service, config.default_namespace))
}
