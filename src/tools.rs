//! The tools that a model may call, and which of them a call names.

use bytes::Bytes;

use crate::json::to_string;
use crate::reason::Reason;
use crate::rejection::{FailedCall, Rejection};
use crate::schema::{Language, Schema, SchemaError};

/// What models and their chat templates put before a tool's name.
const PREFIXES: &[&str] = &[
    "functions.",
    "function.",
    "tools.",
    "default_api.",
    "default_api:",
];

#[derive(Clone, Default)]
pub(crate) struct Tools {
    pub offered: Vec<Tool>,
    /// Whether a call of any other tool is a fault.
    pub is_closed: bool,
    /// The names that calls are limited to; empty if there is no such limit.
    pub allowed: Vec<Bytes>,
    /// Whether the request forces one tool by its name.
    pub is_forced_by_name: bool,
    /// Whether text must stay text, because the client wants no calls or could not read them.
    pub forbids_lifting: bool,
}

#[derive(Clone)]
pub(crate) struct Tool {
    pub name: Bytes,
    pub namespace: Bytes,
    pub schema: Option<LazySchema>,
}

/// Agents offer dozens of tools and call one, so a schema from a request is compiled only when it is needed.
#[derive(Clone)]
pub(crate) enum LazySchema {
    Compiled(Schema),
    Source { json: Bytes, language: Language },
}

impl LazySchema {
    pub fn compile(&self) -> Result<Schema, SchemaError> {
        match self {
            Self::Compiled(schema) => Ok(schema.clone()),
            Self::Source { json, language } => Schema::cached(json, *language),
        }
    }
}

impl Tools {
    pub fn insert(&mut self, name: &str, schema: Schema) {
        self.offered.retain(|tool| tool.name != name);
        self.offered.push(Tool {
            name: Bytes::copy_from_slice(name.as_bytes()),
            namespace: Bytes::new(),
            schema: Some(LazySchema::Compiled(schema)),
        });
    }

    pub fn offers(&self, name: &str) -> bool {
        self.offered.iter().any(|tool| tool.name == name)
    }

    pub fn offers_name_starting_with(&self, start: &[u8]) -> bool {
        self.offered.iter().any(|tool| tool.name.starts_with(start))
    }

    pub fn allows(&self, name: &str) -> bool {
        self.allowed.is_empty() || self.allowed.iter().any(|allowed| allowed == name)
    }

    /// Whether calls that are written as text become real ones.
    pub fn lifts_calls(&self) -> bool {
        !self.offered.is_empty() && !self.forbids_lifting
    }

    /// The only tool that can be called, if there is just one.
    pub fn only_name(&self) -> Option<&str> {
        match (&self.allowed[..], &self.offered[..]) {
            ([name], _) | ([], [Tool { name, .. }]) => str::from_utf8(name).ok(),
            _ => None,
        }
    }

    /// The offered name that a call's name certainly means: itself, or itself without what a chat template leaked.
    pub fn resolve<'a>(&self, name: &'a str) -> Option<&'a str> {
        if self.offers(name) {
            return Some(name);
        }
        let name = name.split_once("<|").map_or(name, |(name, _)| name).trim();
        let unprefixed = PREFIXES
            .iter()
            .filter_map(|prefix| name.strip_prefix(prefix));
        [name]
            .into_iter()
            .chain(unprefixed)
            .find(|name| self.offers(name))
    }

    /// Two namespaces can each have a tool of one name.
    pub fn find(&self, name: &str, namespace: &str) -> Option<&Tool> {
        let named = self.offered.iter().filter(|tool| tool.name == name);
        named.max_by_key(|tool| tool.namespace == namespace)
    }

    /// The name of the tool that a call with this name runs, if it may.
    pub fn check<'a>(&self, name: &'a str) -> Result<&'a str, Rejection> {
        let detail = match self.resolve(name) {
            Some(name) if self.allows(name) => return Ok(name),
            Some(_) => "the request does not allow a call of this tool",
            None if name.is_empty() => "a tool call has no name",
            None if !self.is_closed && self.allows(name) => return Ok(name),
            None => "the request offers no tool of this name",
        };
        Err(Reason::UnknownTool.because(detail))
    }

    /// The schema of a tool, if it has one.
    pub fn compile(&self, name: &str, namespace: &str) -> Result<Option<Schema>, Rejection> {
        let schema = self
            .find(name, namespace)
            .and_then(|tool| tool.schema.as_ref());
        let unusable = |error| {
            Reason::BadSchema.because(format!("the tool's schema cannot be enforced: {error}"))
        };
        schema
            .map(LazySchema::compile)
            .transpose()
            .map_err(unusable)
    }

    pub fn failed_call(&self, position: Option<usize>, name: &str, namespace: &str) -> FailedCall {
        let schema = self
            .find(name, namespace)
            .and_then(|tool| tool.schema.as_ref());
        let schema = schema.map(|schema| match schema {
            LazySchema::Compiled(schema) => schema.source().into(),
            LazySchema::Source { json, .. } => to_string(json),
        });
        FailedCall {
            position,
            tool: name.into(),
            schema,
        }
    }
}
