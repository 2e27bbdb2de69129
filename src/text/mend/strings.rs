//! Strings: their delimiters, and raw control characters. Quotes and backslashes inside have their own files.

use std::ops::Range;

use bstr::ByteSlice;

use super::backslashes::{Form, Reading, two_readings};
use super::growing::is_out_of_sight;
use super::quotes::{Pairing, Quote, follows_curly_end, is_apostrophe};
use super::readings::{LONGEST_ESCAPE, OpenReadings};
use super::{Mender, Next, cut_off, latex};
use crate::fix::FixKind;
use crate::json::{escape_into, find_any, find_in_string, skip_space, unicode_escape_end};
use crate::reason::Reason;
use crate::rejection::Fault;

/// A preview guesses at a backslash once this much text waits behind it.
const PREVIEW_PATIENCE: usize = 32;

/// The string being read, or the last one that was.
#[derive(Clone, Copy, Default)]
pub(super) struct OpenString {
    pub quote: Quote,
    pub start: usize,
    pub end: usize,
    /// How far its contents have been written.
    pub written: usize,
    pub pairing: Pairing,
    form: Form,
    readings: OpenReadings,
    has_backslash: bool,
    /// Whether one of them is anything but a `\n` that starts no word and follows no drive letter.
    has_unusual_backslash: bool,
}

impl Mender {
    #[inline(always)]
    pub(super) fn quoted_key(
        &mut self,
        text: &[u8],
        quote: Quote,
        width: usize,
        ended: bool,
    ) -> Result<(), Fault> {
        let stop = self.open_quote(text, quote, width);
        if text.get(stop) == Some(&quote.lead()) && text.get(stop + 1) == Some(&b':') && width == 1
        {
            self.close_quote(text, quote, stop, 1);
            return Ok(());
        }
        self.begin_string(quote, Next::RestOfKey);
        self.rest_of_key(text, ended).map(drop)
    }

    #[inline(always)]
    pub(super) fn string(
        &mut self,
        text: &[u8],
        quote: Quote,
        width: usize,
        ended: bool,
    ) -> Result<(), Fault> {
        let stop = self.open_quote(text, quote, width);
        if text.get(stop) == Some(&quote.lead())
            && width == 1
            && self.plainly_ends(text, stop + 1, quote)
        {
            self.close_quote(text, quote, stop, 1);
            self.end_member();
            return Ok(());
        }
        self.begin_string(quote, Next::RestOfString);
        self.rest_of_string(text, ended).map(drop)
    }

    #[inline(always)]
    fn begin_string(&mut self, quote: Quote, next: Next) {
        self.cursor.string = OpenString {
            quote,
            start: self.cursor.at,
            written: self.cursor.at,
            ..OpenString::default()
        };
        self.cursor.next = next;
    }

    /// Returns whether the key has ended.
    pub(super) fn rest_of_key(&mut self, text: &[u8], ended: bool) -> Result<bool, Fault> {
        let is_closed = self.read_string(text, ended, true)?;
        if is_closed {
            self.cursor.next = Next::Colon;
        }
        Ok(is_closed)
    }

    /// Returns whether the string has ended.
    pub(super) fn rest_of_string(&mut self, text: &[u8], ended: bool) -> Result<bool, Fault> {
        let is_closed = self.read_string(text, ended, false)?;
        if is_closed {
            self.end_member();
        }
        Ok(is_closed)
    }

    /// Steps over the opening quote, and returns the first place in the string that needs a look.
    #[inline(always)]
    fn open_quote(&mut self, text: &[u8], quote: Quote, width: usize) -> usize {
        let at = self.cursor.at;
        if quote != Quote::Straight {
            self.patch.fix(FixKind::Quotes, text, at..at + width, b"\"");
        }
        self.cursor.at += width;
        find_in_string(text, at + width, quote.lead())
    }

    #[inline(always)]
    fn close_quote(&mut self, text: &[u8], quote: Quote, at: usize, width: usize) {
        if quote != Quote::Straight {
            self.patch.replace(text, at..at + width, b"\"");
        }
        self.cursor.at = at + width;
    }

    /// Whether what follows a quote leaves no doubt that it closes a string in which no quotation is open.
    #[inline(always)]
    fn plainly_ends(&self, text: &[u8], after: usize, quote: Quote) -> bool {
        match text[after..] {
            [b',', b' ', next, ..] | [b',', next, ..] => next == quote.lead() || next == b'\n',
            [b'\n', ..] => text.get(skip_space(text, after)) == Some(&self.cursor.container.closer),
            [next, ..] => next == self.cursor.container.closer,
            [] => false,
        }
    }

