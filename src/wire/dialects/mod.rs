//! The list of dialects. Each is one file that implements [`Format`].

mod anthropic;
mod gemini;
mod gemini_pairs;
mod ollama;
mod openai_chat;
mod openai_responses;

use std::fmt;
use std::str::FromStr;

use bytes::Bytes;
use serde_json::Value;

use super::destination::{ClientPath, Destination};
use super::format::{Format, Shape};
use crate::json::Node;
use crate::reason::Reason;

/// A provider's wire format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Dialect {
    /// OpenAI Chat Completions, and the many servers that look like it.
    OpenAiChat,
    /// OpenAI Responses.
    OpenAiResponses,
    /// Anthropic Messages.
    Anthropic,
    /// Gemini `generateContent`, also on Vertex.
    Gemini,
    /// Ollama's own `/api/chat` and `/api/generate`.
    Ollama,
}

impl Dialect {
    /// Every dialect.
    pub const ALL: &'static [Self] = &[
        Self::OpenAiChat,
        Self::OpenAiResponses,
        Self::Anthropic,
        Self::Gemini,
        Self::Ollama,
    ];

    pub(crate) fn format(self) -> &'static dyn Format {
        match self {
            Self::OpenAiChat => &openai_chat::OpenAiChat,
            Self::OpenAiResponses => &openai_responses::OpenAiResponses,
            Self::Anthropic => &anthropic::Anthropic,
            Self::Gemini => &gemini::Gemini,
            Self::Ollama => &ollama::Ollama,
        }
    }

    fn find(test: impl Fn(&dyn Format) -> bool) -> Option<Self> {
        Self::ALL
            .iter()
            .copied()
            .find(|dialect| test(dialect.format()))
    }

    pub(crate) fn of_document(root: Node<'_>) -> Option<Self> {
        Self::find(|format| format.recognises(root))
    }

    /// Its name on the command line and in settings, such as `openai-chat`.
    pub fn name(self) -> &'static str {
        self.format().name()
    }

    /// The dialect whose generating endpoint a URL path names.
    ///
    /// ```
    /// # use jsonheal::Dialect;
    /// assert_eq!(Dialect::of_path("/v1/chat/completions"), Some(Dialect::OpenAiChat));
    /// assert_eq!(Dialect::of_path("/v1/models"), None);
    /// ```
    pub fn of_path(path: &str) -> Option<Self> {
        Self::find(|format| format.generates_at(path.trim_end_matches('/')))
    }

    /// The dialect of the client that seems to have sent a request to any other endpoint.
    pub fn of_client(path: &str, has_header: impl Fn(&str) -> bool) -> Self {
        Self::find(|format| format.claims(path, &has_header)).unwrap_or(Self::OpenAiChat)
    }

    /// Whether both are parts of one API, whose other endpoints they share.
    pub fn shares_api_with(self, other: Self) -> bool {
        self.format().api() == other.format().api()
    }

    /// The header in which its providers take a key. In `authorization`, the key follows `Bearer`.
    pub fn key_header(self) -> &'static str {
        self.format().key_header()
    }

    /// The path and query at `destination` of a request to any endpoint that does not generate.
    /// [`Request::forwarded`](crate::Request::forwarded) is for those that do.
    pub fn target_at(self, target: &str, destination: &Destination) -> String {
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        // A destination's model stands in only for one that generates.
        let destination = Destination::new(&destination.host, &destination.base_path);
        let path = ClientPath::of(path);
        path.with_query(path.at(&destination, self.format().has_versions()), query)
    }

    /// Whether a path names something that only the provider that made it holds, such as a stored response.
    pub fn names_stored(self, path: &str) -> bool {
        self.format().names_stored(path)
    }

    /// Whether a path is the one that lists models.
    pub fn lists_models_at(self, path: &str) -> bool {
        let endpoint = ClientPath::of(path.trim_end_matches('/')).endpoint;
        self.format().lists_models_at(endpoint)
    }

    /// The body that lists `models`, and then those in `lists`, which are such bodies from providers.
    pub fn model_list(self, models: &[&str], lists: &[Bytes]) -> Bytes {
        let mut body = self.format().model_list(models);
        let mut members = body.as_object_mut().into_iter().flatten();
        if let Some((key, Value::Array(all))) = members.find(|(_, value)| value.is_array()) {
            for list in lists {
                let list: Value = serde_json::from_slice(list).unwrap_or_default();
                all.extend(list[key].as_array().into_iter().flatten().cloned());
            }
            let mut seen = std::collections::HashSet::new();
            all.retain(|model| seen.insert(model.get("id").unwrap_or(&model["name"]).to_string()));
        }
        body.to_string().into()
    }

    /// The `Content-Type` of its streams.
    pub fn stream_content_type(self) -> &'static str {
        self.format().framing().content_type()
    }

    /// Whether its clients can pass over keep-alives.
    pub fn has_keep_alives(self) -> bool {
        self.format().framing().keep_alive(false).is_some()
    }

    /// An error body in this dialect's shape, which its SDKs turn into their own exceptions.
    pub fn error_body(self, status: u16, message: &str) -> Bytes {
        self.error(status, "jsonheal", message, Shape::Body)
    }

    /// An error event, for a stream whose headers have already gone out.
    pub fn error_event(self, message: &str) -> Bytes {
        self.error(502, "jsonheal", message, Shape::Stream)
    }

    pub(crate) fn error(self, status: u16, code: &str, message: &str, shape: Shape) -> Bytes {
        self.write(&self.format().error(status, code, message, shape), shape)
    }

    /// A provider's error, or the document that holds one, as a body or an event that this dialect's SDKs raise on.
    pub(crate) fn relayed_error(self, status: u16, error: &[u8], shape: Shape) -> Bytes {
        let document: Value =
            serde_json::from_slice(error).unwrap_or_else(|_| String::from_utf8_lossy(error).into());
        let error = document.get("error").unwrap_or(&document);
        let message = error
            .as_str()
            .or(error["message"].as_str())
            .unwrap_or_default();
        let code = error["code"].as_str().unwrap_or(Reason::ErrorEvent.into());
        let mut relayed = self.format().error(status, code, message, shape);
        if error.is_object() && relayed["error"].is_object() {
            relayed["error"] = error.clone();
        }
        self.write(&relayed, shape)
    }

    fn write(self, document: &Value, shape: Shape) -> Bytes {
        if shape == Shape::Body {
            return document.to_string().into();
        }
        let mut event = Vec::new();
        self.format().framing().wrap(document, &mut event);
        event.into()
    }
}

impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl From<Dialect> for &'static str {
    fn from(dialect: Dialect) -> Self {
        dialect.name()
    }
}

/// A name that is none of [`Dialect::ALL`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("there is no dialect of that name")]
#[non_exhaustive]
pub struct UnknownDialect;

impl FromStr for Dialect {
    type Err = UnknownDialect;

    fn from_str(name: &str) -> Result<Self, UnknownDialect> {
        Self::find(|format| format.name().eq_ignore_ascii_case(name)).ok_or(UnknownDialect)
    }
}

/// A count that may be left out.
fn count(node: Node<'_>) -> u64 {
    node.as_u64().unwrap_or(0)
}

fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// A copy of an event, with one member set.
fn with_member(
    event: &serde_json::Value,
    key: &str,
    value: serde_json::Value,
) -> serde_json::Value {
    let mut members = event.as_object().cloned().unwrap_or_default();
    members.insert(key.into(), value);
    members.into()
}
