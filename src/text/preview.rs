//! The value so far, at a cost that does not grow with the text.
//!
//! A mender is kept a little behind the end of the text. For each preview it runs on to the end, its output is
//! closed, and it is put back.

use super::mend::{Mender, Stop};

/// How far behind the end the mender is kept, so that its rules can look ahead.
const LAG: usize = 48;
/// A token that has not ended within this many bytes is tried again only when it has grown by a quarter.
const LONG_TOKEN: usize = 1024;
/// What the mender read is kept only if this much text follows it.
const SETTLED: usize = 8;

pub(crate) struct Previewer {
    pub start: usize,
    mender: Mender,
    shown: String,
    /// How much of `shown` is the mender's settled output.
    settled: usize,
    /// The length that the text must reach before it is looked at again.
    retry_at: usize,
}

impl Previewer {
    /// Follows the value whose opening bracket is at `start`.
    pub fn new(start: usize, max_depth: usize) -> Self {
        Self {
            start,
            mender: Mender::new(start, max_depth),
            shown: String::new(),
            settled: 0,
            retry_at: 0,
        }
    }

    pub fn update(&mut self, text: &[u8]) -> Option<&str> {
        if text.len() >= self.retry_at {
            self.catch_up(text);
            self.show(text);
        }
        (!self.shown.is_empty()).then_some(&self.shown)
    }

    fn catch_up(&mut self, text: &[u8]) {
        let is_continuation_byte = |at: usize| matches!(text.get(at), Some(0x80..0xc0));
        let until = (0..=text.len().saturating_sub(LAG))
            .rfind(|&at| !is_continuation_byte(at))
            .unwrap_or(0);
        if until <= self.mender.position() {
            return;
        }
        let saved = self.mender.save(text);
        let outcome = self.mender.run(text, until);
        let is_settled = self.mender.position() + SETTLED < text.len();
        match outcome {
            Ok(Stop::Paused) if is_settled => return,
            Ok(Stop::Complete) if is_settled => self.retry_at = usize::MAX,
            _ => {}
        }
        self.mender.restore(saved);
        let behind = text.len() - self.mender.position();
        if behind > LONG_TOKEN {
            self.retry_at = self.retry_at.max(text.len() + behind / 4);
        }
    }

    fn show(&mut self, text: &[u8]) {
        let (saved, written) = (self.mender.save(text), self.mender.written());
        // A fault only ends the preview early.
        let _ = self.mender.run(text, text.len());
        let (output, ending) = self.mender.closable(text);
        let kept = self.settled.min(output.len());
        self.shown.truncate(kept);
        self.shown
            .push_str(&String::from_utf8_lossy(&output[kept..]));
        self.shown.extend(ending.into_iter().map(char::from));
        self.settled = written.min(output.len());
        self.mender.restore(saved);
    }
}
