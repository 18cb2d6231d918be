//! Who has asked about which topics, and so must be worked out again when one of them changes.

use std::collections::{BTreeSet, HashMap};

use super::{Index, topic::Key};

/// In the order in which they are worked out. None reads what a later one yields.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Reader {
    Inference,
    Webhooks,
    Stages,
    Node(u32),
}

impl Reader {
    /// The limit on the size of a set keeps an index small.
    pub fn node(index: Index) -> Self {
        Self::Node(index as u32)
    }
}

#[derive(Default)]
pub struct Readers {
    by_topic: BTreeSet<(Key, Reader)>,
    topics: HashMap<Reader, Box<[Key]>>,
}

impl Readers {
    pub fn of(&self, key: Key) -> impl Iterator<Item = Reader> {
        let from = self.by_topic.range((key, Reader::Inference)..);
        from.take_while(move |(other, _)| *other == key).map(|(_, reader)| *reader)
    }

    /// Replaces what it had read before.
    pub fn record(&mut self, reader: Reader, mut keys: Vec<Key>) {
        keys.sort_unstable();
        keys.dedup();
        if self.topics.get(&reader).is_some_and(|before| **before == keys) {
            return;
        }
        self.forget(reader);
        self.by_topic.extend(keys.iter().map(|key| (*key, reader)));
        self.topics.insert(reader, keys.into());
    }

    pub fn forget(&mut self, reader: Reader) {
        for key in self.topics.remove(&reader).unwrap_or_default() {
            self.by_topic.remove(&(key, reader));
        }
    }
}
