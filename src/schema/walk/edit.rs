//! Repairs as edits of bytes, so that what they do not touch keeps its spelling.

use std::ops::Range;

use bytes::Bytes;

use crate::fix::{Fix, FixKind};
use crate::json::{Tree, append, skip_space};

#[derive(Clone, PartialEq)]
pub(super) struct Edit {
    pub span: Range<usize>,
    pub replacement: Bytes,
    /// The fix that is reported at the start of the span. A repair of several edits names one of them.
    pub kind: Option<FixKind>,
}

impl Edit {
    pub fn new(span: Range<usize>, replacement: impl Into<Bytes>) -> Self {
        Self {
            span,
            replacement: replacement.into(),
            kind: None,
        }
    }

    pub fn drops_member(&self) -> bool {
        self.kind == Some(FixKind::NullMember) && !self.span.is_empty()
    }

    pub fn named(self, kind: FixKind) -> Self {
        Self {
            kind: Some(kind),
            ..self
        }
    }
}

/// How far a text has been written out with its edits.
#[derive(Default)]
pub(super) struct Editor {
    at: usize,
}

impl Editor {
    /// Writes `json` up to `edit`, and makes it. Gives `None` if it conflicts with what has been written.
    pub fn make(&mut self, edit: &Edit, json: &[u8], out: &mut Vec<u8>) -> Option<()> {
        out.extend_from_slice(json.get(self.at..edit.span.start)?);
        out.extend_from_slice(&edit.replacement);
        self.at = edit.span.end;
        if edit.drops_member() {
            self.at = drop_comma(out, json, self.at);
        }
        Some(())
    }

    pub fn has_written(&self, json: &[u8]) -> bool {
        self.at == json.len()
    }

    /// Writes `json` up to `end`, where it has no edits.
    #[inline]
    pub fn copy(&mut self, json: &[u8], end: usize, out: &mut Vec<u8>) {
        if self.at < end {
            append(out, json, self.at..end);
            self.at = end;
        }
    }
}

/// Puts edits in the order of the text. The parts of an `allOf` may each ask for the same one, which is kept once.
pub(super) fn sort(edits: &mut Vec<Edit>) {
    edits.sort_by_key(|edit| (edit.span.start, edit.span.end, edit.kind.map(|it| it as u8)));
    edits.dedup();
}

/// The edited text and its fixes, or `None` if two edits conflict or the result is in doubt.
pub(super) fn apply(json: &[u8], mut edits: Vec<Edit>) -> Option<(Vec<u8>, Vec<Fix>)> {
    sort(&mut edits);
    // Dropping a null would bring an earlier member of the same name into force.
    let drops_null = |edit: &Edit| edit.kind == Some(FixKind::NullMember);
    if edits.iter().any(drops_null) && has_repeated_key(json) {
        return None;
    }
    let (mut out, mut fixes) = (Vec::with_capacity(json.len()), Vec::new());
    let mut editor = Editor::default();
    for edit in edits {
        editor.make(&edit, json, &mut out)?;
        fixes.extend(edit.kind.map(|kind| Fix::new(kind, edit.span.start)));
    }
    editor.copy(json, json.len(), &mut out);
    Some((out, fixes))
}

/// Drops the comma before a member that was removed, or else the one after it, and gives the offset to go on from.
fn drop_comma(out: &mut Vec<u8>, json: &[u8], member_end: usize) -> usize {
    if let Some(before) = out.trim_ascii_end().strip_suffix(b",") {
        out.truncate(before.len());
        return member_end;
    }
    let next = skip_space(json, member_end);
    match json.get(next) {
        Some(b',') => skip_space(json, next + 1),
        _ => member_end,
    }
}

/// Whether some object in valid JSON has a key twice.
fn has_repeated_key(json: &[u8]) -> bool {
    let mut tree = Tree::default();
    let Ok(root) = tree.parse(json, usize::MAX) else {
        return true;
    };
    let mut pending = vec![root];
    while let Some(value) = pending.pop() {
        let mut keys = Vec::from_iter(value.members().map(|(key, _)| key.text()));
        keys.sort_unstable();
        if keys.array_windows().any(|[key, next]| key == next) {
            return true;
        }
        pending.extend(
            value
                .elements()
                .chain(value.members().map(|(_, value)| value)),
        );
    }
    false
}
