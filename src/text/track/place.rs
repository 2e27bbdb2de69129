//! What a bracket's place in the text says about it. Every rule here sees at most [`REACH`] bytes each way.

use std::ops::Range;

use bstr::ByteSlice;

use super::markup::{fence_at, tag_at};
use crate::json::scalar_end;
use crate::text::chars::{
    bare_key_end, char_at, is_blank, punctuation, skip_blank, starts_with_ellipsis, window,
};
use crate::text::gap::{Gap, comment_end};
use crate::text::mend::{Quote, key_follows};

pub(super) const REACH: usize = 200;

/// A label with one of these introduces an answer.
const ANSWER_WORDS: &[&str] = &["answer", "array", "json", "output", "result", "response"];
/// A label with one of these introduces citations.
const CITATION_WORDS: &[&str] = &[
    "source",
    "reference",
    "citation",
    "cite",
    "see",
    "ref",
    "note",
];

/// What a candidate counts for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::text) enum Standing {
    /// A citation, an index, a literal in a program: never the answer and never a rival.
    Incidental,
    /// Perhaps part of something else: never the answer, but a rival to a different value.
    Doubtful,
    Real,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Opening {
    Value,
    /// Brackets around at most a few numbers or literals, which end before this offset: `[1]`, `{}`, `[0, 1)`.
    Slight(usize),
    Prose,
}

/// What the bracket at `at` opens, judged by its first token.
#[inline]
pub(super) fn opening(text: &[u8], at: usize) -> Opening {
    let text = window(text, at, REACH);
    let (mut first, mut in_object) = (at, false);
    while let (opener @ (b'{' | b'['), width) = punctuation(text, first) {
        (first, in_object) = (Gap::at(text, first + width).end, opener == b'{');
    }
    if first == text.len()
        || Quote::at(text, first).is_some()
        || (in_object && key_follows(text, first))
    {
        return Opening::Value;
    }
    let word = &text[first..bare_key_end(text, first)];
    let starts_value = match punctuation(text, first).0 {
        b'}' | b']' => true,
        _ if in_object => false,
        b'+' | b'-' | b'.' => text[first + 1..].iter().take(2).any(u8::is_ascii_digit),
        byte => {
            byte.is_ascii_digit()
                || ["true", "false", "null", "none", "nan"]
                    .iter()
                    .any(|name| word.eq_ignore_ascii_case(name.as_bytes()))
        }
    };
    if !starts_value {
        // At the end of the text, `{name` may be a value that was cut off.
        return if in_object && first + word.len() == text.len() {
            Opening::Value
        } else {
            Opening::Prose
        };
    }
    let openers = text[at..first]
        .iter()
        .filter(|byte| b"{[".contains(byte))
        .count();
    let is_not_slight = |&at: &usize| {
        b"]})({[\n".contains(&text[at])
            || Quote::at(text, at).is_some()
            || comment_end(text, at).is_some()
    };
    match (first..text.len()).find(is_not_slight) {
        Some(close)
            if text
                .get(close..close + openers)
                .is_some_and(|run| run.iter().all(|byte| b"]})".contains(byte))) =>
        {
            Opening::Slight(close + openers.max(1))
        }
        _ => Opening::Value,
    }
}

/// The text on a candidate's line.
pub(super) struct Place<'a> {
    text: &'a [u8],
    start: usize,
    line_start: usize,
    /// What stands before the candidate on its line, after any markup, trimmed.
    before: &'a [u8],
}

impl<'a> Place<'a> {
    /// `markup_end` is where the last fence marker or known tag ended.
    pub fn of(text: &'a [u8], start: usize, markup_end: usize) -> Self {
        let from = start.saturating_sub(REACH);
        let line_start = text[from..start]
            .rfind_byteset(b"\n\r")
            .map_or(from, |length| from + length + 1);
        Self {
            text,
            start,
            line_start,
            before: text[line_start.max(markup_end)..start].trim_with(is_blank),
        }
    }

