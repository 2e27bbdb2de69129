//! Does this quote end the string, or is it part of the text?
//!
//! It ends the string when the structure goes on after it. Otherwise it must be shaped like one end of a quotation,
//! and quotations must pair up. Taking a true end for text turns every later quote inside out, so the string then
//! meets the structure with a quotation open, and that is a fault.

use std::ops::Range;

use bstr::ByteSlice;

use super::{Mender, breaks_off, cut_off};
use crate::json::{is_space, skip_space};
use crate::reason::Reason;
use crate::rejection::Fault;
use crate::text::chars::{
    bare_key_end, char_at, char_before, is_blank, is_unspaced_script, punctuation, window,
};
use crate::text::gap::{Gap, comment_end};
use crate::text::literal;

/// How far a quote looks for the structure going on.
pub(super) const LOOK_AHEAD: usize = 512;

/// A quotation of only one of these joins two strings, as in `"是"或者"否"`.
const CONJUNCTIONS: &str = "or and vs 或者 还是 以及 または および 또는 / | || ;";

/// A family of delimiters. Models mix up the left and right forms, so any of a family opens or closes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(u8)]
pub(in crate::text) enum Quote {
    #[default]
    Straight,
    Single,
    Curly,
    CurlySingle,
    FullWidth,
}

impl Quote {
    /// The quote at `at`, and its width.
    #[inline(always)]
    pub fn at(text: &[u8], at: usize) -> Option<(Self, usize)> {
        match text.get(at)? {
            b'"' => Some((Self::Straight, 1)),
            b'\'' => Some((Self::Single, 1)),
            0xe2 | 0xef => match char_at(text, at)? {
                '“' | '”' | '„' | '‟' => Some((Self::Curly, 3)),
                '‘' | '’' => Some((Self::CurlySingle, 3)),
                '＂' => Some((Self::FullWidth, 3)),
                _ => None,
            },
            _ => None,
        }
    }

    /// Like [`at`](Self::at), and takes in the `u` of Python's `u'text'`.
    #[inline(always)]
    pub fn opener_at(text: &[u8], at: usize) -> Option<(Self, usize)> {
        match Self::at(text, at) {
            None if text[at..].starts_with(b"u'") => Some((Self::Single, 2)),
            quote => quote,
        }
    }

    /// The byte that every quote of the family starts with.
    pub(super) fn lead(self) -> u8 {
        b"\"'\xe2\xe2\xef"[self as usize]
    }

    pub(super) fn is_single(self) -> bool {
        matches!(self, Self::Single | Self::CurlySingle)
    }

    /// The width of the quote at `at` if it could close this one, or 0.
    #[inline]
    pub(super) fn closer_at(self, text: &[u8], at: usize) -> usize {
        match Self::at(text, at) {
            Some((other, width))
                if other == self || (other == Self::Straight && !self.is_single()) =>
            {
                width
            }
            _ => 0,
        }
    }
}

/// The quotations inside one string.
#[derive(Clone, Copy, Default)]
pub(super) struct Pairing {
    /// Where the text of the open quotation starts.
    open: Option<usize>,
    /// The end of the last quote that was taken as text.
    last: usize,
}

impl Pairing {
    pub fn is_open(self) -> bool {
        self.open.is_some()
    }
}

/// A single quote between two letters.
#[inline]
pub(super) fn is_apostrophe(text: &[u8], at: usize, width: usize, quote: Quote) -> bool {
    quote.is_single()
        && char_before(text, at).is_some_and(char::is_alphanumeric)
        && char_at(text, at + width).is_some_and(char::is_alphabetic)
}

/// Whether a key and its colon stand at `at`.
pub(in crate::text) fn key_follows(text: &[u8], at: usize) -> bool {
    let text = window(text, at, LOOK_AHEAD);
    key_end(text, at).is_some_and(|end| punctuation(text, Gap::at(text, end).end).0 == b':')
}

/// The end of what may be a key at `at`, with quotes or without.
pub(super) fn key_end(text: &[u8], at: usize) -> Option<usize> {
    match Quote::opener_at(text, at) {
        Some((quote, width)) => {
            let mut line = (at + width..text.len()).take_while(|&at| text[at] != b'\n');
            let close = line.find(|&at| {
                let width = quote.closer_at(text, at);
                width > 0 && text[at - 1] != b'\\' && !is_apostrophe(text, at, width, quote)
            });
            close.map(|close| close + quote.closer_at(text, close))
        }
        None => Some(bare_key_end(text, at)).filter(|&end| end > at),
    }
}

