//! What may stand between two tokens: white space, invisible characters and comments.

use memchr::{memchr2, memmem};

use super::chars::skip_blank;
use crate::json::{is_space, skip_space};

#[derive(Clone, Copy)]
pub(super) struct Gap {
    pub start: usize,
    pub end: usize,
    /// Whether it holds nothing but JSON's own white space.
    pub plain: bool,
}

impl Gap {
    #[inline(always)]
    pub fn at(text: &[u8], start: usize) -> Self {
        let end = skip_space(text, start);
        match text.get(end) {
            Some(b'/' | b'#' | 0x0b | 0x0c | 0x80..) => Self::beyond_space(text, start, end),
            _ => Self {
                start,
                end,
                plain: true,
            },
        }
    }

    #[inline(never)]
    fn beyond_space(text: &[u8], start: usize, space_end: usize) -> Self {
        let mut end = skip_blank(text, space_end);
        while let Some(after) = comment_end(text, end) {
            end = skip_blank(text, after);
        }
        Self {
            start,
            end,
            plain: end == space_end,
        }
    }

    pub fn is_empty(self) -> bool {
        self.start == self.end
    }

    pub fn has_line_break(self, text: &[u8]) -> bool {
        memchr2(b'\n', b'\r', &text[self.start..self.end]).is_some()
    }
}

/// The end of the comment at `at`. One that never closes runs to the end of the text.
pub(super) fn comment_end(text: &[u8], at: usize) -> Option<usize> {
    let line_end = || memchr2(b'\n', b'\r', &text[at..]).map_or(text.len(), |length| at + length);
    match &text[at..] {
        [b'/', b'/', ..] => Some(line_end()),
        // `#fff` and `#3` are values gone wrong, not comments.
        [b'#', next, ..] if is_space(*next) => Some(line_end()),
        [b'/', b'*', rest @ ..] => {
            let close = memmem::find(rest, b"*/");
            Some(close.map_or(text.len(), |length| at + length + 4))
        }
        _ => None,
    }
}
