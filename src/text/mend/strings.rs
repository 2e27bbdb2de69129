//! Strings: their delimiters, and raw control characters. Quotes and backslashes inside have their own files.

use std::ops::Range;

use bstr::ByteSlice;

use super::backslashes::{Evidence, Form, Reading};
use super::quotes::{Pairing, Quote, follows_curly_end, is_apostrophe};
use super::{Mender, Next, cut_off, latex};
use crate::fix::FixKind;
use crate::json::{escape_into, find_any, find_in_string, skip_space, unicode_escape_end};
use crate::reason::Reason;
use crate::rejection::Fault;
use crate::text::chars::window;

/// The string being read, or the last one that was.
#[derive(Clone, Copy, Default)]
pub(super) struct OpenString {
    pub quote: Quote,
    pub start: usize,
    pub end: usize,
    pub pairing: Pairing,
    form: Form,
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
    ) -> Result<(), Fault> {
        let stop = self.open_quote(text, quote, width, text.len());
        if text.get(stop) == Some(&quote.lead()) && text.get(stop + 1) == Some(&b':') && width == 1
        {
            self.close_quote(text, quote, stop, 1);
            return Ok(());
        }
        self.cursor.string = OpenString {
            quote,
            start: self.cursor.at,
            ..OpenString::default()
        };
        self.read_string(text, text.len(), true)?;
        Ok(())
    }

    #[inline(always)]
    pub(super) fn string(
        &mut self,
        text: &[u8],
        quote: Quote,
        width: usize,
        until: usize,
    ) -> Result<(), Fault> {
        let stop = self.open_quote(text, quote, width, until);
        if text.get(stop) == Some(&quote.lead())
            && width == 1
            && self.plainly_ends(text, stop + 1, quote)
        {
            self.close_quote(text, quote, stop, 1);
            self.end_member();
            return Ok(());
        }
        self.cursor.string = OpenString {
            quote,
            start: self.cursor.at,
            ..OpenString::default()
        };
        self.cursor.next = Next::RestOfString;
        self.rest_of_string(text, until)
    }

    pub(super) fn rest_of_string(&mut self, text: &[u8], until: usize) -> Result<(), Fault> {
        if self.read_string(text, until, false)? {
            self.end_member();
        }
        Ok(())
    }

    /// Steps over the opening quote, and returns the first place in the string that needs a look.
    #[inline(always)]
    fn open_quote(&mut self, text: &[u8], quote: Quote, width: usize, until: usize) -> usize {
        let at = self.cursor.at;
        if quote != Quote::Straight {
            self.patch.fix(FixKind::Quotes, text, at..at + width, b"\"");
        }
        self.cursor.at += width;
        find_in_string(window(text, until, 0), at + width, quote.lead()).max(at + width)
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

    /// Finds the string's end, decides how its backslashes read, and writes it. Returns false if it paused at `until`.
    fn read_string(&mut self, text: &[u8], until: usize, is_key: bool) -> Result<bool, Fault> {
        let from = self.cursor.at;
        let closer = self.find_closing_quote(text, until, is_key);
        let (contents, string) = (from..self.cursor.at, self.cursor.string);
        let form = Form {
            is_key,
            in_single_quotes: string.quote.is_single(),
            ..string.form
        };
        // Most strings that come here have only `\n`, which leaves nothing to decide or to change.
        let needs_no_change = !string.has_unusual_backslash
            && !form.has_raw_control
            && find_any(&text[..contents.end], from, *b"\"'") == contents.end;
        let reading = if !string.has_backslash || needs_no_change {
            Ok(Reading::Escaped)
        } else if matches!(closer, Ok(Some(_))) && from == string.start {
            self.cursor.backslashes.read(text, contents.clone(), form)
        } else {
            // Only a preview shows a string in pieces, and it may guess.
            let guess = Evidence::default().read(text, contents.clone(), form);
            Ok(guess.unwrap_or(Reading::AS_IT_LOOKS))
        };
        if !needs_no_change {
            self.write_contents(
                text,
                contents.clone(),
                reading.unwrap_or(Reading::AS_IT_LOOKS),
            );
        }
        let Some(width) = closer? else {
            return Ok(false);
        };
        reading?;
        if form.has_bare_quote || form.has_raw_control {
            self.cursor.backslashes.saw_unescaped_string();
        }
        self.close_quote(text, string.quote, contents.end, width);
        self.cursor.string.end = self.cursor.at;
        Ok(true)
    }

    /// Moves to the closing quote and gives its width, or gives `None` at `until`.
    fn find_closing_quote(
        &mut self,
        text: &[u8],
        until: usize,
        is_key: bool,
    ) -> Result<Option<usize>, Fault> {
        let quote = self.cursor.string.quote;
        let searched = window(text, until, 0);
        loop {
            let at = find_in_string(searched, self.cursor.at, quote.lead()).max(self.cursor.at);
            self.cursor.at = at;
            match text.get(at) {
                None => return Err(cut_off(at)),
                Some(_) if at >= until => return Ok(None),
                Some(b'\\') => {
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
        let (string, mut at) = (&text[..contents.end], contents.start);
        while at < contents.end {
            at = find_in_string(string, at, b'"');
            match string.get(at) {
                None => break,
                Some(b'\\') => {
                    let in_single_quotes = self.cursor.string.quote.is_single();
                    at = reading.write(&mut self.patch, text, at..contents.end, in_single_quotes);
                    continue;
                }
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
    /// The length of a surrogate pair.
    const LONGEST_ESCAPE: usize = 12;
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
