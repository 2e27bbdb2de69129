//! What a dialect must say. Everything else is written once, in the gate.

use std::ops::Range;

use serde_json::Value;

use super::asks::Asks;
use super::correction::Correction;
use super::destination::Hop;
use super::edit::Edits;
use super::fact::{Emit, Mention};
use super::field::Field;
use super::framing::Framing;
use crate::json::{Node, Outline};
use crate::report::Usage;

/// Whether a response is streamed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Stream,
    Body,
}

/// Where a dialect is served: what a proxy must know of it.
pub(crate) trait Endpoint: Sync {
    /// Its name on the command line and in settings.
    fn name(&self) -> &'static str;

    /// Whether `path` is one at which it generates replies.
    fn generates_at(&self, path: &str) -> bool;

    /// Whether a request to any other path is plainly from a client of this dialect.
    fn claims(&self, path: &str, has_header: &dyn Fn(&str) -> bool) -> bool;

    /// The API that it is a part of. Dialects of one API share their other endpoints.
    fn api(&self) -> &'static str {
        self.name()
    }

    /// The header that takes a key.
    fn key_header(&self) -> &'static str {
        "authorization"
    }

    /// Where the model's name is in a path that has one. It is then not in the body.
    fn model_in_path(&self, _path: &str) -> Option<Range<usize>> {
        None
    }

    /// Whether its paths start with a version. If not, they start at the root of a server, above its base path's `/v1`.
    fn has_versions(&self) -> bool {
        true
    }

    /// Adapts a generating request to a provider that takes it in another form than the client sent.
    fn adapt(&self, _hop: &mut Hop<'_>) {}

    /// Whether a path names something that only the provider that made it holds.
    fn names_stored(&self, _path: &str) -> bool {
        false
    }

    /// Whether `endpoint`, a path without its version, is the one that lists models.
    fn lists_models_at(&self, endpoint: &str) -> bool {
        endpoint == "/models"
    }

    /// The body that lists these models. Its one array has an object for each, with an `id` or a `name`.
    fn model_list(&self, models: &[&str]) -> Value;

    /// Adds a failed turn, and the answer to it, to a request that was parsed by its outline.
    fn correct(&self, body: Node<'_>, correction: &Correction<'_>, edits: &mut Edits);

    /// The parts of a request body that [`read_request`](Self::read_request) looks into.
    fn request_outline(&self) -> Outline;

    /// Reads a request. `target` is its path and query, or empty if they are not known.
    fn read_request<'a>(&self, target: &str, body: Node<'a>) -> Asks<'a>;
}

/// How a dialect's responses are read and written.
///
/// The gate does not parse an event that differs from an earlier one only in its generated text and in values that
/// [`read`](Self::read) did not read. That is sound only if the facts depend on nothing but the document's structure
/// and what [`Field`] records. So `read` must not decide anything from [`Field::node`], and must keep no state.
pub(crate) trait Format: Endpoint {
    fn framing(&self) -> &'static dyn Framing;

    /// Whether a stream is finished only by its terminator, and not by a finish reason for each choice.
    fn needs_terminator(&self) -> bool;

    /// Whether an event or a body is plainly of this dialect.
    fn recognises(&self, root: Node<'_>) -> bool;

    /// Emits what an event or a body holds. Texts come before the finish reason that ends them.
    fn read<'a>(&self, root: Field<'a>, shape: Shape, emit: Emit<'_, 'a>);

    /// The members of an event that are known to differ in the next. Others are found by comparing two events.
    fn varying_members(&self) -> &'static [&'static str] {
        &[]
    }

    /// Where an event has a run of spaces whose length varies and means nothing.
    fn padding(&self, _event: Node<'_>) -> Option<Range<usize>> {
        None
    }

    /// The arguments that pieces in [`Form::Notation`](super::fact::Form::Notation), joined, describe.
    fn assemble(&self, _pieces: &[u8]) -> Option<Vec<u8>> {
        None
    }

    /// Reads the field of a [`Fact::Usage`](super::fact::Fact::Usage), given what earlier ones said.
    fn usage(&self, usage: Node<'_>, earlier: Usage) -> Usage;

    /// Makes a mention of a call agree with the mended call.
    fn mend_call(&self, mention: &Mention<'_>, call: &MendedCall<'_>, edits: &mut Edits);

    /// Adds to a choice, at a [`Fact::Vacancy`](super::fact::Fact::Vacancy).
    fn add(&self, vacancy: Field<'_>, shape: Shape, addition: &Addition<'_>, edits: &mut Edits);

    /// A delta with this text and nothing else, for the answer that the event `last` added to.
    fn delta(&self, last: &Value, text: &str) -> Value;

    /// The events that end a choice normally, for a stream that has none.
    fn ending(&self, sent: &Sent, choice: &OpenChoice<'_>) -> Vec<Value>;

    /// An error body or event.
    fn error(&self, status: u16, code: &str, message: &str, shape: Shape) -> Value;
}

/// A call as clients must see it.
pub(crate) struct MendedCall<'a> {
    /// Its position among the calls of its choice.
    pub position: usize,
    pub id: &'a str,
    pub name: &'a str,
    /// Its arguments, if no mention has a field for them.
    pub missing_arguments: Option<&'a str>,
    pub is_first_mention: bool,
}

/// A call that the response did not have as one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct NewCall {
    pub id: String,
    pub name: String,
    pub arguments: String,
}

pub(crate) struct Addition<'a> {
    pub answer: Option<&'a str>,
    pub calls: &'a [NewCall],
    /// The first item number that is free.
    pub number: u64,
}

/// What the events that have gone out said, for new events that must agree with them.
#[derive(Default)]
pub(crate) struct Sent {
    pub first: Value,
    /// The last event with generated text.
    pub last: Value,
    /// The fields of [`Fact::Summarised`](super::fact::Fact::Summarised).
    pub items: Vec<Value>,
}

/// A choice that the stream has not ended.
pub(crate) struct OpenChoice<'a> {
    pub index: u64,
    /// The number of the item that holds its answer.
    pub number: u64,
    pub answer: &'a str,
    pub has_calls: bool,
}
