//! Strings: their delimiters, and raw control characters. Quotes and backslashes inside have their own files.

use super::quotes::{Pairing, Quote, Role, is_apostrophe};
use super::{Mender, Next, cut_off, escapes};
use crate::fix::FixKind;
use crate::json::{escape_into, find_in_string, skip_space};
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
    pub escapes: escapes::InString,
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
        self.read_string(text, text.len(), true).map(drop)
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

    /// Returns false if it paused at `until`.
    fn read_string(&mut self, text: &[u8], until: usize, is_key: bool) -> Result<bool, Fault> {
        let quote = self.cursor.string.quote;
        let searched = window(text, until, 0);
        loop {
            let at = find_in_string(searched, self.cursor.at, quote.lead()).max(self.cursor.at);
            self.cursor.at = at;
            match text.get(at) {
                None => return Err(cut_off(at)),
                Some(_) if at >= until => return Ok(false),
                Some(b'\\') => self.escape(text)?,
                Some(0..0x20) if is_key => {
                    return Err(Reason::Malformed.at(at, "a key is not closed on its line"));
                }
                Some(0..0x20) => self.control_character(text),
                Some(_) => {
                    let width = quote.closer_at(text, at);
                    let ends = match width {
                        0 => false,
                        _ if is_apostrophe(text, at, width, quote) => false,
                        _ if is_key => true,
                        _ if text[at] == quote.lead()
                            && !self.cursor.string.pairing.is_open()
                            && self.plainly_ends(text, at + width, quote) =>
                        {
                            true
                        }
                        _ => self.role_of_quote(text, width)? == Role::Ends,
                    };
                    if ends {
                        self.close_quote(text, quote, at, width);
                        self.cursor.string.end = at + width;
                        return Ok(true);
                    }
                    if text[at] == b'"' {
                        self.patch
                            .fix(FixKind::InnerQuote, text, at..at + 1, b"\\\"");
                    }
                    self.cursor.at += if text[at].is_ascii() { 1 } else { 3 };
                }
            }
        }
    }

    fn control_character(&mut self, text: &[u8]) {
        let at = self.cursor.at;
        if text[at] == b'\n' {
            self.patch
                .fix(FixKind::ControlCharacter, text, at..at + 1, b"\\n");
        } else {
            let mut escape = Vec::new();
            escape_into(&text[at..=at], &mut escape);
            self.patch
                .fix(FixKind::ControlCharacter, text, at..at + 1, &escape);
        }
        self.cursor.at += 1;
    }
}
