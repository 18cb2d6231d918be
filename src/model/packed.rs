//! JSON that is kept as text, which takes about a tenth of the memory of its tree.

use std::{
    borrow::Cow,
    fmt,
    hash::{Hash, Hasher},
    io::{self, Read},
    ops::Deref,
    sync::OnceLock,
};

use flate2::{
    Compression,
    bufread::{DeflateDecoder, DeflateEncoder},
};
use serde::{Deserialize, Serialize};
use serde_json::{Deserializer, Value, value::RawValue};

use super::Digest;

/// Text above this size is compressed. Nearly all of it is CRDs' schemas, which shrink to a tenth and are seldom read.
const LARGE: usize = 32 << 10;

/// Reads like a [`Value`]. The first look inside builds the tree and keeps it, so what is done to every object of a
/// set uses [`Self::unpack`] instead.
pub struct Packed {
    text: Text,
    tree: OnceLock<Box<Value>>,
}

#[derive(Clone)]
enum Text {
    Plain(Box<RawValue>),
    Compressed { deflated: Box<[u8]>, length: usize },
}

impl Packed {
    pub fn new(value: &Value) -> Self {
        Self::of_text(text_of(value))
    }

    /// With [`Digest::of`] the value, which costs little while its text is at hand.
    pub fn with_digest(value: &Value) -> (Self, Digest) {
        let plain = text_of(value);
        let digest = Digest::of(&plain);
        (Self::of_text(plain), digest)
    }

    fn of_text(plain: Box<RawValue>) -> Self {
        let text = match plain.get().len() {
            ..=LARGE => Text::Plain(plain),
            length => {
                let deflated = read(DeflateEncoder::new(plain.get().as_bytes(), Compression::fast()), 0);
                Text::Compressed { deflated: deflated.as_slice().into(), length }
            }
        };
        Self { text, tree: OnceLock::new() }
    }

    /// A tree of the caller's own.
    pub fn unpack(&self) -> Value {
        let json = self.json();
        let mut reader = Deserializer::from_slice(&json);
        // The text was a tree once, and manifests may nest deeper than the default allows.
        reader.disable_recursion_limit();
        Value::deserialize(&mut reader).unwrap_or_default()
    }

    /// The length of its JSON.
    pub fn bytes(&self) -> usize {
        match &self.text {
            Text::Plain(text) => text.get().len(),
            Text::Compressed { length, .. } => *length,
        }
    }

    /// A copy of the text alone. It is not `Clone`, which would be mistaken for a copy of the tree.
    pub fn repack(&self) -> Self {
        Self { text: self.text.clone(), tree: OnceLock::new() }
    }

    fn json(&self) -> Cow<'_, [u8]> {
        match &self.text {
            Text::Plain(text) => text.get().as_bytes().into(),
            Text::Compressed { deflated, length } => read(DeflateDecoder::new(&**deflated), *length).into(),
        }
    }
}

fn text_of(value: &Value) -> Box<RawValue> {
    // A `Value` has only strings as keys, so it always has a text.
    serde_json::value::to_raw_value(value).unwrap_or_default()
}

fn read(mut stream: impl Read, length: usize) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(length);
    io::copy(&mut stream, &mut bytes).expect("it reads from memory, and inflates only what it has deflated");
    bytes
}

impl Deref for Packed {
    type Target = Value;

    fn deref(&self) -> &Value {
        self.tree.get_or_init(|| Box::new(self.unpack()))
    }
}

impl Hash for Packed {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.json().hash(state);
    }
}

impl Serialize for Packed {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.text {
            Text::Plain(text) => text.serialize(serializer),
            Text::Compressed { .. } => self.unpack().serialize(serializer),
        }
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

    #[test]
    fn every_value_comes_back_exactly_and_hashes_as_before() {
        let deep = (0..200).fold(json!("end"), |inner, _| json!({"a": inner}));
        let mut random = fastrand::Rng::with_seed(1);
        let floats: Vec<f64> = (0..1000).map(|_| f64::from_bits(random.u64(..))).filter(|it| it.is_finite()).collect();
        let large = json!([&deep, &floats, "é".repeat(LARGE)]);
        assert!(matches!(Packed::new(&large).text, Text::Compressed { deflated, .. } if deflated.len() < LARGE));
        for value in [deep, large, json!(floats), json!([1.0, u64::MAX, i64::MIN, "\u{0}\"é😀", null, {}])] {
            let (packed, digest) = Packed::with_digest(&value);
            assert_eq!(digest, Digest::of(&value));
            assert_eq!((&packed.unpack(), &*packed), (&value, &value));
            assert_eq!((Digest::of(&packed), packed.bytes()), (Digest::of(&value), value.to_string().len()));
        }
    }
}
