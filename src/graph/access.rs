//! What a workload's ServiceAccount is granted.

use std::collections::{HashMap, HashSet};

use super::World;
use crate::model::{
    GroupKind, ResourceId, kinds,
    shape::{Crd, Detail, PolicyRule, Subject, Workload},
};

/// A binding, with the rules of its role.
pub struct Grant<'a> {
    pub binding: &'a ResourceId,
    /// The role, and those aggregated into it.
    pub roles: Vec<ResourceId>,
    rules: Vec<&'a PolicyRule>,
    holders: Vec<Holder<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder<'a> {
    /// By namespace and name.
    Account(&'a str, &'a str),
    Namespace(&'a str),
    Everyone,
}

impl Grant<'_> {
    /// `resource` may have a subresource, as in `widgets/status`.
    pub fn allows(&self, verb: &str, group: &str, resource: &str) -> bool {
        let has = |list: &[String], word: &str| list.iter().any(|it| it == "*" || it == word);
        self.rules
            .iter()
            .any(|rule| has(&rule.verbs, verb) && has(&rule.groups, group) && has(&rule.resources, resource))
    }

    /// The API groups that its rules name, and `*` if they cover all.
    pub fn groups(&self) -> impl Iterator<Item = &str> {
        let named = self.rules.iter().flat_map(|rule| &rule.groups).map(String::as_str);
        named.chain(self.is_admin().then_some("*"))
    }

    pub fn mentions(&self, group: &str) -> bool {
        self.groups().any(|it| it == group)
    }

    /// Whether it is for a group of accounts.
    pub fn is_shared(&self) -> bool {
        self.holders.iter().any(|holder| !matches!(holder, Holder::Account(..)))
    }

    /// The most explicit of its rules that allow one of `verbs` on a CRD's resource, or on its `subresource`.
    pub fn aim(&self, verbs: &[&str], crd: &Crd, subresource: Option<&str>) -> Option<Aim> {
        // A RoleBinding grants nothing outside its namespace.
        if self.binding.namespace().is_some() && !crd.info.namespaced {
            return None;
        }
        let aim = self.rules.iter().filter_map(|rule| aim_of(rule, verbs, crd, subresource)).max();
        let aim = aim.or(self.is_admin().then_some(Aim::AnyGroup))?;
        // What every account may do singles no workload out.
        Some(if self.holders.contains(&Holder::Everyone) { Aim::AnyGroup } else { aim })
    }

    /// Every cluster has this role, so it is understood with no cluster to read it from.
    fn is_admin(&self) -> bool {
        self.roles.iter().any(|role| role.namespace().is_none() && role.name() == "cluster-admin")
    }

    pub fn has_custom_kinds(&self) -> bool {
        self.rules.iter().flat_map(|rule| &rule.groups).any(|group| !kinds::is_built_in(&GroupKind::new(group, "")))
    }
}

/// How closely a rule names a resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Aim {
    AnyGroup,
    Group,
    Resource,
}

pub struct Access<'a> {
    grants: Vec<Grant<'a>>,
    holders: HashMap<Holder<'a>, Vec<usize>>,
}

impl<'a> Access<'a> {
    pub fn new(world: &World<'a>) -> Self {
        let mut access = Self { grants: Vec::new(), holders: HashMap::new() };
        let cluster_roles = world.all(&kinds::CLUSTER_ROLE);
        for (id, shape) in kinds::BINDINGS.iter().flat_map(|kind| world.all(kind)) {
            let Detail::Binding(binding) = &shape.detail else { continue };
            let holder = |subject: &'a Subject| match subject {
                Subject::Account { namespace, name } => {
                    Holder::Account(namespace.as_deref().or(id.namespace()).unwrap_or_default(), name)
                }
                Subject::Namespace(namespace) => Holder::Namespace(namespace),
                Subject::Everyone => Holder::Everyone,
            };
            let holders: Vec<_> = binding.subjects.iter().map(holder).collect();
            holders.iter().for_each(|holder| access.holders.entry(*holder).or_default().push(access.grants.len()));
            let mut grant = Grant { binding: id, roles: Vec::new(), rules: Vec::new(), holders };
            let (mut pending, mut seen) = (vec![binding.role(id)], HashSet::new());
            while let Some(role_id) = pending.pop() {
                if !seen.insert(role_id.clone()) {
                    continue;
                }
                if let Some(Detail::Role(role)) = world.shape(&role_id).map(|shape| &shape.detail) {
                    grant.rules.extend(&role.rules);
                    for selector in &role.aggregates {
                        let parts = cluster_roles.iter().filter(|(_, part)| selector.matches(&part.labels));
                        pending.extend(parts.map(|(id, _)| (*id).clone()));
                    }
                }
                grant.roles.push(role_id);
            }
            access.grants.push(grant);
        }
        access
    }

    pub fn grants(&self, id: &ResourceId, workload: &Workload) -> Vec<&Grant<'a>> {
        let namespace = id.namespace().unwrap_or_default();
        let holders: &HashMap<Holder<'_>, Vec<usize>> = &self.holders;
        let own = [Holder::Account(namespace, &workload.account), Holder::Namespace(namespace), Holder::Everyone];
        own.iter().filter_map(|holder| holders.get(holder)).flatten().map(|grant| &self.grants[*grant]).collect()
    }
}

/// The most explicit [`Grant::aim`] among them.
pub fn allows(grants: &[&Grant<'_>], verbs: &[&str], crd: &Crd, subresource: Option<&str>) -> Option<Aim> {
    grants.iter().filter_map(|grant| grant.aim(verbs, crd, subresource)).max()
}

fn aim_of(rule: &PolicyRule, verbs: &[&str], crd: &Crd, subresource: Option<&str>) -> Option<Aim> {
    let named = rule.groups.iter().any(|group| *group == crd.kind.group);
    if !named && !rule.groups.iter().any(|group| group == "*") {
        return None;
    }
    rule.verbs.iter().find(|verb| *verb == "*" || verbs.contains(&verb.as_str()))?;
    let aims = rule.resources.iter().filter_map(|entry| {
        let (resource, part) = entry.split_once('/').map_or((entry.as_str(), None), |(r, part)| (r, Some(part)));
        match resource {
            "*" if part.is_none() || part == subresource => Some(Aim::Group),
            _ => (resource == crd.info.plural && part == subresource).then_some(Aim::Resource),
        }
    });
    aims.max().map(|aim| if named { aim } else { Aim::AnyGroup })
}
