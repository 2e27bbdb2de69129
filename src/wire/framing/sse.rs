//! Server-sent events, as the standard has them and as servers really send them. An event ends with a blank line.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memchr2;
use serde_json::Value;

use super::{Foreign, Frame, Framing, Payload, strip_bom};
use crate::json::Tree;
use crate::wire::edit::Edited;

/// An error in stray lines is parsed with at most this much memory.
const ERROR_MEMORY: usize = 1 << 20;

/// The habits of one API's events.
pub(crate) struct Sse {
    /// Whether each event is named after its `type`.
    pub names_events: bool,
    /// Whether `[DONE]` ends the stream. Elsewhere gateways add it, and it means nothing.
    pub ends_with_done: bool,
    /// Whether the clients can pass over comments.
    pub allows_comments: bool,
}

impl Framing for Sse {
    fn content_type(&self) -> &'static str {
        "text/event-stream"
    }

    fn split(&self, start: &[u8], bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        // The last chunk may have stopped between a CR and its LF.
        if let [before @ .., b'\r'] = start {
            at = usize::from(bytes[0] == b'\n');
            if is_at_line_start(before) {
                return Some(at);
            }
        }
        let mut line_has_text = !is_at_line_start(start);
        loop {
            let end = line_end(bytes, at)?;
            let is_blank = end == at && !line_has_text;
            line_has_text = false;
            at = match bytes[end..] {
                [b'\r'] => return None,
                [b'\r', b'\n', ..] => end + 2,
                _ => end + 1,
            };
            if is_blank {
                return Some(at);
            }
        }
    }

    fn open<'a>(&self, event: &'a [u8], is_first: bool) -> Frame<'a> {
        let start = if is_first {
            event.len() - strip_bom(event).len()
        } else {
            0
        };
        let fields = Fields::parse(event, start);
        // After a lone CR, the next byte may still belong to the event.
        let is_reusable =
            start == 0 && event.ends_with(b"\n") && matches!(fields.data, Some(Cow::Borrowed(_)));
        Frame {
            event,
            span: fields.data_span.clone(),
            name: fields.name.clone(),
            is_reusable,
            payload: self.payload(event, fields),
        }
    }

    fn wrap(&self, payload: &Value, out: &mut Vec<u8>) {
        if self.names_events
            && let Some(name) = payload["type"].as_str()
        {
            out.extend_from_slice(format!("event: {name}\n").as_bytes());
        }
        out.extend_from_slice(format!("data: {payload}\n\n").as_bytes());
    }

    fn wrap_again(&self, original: &Frame<'_>, name: Option<&str>, mut payload: Edited) -> Edited {
        let Frame { event, span, .. } = original;
        let name = name.map_or(&event[original.name.clone()], str::as_bytes);
        let renamed = |part: Range<usize>| {
            if original.name.is_empty() || !part.contains(&original.name.start) {
                return Cow::Borrowed(&event[part]);
            }
            Cow::Owned(
                [
                    &event[part.start..original.name.start],
                    name,
                    &event[original.name.end..part.end],
                ]
                .concat(),
            )
        };
        payload.remove_line_breaks();
        let mut head = renamed(0..span.start);
        if !original.is_reusable {
            // Data on several lines goes on one.
            if head.ends_with(b"data") {
                head.to_mut().push(b':');
            }
            if !original.name.is_empty() && span.contains(&original.name.start) {
                head = [b"event: ", name, b"\n", strip_bom(&head)].concat().into();
            }
        }
        payload.prepend(&head);
        payload
            .bytes
            .extend_from_slice(&renamed(span.end..event.len()));
        payload
    }

    fn missing_end(&self, event: &[u8]) -> &'static [u8] {
        let line_ends = event
            .iter()
            .rev()
            .take_while(|byte| matches!(byte, b'\r' | b'\n'))
            .count();
        match &event[event.len() - line_ends..] {
            _ if line_ends == event.len() => b"",
            b"" => b"\n\n",
            b"\n" => b"\n",
            b"\r" => b"\r",
            b"\r\n" => b"\r\n",
            _ => b"",
        }
    }

    fn end_marker(&self) -> &'static [u8] {
        if self.ends_with_done {
            b"data: [DONE]\n\n"
        } else {
            b""
        }
    }

    fn keep_alive(&self, between_events: bool) -> Option<&'static [u8]> {
        // After an `id` line, a block with only a comment breaks an SDK, so later comments join the next event.
        let comment: &[u8] = if between_events {
            b": keep-alive\n"
        } else {
            b": keep-alive\n\n"
        };
        self.allows_comments.then_some(comment)
    }
}

