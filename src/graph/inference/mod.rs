//! Finds each CRD's controllers. `docs/ordering.md` explains the steps. No rule here may name an operator.

mod choice;
mod declared;
mod evidence;
mod names;
#[cfg(test)]
mod tests;

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use self::{choice::Candidate, evidence::Evidence};
use super::{World, access::Access};
use crate::model::{GroupKind, ResourceId};

#[derive(Clone)]
pub struct Controller {
    pub id: ResourceId,
    pub because: Arc<str>,
}

pub struct Inferred<'a> {
    pub access: Access<'a>,
    kinds: BTreeMap<GroupKind, Kind>,
    /// The same, by controller.
    controlled: HashMap<ResourceId, Vec<GroupKind>>,
}

struct Kind {
    crd_name: String,
    controllers: Vec<Controller>,
    /// Those that the controllers were chosen from. There are none if the user has named them.
    candidates: Vec<Candidate>,
}

impl<'a> Inferred<'a> {
    pub fn from(world: &World<'a>) -> Self {
        let access = Access::new(world);
        let used: BTreeSet<&GroupKind> = world.desired.iter().map(|(id, _)| id.kind()).collect();
        let relevant = world.crds().filter(|(id, _, crd)| world.desired.contains(id) || used.contains(&crd.kind));
        let mut relevant = relevant.peekable();
        if relevant.peek().is_none() {
            return Self { access, kinds: BTreeMap::new(), controlled: HashMap::new() };
        }
        let evidence = Evidence::gather(world, &access);
        let (mut kinds, mut controlled) = (BTreeMap::new(), HashMap::<_, Vec<_>>::new());
        for (id, _, crd) in relevant {
            let declared = declared::controllers(world, &crd.kind, id, "its CRD");
            let candidates = if declared.is_some() { Vec::new() } else { choice::candidates(&evidence, crd) };
            let controllers = declared.unwrap_or_else(|| choice::best(candidates.iter()));
            controllers.iter().for_each(|it| controlled.entry(it.id.clone()).or_default().push(crd.kind.clone()));
            kinds.insert(crd.kind.clone(), Kind { crd_name: id.name().to_owned(), controllers, candidates });
        }
        drop(evidence);
        Self { access, kinds, controlled }
    }

    pub fn kinds_controlled_by(&self, workload: &ResourceId) -> &[GroupKind] {
        self.controlled.get(workload).map_or(&[], Vec::as_slice)
    }

    fn of_kind(&self, kind: &GroupKind) -> &[Controller] {
        self.kinds.get(kind).map_or(&[], |kind| &kind.controllers)
    }

    /// A declaration always wins, and needs no CRD in sight.
    pub fn of_resource(&self, world: &World<'_>, id: &ResourceId) -> Vec<Controller> {
        let in_its_namespace = || choice::best_in(id.namespace()?, &self.kinds.get(id.kind())?.candidates);
        declared::controllers(world, id.kind(), id, "it")
            .or_else(in_its_namespace)
            .unwrap_or_else(|| self.of_kind(id.kind()).to_vec())
    }

    pub fn by_crd_name(&self) -> BTreeMap<String, Vec<ResourceId>> {
        let ids = |kind: &Kind| kind.controllers.iter().map(|controller| controller.id.clone()).collect();
        self.kinds.values().map(|kind| (kind.crd_name.clone(), ids(kind))).collect()
    }
}
