//! A policy from what a request asks for.

use crate::json::{Kind, Tree};
use crate::policy::{Expect, Policy};
use crate::schema::{Schema, SchemaError};
use crate::wire::{Asks, Dialect, SchemaSource, strip_bom};

/// Why no policy can be made for a request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// The body is not a JSON object.
    #[error("the request body is not a JSON object")]
    NotJson,
    /// The schema of the answer cannot be enforced.
    #[error("the response schema cannot be enforced: {0}")]
    Schema(#[source] SchemaError),
    /// The schema of a tool cannot be enforced.
    #[error("the schema of tool {tool:?} cannot be enforced: {source}")]
    ToolSchema {
        /// The tool's name.
        tool: String,
        /// What is wrong with its schema.
        source: SchemaError,
    },
}

impl Policy {
    /// This policy, with the expectation, schemas and stop sequences of a request. It is `None` for a request that
    /// neither asks for JSON nor offers tools, whose response needs no healing.
    ///
    /// ```
    /// use jsonheal::{Dialect, Expect, Policy};
    ///
    /// let request = br#"{"messages": [], "response_format": {"type": "json_object"}}"#;
    /// let policy = Policy::default().for_request(Dialect::OpenAiChat, request)?.unwrap();
    /// assert_eq!(policy.expect(), Expect::ObjectOrArray);
    /// # Ok::<(), jsonheal::RequestError>(())
    /// ```
    pub fn for_request(&self, dialect: Dialect, body: &[u8]) -> Result<Option<Self>, RequestError> {
        let body =
            simdutf8::basic::from_utf8(strip_bom(body)).map_err(|_| RequestError::NotJson)?;
        let mut tree = Tree::default();
        let root = tree
            .parse(body.as_bytes(), usize::MAX)
            .ok()
            .filter(|root| root.kind() == Kind::Object);
        let Asks {
            json,
            schema,
            tools,
            forces_tool,
            stop_sequences,
        } = dialect.format().asks(root.ok_or(RequestError::NotJson)?);

        let compile = |(node, language): SchemaSource<'_>| {
            node.exists()
                .then(|| Schema::cached(node.raw(), language))
                .transpose()
        };
        let schema = schema
            .filter(|_| json)
            .map_or(Ok(None), compile)
            .map_err(RequestError::Schema)?;
        let expect = match () {
            () if forces_tool && !tools.is_empty() => Expect::ToolCall,
            () if schema.is_some() => Expect::Json,
            () if json => Expect::ObjectOrArray,
            () if !tools.is_empty() => Expect::Anything,
            () => return Ok(None),
        };
        let mut policy = self.clone().with(|settings| {
            settings.expect = expect;
            settings.schema = schema.or(settings.schema.take());
            settings.stop_sequences |= stop_sequences;
        });
        for (name, source) in tools {
            let tool = crate::json::to_string(&name.text());
            match compile(source) {
                Ok(Some(schema)) => policy = policy.with_tool(&tool, schema),
                Ok(None) => {}
                Err(source) => return Err(RequestError::ToolSchema { tool, source }),
            }
        }
        Ok(Some(policy))
    }
}
