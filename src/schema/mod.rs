//! JSON Schema: it checks a value, says where it fails, and repairs it where the schema leaves one reading.
//!
//! `compile` reads a schema into a `table` of nodes, and `walk` takes a value through that table as its text arrives.
#![cfg_attr(not(feature = "schema"), allow(dead_code))]

#[cfg(feature = "schema")]
mod cache;
#[cfg(feature = "schema")]
mod compile;
mod error;
mod fit;
mod language;
#[cfg(not(feature = "schema"))]
mod off;
#[cfg(feature = "schema")]
mod table;
#[cfg(all(test, feature = "schema"))]
mod tests;
mod types;
#[cfg(feature = "schema")]
mod walk;

use std::fmt;
use std::sync::Arc;

pub use error::SchemaError;
pub(crate) use fit::{Fit, Prospect, Repairs};
pub(crate) use language::Language;
#[cfg(not(feature = "schema"))]
use off::{Table, Walker, cache, compile, walk};
use serde_json::Value;
pub(crate) use types::Types;
#[cfg(feature = "schema")]
use {table::Table, walk::Walker};

use crate::mismatch::Mismatch;

/// A compiled JSON Schema. Clones share it. Making one needs the `schema` feature.
///
/// ```
/// # #[cfg(feature = "schema")] {
/// use jsonheal::{Finish, Policy, Schema};
///
/// let schema = Schema::new(&serde_json::json!({"type": "object", "required": ["city"]})).unwrap();
/// let policy = Policy::default().with_schema(schema);
/// let reply = "For {\"q\": \"capital\"} I found:\n\n{\"city\": \"Rome\"}";
/// assert_eq!(policy.heal(reply, Finish::Stop).unwrap().as_str(), r#"{"city": "Rome"}"#);
/// # }
/// ```
#[derive(Clone)]
pub struct Schema(Arc<Table>);

impl Schema {
    /// Compiles `schema`, or the schema in an OpenAI `response_format`. No `$ref` is ever fetched, and `format` is
    /// only an annotation.
    pub fn new(schema: &Value) -> Result<Self, SchemaError> {
        let table = compile::table(schema, Language::JsonSchema, compile::Formats::Ignored)?;
        Ok(Self(table.into()))
    }

    /// Like [`new`](Self::new), but a string must also have the `format` that the schema gives it.
    pub fn with_formats(schema: &Value) -> Result<Self, SchemaError> {
        let table = compile::table(schema, Language::JsonSchema, compile::Formats::Checked)?;
        Ok(Self(table.into()))
    }

    /// A schema that only the values which serde reads into a `T` fit.
    #[cfg(feature = "schemars")]
    pub(crate) fn read_as<T: serde::de::DeserializeOwned>(
        schema: &Value,
    ) -> Result<Self, SchemaError> {
        let mut table = compile::table(schema, Language::JsonSchema, compile::Formats::Ignored)?;
        table.reader = Some(|json| serde_json::from_slice::<T>(json).map(drop));
        Ok(Self(table.into()))
    }

    /// Compiles a request's schema, or finds it among those of recent requests.
    pub(crate) fn cached(source: &[u8], language: Language) -> Result<Self, SchemaError> {
        cache::table(source, language).map(Self)
    }

    /// The schema as JSON text.
    pub(crate) fn source(&self) -> &str {
        self.0.source()
    }

    /// Judges valid JSON.
    pub(crate) fn fit(&self, json: &[u8], repairs: Repairs<'_>) -> Fit {
        walk::fit(&self.0, json, repairs)
    }

    /// Whether `text`, which need not have been scanned, is strict JSON within the depth limit that fits as it is, with
    /// nothing after it and no escape that may be LaTeX. It is a shortcut: a no says nothing.
    pub(crate) fn plainly_fits(&self, text: &[u8], repairs: Repairs<'_>) -> bool {
        walk::plainly_fits(&self.0, text, repairs)
    }

    /// The types that the root object's member `key` may have.
    pub(crate) fn member_types(&self, key: &[u8]) -> Types {
        self.0.member_types(key)
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schema").finish_non_exhaustive()
    }
}

/// The check of one value that is still arriving. Each call takes all its JSON so far, and the same `repairs`.
pub(crate) struct Walk {
    schema: Schema,
    walker: Walker,
}

impl Walk {
    /// A walk for the verdict alone. It stays a little behind the text where that saves work.
    pub fn new(schema: &Schema) -> Self {
        Self {
            schema: schema.clone(),
            walker: Walker::lagging(),
        }
    }

    /// A walk that keeps up with the text, and can [`commit`](Self::commit).
    pub fn live(schema: &Schema) -> Self {
        Self {
            schema: schema.clone(),
            walker: Walker::live(),
        }
    }

    /// Reads what `json` has gained. What follows the end of the value is left unread. `ends_token` says that its last
    /// token cannot go on.
    pub fn advance(&mut self, json: &[u8], ends_token: bool, repairs: Repairs<'_>) -> Prospect {
        self.walker
            .advance(&self.schema.0, json, ends_token, repairs)
    }

    /// Adds to `out`, which only this call changes, as much of the repaired value as can no longer change. It stops
    /// before the first fault.
    pub fn commit(&mut self, json: &[u8], repairs: Repairs<'_>, out: &mut Vec<u8>) {
        self.walker.commit(&self.schema.0, json, repairs, out);
    }

    /// Whether [`commit`](Self::commit) has written the whole value.
    pub fn has_committed_all(&self) -> bool {
        self.walker.has_committed_all()
    }

    /// Whether the value has shown itself to be meant for the schema, be it well or badly.
    pub fn is_attempt(&self, json: &[u8], repairs: Repairs<'_>) -> bool {
        self.walker.is_attempt(&self.schema.0, json, repairs)
    }

    /// Why the value is [lost](Prospect::Lost), unless it may yet turn out to be of [another shape](Fit::OtherShape).
    pub fn mismatch(&self, json: &[u8], repairs: Repairs<'_>) -> Option<Mismatch> {
        self.walker.mismatch(&self.schema.0, json, repairs)
    }

    /// What [`Schema::fit`] says of `json`, which is the whole value.
    pub fn finish(self, json: &[u8], repairs: Repairs<'_>) -> Fit {
        self.walker.finish(&self.schema.0, json, repairs)
    }

    /// The heap that it holds, apart from the schema.
    pub fn memory(&self) -> usize {
        self.walker.memory()
    }
}