impl Mender {
    #[cold]
    pub(super) fn quote_ends_string(&mut self, text: &[u8], width: usize) -> Result<bool, Fault> {
        let (at, string) = (self.cursor.at, self.cursor.string);
        let after = at + width;
        let unclear =
            || Reason::Malformed.at(at, "it is not clear whether this quote ends the string");
        let before = char_before(text, at).filter(|_| at > string.start);
        let Some(next) = char_at(text, after) else {
            let could_open =
                string.pairing.is_open() || before.is_some_and(|before| " (=".contains(before));
            return if could_open {
                Err(cut_off(after))
            } else {
                Ok(true)
            };
        };
        if self.structure_goes_on(text, after) && !opens_tag(text, after, string.pairing, before) {
            let is_unclear = string.pairing.is_open() || own_closer_follows(text, at, string.quote);
            return if is_unclear { Err(unclear()) } else { Ok(true) };
        }

        let since_last_quote = &text[string.pairing.last.max(string.start)..at];
        let open = match string.pairing.open {
            Some(start) if closes_quotation(text, start..at, after, string.start) => None,
            Some(_) => return Err(unclear()),
            None if stands_alone(since_last_quote, next, string.quote) => None,
            None if opens_quotation(before, next, string.quote.closer_at(text, after) > 0) => {
                Some(after)
            }
            None => {
                return Err(match punctuation(text, skip_space(text, after)).0 {
                    b':' => Reason::MissingValue.at(at, "a key stands where a value should be"),
                    b'+' | b'.' | b'%' | b'|' => {
                        Reason::NotAValue.at(after, "an expression is not a value")
                    }
                    _ => unclear(),
                });
            }
        };
        self.cursor.string.pairing = Pairing { open, last: after };
        Ok(false)
    }

    /// Whether the text from `at` on reads as what follows a string in the current container.
    fn structure_goes_on(&self, text: &[u8], at: usize) -> bool {
        let container = self.cursor.container;
        let text = window(text, at, LOOK_AHEAD);
        // In href="//example.org" no comment starts.
        if comment_end(text, at).is_some() && text.get(at + 2) != Some(&b' ') {
            return false;
        }
        let gap = Gap::at(text, at);
        match punctuation(text, gap.end) {
            (byte, _) if byte == container.closer || breaks_off(text, gap.end) => true,
            (b',', width) => {
                let next = Gap::at(text, gap.end + width);
                breaks_off(text, next.end)
                    || punctuation(text, next.end).0 == container.closer
                    || if container.is_object() {
                        key_follows(text, next.end)
                            || Quote::at(text, next.end).is_some()
                                && !self.cursor.string.pairing.is_open()
                    } else {
                        value_follows(text, next.end)
                    }
            }
            _ if container.is_object() => {
                (gap.has_line_break(text) || Quote::at(text, gap.end).is_some())
                    && key_follows(text, gap.end)
            }
            // Python joins `"a " "b"` into one string.
            _ => {
                let is_joined =
                    is_space(text[self.cursor.at - 1]) && Quote::at(text, gap.end).is_some();
                !gap.is_empty()
                    && !is_joined
                    && value_follows(text, gap.end)
                    && (gap.has_line_break(text) || !text[gap.end].is_ascii_alphanumeric())
            }
        }
    }
}

/// Whether the straight quote at `at`, in a string that another kind opened, comes before a closer of that kind.
fn own_closer_follows(text: &[u8], at: usize, quote: Quote) -> bool {
    let is_own = |at: &usize| Quote::at(text, *at).is_some_and(|(other, _)| other == quote);
    let opens = |own: usize| {
        let last = text[at..own].trim_end_with(is_blank).chars().next_back();
        last.is_some_and(|last| ",:[{，：［｛".contains(last))
            && !char_at(text, own + 3).is_some_and(|next| ",:]}".contains(next))
    };
    !is_own(&at)
        && (at..window(text, at, LOOK_AHEAD).len())
            .find(is_own)
            .is_some_and(|own| !opens(own))
}

