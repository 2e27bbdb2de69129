//! Edits to the bytes of a JSON document. What no edit touches stays byte for byte.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

use bytes::Bytes;
use serde_json::Value;

use crate::json::{Kind, Node, escape_into, skip_space};

/// A gap in edited bytes, filled only as they go out.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Gap {
    /// A text, to be escaped. It can be long, and the first bytes need not wait for all of that.
    Text(Bytes),
    /// The bytes of a skeleton's hole.
    Hole(usize),
}

#[derive(Default)]
pub(crate) struct Edited {
    pub bytes: Vec<u8>,
    /// Each gap and its offset, in order.
    pub gaps: Vec<(usize, Gap)>,
}

impl Edited {
    pub fn prepend(&mut self, start: &[u8]) {
        self.bytes.splice(..0, start.iter().copied());
        for (at, _) in &mut self.gaps {
            *at += start.len();
        }
    }

    /// Puts it on one line. To JSON, line breaks are spaces.
    pub fn remove_line_breaks(&mut self) {
        if memchr::memchr2(b'\n', b'\r', &self.bytes).is_none() {
            return;
        }
        for byte in &mut self.bytes {
            if matches!(byte, b'\n' | b'\r') {
                *byte = b' ';
            }
        }
    }

    /// The bytes with their texts filled in.
    pub fn into_bytes(self) -> Vec<u8> {
        if self.gaps.is_empty() {
            return self.bytes;
        }
        let texts = self.gaps.iter().map(|(_, gap)| match gap {
            Gap::Text(text) => text.len() + text.len() / 4,
            Gap::Hole(_) => 0,
        });
        let mut out = Vec::with_capacity(self.bytes.len() + texts.sum::<usize>() + 64);
        let mut copied = 0;
        for (at, gap) in self.gaps {
            out.extend_from_slice(&self.bytes[copied..at]);
            copied = at;
            if let Gap::Text(text) = gap {
                escape_into(&text, &mut out);
            }
        }
        out.extend_from_slice(&self.bytes[copied..]);
        out
    }
}

enum Edit {
    Replace(Cow<'static, str>),
    /// A string around a gap.
    Quoted(Gap),
    Gap(Gap),
    /// Removes an element or a member, and a comma beside it.
    Remove,
    /// Adds a last element or member, after a comma if one is needed.
    Append(String),
}

#[derive(Default)]
pub(crate) struct Edits {
    edits: Vec<(Range<usize>, Edit)>,
    /// Events to put before this one.
    pub before: Vec<Value>,
    /// The event's new name, where it is named after a `type` that has changed.
    pub name: Option<&'static str>,
    pub drop_event: bool,
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        self.edits.is_empty() && self.before.is_empty() && !self.drop_event
    }

    pub fn replace<'a>(&mut self, value: impl Into<Node<'a>>, json: impl Into<Cow<'static, str>>) {
        let value = value.into();
        if value.kind() != Kind::Missing {
            self.edits.push((value.span(), Edit::Replace(json.into())));
        }
    }

    pub fn blank<'a>(&mut self, value: impl Into<Node<'a>>) {
        let value = value.into();
        if value.has_text() {
            self.replace(value, "\"\"");
        }
    }

    /// Makes a value the string that holds `text`.
    pub fn replace_with_text<'a>(&mut self, value: impl Into<Node<'a>>, text: Bytes) {
        self.edits
            .push((value.into().span(), Edit::Quoted(Gap::Text(text))));
    }

    pub fn remove<'a>(&mut self, element: impl Into<Node<'a>>) {
        self.edits.push((element.into().span(), Edit::Remove));
    }

    pub fn remove_member<'a>(&mut self, object: impl Into<Node<'a>>, key: &str) {
        for (name, value) in object.into().members() {
            if name.is(key) {
                self.edits
                    .push((name.span().start..value.span().end, Edit::Remove));
            }
        }
    }

    /// Adds an element to an array, or a member to an object.
    pub fn append<'a>(&mut self, container: impl Into<Node<'a>>, json: String) {
        let closer = container.into().span().end - 1;
        self.edits.push((closer..closer, Edit::Append(json)));
    }

    /// Sets a member of an object, whether or not it is there.
    pub fn set<'a>(
        &mut self,
        object: impl Into<Node<'a>>,
        key: &str,
        json: impl Into<Cow<'static, str>>,
    ) {
        let (object, json) = (object.into(), json.into());
        let member = object.get(key);
        if member.kind() != Kind::Missing {
            self.replace(member, json);
        } else if object.kind() == Kind::Object {
            self.append(object, format!("\"{key}\":{json}"));
        }
    }

    /// Adds elements to the array that is a member of an object, whether or not that array is there.
    pub fn extend<'a>(&mut self, object: impl Into<Node<'a>>, key: &str, elements: &[String]) {
        if elements.is_empty() {
            return;
        }
        let (object, json) = (object.into(), elements.join(","));
        match object.get(key) {
            array if array.kind() == Kind::Array => self.append(array, json),
            _ => self.set(object, key, format!("[{json}]")),
        }
    }

    /// Leaves a gap in place of `span`, unless another edit covers it.
    pub fn leave_gap(&mut self, span: Range<usize>, gap: Gap) {
        self.edits.push((span, Edit::Gap(gap)));
    }

    /// The edited document. Where two edits overlap, the outer one wins, or else the earlier.
    pub fn apply(&mut self, source: &[u8]) -> Edited {
        let mut out = Edited {
            bytes: Vec::with_capacity(source.len() + 64),
            gaps: Vec::new(),
        };
        self.edits
            .sort_by_key(|(span, _)| (span.start, Reverse(span.end)));
        let mut copied = 0;
        for (span, edit) in self.edits.drain(..) {
            if span.start < copied {
                continue;
            }
            out.bytes.extend_from_slice(&source[copied..span.start]);
            copied = span.end;
            let written = out.bytes.trim_ascii_end();
            match edit {
                Edit::Replace(json) => out.bytes.extend_from_slice(json.as_bytes()),
                Edit::Gap(gap) => out.gaps.push((out.bytes.len(), gap)),
                Edit::Quoted(gap) => {
                    out.gaps.push((out.bytes.len() + 1, gap));
                    out.bytes.extend_from_slice(b"\"\"");
                }
                Edit::Remove => {
                    let next = skip_space(source, copied);
                    if source[next] == b',' {
                        copied = next + 1;
                    } else if let Some(without_comma) = written.strip_suffix(b",") {
                        out.bytes.truncate(without_comma.len());
                    }
                }
                Edit::Append(json) => {
                    if !matches!(written.last(), Some(b'[' | b'{')) {
                        out.bytes.push(b',');
                    }
                    out.bytes.extend_from_slice(json.as_bytes());
                }
            }
        }
        out.bytes.extend_from_slice(&source[copied..]);
        out
    }
}
