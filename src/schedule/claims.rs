//! Narrows down the claims that a deletion could take along, so that it need not list them.

use std::collections::HashSet;

use super::{Filter, RemoveMode, WatchedClaims, cache::Scope, facts::Facts};
use crate::model::{Live, ResourceId, kinds};

/// The watch that sees every claim which this object could own. A Namespace's own claims are simply listed.
pub fn scope_for(id: &ResourceId) -> Option<Scope> {
    (!id.is(&kinds::NAMESPACE)).then(|| Scope::new(&kinds::CLAIM, Filter::All, id.namespace()))
}

impl Facts {
    /// A deletion that stops at any claim but those in `except`.
    pub fn deletion_that_spares_claims(&self, id: &ResourceId, live: &Live, except: Vec<ResourceId>) -> RemoveMode {
        let is_watched = scope_for(id).is_some() && self.cache.follows_all(&kinds::CLAIM, id.namespace());
        let watched = is_watched.then(|| {
            let claims = || self.cache.live().of(&kinds::CLAIM, id.namespace());
            let suspects = claims().filter(|(claim, it)| self.may_own(id, live, claim, it));
            let suspects = suspects.map(|(claim, it)| (claim.clone(), it.shape.owners.clone())).collect();
            WatchedClaims { count: claims().count(), suspects }
        });
        RemoveMode::DeleteUnlessClaims { except, watched }
    }

    /// False only if every chain of the claim's owners is in sight, and none leads to this object or its kind.
    fn may_own(&self, id: &ResourceId, live: &Live, claim_id: &ResourceId, claim: &Live) -> bool {
        let (mut pending, mut seen) = (Vec::from_iter(&claim.shape.owners), HashSet::new());
        while let Some(owner) = pending.pop() {
            let served = self.cache.served();
            let namespace = claim_id.namespace().filter(|_| served.is_namespaced(&owner.kind));
            let known = self.cache.get_if_followed(&ResourceId::new(owner.kind.clone(), namespace, &owner.name));
            match known.filter(|it| it.uid == owner.uid && it.uid != live.uid && *id != served.crd_id(&owner.kind)) {
                Some(known) => pending.extend(known.shape.owners.iter().filter(|it| seen.insert(&it.uid))),
                None => return true,
            }
        }
        false
    }
}