    /// Mends a string that is valid JSON, and so can only hide LaTeX.
    pub(super) fn valid_string(&mut self, text: &[u8], span: Range<usize>) -> Result<(), Fault> {
        let contents = span.start + 1..span.end - 1;
        let reading = self
            .cursor
            .backslashes
            .read(text, contents.clone(), Form::default())?;
        self.write_contents(text, contents, reading);
        Ok(())
    }

    /// Finds the string's end, decides how its backslashes read, and writes it. Returns false if it needs more text.
    fn read_string(&mut self, text: &[u8], ended: bool, is_key: bool) -> Result<bool, Fault> {
        let Some(width) = self.find_closing_quote(text, ended, is_key)? else {
            self.write_decided(text);
            return Ok(false);
        };
        let (string, end) = (self.cursor.string, self.cursor.at);
        let form = Form {
            is_key,
            in_single_quotes: string.quote.is_single(),
            ..string.form
        };
        // Most strings that come here have only `\n`, which leaves nothing to decide or to change.
        let needs_no_change = !string.has_unusual_backslash
            && !form.has_raw_control
            && find_any(&text[..end], string.start, *b"\"'") == end;
        if !needs_no_change {
            let mut reading = Reading::Escaped;
            if string.has_backslash {
                reading = self
                    .cursor
                    .backslashes
                    .read(text, string.start..end, form)?;
            }
            // What has been written rests on this.
            if !string.readings.contains(reading) {
                return Err(two_readings(string.start));
            }
            self.write_contents(text, string.written..end, reading);
        }
        if form.has_bare_quote || form.has_raw_control {
            self.cursor.backslashes.saw_unescaped_string();
        }
        self.close_quote(text, string.quote, end, width);
        self.cursor.string.end = self.cursor.at;
        Ok(true)
    }

    /// Moves to the closing quote and gives its width, or gives `None` where it takes more text to go on.
    #[inline(always)]
    fn find_closing_quote(
        &mut self,
        text: &[u8],
        ended: bool,
        is_key: bool,
    ) -> Result<Option<usize>, Fault> {
        let quote = self.cursor.string.quote;
        loop {
            let at = find_in_string(text, self.cursor.at, quote.lead()).max(self.cursor.at);
            self.cursor.at = at;
            match text.get(at) {
                None if ended => return Err(cut_off(at)),
                None => return Ok(None),
                Some(_) if !ended && !self.is_special_decided(text, is_key) => return Ok(None),
                Some(b'\\') => {
                    if !ended {
                        let string = &mut self.cursor.string;
                        let (contents, at) = (&text[string.start..], at - string.start);
                        string.readings.narrow(contents, at, quote.is_single());
                    }
                    self.cursor.at = past_backslash(text, at).ok_or_else(|| cut_off(at))?;
                    let is_line_break = text[at + 1] == b'n'
                        && !text.get(at + 2).is_some_and(u8::is_ascii_lowercase)
                        && text[at - 1] != b':';
                    self.cursor.string.has_backslash = true;
                    self.cursor.string.has_unusual_backslash |= !is_line_break;
                }
                Some(0..0x20) if is_key => {
                    return Err(Reason::Malformed.at(at, "a key is not closed on its line"));
                }
                Some(b'\n')
                    if matches!(text[at - 1], b',' | b'\r' | 0x80..)
                        && follows_curly_end(text, at) =>
                {
                    return Err(Reason::Malformed.at(at, "a curly quote may have ended the string"));
                }
                Some(0x08 | 0x09 | 0x0c | 0x0d) if latex::was_unescaped(&text[at..]) => {
                    return Err(
                        Reason::Malformed.at(at, "a LaTeX command has become a control character")
                    );
                }
                Some(0..0x20) => {
                    self.cursor.string.form.has_raw_control = true;
                    self.cursor.at += 1;
                }
                Some(&byte) => {
                    let width = quote.closer_at(text, at);
                    if width > 0 && self.is_closing_quote(text, width, is_key)? {
                        return Ok(Some(width));
                    }
                    self.cursor.string.form.has_bare_quote |= width == 1;
                    self.cursor.at += if byte.is_ascii() { 1 } else { 3 };
                }
            }
        }
    }

