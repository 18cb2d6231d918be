//! Ctrl-C, and the signals with which Tilt and service managers stop a process.

use std::{
    io,
    sync::atomic::{AtomicBool, Ordering},
};

use futures::{FutureExt, future::BoxFuture};

static HAS_COME: AtomicBool = AtomicBool::new(false);

/// Listens from now on, not from the first poll, so that an early signal is not fatal.
pub fn listen() -> io::Result<BoxFuture<'static, ()>> {
    Ok(next_signal()?.map(|()| HAS_COME.store(true, Ordering::Relaxed)).boxed())
}

/// Returns at once if a listener has heard one before.
pub async fn past_or_next() {
    if !HAS_COME.load(Ordering::Relaxed) {
        listen().unwrap_or_else(|_| std::future::pending().boxed()).await;
    }
}

#[cfg(unix)]
fn next_signal() -> io::Result<BoxFuture<'static, ()>> {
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
fn next_signal() -> io::Result<BoxFuture<'static, ()>> {
    Ok(tokio::signal::ctrl_c().map(drop).boxed())
}
