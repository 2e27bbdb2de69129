//! A value, and what was done to get it out of its text.

use std::ops::Range;

use crate::fix::Fix;

/// The value that a text holds. After a prefill it is only the part of the value that follows the prefill.
#[derive(Clone, Debug)]
pub(crate) struct Answer {
    /// Where it is in the text, prefill included.
    pub span: Range<usize>,
    /// The value, if it is not `span` as it stands.
    pub mended: Option<Vec<u8>>,
    pub fixes: Vec<Fix>,
}

impl Answer {
    #[inline]
    pub fn unmended(span: Range<usize>) -> Self {
        Self {
            span,
            mended: None,
            fixes: Vec::new(),
        }
    }

    /// The memory that it keeps alive beyond its own size.
    pub fn memory(&self) -> usize {
        self.mended.as_ref().map_or(0, Vec::capacity) + self.fixes.capacity() * size_of::<Fix>()
    }

    /// `text` is all that was judged, prefill included.
    pub fn json<'a>(&'a self, text: &'a [u8]) -> &'a [u8] {
        self.mended.as_deref().unwrap_or(&text[self.span.clone()])
    }
}
