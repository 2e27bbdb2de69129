//! How a stream is cut into events, apart from what the events say.

mod lines;
mod sse;

use std::borrow::Cow;
use std::ops::Range;

pub(crate) use lines::JsonLines;
use serde_json::Value;
pub(crate) use sse::Sse;

use super::edit::Edited;

/// One way to put JSON documents on a byte stream. An event is all the bytes from the end of the last one, so that the
/// events of a stream, joined, are the stream.
pub(crate) trait Framing: Sync {
    fn content_type(&self) -> &'static str;

    /// How many of `bytes`, which is not empty, complete the event that began with `start`, if it ends in them.
    fn split(&self, start: &[u8], bytes: &[u8]) -> Option<usize>;

    /// Finds what an event carries. The stream's last event may lack its end.
    fn open<'a>(&self, event: &'a [u8], is_first: bool) -> Frame<'a>;

    /// Writes a new event.
    fn wrap(&self, payload: &Value, out: &mut Vec<u8>);

    /// Wraps an edited payload as its original was wrapped, perhaps under another name.
    fn wrap_again(&self, original: &Frame<'_>, name: Option<&str>, payload: Edited) -> Edited;

    /// What the stream's last event lacks for every client to read it.
    fn missing_end(&self, event: &[u8]) -> &'static [u8];

    /// The event that has [`Payload::End`], or nothing.
    fn end_marker(&self) -> &'static [u8];

    /// Bytes that clients pass over, if there are any: before the first event, or between two.
    fn keep_alive(&self, between_events: bool) -> Option<&'static [u8]>;
}

/// An opened event.
pub(crate) struct Frame<'a> {
    pub event: &'a [u8],
    pub payload: Payload<'a>,
    /// From the payload's first byte in the event to its last.
    pub span: Range<usize>,
    /// Where the event's name is, if it has one.
    pub name: Range<usize>,
    /// Whether any other payload could stand at `span` in these same bytes. It cannot where it is in pieces, or has a
    /// length or a checksum.
    pub is_reusable: bool,
}

pub(crate) enum Payload<'a> {
    /// Nothing that bears on the reply.
    None,
    /// What should be a JSON document.
    Json(Cow<'a, [u8]>),
    /// The framing's own form of an error, with the provider's words.
    Error(Cow<'a, [u8]>),
    /// The framing's own terminator.
    End,
    /// A part of an event, at the end of the stream.
    Fragment,
    /// Bytes that show this to be no such stream.
    Foreign(Foreign),
}

/// What people and proxies send in place of a response.
#[derive(Clone, Copy)]
pub(crate) enum Foreign {
    Html,
    HttpHead,
    EventStream,
    Json,
}

impl Foreign {
    pub fn of(bytes: &[u8]) -> Option<Self> {
        let starts: [(&[u8], Self); 7] = [
            (b"<", Self::Html),
            (b"HTTP/", Self::HttpHead),
            (b"data", Self::EventStream),
            (b"event", Self::EventStream),
            (b":", Self::EventStream),
            (b"{", Self::Json),
            (b"[", Self::Json),
        ];
        let bytes = bytes.trim_ascii_start();
        starts
            .into_iter()
            .find(|(start, _)| bytes.starts_with(start))
            .map(|(_, foreign)| foreign)
    }

    pub fn description(self) -> &'static str {
        match self {
            Self::Html => "it looks like an HTML page",
            Self::HttpHead => "it starts with HTTP headers, as the output of `curl -i` does",
            Self::EventStream => "it is an event stream",
            Self::Json => "it is a plain JSON body",
        }
    }
}

pub(crate) fn strip_bom(bytes: &[u8]) -> &[u8] {
    bytes.trim_prefix("\u{feff}".as_bytes())
}
