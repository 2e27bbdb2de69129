//! The output: the text copied by runs, with the edits between them.

use std::ops::Range;

use crate::fix::{Fix, FixKind};
use crate::json::append;
use crate::text::answer::Answer;

/// How much text is copied at once for edits that replace one byte with another.
const COPY_AHEAD: usize = 256;

pub(super) struct Patch {
    out: Vec<u8>,
    /// The offset in the text up to which `out` is written. It can be past the last edit.
    copied: usize,
    /// The end of the last edit.
    edited: usize,
    fixes: Vec<Fix>,
    /// If they are wanted, the places from which the output runs level with the text again.
    pub anchors: Option<Vec<Anchor>>,
}

/// One place as an offset in the output and in the text.
#[derive(Clone, Copy)]
pub(super) struct Anchor {
    pub output: usize,
    pub text: usize,
}

impl Patch {
    pub fn new(start: usize) -> Self {
        Self {
            out: Vec::new(),
            copied: start,
            edited: start,
            fixes: Vec::new(),
            anchors: None,
        }
    }

    /// Makes an edit and reports it.
    #[inline(always)]
    pub fn fix(&mut self, kind: FixKind, text: &[u8], range: Range<usize>, with: &[u8]) {
        self.note(kind, range.start);
        self.replace(text, range, with);
    }

    #[inline(always)]
    pub fn note(&mut self, kind: FixKind, offset: usize) {
        if self.fixes.len() == self.fixes.capacity() {
            self.fixes.reserve(32);
        }
        self.fixes.push(Fix::new(kind, offset));
    }

    /// Makes an edit that belongs to one already reported.
    #[inline(always)]
    pub fn replace(&mut self, text: &[u8], range: Range<usize>, with: &[u8]) {
        self.edited = range.end;
        if let (&[byte], 1) = (with, range.len()) {
            return self.overwrite(text, range.start, byte);
        }
        self.make_room(text);
        match self.copied.checked_sub(range.start) {
            Some(ahead) => self.out.truncate(self.out.len() - ahead),
            None => append(&mut self.out, text, self.copied..range.start),
        }
        self.out.extend_from_slice(with);
        self.copied = range.end;
        if let Some(anchors) = &mut self.anchors {
            anchors.push(Anchor {
                output: self.out.len(),
                text: range.end,
            });
        }
    }

    /// Replaces one byte. A Python dict needs this at every quote, so the text is copied ahead and changed in place.
    #[inline(always)]
    fn overwrite(&mut self, text: &[u8], at: usize, byte: u8) {
        if at >= self.copied {
            self.copy_ahead(text, at);
        }
        let position = self.position(at);
        self.out[position] = byte;
    }

    #[cold]
    fn copy_ahead(&mut self, text: &[u8], at: usize) {
        self.make_room(text);
        let end = text.len().min(at + COPY_AHEAD);
        self.out.extend_from_slice(&text[self.copied..end]);
        self.copied = end;
    }

    #[inline(always)]
    fn make_room(&mut self, text: &[u8]) {
        if self.out.capacity() == 0 {
            // The value is usually the rest of the text, but a reply with many values must not reserve that for each.
            self.out.reserve((text.len() - self.copied + 64).min(8192));
        }
    }

    /// Where the text's offset `at`, which is after the last edit, lands in the output.
    #[inline(always)]
    pub fn position(&self, at: usize) -> usize {
        self.out.len() + at - self.copied
    }

    pub fn last_fix(&self) -> Option<Fix> {
        self.fixes.last().copied()
    }

    /// The output up to the text's offset `at`.
    pub fn output(&mut self, text: &[u8], at: usize) -> &[u8] {
        let end = at.max(self.edited);
        self.replace(text, end..end, b"");
        &self.out
    }

    /// Drops all that came after the text's offset `at`, which is `written` bytes into the output.
    pub fn cut(&mut self, text: &[u8], at: usize, written: usize) {
        self.output(text, at);
        self.out.truncate(written);
        (self.copied, self.edited) = (at, at);
        self.fixes.retain(|fix| fix.offset < at);
    }

    /// The output that has been written, unless it is the text as it stands.
    #[inline(always)]
    pub fn edited(&self) -> Option<&[u8]> {
        (!self.fixes.is_empty()).then_some(&self.out)
    }

    pub fn memory(&self) -> usize {
        self.out.capacity() + self.fixes.capacity() * size_of::<Fix>()
    }

    #[inline]
    pub fn into_answer(mut self, text: &[u8], span: Range<usize>) -> Answer {
        let is_mended = !self.fixes.is_empty();
        if is_mended {
            self.output(text, span.end);
        }
        let mended = is_mended.then_some(self.out);
        Answer {
            span,
            mended,
            fixes: self.fixes,
        }
    }
}
