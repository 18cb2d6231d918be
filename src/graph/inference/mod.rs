//! Finds each CRD's controllers. `docs/ordering.md` explains the steps. No rule here may name an operator.

#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use super::{
    World,
    access::{Access, Aim, Grant, allows},
};
use crate::model::{
    GroupKind, Labels, ResourceId, ResourceName, kinds,
    shape::{Crd, Shape},
};

#[derive(Clone)]
pub struct Controller {
    pub id: ResourceId,
    pub because: Arc<str>,
}

pub struct Inferred<'a> {
    pub access: Access<'a>,
    controllers: BTreeMap<GroupKind, (String, Vec<Controller>)>,
}

/// Greater is likelier. Fields are in order of weight.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    plausible_name: bool,
    shared_labels: usize,
    aim: Aim,
    writes_status: bool,
}

struct Server<'a> {
    id: &'a ResourceId,
    shape: &'a Shape,
    grants: Vec<&'a Grant<'a>>,
}

impl<'a> Inferred<'a> {
    pub fn from(world: &World<'a>) -> Self {
        let access = Access::new(world);
        let servers: Vec<Server<'_>> = (world.servers(None).into_iter())
            .map(|(id, shape, workload)| Server { id, shape, grants: access.grants(id, workload) })
            .filter(|server| !server.grants.is_empty())
            .collect();
        let used: BTreeSet<&GroupKind> = world.desired.iter().map(|(id, _)| id.kind()).collect();
        let relevant = world.crds().filter(|(id, _, crd)| world.desired.contains(id) || used.contains(&crd.kind));
        let controllers = relevant
            .map(|(id, shape, crd)| {
                let found = by_rule(world, &crd.kind)
                    .or_else(|| by_annotation(world, id, "its CRD"))
                    .unwrap_or_else(|| by_access(world, &servers, &shape.labels, crd));
                (crd.kind.clone(), (id.name().to_owned(), found))
            })
            .collect();
        Self { access, controllers }
    }

    pub fn of_kind(&self, kind: &GroupKind) -> &[Controller] {
        self.controllers.get(kind).map_or(&[], |(_, controllers)| controllers)
    }

    /// A declaration always wins, and needs no CRD in sight.
    pub fn of_resource(&self, world: &World<'_>, id: &ResourceId) -> Vec<Controller> {
        by_rule(world, id.kind())
            .or_else(|| by_annotation(world, id, "it"))
            .unwrap_or_else(|| self.of_kind(id.kind()).to_vec())
    }

    pub fn by_crd_name(&self) -> BTreeMap<String, Vec<ResourceId>> {
        let ids = |controllers: &[Controller]| controllers.iter().map(|controller| controller.id.clone()).collect();
        self.controllers.values().map(|(name, controllers)| (name.clone(), ids(controllers))).collect()
    }
}

fn by_rule(world: &World<'_>, kind: &GroupKind) -> Option<Vec<Controller>> {
    let (_, names) = world.rules.controllers.iter().find(|(crd, _)| crd.names_kind(kind, world.catalog()))?;
    let because = Arc::from("--controller or devapply.yaml names it");
    let ids = names.iter().filter_map(|name| workload_named(world, name));
    Some(ids.map(|id| Controller { id, because: Arc::clone(&because) }).collect())
}

/// A name with no namespace means the workload of that name, and the default namespace if there is none yet.
fn workload_named(world: &World<'_>, name: &ResourceName) -> Option<ResourceId> {
    let kind = kinds::SERVERS.iter().find(|kind| name.names_kind(kind, world.catalog()))?;
    let assumed = world.desired.id(kind, name.namespace.as_deref(), name.name.as_deref()?);
    let known = world.servers(None).into_iter().map(|(id, ..)| id).filter(|id| name.matches(id, world.catalog()));
    Some(known.min_by_key(|id| (!world.desired.contains(id), **id != assumed)).cloned().unwrap_or(assumed))
}

fn by_annotation(world: &World<'_>, id: &ResourceId, subject: &str) -> Option<Vec<Controller>> {
    let declared = match world.manifest(id) {
        Some(desired) => desired.object.declared.controllers.as_ref()?,
        None => world.live.get(id)?.shape.crd()?.controllers.as_ref()?,
    };
    let because: Arc<str> = format!("{subject} names this controller in an annotation").into();
    Some(declared.0.iter().map(|id| Controller { id: id.clone(), because: because.clone() }).collect())
}

fn by_access(world: &World<'_>, servers: &[Server<'_>], crd_labels: &Labels, crd: &Crd) -> Vec<Controller> {
    let watchers = servers.iter().filter_map(|server| {
        let rank = Rank {
            aim: allows(&server.grants, &["watch"], crd, None)?,
            plausible_name: has_plausible_name(server.id.name()),
            shared_labels: shared_labels(&server.shape.labels, crd_labels),
            writes_status: allows(&server.grants, &["update", "patch"], crd, Some("status")).is_some(),
        };
        Some((server.id, rank))
    });
    let (candidates, wildcards): (Vec<_>, Vec<_>) = watchers
        .partition(|(id, rank)| rank.aim > Aim::AnyGroup || rank.shared_labels > 0 || backs_webhook(world, id, crd));
    let plural = &crd.info.plural;
    let Some(best) = candidates.iter().map(|(_, rank)| *rank).max() else {
        let because: Arc<str> = format!("nothing names {plural}, and its ServiceAccount may watch everything").into();
        let ours = wildcards.into_iter().filter(|(id, _)| world.desired.contains(id));
        return ours.map(|(id, _)| Controller { id: id.clone(), because: because.clone() }).collect();
    };
    let right = if best.writes_status { format!("update {plural}/status") } else { format!("watch {plural}") };
    let labels = if best.shared_labels > 0 { ", and it shares labels with the CRD" } else { "" };
    let because: Arc<str> = format!("its ServiceAccount may {right}{labels}").into();
    let tied = candidates.into_iter().filter(|(_, rank)| *rank == best);
    tied.map(|(id, _)| Controller { id: id.clone(), because: because.clone() }).collect()
}

/// Labels that an installer puts on everything say nothing about what belongs together.
fn shared_labels(workload: &Labels, crd: &Labels) -> usize {
    let telling = |key: &str| !["managed-by", "version", "chart", "heritage"].iter().any(|word| key.ends_with(word));
    crd.iter().filter(|(key, value)| telling(key) && workload.get(key) == Some(*value)).count()
}

fn has_plausible_name(name: &str) -> bool {
    let says = |words: &[&str]| words.iter().any(|word| name.contains(word));
    !says(&["webhook", "admission", "metrics", "server", "exporter", "dashboard"])
        || says(&["controller", "operator", "manager"])
}

fn backs_webhook(world: &World<'_>, workload: &ResourceId, crd: &Crd) -> bool {
    let configurations = kinds::WEBHOOKS.iter().flat_map(|kind| world.all(kind));
    let admission =
        configurations.flat_map(|(_, shape)| shape.webhooks()).filter(|hook| hook.names_group(&crd.kind.group));
    let mut services = admission.filter_map(|hook| hook.service.as_ref()).chain(&crd.converter);
    services.any(|service| world.backends(service).contains(&workload))
}
