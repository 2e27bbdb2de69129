//! The languages that schemas come in.

/// The language that a request's schema is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Language {
    JsonSchema,
    /// JSON Schema as Gemini reads it, with `oneOf` as `anyOf`.
    GeminiJsonSchema,
    /// Gemini's subset of OpenAPI.
    OpenApi,
}
