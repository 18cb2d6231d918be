//! Lists of objects by topic, so that no rule has to search the set.

use std::collections::HashMap;

use super::topic::Key;
use crate::model::ResourceId;

#[derive(Default)]
pub struct Directory {
    /// Each is sorted.
    lists: HashMap<Key, Vec<ResourceId>>,
    filed: HashMap<ResourceId, Box<[Key]>>,
}

impl Directory {
    pub fn list(&self, key: Key) -> &[ResourceId] {
        self.lists.get(&key).map_or(&[], Vec::as_slice)
    }

    pub fn has(&self, id: &ResourceId) -> bool {
        self.filed.contains_key(id)
    }

    /// Puts an object in these lists and no others. Returns the lists that it was in.
    pub fn file(&mut self, id: &ResourceId, keys: &[Key]) -> Box<[Key]> {
        let before = match keys {
            [] => self.filed.remove(id),
            _ => self.filed.insert(id.clone(), keys.into()),
        };
        let before = before.unwrap_or_default();
        for key in before.iter().filter(|key| keys.binary_search(key).is_err()) {
            let Some(list) = self.lists.get_mut(key) else { continue };
            if let Ok(position) = list.binary_search(id) {
                list.remove(position);
            }
            if list.is_empty() {
                self.lists.remove(key);
            }
        }
        for key in keys {
            let list = self.lists.entry(*key).or_insert_with(|| Vec::with_capacity(1));
            if let Err(position) = list.binary_search(id) {
                list.insert(position, id.clone());
            }
        }
        before
    }
}
