//! Why a schema cannot be enforced.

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
    /// It passes the limit that is named.
    #[error("the schema is too large: the limit is {0}")]
    TooLarge(&'static str),
}
