//! Newline-delimited JSON: one document on each line.

use memchr::memchr;
use serde_json::Value;

use super::{Foreign, Frame, Framing, Payload, strip_bom};
use crate::wire::edit::Edited;

pub(crate) struct JsonLines {
    /// Clients parse every line, so a keep-alive must be an event that says nothing.
    pub empty_event: &'static [u8],
}

impl Framing for JsonLines {
    fn content_type(&self) -> &'static str {
        "application/x-ndjson"
    }

    fn split(&self, _: &[u8], bytes: &[u8]) -> Option<usize> {
        Some(memchr(b'\n', bytes)? + 1)
    }

    fn open<'a>(&self, event: &'a [u8], is_first: bool) -> Frame<'a> {
        let line = if is_first { strip_bom(event) } else { event };
        let start = event.len() - line.trim_ascii_start().len();
        let json = line.trim_ascii();
        let payload = match Foreign::of(json) {
            _ if json.is_empty() => Payload::None,
            None | Some(Foreign::Json) => Payload::Json(json.into()),
            Some(foreign) => Payload::Foreign(foreign),
        };
        let is_reusable = line.len() == event.len() && event.ends_with(b"\n");
        Frame {
            event,
            payload,
            span: start..start + json.len(),
            name: 0..0,
            is_reusable,
        }
    }

    fn wrap(&self, payload: &Value, out: &mut Vec<u8>) {
        out.extend_from_slice(format!("{payload}\n").as_bytes());
    }

    fn wrap_again(&self, original: &Frame<'_>, _: Option<&str>, mut payload: Edited) -> Edited {
        payload.remove_line_breaks();
        payload.prepend(&original.event[..original.span.start]);
        payload
            .bytes
            .extend_from_slice(&original.event[original.span.end..]);
        payload
    }

    fn missing_end(&self, event: &[u8]) -> &'static [u8] {
        if event.ends_with(b"\n") { b"" } else { b"\n" }
    }

    fn end_marker(&self) -> &'static [u8] {
        b""
    }

    fn keep_alive(&self, _: bool) -> Option<&'static [u8]> {
        Some(self.empty_event)
    }
}
