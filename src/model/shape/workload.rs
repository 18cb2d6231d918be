//! Anything that runs pods, and what those pods use.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{ClassUse, Mentions, classes, labels};
use crate::model::{GroupKind, Json, LabelSelector, Labels, kinds};

#[derive(Clone, Debug, PartialEq)]
pub struct Workload {
    pub account: String,
    pub pod_labels: Labels,
    pub selector: LabelSelector,
    pub classes: Vec<ClassUse>,
    /// The ConfigMaps, Secrets and claims that it uses, by kind and name, and whether a pod can start without each.
    pub uses: BTreeMap<(GroupKind, String), Optional>,
    pub scaled_to_zero: bool,
    pub has_readiness_probe: bool,
    pub mentions: Mentions,
}

pub type Optional = bool;

/// Where a kind keeps the object that has a pod's `metadata` and `spec`.
pub fn pod_template_path(kind: &GroupKind) -> Option<&'static [&'static str]> {
    match (&*kind.group, &*kind.kind) {
        ("", "Pod") => Some(&[]),
        ("batch", "CronJob") => Some(&["spec", "jobTemplate", "spec", "template"]),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet")
        | ("batch", "Job")
        | ("", "ReplicationController") => Some(&["spec", "template"]),
        _ => None,
    }
}

impl Workload {
    pub fn read(kind: &GroupKind, body: &Value) -> Option<Self> {
        let template = pod_template_path(kind)?.iter().fold(body, |value, key| &value[key]);
        let pod = &template["spec"];
        let account = pod["serviceAccountName"].filled().or_else(|| pod["serviceAccount"].filled());
        Some(Self {
            account: account.unwrap_or("default").to_owned(),
            pod_labels: labels(&template["metadata"]),
            selector: LabelSelector::read(&body["spec"]["selector"]),
            classes: classes::of_workload(body, pod),
            uses: uses(pod),
            scaled_to_zero: body["spec"]["replicas"] == 0,
            has_readiness_probe: pod["containers"].items().iter().any(|c| !c["readinessProbe"].is_null()),
            mentions: if *kind == kinds::JOB {
                Mentions::of_job(pod["containers"].items())
            } else {
                Mentions::default()
            },
        })
    }
}

fn uses(pod: &Value) -> BTreeMap<(GroupKind, String), Optional> {
    let mut uses = BTreeMap::new();
    let mut add = |kind: GroupKind, reference: &Value, key: &str| {
        if let Some(name) = reference[key].filled() {
            *uses.entry((kind, name.to_owned())).or_insert(true) &= reference["optional"] == true;
        }
    };
    for volume in pod["volumes"].items() {
        add(kinds::CONFIG_MAP, &volume["configMap"], "name");
        add(kinds::SECRET, &volume["secret"], "secretName");
        add(kinds::CLAIM, &volume["persistentVolumeClaim"], "claimName");
        for source in volume["projected"]["sources"].items() {
            add(kinds::CONFIG_MAP, &source["configMap"], "name");
            add(kinds::SECRET, &source["secret"], "name");
        }
    }
    for container in pod["initContainers"].items().iter().chain(pod["containers"].items()) {
        for source in container["envFrom"].items() {
            add(kinds::CONFIG_MAP, &source["configMapRef"], "name");
            add(kinds::SECRET, &source["secretRef"], "name");
        }
        for variable in container["env"].items() {
            add(kinds::CONFIG_MAP, &variable["valueFrom"]["configMapKeyRef"], "name");
            add(kinds::SECRET, &variable["valueFrom"]["secretKeyRef"], "name");
        }
    }
    for reference in pod["imagePullSecrets"].items() {
        add(kinds::SECRET, reference, "name");
    }
    uses
}
