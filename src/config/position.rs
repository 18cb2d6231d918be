//! Finds where a YAML node is written.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// serde_yaml gives positions away only in errors, so this reads the text again and fails at the trail's end.
pub fn of(text: &str, trail: &[usize]) -> Option<serde_yaml::Location> {
    Seek(Some(trail)).deserialize(serde_yaml::Deserializer::from_str(text)).err()?.location()
}

/// What is left of the trail, or `None` for a node that is off it.
#[derive(Clone, Copy)]
struct Seek<'a>(Option<&'a [usize]>);

impl Seek<'_> {
    fn child(self, at: usize) -> Self {
        Self(self.0.and_then(|trail| trail.strip_prefix(&[at])))
    }

    fn pass<E: serde::de::Error>(self) -> Result<(), E> {
        if self.0.is_some_and(<[_]>::is_empty) { Err(E::custom("found")) } else { Ok(()) }
    }
}

impl<'de> DeserializeSeed<'de> for Seek<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, node: D) -> Result<(), D::Error> {
        match self.0 {
            Some(_) => node.deserialize_any(self),
            None => node.deserialize_ignored_any(IgnoredAny).map(drop),
        }
    }
}

/// A scalar on the trail is its end, and the default methods fail on those.
impl<'de> Visitor<'de> for Seek<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list or a map")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.pass()?;
        let mut at = 0;
        while items.next_element_seed(self.child(at))?.is_some() {
            at += 1;
        }
        Ok(())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        self.pass()?;
        let mut at = 0;
        while entries.next_entry_seed(self.child(at), self.child(at + 1))?.is_some() {
            at += 2;
        }
        Ok(())
    }
}
