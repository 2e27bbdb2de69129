//! Edits to the bytes of an event or a body. What no edit touches stays byte for byte.

use std::borrow::Cow;
use std::cmp::Reverse;
use std::ops::Range;

use crate::json::{Kind, Node, skip_space};

/// A gap in a rewritten event, filled when it is released.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Mark {
    /// The healed text with this id, escaped.
    Text(usize),
    /// The bytes of a skeleton's hole.
    Hole(usize),
}

#[derive(Default)]
pub(crate) struct Rewritten {
    pub bytes: Vec<u8>,
    pub marks: Vec<(usize, Mark)>,
}

enum Edit {
    Replace(Cow<'static, str>),
    /// A string around a mark.
    Quoted(Mark),
    Gap(Mark),
    /// Removes an array element and a comma beside it.
    Remove,
    /// Adds a last element or member, after a comma if one is needed.
    Append(String),
}

#[derive(Default)]
pub(crate) struct Edits {
    edits: Vec<(Range<usize>, Edit)>,
    /// Where in the event's bytes its document starts.
    base: usize,
    /// Whole events to put before this one.
    pub before: String,
    pub drop_event: bool,
}

impl Edits {
    /// Edits to bytes in which the document starts at `base`.
    pub fn at(base: usize) -> Self {
        Self {
            base,
            ..Self::default()
        }
    }

    pub fn is_empty(&self) -> bool {
        self.edits.is_empty() && self.before.is_empty() && !self.drop_event
    }

    fn push(&mut self, span: Range<usize>, edit: Edit) {
        self.edits
            .push((self.base + span.start..self.base + span.end, edit));
    }

    pub fn replace(&mut self, node: Node<'_>, json: impl Into<Cow<'static, str>>) {
        if node.kind() != Kind::Missing {
            self.push(node.span(), Edit::Replace(json.into()));
        }
    }

    pub fn blank(&mut self, node: Node<'_>) {
        if node.has_text() {
            self.replace(node, "\"\"");
        }
    }

    pub fn replace_with_text(&mut self, node: Node<'_>, id: usize) {
        self.push(node.span(), Edit::Quoted(Mark::Text(id)));
    }

    pub fn remove(&mut self, element: Node<'_>) {
        self.push(element.span(), Edit::Remove);
    }

    /// Adds an element to an array, or a member to an object.
    pub fn append(&mut self, container: Node<'_>, json: String) {
        let closer = container.span().end - 1;
        self.push(closer..closer, Edit::Append(json));
    }

    /// Sets a member of an object, whether or not it is there.
    pub fn set(&mut self, object: Node<'_>, key: &str, json: String) {
        match object.get(key) {
            missing if missing.kind() == Kind::Missing => {
                self.append(object, format!("\"{key}\":{json}"))
            }
            member => self.replace(member, json),
        }
    }

    /// Adds an element to the array that is a member of an object, whether or not that array is there.
    pub fn push_to(&mut self, object: Node<'_>, key: &str, json: String) {
        match object.get(key) {
            array if array.kind() == Kind::Array => self.append(array, json),
            _ => self.set(object, key, format!("[{json}]")),
        }
    }

    /// Replaces bytes of the event that are outside its document.
    pub fn replace_bytes(&mut self, span: Range<usize>, with: &'static str) {
        self.edits.push((span, Edit::Replace(with.into())));
    }

    /// Leaves a gap for bytes of the event, unless another edit covers them.
    pub fn leave_gap(&mut self, span: Range<usize>, mark: Mark) {
        self.edits.push((span, Edit::Gap(mark)));
    }

    /// Where two edits overlap, the outer one wins, or else the earlier.
    pub fn apply(mut self, source: &[u8]) -> Rewritten {
        let mut out = Rewritten {
            bytes: self.before.into_bytes(),
            marks: Vec::new(),
        };
        if self.drop_event {
            return out;
        }
        self.edits
            .sort_by_key(|(span, _)| (span.start, Reverse(span.end)));
        let mut copied = 0;
        for (span, edit) in self.edits {
            if span.start < copied {
                continue;
            }
            out.bytes.extend_from_slice(&source[copied..span.start]);
            copied = span.end;
            let written = out.bytes.trim_ascii_end();
            match edit {
                Edit::Replace(json) => out.bytes.extend_from_slice(json.as_bytes()),
                Edit::Gap(mark) => out.marks.push((out.bytes.len(), mark)),
                Edit::Quoted(mark) => {
                    out.marks.push((out.bytes.len() + 1, mark));
                    out.bytes.extend_from_slice(b"\"\"");
                }
                Edit::Remove if source[skip_space(source, copied)] == b',' => {
                    copied = skip_space(source, copied) + 1
                }
                Edit::Remove => out
                    .bytes
                    .truncate(written.strip_suffix(b",").unwrap_or(written).len()),
                Edit::Append(json) => {
                    let comma = if matches!(written.last(), Some(b'[' | b'{')) {
                        ""
                    } else {
                        ","
                    };
                    out.bytes.extend(comma.bytes().chain(json.bytes()));
                }
            }
        }
        out.bytes.extend_from_slice(&source[copied..]);
        out
    }
}
