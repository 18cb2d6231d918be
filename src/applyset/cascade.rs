//! What Kubernetes deletes along with an object: what it contains, defines or owns, at any distance.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::model::{Catalog, ResourceId, kinds};

/// An object of the cluster, as far as its deletion goes.
pub struct Listed {
    pub id: ResourceId,
    pub uid: String,
    /// Their uids.
    pub owners: Vec<String>,
}

/// For each of `roots`, in order, the others that go with it when all of them are deleted.
pub fn cascades(roots: &[ResourceId], all: &[Listed], catalog: &Catalog) -> Vec<Vec<ResourceId>> {
    let by_uid: HashMap<&str, &ResourceId> = all.iter().map(|it| (it.uid.as_str(), &it.id)).collect();
    let mut contents: HashMap<ResourceId, Vec<&Listed>> = HashMap::new();
    let mut owned: HashMap<&ResourceId, Vec<&Listed>> = HashMap::new();
    for object in all {
        holders(&object.id, catalog).for_each(|holder| contents.entry(holder).or_default().push(object));
        let owners = object.owners.iter().filter_map(|uid| by_uid.get(uid.as_str()));
        owners.for_each(|owner| owned.entry(owner).or_default().push(object));
    }
    // The garbage collector keeps an object while one of its owners is left.
    let reach = |starts: &[ResourceId], going: &HashSet<ResourceId>| {
        let (mut found, mut pending) = (HashSet::<ResourceId>::from_iter(starts.to_vec()), starts.to_vec());
        while let Some(id) = pending.pop() {
            let goes =
                |uid: &String| by_uid.get(uid.as_str()).is_none_or(|it| found.contains(*it) || going.contains(*it));
            let ownerless = owned.get(&id).into_iter().flatten().filter(|it| it.owners.iter().all(goes));
            let next: Vec<_> = contents.get(&id).into_iter().flatten().chain(ownerless).collect();
            pending.extend(next.into_iter().map(|it| it.id.clone()).filter(|id| found.insert(id.clone())));
        }
        found
    };
    let going = reach(roots, &HashSet::new());
    let others = |root: &ResourceId| {
        let taken: BTreeSet<_> = reach(std::slice::from_ref(root), &going).into_iter().collect();
        taken.into_iter().filter(|id| id != root).collect()
    };
    roots.iter().map(others).collect()
}

/// Its Namespace and its CRD.
pub fn holders(id: &ResourceId, catalog: &Catalog) -> impl Iterator<Item = ResourceId> + use<> {
    let namespace = id.namespace().map(|name| ResourceId::new(kinds::NAMESPACE, None, name));
    namespace.into_iter().chain((!kinds::is_built_in(id.kind())).then(|| catalog.crd_id(id.kind())))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn taken(roots: &[&str]) -> Vec<String> {
        let objects = [
            ("Namespace/shop", ""),
            ("CustomResourceDefinition.apiextensions.k8s.io/widgets.example.com", ""),
            ("Widget.example.com/shop/one", ""),
            ("Widget.example.com/mail/two", ""),
            ("Secret/mail/own", "two"),
            ("Secret/mail/other", ""),
            ("Secret/mail/shared", "two other"),
            ("ClusterRole.rbac.authorization.k8s.io/role", "shop"),
        ];
        let all = objects.map(|(id, owners)| {
            let id: ResourceId = id.parse().unwrap();
            Listed { uid: id.name().to_owned(), id, owners: owners.split_whitespace().map(Into::into).collect() }
        });
        let roots: Vec<_> =
            roots.iter().map(|name| all.iter().find(|it| it.uid == *name).unwrap().id.clone()).collect();
        let names = |ids: Vec<ResourceId>| ids.iter().map(ResourceId::name).collect::<Vec<_>>().join(" ");
        cascades(&roots, &all, &Catalog::built_in()).into_iter().map(names).collect()
    }

    #[test]
    fn a_deletion_takes_contents_resources_and_what_has_no_owner_left() {
        assert_eq!(taken(&["shop"]), ["one role"]);
        assert_eq!(taken(&["widgets.example.com"]), ["own two one"]);
        assert_eq!(taken(&["other"]), [""]);
        assert_eq!(taken(&["two", "other"]), ["own shared", "shared"]);
    }
}
