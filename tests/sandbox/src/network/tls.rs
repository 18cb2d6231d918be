//! Serving TLS under any name.

use std::io;
use std::sync::Arc;

use rustls::ServerConfig;
use tokio_rustls::TlsAcceptor;

use crate::authority::Authority;

pub fn acceptor(authority: &Authority, host: &str) -> io::Result<TlsAcceptor> {
    let (certificate, key) = authority.issue(host).map_err(io::Error::other)?;
    let config = ServerConfig::builder().with_no_client_auth().with_single_cert(vec![certificate.into()], key.into());
    Ok(Arc::new(config.map_err(io::Error::other)?).into())
}