    /// The most that a candidate can be, given what stands before it.
    pub fn at_most(&self) -> Standing {
        let (is_array, last) = (
            self.text[self.start] == b'[',
            self.before.last().copied().unwrap_or(b'\n'),
        );
        let attached = !self.before.is_empty() && self.text[self.start - 1] == last;
        let last_word = self
            .before
            .rsplit(|&byte| byte == b' ')
            .next()
            .unwrap_or_default();
        let is_index =
            is_array && attached && (last.is_ascii_alphanumeric() || b"_)".contains(&last));
        let is_style =
            !is_array && matches!(last_word, [b'.' | b'#', b'a'..=b'z', .., b'a'..=b'z']);
        let is_argument = matches!(last_word, [.., name, b'('] if name.is_ascii_alphanumeric());
        if is_index || is_style {
            Standing::Incidental
        } else if is_argument || last == b'=' || self.before == b"return" || self.is_field(is_array)
        {
            Standing::Doubtful
        } else {
            Standing::Real
        }
    }

    /// Whether it is one field of a record in Markdown, YAML or XML.
    fn is_field(&self, is_array: bool) -> bool {
        if is_array && self.before.ends_with(b">") && self.before.contains(&b'<') {
            return true;
        }
        let Some(label) = self.label().filter(|label| !mentions(label, ANSWER_WORDS)) else {
            return false;
        };
        let is_short = |name: &[u8]| name.fields_with(char::is_whitespace).count() <= 4;
        let is_field_line = |line: &[u8]| {
            line.split_once_str(":")
                .is_some_and(|(name, value)| is_short(name) && value.len() > 1)
        };
        let above = self.text[self.line_start.saturating_sub(REACH)..self.line_start]
            .lines()
            .next_back();
        let below = window(self.text, self.start, REACH)[self.start..]
            .lines()
            .nth(1);
        let is_bullet = label.starts_with(b"- ") || label.starts_with(b"* ");
        is_bullet
            || (is_array && is_short(label) && above.into_iter().chain(below).any(is_field_line))
    }

    /// The words before a colon that introduces the candidate.
    fn label(&self) -> Option<&'a [u8]> {
        let before = self
            .before
            .trim_end_with(|character| "*` ".contains(character));
        before
            .strip_suffix(b":")
            .or(before.strip_suffix("：".as_bytes()))
    }

    /// Whether it comes straight after `the answer is` or `JSON:`.
    fn is_announced(&self) -> bool {
        let subject = self
            .before
            .strip_suffix(b" is")
            .or(self.before.strip_suffix(b" is:"))
            .or(self.label());
        subject
            .and_then(|subject| subject.rsplit(|&byte| byte == b' ').next())
            .is_some_and(|word| mentions(word, ANSWER_WORDS))
    }

    /// The standing of brackets that could as well be a citation, a check box or an interval.
    pub fn of_slight(&self, end: usize) -> Standing {
        let inside = &self.text[self.start..end];
        let is_one_number = inside.iter().any(u8::is_ascii_digit) && !inside.contains(&b',');
        let above = self.text[self.start.saturating_sub(REACH)..self.start].trim_end_with(is_blank);
        match self.label() {
            _ if inside.contains(&b',')
                && self.is_announced()
                && self.text.get(end) == Some(&b'.')
                && ends_line(self.text, end + 1) =>
            {
                self.at_most()
            }
            _ if !ends_line(self.text, end) => Standing::Incidental,
            Some(label) if mentions(label, ANSWER_WORDS) => self.at_most(),
            Some(label) if mentions(label, CITATION_WORDS) || self.at_most() < Standing::Real => {
                Standing::Incidental
            }
            Some(_) if is_one_number => Standing::Doubtful,
            Some(_) => Standing::Real,
            None if !self.before.is_empty() => Standing::Incidental,
            None if above
                .lines()
                .next_back()
                .is_some_and(|line| line.len() < 16 && mentions(line, CITATION_WORDS)) =>
            {
                Standing::Incidental
            }
            // Alone under a finished sentence, `[1]` is a footnote mark.
            None if is_one_number && above.ends_with(b".") => Standing::Doubtful,
            None => Standing::Real,
        }
    }

    /// Whether a bracket that opens no JSON still has the place of a value: a list alone on its lines.
    pub fn is_bare_list(&self) -> bool {
        let line = window(self.text, self.start, REACH)[self.start..]
            .lines()
            .next()
            .unwrap_or_default()
            .trim_ascii();
        self.before.is_empty()
            && (line.len() == 1 || (line.contains(&b',') && matches!(line, [.., b']' | b'}'])))
    }

    /// Whether a key or an element stands before the candidate, so that it is inside a value whose start is lost.
    pub fn follows_a_member(&self) -> bool {
        let above = self.text[self.start.saturating_sub(REACH)..self.start].trim_ascii_end();
        let Some(key) = above.strip_suffix(b"\":").or(above.strip_suffix(b"':")) else {
            return above.ends_with(b"\",") && self.before.is_empty();
        };
        key.rfind_byteset(b"\"'").is_none_or(|open| {
            let lead_in =
                key[..open].trim_end_with(|character| character == ' ' || character == '\t');
            lead_in.last().is_none_or(|last| b",{\n".contains(last))
        })
    }

    /// Whether the candidate continues a list, as it would inside brackets that are not JSON.
    pub fn continues_a_list(&self) -> bool {
        let above = self.text[self.start.saturating_sub(REACH)..self.start].trim_ascii_end();
        matches!(above.last(), Some(b',' | b'[' | b'{'))
            || (self.label().is_some() && self.before.len() < 40)
    }
}

