//! Whether a Service has anyone behind it.
//!
//! Nothing is cached: a cache could refuse a call that follows the pod's readiness, or answer one after its end.

use std::net::IpAddr;

use crate::api::Api;
use crate::json::Object;

pub struct Service {
    pub namespace: String,
    pub name: String,
}

impl Service {
    pub async fn at(api: &Api, cluster_ip: IpAddr) -> Option<Self> {
        let services = api.list(&format!("/api/v1/services?fieldSelector=spec.clusterIP={cluster_ip}")).await.ok()?;
        services.first().map(|it| Self { namespace: it.namespace().to_owned(), name: it.name().to_owned() })
    }

    pub fn host(&self) -> String {
        format!("{}.{}.svc", self.name, self.namespace)
    }

    /// Whether its selector matches a Ready pod.
    pub async fn is_backed(&self, api: &Api) -> bool {
        let namespace = format!("/api/v1/namespaces/{}", self.namespace);
        let Ok(Some(service)) = api.get(&format!("{namespace}/services/{}", self.name)).await else { return false };
        let Some(selector) = service["spec"]["selector"].as_object() else { return false };
        let terms: Vec<_> = selector.iter().map(|(key, value)| format!("{key}={}", value.text(""))).collect();
        let pods = api.list(&format!("{namespace}/pods?labelSelector={}", terms.join(","))).await;
        pods.is_ok_and(|pods| pods.iter().any(|pod| pod.is_ready() && !pod.is_terminating()))
    }
}
