//! Mending a text that has not ended.
//!
//! The steps are those of a whole text. Each is taken only once all that its rules look at has come, so nothing is ever
//! taken back, and the outcome does not depend on how the text arrived.

use super::quotes::{LOOK_AHEAD, Quote, key_end};
use super::words::in_word;
use super::{Mender, Next, Stop};
use crate::json::{number_end, skip_space};
use crate::level::Level;
use crate::rejection::Fault;
use crate::text::chars::{bare_key_end, punctuation};
use crate::text::gap::Gap;

/// This many bytes show whether a fence, a closing tag, a comment or an ellipsis starts.
const LONGEST_SIGN: usize = 4;
/// A step that waits with more text than this is tried again only when that has grown by an eighth.
const LONG_WAIT: usize = 128;

#[derive(Default)]
pub(super) struct Growth {
    stop: Option<Result<Stop, Fault>>,
    /// How much of the output starts the value, whatever follows.
    settled: usize,
    /// Whether that ends with a whole member.
    ends_member: bool,
    /// The length that the text must reach before it is looked at again.
    retry_at: usize,
    /// Whether a backslash that stays undecided is written as it most likely reads. Only a preview may do that.
    pub guesses: bool,
}

impl Mender {
    /// A mender for previews, whose output may differ from the answer.
    pub fn guessing(start: usize, max_depth: usize) -> Self {
        let mut mender = Self::new(start, max_depth);
        mender.growth.guesses = true;
        mender
    }

    /// Reads as much of what `text` has gained as is decided.
    #[inline]
    pub fn advance(&mut self, text: &[u8], level: Level) {
        if text.len() < self.growth.retry_at {
            return;
        }
        let text = whole_characters(text);
        loop {
            match self.step(text, false) {
                Ok(true) => {}
                Ok(false) => break,
                Err(fault) => {
                    (self.growth.stop, self.growth.retry_at) = (Some(Err(fault)), usize::MAX);
                    return;
                }
            }
        }
        let waiting = text.len() - self.cursor.at;
        if self.growth.stop.is_some() {
            self.growth.retry_at = usize::MAX;
        } else if waiting > LONG_WAIT {
            self.growth.retry_at = text.len() + waiting / 8;
        }
        self.settle(text, level);
    }

    /// How the value ended, if [`advance`](Self::advance) has come to that.
    pub fn stop(&self) -> Option<Result<Stop, Fault>> {
        self.growth.stop
    }

    /// The start of the value that no further text can change.
    #[inline]
    pub fn settled<'a>(&'a self, text: &'a [u8]) -> &'a [u8] {
        let output = self.patch.edited().unwrap_or(&text[self.start..]);
        &output[..self.growth.settled]
    }

    /// Whether [`settled`](Self::settled) ends with a whole member, so that its last token cannot go on.
    pub fn has_settled_member(&self) -> bool {
        self.growth.ends_member
    }

    /// Whether [`settled`](Self::settled) is the whole value.
    #[inline]
    pub fn has_settled_all(&self) -> bool {
        matches!(self.growth.stop, Some(Ok(Stop::Complete)))
            && self.growth.settled == self.patch.position(self.cursor.at)
    }

    /// The memory that it keeps alive.
    pub fn memory(&self) -> usize {
        size_of::<Self>() + self.patch.memory() + size_of_val(&self.cursor.outer[..])
    }

    /// Reads the rest of the member in which [`advance`](Self::advance) stopped, now that the text has ended.
    #[cold]
    pub(super) fn finish_member(&mut self, text: &[u8]) -> Result<(), Fault> {
        while !matches!(self.cursor.next, Next::Member | Next::Separator) {
            self.step(text, true)?;
        }
        Ok(())
    }

    /// Takes the next step, or returns false if that needs more text.
    #[inline(always)]
    fn step(&mut self, text: &[u8], ended: bool) -> Result<bool, Fault> {
        if !ended && !self.is_decided(text) {
            return Ok(false);
        }
        match self.cursor.next {
            Next::Root => self.opening_bracket(text)?,
            Next::MemberOrCloser => self.member_or_closer(text)?,
            Next::Member if self.cursor.container.is_object() => {
                self.cursor.next = Next::Colon;
                self.key(text, ended)?;
                return Ok(self.cursor.next == Next::Colon);
            }
            Next::Member => self.cursor.next = Next::Value,
            Next::RestOfKey => return self.rest_of_key(text, ended),
            Next::Colon => {
                self.colon(text)?;
                self.cursor.next = Next::Value;
            }
            Next::Value => {
                self.pass(text, Gap::at(text, self.cursor.at))?;
                self.value(text, ended)?;
                return Ok(self.cursor.next != Next::RestOfString);
            }
            Next::RestOfString => return self.rest_of_string(text, ended),
            Next::Separator => {
                self.growth.stop = self.after_member(text)?.map(Ok);
                return Ok(self.growth.stop.is_none());
            }
        }
        Ok(true)
    }