/// `"</b>"` inside a string is a quotation, though a closing tag after a quote usually means that the value is over.
fn opens_tag(text: &[u8], after: usize, pairing: Pairing, before: Option<char>) -> bool {
    text[skip_space(text, after)..].starts_with(b"</") && (pairing.is_open() || before == Some(' '))
}

fn value_follows(text: &[u8], at: usize) -> bool {
    Quote::opener_at(text, at).is_some()
        || b"{[(+-.0123456789".contains(&punctuation(text, at).0)
        || literal::resembles(&text[at..bare_key_end(text, at)])
}

/// A quotation opens where a word could start, and has no space after its quote.
fn opens_quotation(before: Option<char>, next: char, next_is_quote: bool) -> bool {
    let starts_word = before.is_none_or(|before| {
        before.is_whitespace() || "([{=:,>*_`'-–—".contains(before) || is_unspaced_script(before)
    });
    let is_empty_attribute = before == Some('=');
    starts_word && !next.is_whitespace() && next != '+' && (!next_is_quote || is_empty_attribute)
}

/// Whether the quote that ends before `after` closes the quotation whose text is at `quoted`.
fn closes_quotation(text: &[u8], quoted: Range<usize>, after: usize, string_start: usize) -> bool {
    let (before, next) = (text[quoted.end - 1], punctuation(text, after).0);
    let lead_in = text[string_start..quoted.start]
        .trim_end_with(|character| "\"'“”‘’ \t".contains(character));
    let opener_starts_member =
        lead_in.last().is_none_or(|last| b",{\n".contains(last)) || lead_in.ends_with_str("，");
    let is_key = opener_starts_member && punctuation(text, skip_space(text, after)).0 == b':';
    let shaped_like_opener = is_space(before)
        || next.is_ascii_alphanumeric()
        || (b",:([{+".contains(&before) && next > 0x7f);
    let follows_unspaced = char_before(text, quoted.start - 1).is_some_and(is_unspaced_script);
    !is_key && !shaped_like_opener && !joins_two_strings(&text[quoted], follows_unspaced)
}

/// Whether what seems to be quoted may instead stand between two strings, as in `"id="&id&"&x"` or `"男"或"女"`.
fn joins_two_strings(quoted: &[u8], follows_unspaced: bool) -> bool {
    let is_concatenation =
        matches!(quoted, [first, _, .., last] if first == last && b"&.+|,~%".contains(first));
    // With no spaces to go by, it takes a word to show a quotation.
    let is_no_word = quoted
        .chars()
        .filter(|letter| letter.is_alphanumeric())
        .count()
        < 2;
    is_concatenation
        || (follows_unspaced && is_no_word)
        || CONJUNCTIONS
            .split(' ')
            .any(|word| word.as_bytes() == quoted)
}

/// A quote that needs no partner: inches, a plural's possessive, or the end of a quotation that opened with `„` or `“`.
fn stands_alone(since: &[u8], next: char, quote: Quote) -> bool {
    if (next.is_ascii_alphanumeric() && next != 'x') || next == ':' {
        return false;
    }
    match since.last() {
        // In `"75001""` the second quote is as likely a slip.
        Some(b'0'..=b'9') => " x,.;)-".contains(next) || next.is_alphabetic() || next == '×',
        Some(b's') if quote.is_single() => next == ' ',
        Some(last) if quote == Quote::Straight && !is_space(*last) => {
            let last_curly = since.chars().rfind(|character| "„“”".contains(*character));
            matches!(last_curly, Some('„' | '“'))
        }
        _ => false,
    }
}

/// Whether the raw line break at `at` follows what looks like the string's end in curly quotes, as in `"x”,⏎“b”: …`.
pub(super) fn follows_curly_end(text: &[u8], at: usize) -> bool {
    let next = skip_space(window(text, at, LOOK_AHEAD), at);
    let is_curly = |at| matches!(Quote::at(text, at), Some((_, 3)));
    let line = text[..at].trim_suffix(b"\r");
    let ends_member = ["”,", "“,", "”，"]
        .iter()
        .any(|end| line.ends_with_str(end));
    is_curly(next) && (ends_member || key_follows(text, next))
}
