//! JSON Schema: it checks the answer and picks among candidates. It never coerces a value or fills in a default.

#[cfg(feature = "schema")]
mod compiled;
#[cfg(feature = "schema")]
mod openapi;

use std::fmt;
use std::sync::Arc;

#[cfg(feature = "schema")]
use compiled::Compiled;
use serde_json::Value;

use crate::fix::Fix;
use crate::mismatch::Mismatch;

/// A compiled JSON Schema. Clones share it. Making one needs the `schema` feature.
///
/// ```
/// # #[cfg(feature = "schema")] {
/// use jsonheal::{Finish, Policy, Schema};
///
/// let schema = Schema::new(&serde_json::json!({"type": "object", "required": ["city"]})).unwrap();
/// let policy = Policy::default().with_schema(schema);
/// let reply = r#"For {"q": "capital"} I found {"city": "Rome"}."#;
/// assert_eq!(policy.heal(reply, Finish::Stop).unwrap().as_str(), r#"{"city": "Rome"}"#);
/// # }
/// ```
#[derive(Clone)]
pub struct Schema(Arc<Compiled>);

/// Why a schema cannot be enforced.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SchemaError {
    /// The crate was built without the `schema` feature.
    #[error("enforcing a schema needs jsonheal's `schema` feature")]
    FeatureOff,
    /// A `$ref` points outside the schema, or at nothing.
    #[error(
        "the schema has a `$ref` that cannot be resolved; references are never fetched, so inline it under `$defs`"
    )]
    Reference,
    /// It is not a JSON Schema.
    #[error("the schema is not valid: {0}")]
    Invalid(String),
}

/// The language that a request's schema is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Language {
    JsonSchema,
    /// Gemini's subset of OpenAPI.
    OpenApi,
}

/// What may be done to a value that does not fit.
#[derive(Clone, Copy, Default)]
pub(crate) struct Repairs<'a> {
    pub allowed: bool,
    /// The tool whose arguments the value is. Its name is a known wrapper.
    pub tool: Option<&'a str>,
}

#[cfg_attr(not(feature = "schema"), expect(dead_code))]
pub(crate) enum Fit {
    Fits,
    /// It fits once it is changed to `json`. The fixes' offsets are in the JSON that was checked.
    Repaired {
        json: Vec<u8>,
        fixes: Vec<Fix>,
    },
    /// It breaks the schema, but may be the model's attempt at it.
    Nearly(Mismatch),
    /// It is something else: another root type, none of the keys, or the schema itself.
    OtherShape(Mismatch),
}

impl Schema {
    /// Compiles `schema`. No `$ref` is ever fetched.
    pub fn new(schema: &Value) -> Result<Self, SchemaError> {
        Compiled::new(schema).map(|compiled| Self(compiled.into()))
    }

    /// Compiles a request's schema, or finds it among those of recent requests.
    pub(crate) fn cached(source: &[u8], language: Language) -> Result<Self, SchemaError> {
        Compiled::cached(source, language).map(Self)
    }

    /// Judges valid JSON.
    pub(crate) fn fit(&self, json: &[u8], repairs: Repairs<'_>) -> Fit {
        self.0.fit(json, repairs)
    }
}

impl fmt::Debug for Schema {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Schema").finish_non_exhaustive()
    }
}

/// Without the feature no schema can exist.
#[cfg(not(feature = "schema"))]
enum Compiled {}

#[cfg(not(feature = "schema"))]
impl Compiled {
    fn new(_: &Value) -> Result<Self, SchemaError> {
        Err(SchemaError::FeatureOff)
    }

    fn cached(_: &[u8], _: Language) -> Result<Arc<Self>, SchemaError> {
        Err(SchemaError::FeatureOff)
    }

    fn fit(&self, _: &[u8], _: Repairs<'_>) -> Fit {
        match *self {}
    }
}
