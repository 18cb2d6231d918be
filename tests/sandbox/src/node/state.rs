//! The states of a pod, and how a kubelet reports each.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::KUBELET;
use crate::json::{Object, now};

/// How often a crashing container has been restarted by the time that anyone looks.
pub const RESTARTS: u32 = 3;

#[derive(Clone, PartialEq, Eq)]
pub enum State {
    /// A volume's Secret or ConfigMap is missing.
    Unmounted(String),
    /// A variable's Secret or ConfigMap is missing.
    Misconfigured(String),
    PullFailed,
    CrashLooping,
    Running,
    Ready,
    Succeeded,
    Failed,
}

/// What a status tells of the pod's past.
pub struct History {
    pub address: Ipv4Addr,
    pub restarts: u32,
    /// When the containers last started.
    pub started_at: String,
}

impl State {
    pub fn is_final(&self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed)
    }

    /// The reason and message of the Warning event that goes with this state.
    pub fn warning(&self, pod: &Value) -> Option<(&'static str, String)> {
        let container = &pod["spec"]["containers"][0];
        match self {
            Self::Unmounted(message) => Some(("FailedMount", message.clone())),
            Self::Misconfigured(message) => Some(("Failed", format!("Error: {message}"))),
            Self::PullFailed => Some(("Failed", format!("Failed to pull image {}: not found", container["image"]))),
            Self::CrashLooping => {
                let (container, pod) = (container.text("/name"), pod.name());
                Some(("BackOff", format!("Back-off restarting failed container {container} in pod {pod}")))
            }
            Self::Running | Self::Ready | Self::Succeeded | Self::Failed => None,
        }
    }

    pub fn status(&self, pod: &Value, history: &History) -> Value {
        let (ready, scheduled_at) = (*self == Self::Ready, &pod["metadata"]["creationTimestamp"]);
        let readiness = |kind| {
            let mut condition = json!({ "type": kind, "status": "True", "lastTransitionTime": now() });
            if !ready {
                condition["status"] = "False".into();
                condition["reason"] = if self.is_final() { "PodCompleted" } else { "ContainersNotReady" }.into();
            }
            condition
        };
        let containers = pod.list("/spec/containers").iter().map(|it| self.container_status(it, history));
        json!({
            "observedGeneration": pod["metadata"]["generation"],
            "phase": self.phase(),
            "startTime": scheduled_at,
            "hostIP": KUBELET.0,
            "podIP": history.address,
            "podIPs": [{ "ip": history.address }],
            "conditions": [
                { "type": "PodScheduled", "status": "True", "lastTransitionTime": scheduled_at },
                { "type": "Initialized", "status": "True", "lastTransitionTime": scheduled_at },
                readiness("ContainersReady"),
                readiness("Ready"),
            ],
            "containerStatuses": containers.collect::<Value>(),
        })
    }

    fn phase(&self) -> &'static str {
        match self {
            Self::Unmounted(_) | Self::Misconfigured(_) | Self::PullFailed => "Pending",
            Self::CrashLooping | Self::Running | Self::Ready => "Running",
            Self::Succeeded => "Succeeded",
            Self::Failed => "Failed",
        }
    }

    fn container_status(&self, container: &Value, history: &History) -> Value {
        let History { restarts, started_at, .. } = history;
        let waiting = |reason, message: &str| json!({ "waiting": { "reason": reason, "message": message } });
        let exited = |code, reason| {
            let at = started_at;
            json!({ "terminated": { "exitCode": code, "reason": reason, "startedAt": at, "finishedAt": at } })
        };
        let state = match self {
            Self::Unmounted(_) => waiting("ContainerCreating", ""),
            Self::Misconfigured(message) => waiting("CreateContainerConfigError", message),
            Self::PullFailed => waiting("ImagePullBackOff", &format!("Back-off pulling image {}", container["image"])),
            Self::CrashLooping => {
                let message = format!("back-off 40s restarting failed container={}", container.text("/name"));
                waiting("CrashLoopBackOff", &message)
            }
            Self::Running | Self::Ready => json!({ "running": { "startedAt": started_at } }),
            Self::Succeeded => exited(0, "Completed"),
            Self::Failed => exited(1, "Error"),
        };
        json!({
            "name": container["name"],
            "image": container["image"],
            "imageID": "",
            "ready": *self == Self::Ready,
            "started": matches!(self, Self::Running | Self::Ready),
            "restartCount": restarts,
            "state": state,
            "lastState": if *restarts > 0 { exited(1, "Error") } else { json!({}) },
        })
    }
}
