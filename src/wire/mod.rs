//! What providers send. Each dialect is one file that says where things are; none holds, judges or releases.

mod anthropic;
mod edit;
mod fact;
mod gemini;
mod openai_chat;
mod openai_responses;
mod sse;

use bytes::Bytes;
pub(crate) use edit::{Edits, Mark, Rewritten};
pub(crate) use fact::{Ending, Fact, Form, Holder, Item, Place, Tell};
use serde_json::Value;
pub(crate) use sse::{Event, Framer, missing_blank_line, strip_bom};

use crate::json::{Kind, Node};
use crate::report::Usage;
use crate::schema::Language;

/// A provider's wire format.
#[derive(
    Clone,
    Copy,
    Debug,
    PartialEq,
    Eq,
    Hash,
    strum::Display,
    strum::EnumString,
    strum::IntoStaticStr,
    strum::VariantNames,
    strum::VariantArray,
)]
#[strum(ascii_case_insensitive)]
#[non_exhaustive]
pub enum Dialect {
    /// OpenAI Chat Completions, and the many servers that look like it.
    #[strum(serialize = "openai-chat")]
    OpenAiChat,
    /// OpenAI Responses.
    #[strum(serialize = "openai-responses")]
    OpenAiResponses,
    /// Anthropic Messages.
    #[strum(serialize = "anthropic")]
    Anthropic,
    /// Gemini `generateContent`, also on Vertex.
    #[strum(serialize = "gemini")]
    Gemini,
}

impl Dialect {
    pub(crate) fn format(self) -> &'static dyn Format {
        match self {
            Self::OpenAiChat => &openai_chat::OpenAiChat,
            Self::OpenAiResponses => &openai_responses::OpenAiResponses,
            Self::Anthropic => &anthropic::Anthropic,
            Self::Gemini => &gemini::Gemini,
        }
    }

    fn find(test: impl Fn(&dyn Format) -> bool) -> Option<Self> {
        <Self as strum::VariantArray>::VARIANTS
            .iter()
            .copied()
            .find(|dialect| test(dialect.format()))
    }

    pub(crate) fn of_document(root: Node<'_>) -> Option<Self> {
        Self::find(|format| format.recognises(root))
    }

    /// The dialect whose generating endpoint a URL path names.
    ///
    /// ```
    /// # use jsonheal::Dialect;
    /// assert_eq!(Dialect::of_path("/v1/chat/completions"), Some(Dialect::OpenAiChat));
    /// assert_eq!(Dialect::of_path("/v1/models"), None);
    /// ```
    pub fn of_path(path: &str) -> Option<Self> {
        Self::find(|format| format.serves(path.trim_end_matches('/')))
    }

    /// An error body in this dialect's shape, which its SDKs turn into their own exceptions.
    pub fn error_body(self, status: u16, message: &str) -> Bytes {
        self.format()
            .error(status, message, false)
            .to_string()
            .into()
    }

    /// An error event, for a stream whose headers have already gone out.
    pub fn error_event(self, message: &str) -> Bytes {
        let format = self.format();
        format.frame(&format.error(502, message, true)).into()
    }
}

/// What a dialect must say. Everything else is written once, in the gate.
pub(crate) trait Format: Sync {
    /// Whether `path` is its generating endpoint.
    fn serves(&self, path: &str) -> bool;

    /// Whether an event or a body is plainly of this dialect.
    fn recognises(&self, root: Node<'_>) -> bool;

    /// Tells what an event holds. Texts come before the finish reason that ends them.
    fn read_event<'a>(&self, event: Node<'a>, tell: Tell<'_, 'a>);

    /// Tells what a body holds.
    fn read_body<'a>(&self, body: Node<'a>, tell: Tell<'_, 'a>);

    /// Reads the node of a [`Fact::Usage`], given what earlier ones said.
    fn usage(&self, node: Node<'_>, earlier: Usage) -> Usage;

    /// Reads a request body.
    fn asks<'a>(&self, request: Node<'a>) -> Asks<'a>;

    /// Puts `answer` at a [`Fact::Vacancy`]. `number` is the next free item number.
    fn supply(
        &self,
        vacancy: Node<'_>,
        in_stream: bool,
        answer: &str,
        number: u64,
        edits: &mut Edits,
    );

    /// The events that would have followed the delta `last`, had the provider cut `answer` off there.
    fn cut_short(
        &self,
        earlier: &mut dyn Iterator<Item = Value>,
        last: &Value,
        answer: &str,
    ) -> String;

    /// An error body or event.
    fn error(&self, status: u16, message: &str, in_stream: bool) -> Value;

    /// How its streams are framed and ended.
    fn framing(&self) -> Framing;

    /// Writes one event.
    fn frame(&self, event: &Value) -> String {
        match event["type"]
            .as_str()
            .filter(|_| self.framing() == Framing::NamedEvents)
        {
            Some(name) => format!("event: {name}\ndata: {event}\n\n"),
            None => format!("data: {event}\n\n"),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Framing {
    /// Only `data` lines. The stream ends with `[DONE]`, or with each choice's finish reason.
    DataThenDone,
    /// Each event is named after its `type`, and the stream must end with a [`Fact::End`].
    NamedEvents,
    /// Only `data` lines: the SDKs break on comments. The stream ends with each choice's finish reason.
    DataOnly,
}

/// A schema in a request; the node may be missing.
pub(crate) type SchemaSource<'a> = (Node<'a>, Language);

/// What a request asks for.
pub(crate) struct Asks<'a> {
    pub json: bool,
    pub schema: Option<SchemaSource<'a>>,
    /// The name and schema of each tool that the client runs.
    pub tools: Vec<(Node<'a>, SchemaSource<'a>)>,
    pub forces_tool: bool,
    pub stop_sequences: bool,
}

/// Tells of an `error` member, unless it is one of the ways to say that there is none.
#[inline]
fn tell_error<'a>(error: Node<'a>, tell: Tell<'_, 'a>) {
    if error.has_text() || error.members().next().is_some() || error.kind() == Kind::True {
        tell(Fact::Error(error));
    }
}

fn count(node: Node<'_>) -> u64 {
    node.as_u64().unwrap_or(0)
}

fn is(node: Node<'_>, text: &str) -> bool {
    *node.text() == *text.as_bytes()
}
