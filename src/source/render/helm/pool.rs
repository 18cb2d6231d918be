//! Which charts have a Helm standing by.

use std::{
    collections::VecDeque,
    sync::{Mutex, MutexGuard},
};

use super::standby::Standby;

/// Each holds a process, and people work on few charts at a time.
const CAPACITY: usize = 4;

/// The chart that was saved last comes last.
#[derive(Default)]
pub struct Pool(Mutex<VecDeque<Place>>);

/// A chart keeps its place while it is rendered.
struct Place {
    source: usize,
    standby: Option<Standby>,
}

impl Pool {
    /// Whether the chart has a place now. Only a save takes one from another chart.
    pub fn reserve(&self, source: usize, was_saved: bool) -> bool {
        let (mut places, empty) = (self.places(), Place { source, standby: None });
        if was_saved {
            let own = places.iter().position(|place| place.source == source);
            let place = own.and_then(|index| places.remove(index)).unwrap_or(empty);
            if places.len() == CAPACITY {
                places.pop_front();
            }
            places.push_back(place);
        } else if places.len() < CAPACITY && places.iter().all(|other| other.source != source) {
            places.push_front(empty);
        }
        places.iter().any(|place| place.source == source)
    }

    /// It is dropped if the chart has lost its place meanwhile.
    pub fn put(&self, source: usize, standby: Standby) {
        if let Some(place) = self.places().iter_mut().find(|place| place.source == source) {
            place.standby = Some(standby);
        }
    }

    pub fn with<T>(&self, source: usize, ask: impl FnOnce(&Standby) -> T) -> Option<T> {
        self.places().iter().find(|place| place.source == source)?.standby.as_ref().map(ask)
    }

    pub fn take(&self, source: usize) -> Option<Standby> {
        self.places().iter_mut().find(|place| place.source == source)?.standby.take()
    }

    fn places(&self) -> MutexGuard<'_, VecDeque<Place>> {
        self.0.lock().expect("nothing panics while it holds the pool")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_save_takes_a_place_and_from_the_chart_that_was_saved_longest_ago() {
        let pool = Pool::default();
        let placed = || (0..6).filter(|source| pool.reserve(*source, false)).collect::<Vec<_>>();
        assert_eq!(placed(), [0, 1, 2, 3]);

        assert!([3, 2, 0, 5].iter().all(|source| pool.reserve(*source, true)));
        assert_eq!(placed(), [0, 2, 3, 5]);

        assert!(pool.reserve(4, true));
        assert_eq!(placed(), [0, 2, 4, 5]);
    }
}
