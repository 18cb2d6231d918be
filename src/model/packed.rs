//! JSON that is kept as text, which takes about a tenth of the memory of its tree.

use std::{
    fmt,
    hash::{Hash, Hasher},
    ops::Deref,
    sync::OnceLock,
};

use serde::{Deserialize, Serialize};
use serde_json::{Deserializer, Value, value::RawValue};

/// Reads like a [`Value`]. The first look inside builds the tree and keeps it, so what is done to every object of a
/// set uses [`Self::unpack`] instead.
pub struct Packed {
    text: Box<RawValue>,
    tree: OnceLock<Value>,
}

impl Packed {
    pub fn new(value: &Value) -> Self {
        // A `Value` has only strings as keys, so it always has a text.
        Self { text: serde_json::value::to_raw_value(value).unwrap_or_default(), tree: OnceLock::new() }
    }

    /// A tree of the caller's own.
    pub fn unpack(&self) -> Value {
        let mut reader = Deserializer::from_str(self.text.get());
        // The text was a tree once, and manifests may nest deeper than the default allows.
        reader.disable_recursion_limit();
        Value::deserialize(&mut reader).unwrap_or_default()
    }

    pub fn bytes(&self) -> usize {
        self.text.get().len()
    }

    /// A copy of the text alone. It is not `Clone`, which would be mistaken for a copy of the tree.
    pub fn repack(&self) -> Self {
        Self { text: self.text.clone(), tree: OnceLock::new() }
    }
}

impl Deref for Packed {
    type Target = Value;

    fn deref(&self) -> &Value {
        self.tree.get_or_init(|| self.unpack())
    }
}

impl Hash for Packed {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.text.get().hash(state);
    }
}

impl Serialize for Packed {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.text.serialize(serializer)
    }
}

/// Says nothing of the content, since it may be a Secret's.
impl fmt::Debug for Packed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bytes of JSON", self.bytes())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Digest;

    #[test]
    fn every_value_comes_back_exactly_and_hashes_as_before() {
        let deep = (0..200).fold(json!("end"), |inner, _| json!({"a": inner}));
        let mut random = fastrand::Rng::with_seed(1);
        let floats: Vec<f64> = (0..1000).map(|_| f64::from_bits(random.u64(..))).filter(|it| it.is_finite()).collect();
        for value in [deep, json!(floats), json!([1.0, u64::MAX, i64::MIN, "\u{0}\"é😀", null, {}])] {
            let packed = Packed::new(&value);
            assert_eq!((&packed.unpack(), &*packed), (&value, &value));
            assert_eq!(Digest::of(&packed), Digest::of(&value));
        }
    }
}