    /// Whether all has come that the rules for the backslash, control character or quote at the cursor look at.
    #[inline]
    fn is_special_decided(&self, text: &[u8], is_key: bool) -> bool {
        let (at, string) = (self.cursor.at, &self.cursor.string);
        match text[at] {
            b'\\' => string.readings.can_read(&text[at..]),
            b'\n' if matches!(text[at - 1], b',' | b'\r' | 0x80..) => {
                let next = skip_space(text, at);
                let is_curly = matches!(Quote::at(text, next), Some((_, 3)));
                (next < text.len() && !is_curly) || is_out_of_sight(text, at)
            }
            0x08 | 0x09 | 0x0c | 0x0d => {
                !text[at + 1..].iter().all(u8::is_ascii_alphabetic) || is_out_of_sight(text, at)
            }
            0..0x20 => true,
            _ => self.is_quote_decided(text, is_key),
        }
    }

    #[inline]
    fn is_quote_decided(&self, text: &[u8], is_key: bool) -> bool {
        let (at, string) = (self.cursor.at, &self.cursor.string);
        let width = string.quote.closer_at(text, at);
        let after = at + width;
        if width == 0 || (is_key && !string.quote.is_single()) {
            return true;
        }
        if after == text.len() {
            return false;
        }
        let is_own = text[at] == string.quote.lead();
        is_key
            || (is_own && !string.pairing.is_open() && self.plainly_ends(text, after, string.quote))
            || is_apostrophe(text, at, width, string.quote)
            || (is_own && self.shows_next_member(text, after))
            || is_out_of_sight(text, skip_space(text, after))
    }

    fn is_closing_quote(&mut self, text: &[u8], width: usize, is_key: bool) -> Result<bool, Fault> {
        let (at, string) = (self.cursor.at, &self.cursor.string);
        if is_apostrophe(text, at, width, string.quote) {
            return Ok(false);
        }
        let is_plain = text[at] == string.quote.lead()
            && !string.pairing.is_open()
            && self.plainly_ends(text, at + width, string.quote);
        Ok(is_key || is_plain || self.quote_ends_string(text, width)?)
    }

    /// Escapes the quotes and control characters in `contents`, and writes its backslashes as `reading` has them.
    fn write_contents(&mut self, text: &[u8], contents: Range<usize>, reading: Reading) {
        let in_single_quotes = self.cursor.string.quote.is_single();
        let mut at = self.write_to_backslash(text, contents.clone());
        while at < contents.end {
            at = reading.write(&mut self.patch, text, at..contents.end, in_single_quotes);
            at = self.write_to_backslash(text, at..contents.end);
        }
    }

    /// Writes the open string up to the cursor, or to the first backslash on which its readings differ.
    #[inline(always)]
    fn write_decided(&mut self, text: &[u8]) {
        let (string, end) = (&self.cursor.string, self.cursor.at);
        let (readings, in_single_quotes) = (string.readings, string.quote.is_single());
        let mut at = self.write_to_backslash(text, string.written..end);
        while at < end {
            let may_guess = self.growth.guesses && end - at > PREVIEW_PATIENCE;
            let reading = match readings.common(&text[at..], in_single_quotes) {
                Some(reading) => reading,
                None if may_guess => readings.likeliest(),
                None => break,
            };
            at = reading.write(&mut self.patch, text, at..text.len(), in_single_quotes);
            at = self.write_to_backslash(text, at..end);
        }
        self.cursor.string.written = at;
    }

    /// Escapes the quotes and control characters in `contents` before its first backslash. Returns where it stopped.
    #[inline(always)]
    fn write_to_backslash(&mut self, text: &[u8], contents: Range<usize>) -> usize {
        let mut at = contents.start;
        loop {
            at = find_in_string(&text[..contents.end], at, b'"');
            match text[..contents.end].get(at) {
                None | Some(b'\\') => return at,
                Some(b'"') => self
                    .patch
                    .fix(FixKind::InnerQuote, text, at..at + 1, b"\\\""),
                Some(b'\n') => self
                    .patch
                    .fix(FixKind::ControlCharacter, text, at..at + 1, b"\\n"),
                Some(_) => {
                    let mut escape = Vec::new();
                    escape_into(&text[at..=at], &mut escape);
                    self.patch
                        .fix(FixKind::ControlCharacter, text, at..at + 1, &escape);
                }
            }
            at += 1;
        }
    }
}

/// The end of the escape or command whose backslash is at `at`, unless the text ends too soon to tell.
fn past_backslash(text: &[u8], at: usize) -> Option<usize> {
    let rest = &text[at + 1..];
    match rest.first()? {
        b'\\' | b'"' | b'\'' => Some(at + 2),
        b'u' if unicode_escape_end(text, at).is_some() => unicode_escape_end(text, at),
        b'u' if rest.len() < LONGEST_ESCAPE && rest.find_byteset(b"\"'").is_none() => None,
        _ => Some(
            at + 1
                + rest
                    .iter()
                    .take_while(|byte| byte.is_ascii_alphanumeric())
                    .count(),
        ),
    }
}
