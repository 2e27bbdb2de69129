//! The text around a value, cut into the pieces that the rules of place look at.

use std::ops::Range;

use bstr::ByteSlice;

use super::bracket::{Opening, REACH, opening};
use crate::text::chars::{is_blank, skip_blank, window};
use crate::text::fence::{Holds, fence_at};
use crate::text::found::Label;
use crate::text::gap::comment_end;
use crate::text::label::{
    announces_answer, before_colon, is_name, last_sentence, plain, plain_end,
};
use crate::text::markup::{Tag, tag_at};
use crate::text::vocabulary::{LINKS, is_one_of, last_word};

/// A fence that is open.
#[derive(Clone, Copy)]
pub(super) struct Fence {
    pub start: usize,
    pub marker: u8,
    pub holds: Holds,
    pub labelled: bool,
    /// Where a value that is the fence's own content, and no part of a program, would start.
    pub content: usize,
}

/// What the walk knows of the text before a value.
#[derive(Clone, Copy, Default)]
pub(super) struct Setting {
    pub fence: Option<Fence>,
    /// The end of the last reasoning.
    pub reply_start: usize,
    /// The same, or the end of the last known opening tag if that is later.
    pub wrapper_start: usize,
    /// The end of the last markup or value.
    pub prose_start: usize,
    pub in_brackets: bool,
    pub in_unknown_tag: bool,
    pub is_outside_reply: bool,
}

/// Nothing in it is further than [`REACH`] from the value.
pub(super) struct Surroundings<'a> {
    text: &'a [u8],
    span: Range<usize>,
    pub setting: Setting,
    /// Whether the value is brackets around only numbers, or nothing.
    pub is_numbers: bool,
    pub opens_fence: bool,
    pub opens_wrapper: bool,
    /// Where [`lead`](Self::lead) starts.
    lead_start: usize,
    /// The prose before the value or its fence, trimmed.
    pub lead: &'a [u8],
    /// The last sentence of the lead without its colon, if it ends with one.
    pub label: Option<&'a [u8]>,
    /// The prose before it on its line, without emphasis.
    pub before: &'a [u8],
    /// The prose after it on its line, without emphasis and a closing full stop.
    pub after: &'a [u8],
    /// All that follows it, without emphasis.
    pub rest: &'a [u8],
}

impl<'a> Surroundings<'a> {
    pub fn of(text: &'a [u8], span: Range<usize>, setting: Setting) -> Self {
        let text = window(text, span.end, REACH);
        let fence = setting.fence.filter(|fence| fence.content == span.start);
        let lead_end = fence.map_or(span.start, |fence| fence.start);
        let lead_start = setting
            .reply_start
            .max(lead_end.saturating_sub(REACH))
            .min(lead_end);
        let lead = plain_end(&text[lead_start..lead_end]);

        let earliest = setting.prose_start.max(span.start.saturating_sub(REACH));
        let line_start = text[earliest..span.start]
            .iter()
            .rposition(|byte| matches!(byte, b'\n' | b'\r'))
            .map_or(earliest, |at| earliest + at + 1);
        let line = &text[line_start..span.start];
        let mut end = span.end;
        // Surplus closers, and emphasis that opened on this line, belong to the value.
        while text.get(end).is_some_and(|byte| {
            (*byte == text[span.end - 1] && b"]}".contains(byte))
                || (b"*_`".contains(byte) && line.contains(byte) && fence_at(text, end).is_none())
        }) {
            end += 1;
        }
        let is_quoted =
            matches!(line.trim_ascii(), [quote @ (b'\'' | b'"')] if text.get(end) == Some(quote));
        end += usize::from(is_quoted);
        let before = if is_quoted { &[] } else { plain(line) };

        let opens_wrapper = before.is_empty()
            && span.start - setting.wrapper_start <= REACH
            && plain(&text[setting.wrapper_start..line_start.max(setting.wrapper_start)])
                .is_empty();
        Self {
            text,
            is_numbers: matches!(opening(text, span.start), Opening::Numbers(_)),
            span,
            setting,
            opens_fence: fence.is_some(),
            opens_wrapper,
            lead_start,
            lead,
            label: before_colon(lead).map(|label| plain(last_sentence(label))),
            before,
            after: rest_of_line(text, end, before.is_empty()),
            rest: &text[end..],
        }
    }

