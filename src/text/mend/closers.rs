//! Closing a value that its text leaves open: as a repair, as salvage, or for a preview.

use bstr::ByteSlice;

use super::quotes::Quote;
use super::{Cursor, Mender, Next};
use crate::fix::FixKind;
use crate::reason::Reason;
use crate::rejection::Fault;
use crate::text::answer::Answer;
use crate::text::chars::window;
use crate::text::gap::Gap;

/// How far past a fence the real end of a value is looked for.
const LOOK_AHEAD: usize = 16 << 10;

impl Mender {
    /// Checks, after [`Stop::Unclosed`](super::Stop::Unclosed), that the closers can only belong at the end.
    /// In `{"a": {"b": 1, "c": 2}` the lost brace may as well have stood after `1`.
    pub fn closers_fit(&self, text: &[u8]) -> Result<(), Fault> {
        let Cursor {
            at,
            container,
            outer,
            string,
            ..
        } = &self.cursor;
        let inner = outer[1..].iter().chain([container]);
        let could_close_earlier = self.cursor.loose_closer
            || outer
                .iter()
                .zip(inner)
                .any(|(parent, child)| parent.closer == child.closer && child.several_members);
        // A comment, or a string whose end was a matter of judgement, may have swallowed the real closers.
        let could_be_swallowed = !Gap::at(text, *at).plain
            || (string.end == *at
                && self
                    .patch
                    .last_fix()
                    .is_some_and(|fix| fix.offset > string.start && fix.kind != FixKind::Escape));
        let in_tuple = container.is_tuple() || outer.iter().any(|parent| parent.is_tuple());
        if in_tuple || could_close_earlier || could_be_swallowed || could_go_on(text, *at) {
            return Err(
                Reason::Malformed.at(*at, "a missing closer could go in more than one place")
            );
        }
        self.cursor.backslashes.check()
    }

    /// The value closed after its last whole member, if it has one. Salvage keeps no half of an array's element.
    pub fn into_closed(mut self, text: &[u8], kind: FixKind) -> Option<Answer> {
        let whole = match kind {
            FixKind::Salvaged => self.cursor.salvageable?,
            _ => self.cursor.whole?,
        };
        self.cursor.backslashes.check().ok()?;
        let closers: Vec<u8> = self.closers(whole.depth).collect();
        self.patch.cut(text, whole.at, whole.written);
        self.patch.fix(kind, text, whole.at..whole.at, &closers);
        Some(self.patch.into_answer(text, self.start..whole.at))
    }

    /// The closers of the outermost `depth` open containers, innermost first.
    fn closers(&self, depth: usize) -> impl Iterator<Item = u8> {
        let open = |level| {
            self.cursor
                .outer
                .get(level)
                .unwrap_or(&self.cursor.container)
        };
        (1..=depth)
            .rev()
            .map(move |level| open(level).json_closer())
    }

    /// The longest start of the output that can be closed, and the bytes that close it.
    pub fn closable(&mut self, text: &[u8]) -> (&[u8], Vec<u8>) {
        let Cursor {
            at,
            next,
            whole,
            string,
            ref outer,
            ..
        } = self.cursor;
        let (written, ending) = match whole {
            _ if next == Next::RestOfString => (
                self.patch.position(string.written),
                std::iter::once(b'"')
                    .chain(self.closers(outer.len()))
                    .collect(),
            ),
            Some(whole) => (whole.written, self.closers(whole.depth).collect()),
            None => (
                outer.len().min(1),
                self.closers(outer.len().min(1)).collect(),
            ),
        };
        let end = if next == Next::RestOfString {
            string.written
        } else {
            at
        };
        (&self.patch.output(text, end)[..written], ending)
    }
}

/// Whether the fence or tag after `at` may be inside a string, whose end and the value's come later.
fn could_go_on(text: &[u8], at: usize) -> bool {
    let rest = window(text, at, LOOK_AHEAD)[at..].trim_ascii_start();
    let count = |marks: &[u8]| rest.iter().filter(|byte| marks.contains(byte)).count();
    let line = rest.lines().next().unwrap_or_default();
    count(b"]}") > count(b"[{") || (0..line.len()).any(|at| Quote::at(line, at).is_some())
}
