//! The walk outside values: prose, fences, tags and reasoning.

use std::ops::Range;

use bstr::ByteSlice;
use memchr::memchr;

use super::bracket::{Opening, REACH, opening};
use super::surroundings::{Fence, Setting};
use super::{Enclosure, EnclosureEnd, Mode, Tracker, Walk};
use crate::fix::FixKind;
use crate::json::find_any;
use crate::reason::Reason;
use crate::text::chars::{punctuation, skip_blank, window};
use crate::text::fence::{FenceMarker, Holds, fence_at};
use crate::text::found::{Found, Role};
use crate::text::gap::Gap;
use crate::text::markup::{Closer, Tag, reasoning_phrase, tag_at};
use crate::text::vocabulary::{Phrases, mentions};

/// Brackets and tags in prose are followed this deep. The outermost, which most likely never close, are forgotten.
const MAX_ENCLOSURES: usize = 32;
/// Each restart may read the rest of the text again, so only a few keep the time linear.
const MAX_RESTARTS: u8 = 8;
/// A fence that is indented further does not start its line.
const MAX_INDENT: usize = 16;
/// Inside a fence, only a tag with one of these is taken for markup.
const UNMISTAKABLE_TAGS: &Phrases = &Phrases::new(&["think", "thinking", "final"]);

impl Tracker {
    /// Goes to the next bracket or piece of markup before `horizon`, and acts on it.
    #[inline]
    pub(super) fn prose(&mut self, text: &[u8], horizon: usize) -> bool {
        if self.walk.at >= horizon {
            return false;
        }
        // The last two start the full-width brackets and `◁think▷`.
        let at = find_any(&text[..horizon], self.walk.at, *b"{[}]`~<\xef\xe2");
        self.walk.at = at;
        if at == horizon {
            return false;
        }
        self.walk.at += 1;
        let near = window(text, at, REACH);
        if let Some(marker) = fence_at(near, at) {
            self.fence(text, at, marker);
        } else if let Some((tag, end)) = tag_at(near, at) {
            self.tag(text, at..end, tag);
        } else if !text[..at].ends_with(b"\\") {
            // LaTeX's `\[` and `\{` are no brackets.
            match punctuation(text, at).0 {
                b'{' | b'[' => self.opener(text, at),
                closer @ (b'}' | b']') if !self.in_code() => self.stray_closer(text, at, closer),
                _ => {}
            }
        }
        true
    }

    pub(super) fn in_code(&self) -> bool {
        self.walk
            .setting
            .fence
            .is_some_and(|fence| fence.holds != Holds::Data)
    }

    #[inline]
    fn fence(&mut self, text: &[u8], at: usize, marker: FenceMarker) {
        self.walk.at = marker.end;
        let open = self.walk.setting.fence;
        let starts_line = || {
            let before =
                text[at.saturating_sub(MAX_INDENT)..at].trim_end_with(|blank| blank == ' ');
            before
                .last()
                .is_none_or(|&last| last == b'\n' || !last.is_ascii())
        };
        let is_text = match open {
            Some(fence) if fence.holds != Holds::Data => {
                let ends_line = matches!(text.get(marker.end), None | Some(b'\n' | b'\r'));
                fence.marker != text[at] || !(ends_line || starts_line())
            }
            _ => text[at] == b'~' && !starts_line(),
        };
        if is_text {
            return;
        }
        self.pass_markup(FixKind::Fence, at..marker.end);
        self.walk.setting.fence = None;
        if open.is_none() || marker.labelled {
            self.walk.setting.fence = Some(Fence {
                start: at,
                marker: text[at],
                holds: marker.holds,
                labelled: marker.labelled,
                content: usize::MAX,
            });
            self.expect_content(text);
            if marker.holds == Holds::Data {
                self.walk.mode = Mode::Start;
            }
        }
    }

    /// Notes that the next token in the open fence is its own content.
    #[inline]
    pub(super) fn expect_content(&mut self, text: &[u8]) {
        let at = self.walk.at;
        if let Some(fence) = &mut self.walk.setting.fence
            && fence.holds != Holds::NoAnswer
        {
            fence.content = Gap::at(window(text, at, REACH), at).end;
        }
    }

    fn tag(&mut self, text: &[u8], span: Range<usize>, tag: Tag) {
        let Range { start, end } = span;
        let is_quoted = matches!(text[..start].last(), Some(quote @ (b'`' | b'"' | b'\'')) if text.get(end) == Some(quote));
        let in_fence = self.walk.setting.fence.is_some();
        self.walk.at = end;
        match tag {
            _ if is_quoted => {}
            // Reasoning may leave a fence open, but in a fence `</reason>` is more likely XML.
            Tag::ClosesReasoning(_) if in_fence && !mentions(&text[span], UNMISTAKABLE_TAGS) => {}
            Tag::ClosesReasoning(_) if self.walk.setting.is_outside_reply => {}
            Tag::ClosesReasoning(_) => self.all_was_reasoning(end),
            _ if self.in_code() => {}
            Tag::OpensReasoning(closer) => self.walk.mode = Mode::Reasoning { closer, start },
            Tag::OpensWrapper => {
                self.pass_markup(FixKind::Tag, start..end);
                self.walk.setting.wrapper_start = end;
                self.walk.mode = Mode::Start;
                self.expect_content(text);
            }
            Tag::ClosesWrapper => self.pass_markup(FixKind::Tag, start..end),
            Tag::EndsTurn | Tag::LeavesReply => {
                self.pass_markup(FixKind::Tag, start..end);
                self.walk.setting.is_outside_reply = true;
            }
            Tag::Opens(name) => self.open_enclosure(EnclosureEnd::Tag(name)),
            Tag::Closes(name) => {
                if !self.close_enclosure(EnclosureEnd::Tag(name)) {
                    self.pass_markup(FixKind::Tag, start..end);
                }
            }
            Tag::UnknownToken => {
                let near = window(text, end, REACH);
                let next = skip_blank(near, end);
                if next == near.len() || tag_at(near, next).is_some_and(|(tag, _)| tag.is_closing())
                {
                    self.pass_markup(FixKind::Tag, start..end);
                } else {
                    self.fail(Reason::Ambiguous.at(
                        start,
                        "this special token is not known, and may mark a draft or a call",
                    ));
                }
            }
        }
    }

