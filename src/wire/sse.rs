//! Server-sent events, as the standard has them and as servers really send them.
//!
//! An event here is every byte up to and including a blank line, so that the events of a stream, joined, are the stream.

use std::borrow::Cow;
use std::ops::Range;

use memchr::memchr2;

pub(crate) fn strip_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// Finds the ends of events, remembering only where in a line the last chunk stopped.
#[derive(Default)]
pub(crate) struct Framer {
    in_line: bool,
    /// The last chunk ended in a CR, which a LF may complete; true if that CR ended a blank line.
    pending_cr: Option<bool>,
}

impl Framer {
    /// How many of `bytes`, which is not empty, complete the current event, if it ends in them.
    #[inline]
    pub fn event_end(&mut self, bytes: &[u8]) -> Option<usize> {
        let mut at = 0;
        if let Some(ended_event) = self.pending_cr.take() {
            at = usize::from(bytes[0] == b'\n');
            if ended_event {
                return Some(at);
            }
        }
        while let Some(end) = line_end(bytes, at) {
            let is_blank = end == at && !self.in_line;
            self.in_line = false;
            at = match bytes[end..] {
                [b'\r'] => {
                    self.pending_cr = Some(is_blank);
                    return None;
                }
                [b'\r', b'\n', ..] => end + 2,
                _ => end + 1,
            };
            if is_blank {
                return Some(at);
            }
        }
        self.in_line |= at < bytes.len();
        None
    }
}

#[inline]
fn line_end(bytes: &[u8], at: usize) -> Option<usize> {
    match bytes.get(at)? {
        b'\n' | b'\r' => Some(at),
        _ => memchr2(b'\n', b'\r', &bytes[at..]).map(|length| at + length),
    }
}

/// What a last event lacks to be delivered.
pub(crate) fn missing_blank_line(event: &[u8]) -> &'static [u8] {
    let ends = event
        .iter()
        .rev()
        .take_while(|byte| b"\r\n".contains(byte))
        .count();
    match &event[event.len() - ends..] {
        b"" => b"\n\n",
        b"\n" => b"\n",
        b"\r" => b"\r",
        b"\r\n" => b"\r\n",
        _ => b"",
    }
}

/// The fields of one event.
#[derive(Default)]
pub(crate) struct Event<'a> {
    /// Where the value of the `event` field is.
    pub name: Range<usize>,
    /// The `data` lines, joined.
    pub data: Option<Cow<'a, [u8]>>,
    /// From the start of the first data value to the end of the last.
    pub data_span: Range<usize>,
    /// The lines that the standard would ignore. Some servers report errors in them.
    pub stray: Vec<u8>,
}

impl<'a> Event<'a> {
    /// Only the stream's first event may start with a byte-order mark.
    #[inline]
    pub fn parse(raw: &'a [u8], is_first: bool) -> Self {
        let mut event = Self::default();
        let mut at = if is_first {
            raw.len() - strip_bom(raw).len()
        } else {
            0
        };
        while at < raw.len() {
            let end = line_end(raw, at).unwrap_or(raw.len());
            let line = &raw[at..end];
            let value = |field: &[u8]| match line.strip_prefix(field)? {
                [] => Some(end..end),
                [b':', b' ', rest @ ..] | [b':', rest @ ..] => Some(end - rest.len()..end),
                _ => None,
            };
            if let Some(span) = value(b"data") {
                event.data_span.end = span.end;
                match &mut event.data {
                    Some(data) => data.to_mut().extend([b'\n'].iter().chain(&raw[span])),
                    None => {
                        (event.data_span.start, event.data) = (span.start, Some(raw[span].into()))
                    }
                }
            } else if let Some(span) = value(b"event") {
                event.name = span;
            } else if !matches!(line, [] | [b':', ..])
                && value(b"id").or_else(|| value(b"retry")).is_none()
            {
                event.stray.extend(line.iter().chain(b"\n"));
            }
            at = end + 1;
        }
        event
    }

    /// The event with its data on one line, if it is on several. The data must be JSON, to which line breaks are spaces.
    pub fn on_one_line(&self, raw: &[u8]) -> Option<Vec<u8>> {
        let Some(Cow::Owned(data)) = &self.data else {
            return None;
        };
        let mut joined = Vec::new();
        if self.data_span.contains(&self.name.start) {
            joined = [b"event: ", &raw[self.name.clone()], b"\n"].concat();
        }
        joined.extend(strip_bom(&raw[..self.data_span.start]));
        if joined.ends_with(b"data") {
            joined.push(b':');
        }
        joined.extend(
            data.iter()
                .map(|&byte| if byte == b'\n' { b' ' } else { byte }),
        );
        joined.extend(&raw[self.data_span.end..]);
        Some(joined)
    }
}
