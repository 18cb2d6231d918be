//! The Helm processes that stand by for the charts that were rendered last.

use std::{
    collections::VecDeque,
    sync::{Arc, Mutex, MutexGuard},
};

use super::standby::WaitingHelm;
use crate::{
    cluster::ChartView,
    model::{Catalog, RenderRequest},
};

/// Each holds about 20 MB, and people work on few charts at a time.
const CAPACITY: usize = 4;

/// The oldest comes first.
#[derive(Default)]
pub struct Pool(Mutex<VecDeque<Standby>>);

pub struct Standby {
    pub source: usize,
    pub helm: WaitingHelm,
    /// The cluster that it was told of, and what of the request that depends on.
    pub view: ChartView,
    pub serial: u64,
    pub catalog: Arc<Catalog>,
}

impl Pool {
    pub fn add(&self, standby: Standby) {
        let mut all = self.all();
        all.retain(|other| other.source != standby.source);
        if all.len() == CAPACITY {
            all.pop_front();
        }
        all.push_back(standby);
    }

    /// One that would show the chart another cluster than `request` does is dropped.
    pub fn take(&self, source: usize, request: &RenderRequest) -> Option<Standby> {
        let mut all = self.all();
        let position = all.iter().position(|standby| standby.source == source)?;
        all.remove(position).filter(|standby| standby.serial == request.serial && standby.catalog == request.catalog)
    }

    fn all(&self) -> MutexGuard<'_, VecDeque<Standby>> {
        self.0.lock().expect("nothing panics while it holds the pool")
    }
}