    /// Whether all that the next step looks at has come. Strings tell that for themselves, a character at a time.
    #[inline(always)]
    fn is_decided(&self, text: &[u8]) -> bool {
        let at = self.cursor.at;
        let is_there = |at| self.next_token(text, at).is_some();
        match self.cursor.next {
            Next::RestOfKey | Next::RestOfString => true,
            Next::Root => is_token_whole(text, at),
            Next::MemberOrCloser | Next::Colon => is_there(at),
            Next::Member => {
                !self.cursor.container.is_object()
                    || Quote::opener_at(text, at).is_some()
                    || bare_key_end(text, at) < text.len()
            }
            Next::Value => (self.next_token(text, at)).is_some_and(|at| is_token_whole(text, at)),
            Next::Separator if self.cursor.outer.is_empty() => true,
            Next::Separator => {
                let Some(token) = self.next_token(text, at) else {
                    return false;
                };
                match punctuation(text, token) {
                    (b',', width) => is_there(token + width),
                    (byte, _) if byte == self.cursor.container.closer => true,
                    _ => self.shows_next_member(text, at) || is_out_of_sight(text, token),
                }
            }
        }
    }

    /// Where the token after the gap at `at` starts, once enough of it has come to tell its kind.
    #[inline(always)]
    fn next_token(&self, text: &[u8], at: usize) -> Option<usize> {
        let start = Gap::at(text, at).end;
        let needed = match text.get(start)? {
            b'`' | b'~' | b'<' | b'.' | b'/' | b'#' => LONGEST_SIGN,
            // Python's `u'text'`.
            b'u' => 2,
            _ if self.cursor.container.doubled => punctuation(text, start).1 + 1,
            _ => 1,
        };
        (start + needed <= text.len()).then_some(start)
    }

    /// Whether the text from `at` on is enough to tell if the structure goes on there, with a comma or without.
    pub(super) fn shows_next_member(&self, text: &[u8], at: usize) -> bool {
        let Some(first) = self.next_token(text, at) else {
            return false;
        };
        let (next, has_comma) = match punctuation(text, first) {
            (b',', width) => (self.next_token(text, first + width), true),
            _ => (Some(first), false),
        };
        let Some(next) = next else {
            return false;
        };
        let (in_object, is_quoted) = (
            self.cursor.container.is_object(),
            Quote::at(text, next).is_some(),
        );
        if !in_object && !text[next].is_ascii_alphabetic() {
            // Without a comma, `[0]` may be an index.
            return has_comma || text[next] != b'[' || next + b"[0]".len() <= text.len();
        }
        if has_comma && is_quoted && !self.cursor.string.pairing.is_open() {
            return true;
        }
        match key_end(text, next) {
            Some(end) => self.next_token(text, end).is_some(),
            None => Quote::opener_at(text, next).is_none() || text[next..].contains(&b'\n'),
        }
    }

    /// Notes how much of the output is final. It is more than the cursor has passed where no repair touches what waits.
    #[inline(always)]
    fn settle(&mut self, text: &[u8], level: Level) {
        let (at, next) = (self.cursor.at, self.cursor.next);
        let end = match next {
            Next::RestOfKey | Next::RestOfString => self.cursor.string.written,
            Next::MemberOrCloser | Next::Colon => skip_space(text, at),
            Next::Value => plain_start_end(text, skip_space(text, at)),
            Next::Root | Next::Member | Next::Separator => at,
        };
        if self.patch.edited().is_some() {
            if level == Level::Extract {
                return;
            }
            self.patch.output(text, end);
        }
        let (settled, ends_member) = match level {
            // Salvage may yet cut the value back to there.
            Level::Salvage => (self.cursor.salvageable.map_or(0, |it| it.written), true),
            _ => (self.patch.position(end), next == Next::Separator),
        };
        if settled >= self.growth.settled {
            (self.growth.settled, self.growth.ends_member) = (settled, ends_member);
        }
    }
}

/// Whether the text goes on further past `at` than any rule for quotes looks.
pub(super) fn is_out_of_sight(text: &[u8], at: usize) -> bool {
    text.len() > at + 2 * LOOK_AHEAD + LONGEST_SIGN
}

/// Whether the word at `at` has ended, or the brace there is known to be single or doubled.
#[inline(always)]
fn is_token_whole(text: &[u8], at: usize) -> bool {
    match text[at..] {
        [b'{'] => false,
        ref rest => !rest.iter().all(|&byte| in_word(byte)),
    }
}

/// The end of as much of the unfinished word at `at` as is spelled as JSON spells it.
#[inline(always)]
fn plain_start_end(text: &[u8], at: usize) -> usize {
    let literal: &[u8] = match text.get(at) {
        Some(b't') => b"true",
        Some(b'f') => b"false",
        Some(b'n') => b"null",
        _ => return number_end(text, at).unwrap_or(at),
    };
    if literal.starts_with(&text[at..]) {
        text.len()
    } else {
        at
    }
}

/// `text` without a last character whose bytes have not all come.
#[inline(always)]
fn whole_characters(text: &[u8]) -> &[u8] {
    let begun = match text {
        [.., 0..0x80] => 0,
        [.., 0xc0..=0xff] => 1,
        [.., 0xe0..=0xff, _] => 2,
        [.., 0xf0..=0xff, _, _] => 3,
        _ => 0,
    };
    &text[..text.len() - begun]
}
