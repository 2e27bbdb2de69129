//! The value so far, closed, at a cost that does not grow with the text.

use super::mend::Mender;
use crate::level::Level;

pub(super) struct Previewer {
    mender: Mender,
    shown: String,
    /// How much of `shown` is the mender's output, and not closers.
    written: usize,
}

impl Previewer {
    /// Follows the value whose opening bracket is at `start`.
    pub fn new(start: usize, max_depth: usize) -> Self {
        Self {
            mender: Mender::guessing(start, max_depth),
            shown: String::new(),
            written: 0,
        }
    }

    pub fn start(&self) -> usize {
        self.mender.start()
    }

    /// Reads what is new. Returns whether the value goes on.
    pub fn advance(&mut self, text: &[u8]) -> bool {
        self.mender.advance(text, Level::Repair);
        self.mender.stop().is_none()
    }

    /// A fault only ends the preview early.
    pub fn show(&mut self, text: &[u8]) -> Option<&str> {
        let (output, ending) = self.mender.closable(text);
        let kept = self.written.min(output.len());
        self.shown.truncate(kept);
        self.shown
            .push_str(&String::from_utf8_lossy(&output[kept..]));
        self.shown.extend(ending.into_iter().map(char::from));
        self.written = output.len();
        (!self.shown.is_empty()).then_some(&self.shown)
    }

    pub fn memory(&self) -> usize {
        self.mender.memory() + self.shown.capacity()
    }
}
