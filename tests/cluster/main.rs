//! The real binary against a real control plane, with the API server's audit log as witness.
#![allow(clippy::unwrap_used, reason = "the support code belongs to tests as well")]

mod api;
mod applying;
mod asking;
mod basics;
mod browser;
mod bundles;
mod check;
mod convert;
mod crashes;
mod declared;
mod diagnostics;
mod diff;
mod down;
mod economy;
mod examples;
mod health;
mod install;
mod kubeconfig;
mod neighbours;
mod ordering;
mod plan;
mod pruning;
mod reading;
mod recovery;
mod schemas;
mod secrets;
mod skaffold;
mod sources;
mod support;
mod terminal;
mod tilt;
mod views;
mod watching;
