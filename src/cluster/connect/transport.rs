//! Opens connections to the server, through a proxy or not, and assembles kube's client on them.

use std::{env, time::Duration};

use base64::prelude::{BASE64_STANDARD, Engine};
use http::{HeaderValue, Uri, header, uri::Scheme};
use hyper::rt::{Read, Write};
use hyper_openssl::client::legacy::MaybeHttpsStream;
use hyper_util::{
    client::legacy::{
        self,
        connect::{
            Connected, Connection, HttpConnector,
            proxy::{SocksV5, Tunnel},
        },
    },
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Client, Config,
    client::{Body, ConfigExt},
    config::{AuthInfo, Cluster},
};
use tower::{BoxError, Service, ServiceBuilder, ServiceExt, util::BoxCloneSyncService};

use super::{
    proxy,
    tls::{Identity, Tls},
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const USER_AGENT: &str = concat!("devapply/", env!("CARGO_PKG_VERSION"));

trait Stream: Read + Write + Connection + Unpin + Send {}

impl<S: Read + Write + Connection + Unpin + Send> Stream for S {}

impl Connection for Box<dyn Stream> {
    fn connected(&self) -> Connected {
        (**self).connected()
    }
}

/// Opens a stream to the host of a URL.
type Connector = BoxCloneSyncService<Uri, Box<dyn Stream>, BoxError>;

/// The client retries nothing and sends no token: callers do both.
pub fn client(url: Uri, cluster: &Cluster, user: AuthInfo, identity: Option<&Identity>) -> Result<Client, BoxError> {
    let mut connector = match cluster.proxy_url.clone().or_else(|| proxy::for_server(&url, |it| env::var(it).ok())) {
        Some(proxy) => through(&proxy, cluster)?,
        None => direct(),
    };
    if url.scheme() == Some(&Scheme::HTTPS) {
        connector = secured(connector, Tls::for_cluster(cluster, identity)?);
    }
    let mut pool = legacy::Client::builder(TokioExecutor::new());
    // Without `writev`, hyper copies each body into a buffer that its connection then keeps.
    let pool = pool.pool_timer(TokioTimer::new()).http1_writev(true).build::<_, Body>(connector);

    let mut config = Config::new(url);
    // What is left for kube is a password, an auth-provider and impersonation.
    config.auth_info = AuthInfo { token: None, token_file: None, exec: None, ..user };
    config.headers.push((header::USER_AGENT, HeaderValue::from_static(USER_AGENT)));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .map_err(BoxError::from)
        .service(pool);
    Ok(Client::new(service, config.default_namespace))
}

fn direct() -> Connector {
    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    // With Nagle's algorithm, a connection's first request waits 40 ms for the handshake to be acknowledged.
    tcp.set_nodelay(true);
    boxed(tcp)
}

/// The address may hold a password, so no error shows it.
fn through(proxy: &str, cluster: &Cluster) -> Result<Connector, BoxError> {
    let proxy: Uri = proxy.parse().map_err(|_| "the address of its proxy is not a URL")?;
    let login = proxy::login(&proxy);
    let to_proxy = match proxy.scheme_str() {
        Some("http") => direct(),
        Some("https") => secured(direct(), Tls::for_proxy(cluster)?),
        Some("socks5" | "socks5h") => {
            let mut socks = SocksV5::new(proxy, direct());
            if let Some((user, password)) = login {
                socks = socks.with_auth(user, password);
            }
            return Ok(boxed(socks));
        }
        _ => return Err("the address of its proxy must start with http://, https:// or socks5://".into()),
    };
    let mut tunnel = Tunnel::new(proxy, to_proxy);
    if let Some((user, password)) = login {
        tunnel = tunnel.with_auth(format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{password}"))).parse()?);
    }
    Ok(boxed(tunnel))
}

fn secured(plain: Connector, tls: Tls) -> Connector {
    boxed(tower::service_fn(move |url: Uri| {
        let (plain, tls) = (plain.clone(), tls.clone());
        async move {
            let stream = plain.oneshot(url.clone()).await?;
            tls.handshake(url.host().unwrap_or_default(), stream).await.map(MaybeHttpsStream::Https)
        }
    }))
}

fn boxed<C>(connector: C) -> Connector
where
    C: Service<Uri, Response: Stream + 'static, Error: Into<BoxError>, Future: Send> + Clone + Send + Sync + 'static,
{
    Connector::new(connector.map_response(|stream| Box::new(stream) as Box<dyn Stream>).map_err(Into::into))
}
