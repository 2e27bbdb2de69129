//! Does this quote end the string, or is it part of the text?
//!
//! It ends the string when the structure goes on after it. Otherwise it must be shaped like one end of a quotation,
//! and quotations must pair up. Taking a true end for text turns every later quote inside out, so the string then
//! meets the structure with a quotation open, and that is a fault.

use bstr::ByteSlice;

use super::{Mender, breaks_off, cut_off};
use crate::json::{is_space, skip_space};
use crate::reason::Reason;
use crate::rejection::Fault;
use crate::text::chars::{bare_key_end, char_at, char_before, is_blank, punctuation, window};
use crate::text::gap::{Gap, comment_end};

/// How far a quote looks for the structure going on.
const LOOK_AHEAD: usize = 512;

/// A quotation of only these joins two strings: `"是"或"否"`.
const CONJUNCTIONS: &[&str] = &[
    "或",
    "或者",
    "和",
    "与",
    "还是",
    "または",
    "か",
    "と",
    "、",
    "，",
    "/",
    "|",
    "||",
    ";",
    "；",
];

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

    /// The first byte of each of the family.
    #[inline(always)]
    pub(super) fn lead(self) -> u8 {
        b"\"'\xe2\xe2\xef"[self as usize]
    }

    fn is_single(self) -> bool {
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Ends,
    Text,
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
    let end = match Quote::at(text, at) {
        Some((quote, width)) => {
            let mut line = (at + width..text.len()).take_while(|&at| text[at] != b'\n');
            let close = line.find(|&at| {
                let width = quote.closer_at(text, at);
                width > 0 && text[at - 1] != b'\\' && !is_apostrophe(text, at, width, quote)
            });
            close.map(|close| close + quote.closer_at(text, close))
        }
        None => Some(bare_key_end(text, at)).filter(|&end| end > at),
    };
    end.is_some_and(|end| punctuation(text, Gap::at(text, end).end).0 == b':')
}

impl Mender {
    #[cold]
    pub(super) fn role_of_quote(&mut self, text: &[u8], width: usize) -> Result<Role, Fault> {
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
                Ok(Role::Ends)
            };
        };
        if self.structure_goes_on(text, after) && !opens_tag(text, after, string.pairing, before) {
            let is_unclear = string.pairing.is_open() || own_closer_follows(text, at, string.quote);
            return if is_unclear {
                Err(unclear())
            } else {
                Ok(Role::Ends)
            };
        }

        let open = match string.pairing.open {
            Some(start) if closes_quotation(text, start, at, after, string.start) => None,
            Some(_) => return Err(unclear()),
            None if stands_alone(
                text,
                string.pairing.last.max(string.start),
                at,
                next,
                string.quote,
            ) =>
            {
                None
            }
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
        Ok(Role::Text)
    }

    /// Whether the text from `at` on reads as what follows a string in the current container.
    fn structure_goes_on(&self, text: &[u8], at: usize) -> bool {
        let container = self.cursor.container;
        let text = window(text, at, LOOK_AHEAD);
        if comment_end(text, at).is_some() {
            return false; // as in href="//example.org"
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
    let word = &text[at..bare_key_end(text, at)];
    Quote::at(text, at).is_some()
        || b"{[+-.0123456789".contains(&punctuation(text, at).0)
        || ["true", "false", "null", "none"]
            .iter()
            .any(|literal| word.eq_ignore_ascii_case(literal.as_bytes()))
}

fn opens_quotation(before: Option<char>, next: char, next_is_quote: bool) -> bool {
    let after_word =
        before.is_some_and(|before| before.is_ascii_alphanumeric() || ".!?)]}%".contains(before));
    let is_empty_attribute = before == Some('=');
    !after_word && !next.is_whitespace() && next != '+' && (!next_is_quote || is_empty_attribute)
}

fn closes_quotation(
    text: &[u8],
    start: usize,
    at: usize,
    after: usize,
    string_start: usize,
) -> bool {
    let (before, next) = (text[at - 1], punctuation(text, after).0);
    let opener_starts_member = {
        let lead_in =
            text[string_start..start].trim_end_with(|character| "\"'“”‘’ \t".contains(character));
        lead_in.is_empty()
            || b",{\n".contains(&lead_in[lead_in.len() - 1])
            || lead_in.ends_with_str("，")
    };
    let is_key = opener_starts_member && punctuation(text, skip_space(text, after)).0 == b':';
    let shaped_like_opener = is_space(before)
        || next.is_ascii_alphanumeric()
        || (b",:([{+".contains(&before) && next > 0x7f);
    let is_conjunction = CONJUNCTIONS
        .iter()
        .any(|word| word.as_bytes() == &text[start..at]);
    !is_key && !shaped_like_opener && !is_conjunction
}

/// A quote that needs no partner: inches, a plural's possessive, or the end of a quotation that opened with `„` or `“`.
fn stands_alone(text: &[u8], from: usize, at: usize, next: char, quote: Quote) -> bool {
    let since = &text[from..at];
    if next.is_ascii_alphanumeric() && next != 'x' || next == ':' {
        return false;
    }
    match since.last() {
        Some(b'0'..=b'9') => true,
        Some(b's') if quote.is_single() => next == ' ',
        Some(last) if quote == Quote::Straight && !is_space(*last) => {
            matches!(
                since
                    .chars()
                    .rev()
                    .find(|character| "„“”".contains(*character)),
                Some('„' | '“')
            )
        }
        _ => false,
    }
}
