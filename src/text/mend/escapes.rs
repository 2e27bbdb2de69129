//! Backslashes.
//!
//! `\'` and Markdown's `\_` lose theirs. Any other invalid escape shows that the model wrote its backslashes raw, and
//! keeps it. But then the valid escapes are in doubt too: is `\times` a tab, or LaTeX? Only in a drive path is that clear.

use super::quotes::Quote;
use super::{Mender, cut_off};
use crate::fix::FixKind;
use crate::json::{escape_end, unicode_escape_end};
use crate::reason::Reason;
use crate::rejection::Fault;
use crate::text::chars::{char_before, window};

/// The longest drive path that is recognised.
const LONGEST_PATH: usize = 1024;

/// What one string has shown.
#[derive(Clone, Copy, Default)]
pub(super) struct InString {
    raw: bool,
    escaped: bool,
    /// The end of the last drive path that was looked at, and whether it is written raw.
    path_end: usize,
    path_is_raw: bool,
}

/// What the whole value has shown.
#[derive(Clone, Copy, Default)]
pub(super) struct Evidence {
    raw: bool,
    /// The first escape that would mean something else if it were raw.
    doubtful: Option<usize>,
}

impl Evidence {
    pub fn settle(self) -> Result<(), Fault> {
        self.doubtful
            .filter(|_| self.raw)
            .map_or(Ok(()), |at| Err(two_readings(at)))
    }
}

fn two_readings(at: usize) -> Fault {
    Reason::Malformed.at(at, "a backslash may be an escape or part of the text")
}

impl Mender {
    pub(super) fn escape(&mut self, text: &[u8]) -> Result<(), Fault> {
        let at = self.cursor.at;
        let (quote, string, value) = (
            self.cursor.string.quote,
            &mut self.cursor.string.escapes,
            &mut self.cursor.backslashes,
        );
        let &letter = text.get(at + 1).ok_or_else(|| cut_off(at))?;
        if at >= string.path_end && follows_drive(text, at) {
            (string.path_end, string.path_is_raw) = drive_path(text, at, quote);
        }
        let in_raw_path = string.path_is_raw && at < string.path_end;

        let valid_end = if letter == b'u' {
            unicode_escape_end(text, at)
        } else {
            escape_end(text, at)
        };
        let (end, is_raw) = match (letter, valid_end) {
            (b'\\', _) if in_raw_path => (at + 2, false),
            _ if in_raw_path && (at + 1 == string.path_end || may_end_path(text, at)) => {
                return Err(two_readings(at));
            }
            _ if in_raw_path => (at + 1, true),
            (b'"', _) => (at + 2, false),
            (b'\'' | b'_', _) => {
                string.escaped |= letter == b'_' || quote != Quote::Single;
                value.doubtful = value.doubtful.or((letter == b'_').then_some(at));
                (at + 2, false)
            }
            (_, Some(end)) => {
                string.escaped = true;
                let starts_word =
                    text.get(end).is_some_and(u8::is_ascii_lowercase) || at < string.path_end;
                let doubtful = b"bf".contains(&letter) || (b"nrt".contains(&letter) && starts_word);
                value.doubtful = value.doubtful.or(doubtful.then_some(at));
                (end, false)
            }
            (b'u', None)
                if !text[at..].iter().take(12).any(|&byte| byte == b'"')
                    && text.len() < at + 12 =>
            {
                return Err(cut_off(at));
            }
            _ if names_a_character(&text[at + 1..]) => return Err(two_readings(at)),
            _ => (at + 1, true),
        };
        (string.raw, value.raw) = (string.raw | is_raw, value.raw | is_raw);
        if string.raw && string.escaped {
            return Err(two_readings(at));
        }
        if is_raw || valid_end.is_none() {
            self.patch.fix(
                FixKind::Escape,
                text,
                at..at + 1,
                if is_raw { b"\\\\" } else { b"" },
            );
        }
        self.cursor.at = end;
        Ok(())
    }
}

/// Whether an escape that JSON lacks, or a damaged one, may stand for a character: `\x41`, `\033`, `\u12`, or a
/// backslash that continues a line.
fn names_a_character(escape: &[u8]) -> bool {
    match escape {
        [b'x' | b'u' | b'U', a, b, ..] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit() => true,
        [b'u' | b'U' | b'N', b'{' | b'0'..=b'9', ..]
        | [b'0' | 0..0x20, ..]
        | [b'1'..=b'3', b'0'..=b'7', b'0'..=b'7', ..] => true,
        _ => false,
    }
}

fn follows_drive(text: &[u8], at: usize) -> bool {
    matches!(text[..at], [.., letter, b':'] if letter.is_ascii_alphabetic())
        && !char_before(text, at - 2).is_some_and(char::is_alphanumeric)
}

/// Where the path whose first backslash is at `at` ends at the latest, and whether it has an invalid escape.
fn drive_path(text: &[u8], mut at: usize, quote: Quote) -> (usize, bool) {
    let text = window(text, at, LONGEST_PATH);
    let length = text[at..]
        .iter()
        .position(|&byte| byte < 0x20 || byte == b'"' || byte == quote.lead());
    let end = length.map_or(text.len(), |length| at + length);
    while let Some(length) = memchr::memchr(b'\\', &text[at.min(end)..end]) {
        match escape_end(text, at + length) {
            Some(next) => at = next,
            None => return (end, at + length + 1 < end),
        }
    }
    (end, false)
}

/// Whether `\n`, `\r` or `\t` may be a line break after the path, as in `C:\Logs\a.txt\nDone`, and no separator.
fn may_end_path(text: &[u8], at: usize) -> bool {
    let segment = text[at.saturating_sub(255)..at]
        .rsplit(|&byte| byte == b'\\' || byte == b'"')
        .next()
        .unwrap_or_default();
    let after_file_name =
        segment.len() > 1 && segment[1..].contains(&b'.') && !segment.ends_with(b":");
    b"nrt".contains(&text[at + 1])
        && (after_file_name
            || segment.ends_with(b" ")
            || !text.get(at + 2).is_some_and(u8::is_ascii_lowercase))
}
