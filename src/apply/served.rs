//! Kinds and versions that no amount of waiting will make the cluster serve.

use crate::{
    manifest::{Part, locate},
    model::{Catalog, Diagnostic, FieldPath, GroupKind, KindInfo, Object, Reason, kinds, nearest},
};

/// `catalog` includes the kinds that the manifests define. A custom kind that is not in it may still appear.
pub fn unserved(object: &Object, catalog: &Catalog) -> Option<(Reason, Diagnostic)> {
    let (kind, written) = (&object.kind.kind, object.kind.api_version(&object.version));
    let at = |field| locate(object, &FieldPath::of(&[field]), Part::Value);
    let built_in = || catalog.iter().filter(|(other, _)| kinds::is_built_in(other));
    let (home, info) = match catalog.get(&object.kind) {
        Some(info) if info.serves(&object.version) => return None,
        Some(info) => (&object.kind, info),
        None if !kinds::is_built_in(&object.kind) => return None,
        // Some kinds have moved to another group, as Ingress did.
        None => match built_in().find(|(other, _)| other.kind == *kind) {
            Some(found) => found,
            None => {
                let problem = Diagnostic::error(format!("the cluster has no kind {kind} in {written}")).at(at("kind"));
                let fix = match nearest(kind, built_in().map(|(other, _)| &*other.kind)) {
                    Some(name) => format!("did you mean {name}?"),
                    None => "it was removed, or needs a newer Kubernetes or a feature gate".to_owned(),
                };
                return Some((Reason::UnknownKind, problem.fix(fix)));
            }
        },
    };
    let served = served_as(home, info);
    let server = if kinds::is_built_in(home) { "the cluster" } else { "its CRD" };
    let message = format!("{kind} is not served as {written}; {server} serves {served}");
    let fix = if object.kind == kinds::CRD && object.version == "v1beta1" {
        format!("Kubernetes 1.22 removed this version; `devapply convert {}` rewrites it", object.origin.file.name)
    } else if home == &object.kind && info.versions.iter().all(|version| age(version) < age(&object.version)) {
        format!("the manifest is newer than {server}; upgrade that, or write it for {served}")
    } else {
        format!("write it for {served}")
    };
    Some((Reason::VersionNotServed, Diagnostic::error(message).at(at("apiVersion")).fix(fix)))
}

fn served_as(kind: &GroupKind, info: &KindInfo) -> String {
    match info.versions.as_slice() {
        [] => kind.api_version("v1"),
        versions => versions.iter().map(|version| kind.api_version(version)).collect::<Vec<_>>().join(", "),
    }
}

/// Sorts `v1alpha2` before `v1beta1`, before `v1`, before `v2alpha1`.
fn age(version: &str) -> (u32, u8, u32) {
    let mut numbers = version.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok());
    let maturity = if version.contains("alpha") { 0 } else { 2 - u8::from(version.contains("beta")) };
    (numbers.next().unwrap_or(0), maturity, numbers.next().unwrap_or(0))
}
