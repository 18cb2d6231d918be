//! A confirmation of orphans. It reads the cluster first, in the asker's task, so that the engine never waits for that.

use std::collections::HashSet;

use crate::{
    applyset,
    cluster::Reader,
    model::{Catalog, Deletion, PruneReceipt, PruneRequest, ResourceId, kinds},
    schedule::Confirmation,
};

pub struct Pruning {
    /// The orphans that were asked about, and can be confirmed.
    pub(super) orphans: Vec<ResourceId>,
    pub(super) in_files: HashSet<ResourceId>,
    pub(super) catalog: Catalog,
    /// `None` while there is no connection.
    pub(super) reader: Option<Reader>,
}

impl Pruning {
    /// What would go, and what may be confirmed.
    pub(super) async fn plan(self, request: &PruneRequest) -> (PruneReceipt, Vec<(ResourceId, Confirmation)>) {
        let (mut receipt, mut approved) = (PruneReceipt::default(), Vec::new());
        let Some(reader) = &self.reader else { return (receipt, approved) };
        let listing = reader.all_in_reach_of(&self.orphans, &self.catalog).await;
        let cascades = applyset::cascades(&self.orphans, &listing.objects, &self.catalog);
        let named: HashSet<&ResourceId> = self.orphans.iter().chain(&request.claims).collect();
        for (id, takes) in self.orphans.iter().zip(cascades) {
            let claims: Vec<ResourceId> = takes.iter().filter(|it| it.is(&kinds::CLAIM)).cloned().collect();
            let refusal = if let Some(wanted) = takes.iter().find(|it| self.in_files.contains(it)) {
                Some(format!("deleting it deletes {}, which is still in the files", wanted.prose()))
            } else {
                let unnamed = claims.iter().find(|claim| !request.dry_run && !named.contains(claim));
                unnamed.map(Deletion::refusal_for)
            };
            approved.extend((refusal.is_none() && !request.dry_run).then(|| (id.clone(), Confirmation { claims })));
            receipt.deletions.push(Deletion { id: id.clone(), takes, refusal });
        }
        receipt.unread = listing.unread.into_iter().collect();
        (receipt, approved)
    }
}