impl Sse {
    fn payload<'a>(&self, event: &[u8], fields: Fields<'a>) -> Payload<'a> {
        let is_whole = || self.missing_end(event).is_empty();
        if !fields.stray.is_empty() {
            if let Some(error) = error_in(&fields.stray) {
                return Payload::Error(error.to_vec().into());
            }
            match Foreign::of(&fields.stray) {
                None | Some(Foreign::EventStream) if is_whole() => {}
                None | Some(Foreign::EventStream) => return Payload::Fragment,
                Some(foreign) => return Payload::Foreign(foreign),
            }
        }
        let name = &event[fields.name];
        if name == b"error" {
            return Payload::Error(fields.data.unwrap_or_default());
        }
        let Some(data) = fields.data else {
            return if name.is_empty() || is_whole() {
                Payload::None
            } else {
                Payload::Fragment
            };
        };
        match data.trim_ascii() {
            [b'{', ..] => Payload::Json(data),
            b"[DONE]" if self.ends_with_done => Payload::End,
            b"[DONE]" => Payload::None,
            _ if !is_whole() => Payload::Fragment,
            b"" => Payload::None,
            // An event with a name of its own may hold anything.
            text if !name.is_empty() && str::from_utf8(text).is_ok() => Payload::None,
            _ => Payload::Json(data),
        }
    }
}

/// Some servers report errors in lines that the standard would ignore.
fn error_in(stray: &[u8]) -> Option<&[u8]> {
    if let Some(error) = stray.strip_prefix(b"error:") {
        return Some(error);
    }
    let mut tree = Tree::default();
    let root = tree
        .parse(str::from_utf8(stray).ok()?.as_bytes(), ERROR_MEMORY)
        .ok()?;
    let object = root.elements().next().unwrap_or(root);
    let is_error = object.get("error").exists() || object.get("object").is("error");
    is_error.then_some(&stray[object.span()])
}

fn is_at_line_start(before: &[u8]) -> bool {
    matches!(before.last(), None | Some(b'\n' | b'\r'))
}

#[inline]
fn line_end(bytes: &[u8], at: usize) -> Option<usize> {
    match bytes.get(at)? {
        b'\n' | b'\r' => Some(at),
        _ => memchr2(b'\n', b'\r', &bytes[at..]).map(|length| at + length),
    }
}

/// The fields of one event.
#[derive(Default)]
struct Fields<'a> {
    /// Where the value of the `event` field is.
    name: Range<usize>,
    /// The `data` lines, joined.
    data: Option<Cow<'a, [u8]>>,
    /// From the start of the first data value to the end of the last.
    data_span: Range<usize>,
    /// The lines that are no field and no comment.
    stray: Vec<u8>,
}

impl<'a> Fields<'a> {
    #[inline]
    fn parse(event: &'a [u8], mut at: usize) -> Self {
        let mut fields = Self::default();
        while at < event.len() {
            let end = line_end(event, at).unwrap_or(event.len());
            let line = &event[at..end];
            let value = |field: &[u8]| match line.strip_prefix(field)? {
                [] => Some(end..end),
                [b':', b' ', rest @ ..] | [b':', rest @ ..] => Some(end - rest.len()..end),
                _ => None,
            };
            if let Some(span) = value(b"data") {
                fields.add_data(event, span);
            } else if let Some(span) = value(b"event") {
                fields.name = span;
            } else if !matches!(line, [] | [b':', ..])
                && value(b"id").is_none()
                && value(b"retry").is_none()
            {
                fields.stray.extend_from_slice(line);
                fields.stray.push(b'\n');
            }
            at = end + 1;
        }
        fields
    }

    #[inline]
    fn add_data(&mut self, event: &'a [u8], span: Range<usize>) {
        self.data_span.end = span.end;
        if let Some(data) = &mut self.data {
            data.to_mut().push(b'\n');
            data.to_mut().extend_from_slice(&event[span]);
        } else {
            self.data_span.start = span.start;
            self.data = Some(event[span].into());
        }
    }
}
