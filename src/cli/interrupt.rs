//! Ctrl-C, and the signals with which Tilt and service managers stop a process.

use std::io;

use futures::{FutureExt, future::BoxFuture};

/// Listens from now on, not from the first poll, so that an early signal is not fatal.
#[cfg(unix)]
pub fn listen() -> io::Result<BoxFuture<'static, ()>> {
    use tokio::signal::unix::{SignalKind, signal};

    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    let either = async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    };
    Ok(either.boxed())
}

#[cfg(not(unix))]
pub fn listen() -> io::Result<BoxFuture<'static, ()>> {
    Ok(tokio::signal::ctrl_c().map(drop).boxed())
}
