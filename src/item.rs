//! A finished part of an answer that is still arriving.

use serde::Deserialize;

/// An element or member that has closed and fits its part of the schema, healed and repaired.
///
/// The items of an answer are the root's own elements or members, and the elements of each array that is a member of
/// the root, before that member itself. So both `[row, …]` and `{"rows": [row, …]}` give each row, and no byte is in
/// more than two items.
///
/// **It is no verdict**: the reply may yet be rejected.
///
/// ```
/// use jsonheal::{Healer, Policy};
///
/// let mut healer = Healer::new(&Policy::default());
/// healer.push("```python\n{'rows': [{'id': 1}, {'id': 2}, {'i");
/// let items = healer.take_items();
/// assert_eq!((items[1].path(), items[1].json()), ("/rows/1", r#"{"id": 2}"#));
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Item {
    path: String,
    json: String,
}

impl Item {
    pub(crate) fn new(path: String, json: String) -> Self {
        Self { path, json }
    }

    /// Where it is in the answer, as a JSON Pointer such as `/rows/3`.
    pub fn path(&self) -> &str {
        &self.path
    }

    /// Its JSON text.
    pub fn json(&self) -> &str {
        &self.json
    }

    /// Reads it into a Rust type.
    pub fn parse<'de, T: Deserialize<'de>>(&'de self) -> serde_json::Result<T> {
        serde_json::from_str(&self.json)
    }
}

/// What has become of the items of a response.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ItemUpdate {
    /// One more has closed.
    Finished(Item),
    /// Those so far are void: their reply has failed, or has turned out to have another answer.
    Discarded,
}
