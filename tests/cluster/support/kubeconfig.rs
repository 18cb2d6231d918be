//! A kubeconfig of the project's own, to edit as a user or a tool would.

use std::{fs, path::Path, sync::Arc};

use devapply_sandbox::Proxy;
use serde_json::Value;

use super::Project;

pub const SERVER: &str = "/clusters/0/cluster/server";
pub const TOKEN: &str = "/users/0/user/token";

fn read(file: &Path) -> Value {
    serde_json::from_slice(&fs::read(file).unwrap()).unwrap()
}

impl Project {
    /// Sets the field at the JSON pointer, in a copy that is the project's kubeconfig from then on.
    pub fn configure(&mut self, pointer: &str, value: impl Into<Value>) {
        let mut kubeconfig = read(&self.kubeconfig);
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        kubeconfig.pointer_mut(parent).unwrap()[key] = value.into();
        self.kubeconfig = self.path("kubeconfig");
        self.write("kubeconfig", kubeconfig.to_string());
    }

    pub fn token_of(&self, user: &str) -> String {
        read(&self.sandbox.kubeconfig_for(user)).pointer(TOKEN).unwrap().as_str().unwrap().to_owned()
    }

    /// A project whose requests go through a proxy, so that faults touch no other test.
    pub fn behind_proxy() -> (Self, Arc<Proxy>) {
        let mut project = Self::new();
        let proxy = project.sandbox.proxy();
        project.configure(SERVER, format!("https://{}", proxy.address()));
        (project, proxy)
    }
}
