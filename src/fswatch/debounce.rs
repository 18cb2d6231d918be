//! Gathers changed paths until they have been quiet for long enough. It has no clock of its own.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

/// Each further file lengthens the quiet period, since a checkout pauses for longer than an editor does.
const STRETCH_PER_FILE: Duration = Duration::from_millis(5);
const MAX_STRETCH: Duration = Duration::from_millis(250);

/// Writes that never stop are let through after this many quiet periods, but no sooner than `MIN_CAP`.
const CAP_IN_PERIODS: u32 = 8;
const MIN_CAP: Duration = Duration::from_millis(500);

pub struct Debouncer {
    quiet: Duration,
    burst: Option<Burst>,
}

struct Burst {
    first: Instant,
    last: Instant,
    paths: HashSet<PathBuf>,
}

impl Debouncer {
    pub fn new(quiet: Duration) -> Self {
        Self { quiet, burst: None }
    }

    pub fn note(&mut self, path: PathBuf, now: Instant) {
        let burst = self.burst.get_or_insert_with(|| Burst { first: now, last: now, paths: HashSet::new() });
        burst.last = now;
        burst.paths.insert(path);
    }

    pub fn holds(&self, path: &Path) -> bool {
        self.burst.as_ref().is_some_and(|burst| burst.paths.contains(path))
    }

    /// When the paths are due, if there are any.
    pub fn deadline(&self) -> Option<Instant> {
        let Burst { first, last, paths } = self.burst.as_ref()?;
        let further = u32::try_from(paths.len() - 1).unwrap_or(u32::MAX);
        let quiet = self.quiet + (STRETCH_PER_FILE * further).min(MAX_STRETCH);
        Some((*last + quiet).min(*first + (quiet * CAP_IN_PERIODS).max(MIN_CAP)))
    }

    pub fn take_due(&mut self, now: Instant) -> Option<HashSet<PathBuf>> {
        self.deadline().filter(|deadline| *deadline <= now)?;
        self.burst.take().map(|burst| burst.paths)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Plays events at these milliseconds, and gives the time and size of each batch.
    fn batches(events: impl IntoIterator<Item = (u64, String)>) -> Vec<(u128, usize)> {
        let start = Instant::now();
        let mut debouncer = Debouncer::new(Duration::from_millis(25));
        let mut events = events.into_iter().peekable();
        let mut batches = Vec::new();
        for millisecond in 0..5000 {
            let now = start + Duration::from_millis(millisecond);
            batches.extend(debouncer.take_due(now).map(|paths| ((now - start).as_millis(), paths.len())));
            while let Some((_, path)) = events.next_if(|(at, _)| *at == millisecond) {
                debouncer.note(path.into(), now);
            }
        }
        batches
    }

    #[test]
    fn a_burst_of_saves_is_one_batch() {
        assert_eq!(batches((0..20).map(|n| (n * 10, "a".into()))), [(215, 1)]);
    }

    #[test]
    fn constant_writes_are_let_through() {
        assert_eq!(batches((0..120).map(|n| (n * 10, "a".into()))), [(500, 1), (1000, 1), (1215, 1)]);
    }

    #[test]
    fn a_checkout_that_pauses_is_one_batch() {
        assert_eq!(batches((0..500).map(|n| (n / 100 * 200, n.to_string()))), [(1075, 500)]);
    }

    #[test]
    fn a_checkout_that_never_ends_is_let_through() {
        assert_eq!(batches((0..3000).map(|n| (n, n.to_string())))[0], (2200, 2200));
    }
}
