//! devapply

mod config;
mod dashboard;
mod engine;
mod manifest;
mod model;
mod source;
mod watch;