fn mentions(label: &[u8], words: &[&str]) -> bool {
    label.split(|byte| !byte.is_ascii_alphabetic()).any(|word| {
        let singular = word.strip_suffix(b"s").unwrap_or(word);
        words
            .iter()
            .any(|known| singular.eq_ignore_ascii_case(known.as_bytes()))
    })
}

/// Whether nothing but markup or a comment follows on the line.
fn ends_line(text: &[u8], end: usize) -> bool {
    let text = window(text, end, REACH);
    let next = skip_blank(text, end);
    next == text.len()
        || text[end..next].find_byteset(b"\n\r").is_some()
        || fence_at(text, next).is_some()
        || tag_at(text, next).is_some()
        || comment_end(text, next).is_some()
        || text[next] == text[end - 1]
}

/// What comes straight after a complete value.
pub(super) enum Sequel {
    /// Nothing that belongs to it, but for these surplus closers.
    Unrelated { surplus: Range<usize> },
    /// A program goes on with it: `["a"].join()`, or a link's address follows.
    Code,
    /// More members, or a closer of another kind, at this offset: it closed too early or is inside something larger.
    Members(usize),
}

#[inline]
pub(super) fn sequel(text: &[u8], Range { start, end }: Range<usize>) -> Sequel {
    let text = window(text, end, REACH);
    if let Some(at) = later_string_end(text, start, end) {
        return Sequel::Members(at);
    }
    if matches!(text[end..], [b'.', b'a'..=b'z', ..] | [b'(', ..]) {
        return Sequel::Code;
    }
    let first = skip_blank(text, end);
    let (mut surplus, mut next) = (first..first, first);
    while text.get(next) == Some(&text[end - 1]) && text[next].is_ascii() {
        surplus.end = next + 1;
        next = skip_blank(text, next + 1);
    }
    let goes_on = match punctuation(text, next) {
        (b'}' | b']', _) => true,
        (b',', width) => {
            let member = Gap::at(text, next + width).end;
            let is_element =
                |end| matches!(punctuation(text, skip_blank(text, end)).0, 0 | b',' | b']');
            b"{[\"".contains(&punctuation(text, member).0)
                || starts_with_ellipsis(&text[member..])
                || key_follows(text, member)
                || scalar_end(text, member).is_some_and(is_element)
        }
        // After a blank line, `"name": ...` starts an explanation of the fields.
        (b'"' | b'\'', _) => {
            text[end..next]
                .iter()
                .filter(|&&byte| byte == b'\n')
                .count()
                < 2
                && key_follows(text, next)
        }
        _ => false,
    };
    if goes_on {
        Sequel::Members(next)
    } else {
        Sequel::Unrelated { surplus }
    }
}

/// In `["5" ] wide"]` the value only seems to end early: its last string may run on to the quote that this finds.
#[inline]
fn later_string_end(text: &[u8], start: usize, end: usize) -> Option<usize> {
    let last = *text[start..end]
        .iter()
        .rev()
        .find(|byte| !matches!(byte, b'}' | b']' | b' ' | 0x80..))?;
    if !matches!(last, b'"' | b'\'') || text[..start].last() == Some(&last) {
        return None;
    }
    let at = end + memchr::memchr(last, &text[end..])?;
    let ends_word = !b" \t\r\n(*`".contains(&text[at - 1])
        && !char_at(text, at + 1).is_some_and(char::is_alphanumeric);
    (ends_word || matches!(punctuation(text, at + 1).0, b',' | b'}' | b']')).then_some(at)
}