    /// Opens reasoning if the reply starts with the plain words for that.
    #[inline]
    pub(super) fn open_reasoning_phrase(&mut self, text: &[u8]) -> bool {
        let start = self.walk.at;
        if self.walk.setting.prose_start == 0
            && text[start].is_ascii_alphabetic()
            && let Some(closer) = reasoning_phrase(text, start)
        {
            self.walk.mode = Mode::Reasoning { closer, start };
            return true;
        }
        false
    }

    /// A closing tag with no opener: the chat template opened the block.
    fn all_was_reasoning(&mut self, end: usize) {
        let restarts = self.walk.restarts + 1;
        if restarts > MAX_RESTARTS {
            self.walk.at = end;
            let detail = "the reply has more than 8 closing tags of reasoning that never opened";
            return self.fail(Reason::Ambiguous.at(end, detail));
        }
        self.found = Found::default();
        self.walk = Walk {
            restarts,
            ..Walk::default()
        };
        self.pass_reasoning(0..end);
    }

    fn pass_reasoning(&mut self, span: Range<usize>) {
        self.walk.reasoning_bytes += span.len();
        self.walk.setting = Setting {
            reply_start: span.end,
            wrapper_start: span.end,
            ..self.walk.setting
        };
        self.walk.mode = Mode::Start;
        self.pass_markup(FixKind::Reasoning, span);
    }

    pub(super) fn reasoning(
        &mut self,
        text: &[u8],
        horizon: usize,
        closer: Closer,
        start: usize,
        ended: bool,
    ) -> bool {
        while let Some(at) = self.next_byte(text, horizon, closer.first_byte()) {
            let Some(end) = closer.end(window(text, at, REACH), at) else {
                continue;
            };
            self.pass_reasoning(start..end);
            // Drafts come before the answer. A value in reasoning that comes after it may be a correction.
            if self.found.has_answer
                && let Some(value) = (start..at).find(|&at| opening(text, at) != Opening::Prose)
            {
                self.fail(Reason::Ambiguous.at(value, "reasoning after the value holds another"));
            }
            return true;
        }
        if !ended {
            return false;
        }
        // Only some models mean "Here is my thought process" as a marker. The others go on in prose.
        if text[start..].starts_with(b"Here") {
            (self.walk.at, self.walk.mode) = (start, Mode::Prose);
            return true;
        }
        self.found.fault = Some(Reason::CutOff.at(start, "the reasoning block never closes"));
        false
    }

    /// Where a broken value ends is unknown, so a closing tag counts only at the start of a line.
    pub(super) fn after_fault(&mut self, text: &[u8], horizon: usize) -> bool {
        while let Some(at) = self.next_byte(text, horizon, b'\n') {
            if let Some((Tag::ClosesReasoning(_), end)) = tag_at(window(text, at, REACH), at + 1)
                && !self.walk.setting.is_outside_reply
            {
                self.all_was_reasoning(end);
                return true;
            }
        }
        false
    }

    fn next_byte(&mut self, text: &[u8], horizon: usize, byte: u8) -> Option<usize> {
        let found =
            memchr(byte, text.get(self.walk.at..horizon)?).map(|length| self.walk.at + length);
        self.walk.at = found.map_or(horizon, |at| at + 1);
        found
    }

    pub(super) fn open_enclosure(&mut self, closer: EnclosureEnd) {
        if self.walk.enclosures.len() == MAX_ENCLOSURES {
            self.walk.enclosures.remove(0);
        }
        self.walk.enclosures.push(Enclosure {
            closer,
            values_before: self.found.values.len(),
        });
    }

    /// Returns whether one was open. What stood inside it was a part of something that is not JSON.
    fn close_enclosure(&mut self, closer: EnclosureEnd) -> bool {
        let enclosures = &mut self.walk.enclosures;
        let Some(depth) = enclosures.iter().rposition(|open| open.closer == closer) else {
            return false;
        };
        for inside in self
            .found
            .values
            .iter_mut()
            .skip(enclosures[depth].values_before)
        {
            inside.role = inside.role.min(Role::Part);
        }
        enclosures.truncate(depth);
        true
    }

    fn stray_closer(&mut self, text: &[u8], at: usize, closer: u8) {
        if self.close_enclosure(EnclosureEnd::Bracket(closer)) {
            return;
        }
        let before =
            text[self.walk.setting.prose_start.max(at.saturating_sub(REACH))..at].trim_ascii_end();
        if matches!(before, [.., b'"' | b'\''])
            || before.contains_str("\":")
            || before.contains_str("':")
        {
            self.fail(Reason::Malformed.at(at, "this closes a value whose start is missing"));
        }
    }
}
