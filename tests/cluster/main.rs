//! The real binary against a real control plane, with the API server's audit log as witness.
#![allow(clippy::unwrap_used, reason = "the support code belongs to tests as well")]

mod basics;
mod browser;
mod bundles;
mod declared;
mod examples;
mod health;
mod ordering;
mod plan;
mod support;
mod watching;
