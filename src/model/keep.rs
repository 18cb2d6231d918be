//! The marks with which this and other tools are told never to delete an object.

use serde_json::Value;

use super::{Json, keys};

const MARKS: [(&str, &str); 9] = [
    (keys::PRUNE, "false"),
    ("helm.sh/resource-policy", "keep"),
    ("cli-utils.sigs.k8s.io/on-remove", "keep"),
    ("client.lifecycle.config.k8s.io/deletion", "detach"),
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    ("argocd.argoproj.io/sync-options", "Prune=false"),
    ("argocd.argoproj.io/sync-options", "Delete=false"),
    ("kapp.k14s.io/delete-strategy", "orphan"),
    ("tilt.dev/down-policy", "keep"),
];

/// Flux takes its mark as a label too, and Argo CD's is one of a list.
pub fn asks_to_be_kept(object: &Value) -> bool {
    MARKS.iter().any(|(key, mark)| {
        let mut values =
            ["annotations", "labels"].into_iter().flat_map(|map| object["metadata"][map][key].text().split(','));
        values.any(|value| value.trim().eq_ignore_ascii_case(mark))
    })
}
