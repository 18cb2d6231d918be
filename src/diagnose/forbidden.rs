//! From a "forbidden" that a program reports to the RBAC rule that it lacks, and the role that should have it.

use std::sync::LazyLock;

use regex::Regex;

use super::{Diagnosis, Scene, excerpt::compile, place};
use crate::{
    graph::{Grant, grants},
    model::{FieldPath, ResourceId, kinds, shape::Workload},
};

/// The API server's words, which a log may have quoted again.
static REFUSAL: LazyLock<Regex> = LazyLock::new(|| {
    compile(
        r#"forbidden: .*?cannot (\w+) resource \\*"?([\w./-]+)\\*"?(?: in API group \\*"([\w.-]*)\\*")?(?: in the namespace \\*"([\w-]+)| at the (cluster) scope)?"#,
    )
});

struct Refusal<'a> {
    verb: &'a str,
    resource: &'a str,
    group: &'a str,
    /// `None` for the whole cluster.
    namespace: Option<&'a str>,
}

impl<'a> Refusal<'a> {
    fn read(line: &'a str, workload: &'a ResourceId, scene: &Scene<'a>) -> Option<Self> {
        let found = REFUSAL.captures(line)?;
        let part = |number| found.get(number).map(|it| it.as_str());
        let resource = part(2)?;
        let known = || scene.desired.catalog.iter().find(|(_, it)| it.plural == resource).map(|(kind, _)| &*kind.group);
        let namespace = part(4).or(workload.namespace()).filter(|_| part(5).is_none());
        Some(Self { verb: part(1)?, resource, group: part(3).or_else(known).unwrap_or_default(), namespace })
    }

    fn is_in_reach_of(&self, grant: &Grant<'_>) -> bool {
        grant.binding.namespace().is_none_or(|namespace| self.namespace == Some(namespace))
    }

    fn is_granted_by(&self, grant: &Grant<'_>) -> bool {
        self.is_in_reach_of(grant) && grant.allows(self.verb, self.group, self.resource)
    }
}

pub fn is_refusal(line: &str) -> bool {
    REFUSAL.is_match(line)
}

/// Drops the refusals of what has been granted since.
pub fn drop_those_over(lines: &mut Vec<String>, id: &ResourceId, workload: &Workload, scene: &Scene<'_>) {
    if lines.iter().any(|line| is_refusal(line)) {
        let grants = grants(&scene.world, id, workload);
        lines.retain(|line| {
            Refusal::read(line, id, scene).is_none_or(|it| !grants.iter().any(|by| it.is_granted_by(by)))
        });
    }
}

/// Gives the fix for the last refusal among `lines`, which the workload `id` has reported.
pub fn advise(lines: &[String], id: &ResourceId, workload: &Workload, scene: &Scene<'_>, diagnosis: &mut Diagnosis) {
    let Some(refusal) = lines.iter().rev().find_map(|line| Refusal::read(line, id, scene)) else { return };
    let grants = grants(&scene.world, id, workload);
    if grants.iter().any(|grant| refusal.is_granted_by(grant)) {
        return;
    }
    // Of several roles, the one for its custom resources is likelier than that for leader election or metrics.
    let usable = grants.iter().filter(|grant| refusal.is_in_reach_of(grant));
    let written =
        usable.filter_map(|grant| Some((grant, grant.roles.first()?, scene.desired.get(grant.roles.first()?)?)));
    let best = written.max_by_key(|(grant, ..)| (grant.has_custom_kinds(), grant.mentions(refusal.group)));

    let Refusal { verb, resource, group, namespace } = refusal;
    let verbs = if matches!(verb, "list" | "watch") { "get, list, watch" } else { verb };
    let rule = format!("`{{apiGroups: [\"{group}\"], resources: [{resource}], verbs: [{verbs}]}}`");
    diagnosis.fix = Some(match (best, namespace) {
        (Some((_, role, _)), _) => format!("add the rule {rule} to {}", role.prose()),
        (None, Some(namespace)) => {
            format!("bind a Role with the rule {rule} to the account {} in the namespace {namespace}", workload.account)
        }
        (None, None) => format!("bind a ClusterRole with the rule {rule} to the account {}", workload.account),
    });
    let account = || scene.desired.get(&id.sibling(kinds::SERVICE_ACCOUNT, &workload.account));
    let manifest = best.map(|(.., role)| role).or_else(account);
    diagnosis.explanation.place = manifest.map(|it| place::of(&it.object, &FieldPath::of(&["rules"])));
}