    pub fn source(&self) -> &'a [u8] {
        &self.text[self.span.clone()]
    }

    pub fn previous_byte(&self) -> Option<u8> {
        self.text[..self.span.start].last().copied()
    }

    /// All that stands before the value on its line.
    pub fn line_before(&self) -> &'a [u8] {
        let before = &self.text[self.span.start.saturating_sub(REACH)..self.span.start];
        before.rsplit_str("\n").next().unwrap_or_default()
    }

    /// The words that lead up to the value in its own sentence.
    pub fn clause(&self) -> &'a [u8] {
        self.label.unwrap_or_else(|| last_sentence(self.before))
    }

    /// Whether no prose comes before [`clause`](Self::clause).
    pub fn is_first_sentence(&self) -> bool {
        let lead = plain(self.lead);
        self.lead_start == self.setting.reply_start && last_sentence(lead).len() == lead.len()
    }

    /// Whether markup or the end of the text comes next.
    pub fn is_before_markup(&self) -> bool {
        let rest = self
            .rest
            .strip_prefix(b".")
            .or_else(|| self.rest.strip_prefix(b";"))
            .unwrap_or(self.rest);
        let mut next = skip_blank(rest, 0);
        while next < rest.len()
            && rest[next] == self.text[self.span.end - 1]
            && b"]}".contains(&rest[next])
        {
            next = skip_blank(rest, next + 1);
        }
        next == rest.len() || is_markup(rest, next)
    }

    /// The line on which the lead ends.
    pub fn label_line(&self) -> &'a [u8] {
        self.lead.lines().next_back().unwrap_or_default()
    }

    /// The line before that, blank ones aside.
    pub fn line_above(&self) -> &'a [u8] {
        self.lead
            .lines()
            .rev()
            .skip(1)
            .find(|line| !line.trim_ascii().is_empty())
            .unwrap_or_default()
    }

    /// The line after the value. A blank line ends a record whose values have lines of their own.
    pub fn line_below(&self) -> &'a [u8] {
        let mut lines = self.rest.lines().skip(1);
        lines
            .find(|line| self.before.is_empty() || !line.trim_ascii().is_empty())
            .unwrap_or_default()
    }

    pub fn label_kind(&self) -> Label {
        let leads_to_value = self.label.is_some() || is_one_of(last_word(self.clause()), LINKS);
        if leads_to_value && announces_answer(self.clause()) {
            Label::Answer
        } else if self.label.is_some_and(is_name) {
            Label::Unknown
        } else {
            Label::None
        }
    }
}

fn is_markup(text: &[u8], at: usize) -> bool {
    fence_at(text, at).is_some()
        || tag_at(text, at).is_some_and(|(tag, _)| !matches!(tag, Tag::Opens(_)))
}

fn rest_of_line(text: &[u8], end: usize, starts_line: bool) -> &[u8] {
    if text.get(end) == Some(&b'\n') {
        return &[];
    }
    let line = text[end..].lines().next().unwrap_or_default();
    let stop = (end..end + line.len()).find(|&at| {
        matches!(text[at], b'<' | b'`' | b'~' | b'/' | b'#')
            && (is_markup(text, at) || comment_end(text, at).is_some())
    });
    let line = text[end..stop.unwrap_or(end + line.len())].trim_end_with(is_blank);
    let is_full_stop =
        matches!(line, b"." | b".**") || line == "。".as_bytes() || (line == b";" && starts_line);
    // Another object straight after it is a copy or a rival, not prose.
    if is_full_stop || line.trim_ascii_start().starts_with(b"{") {
        &[]
    } else {
        line
    }
}
