//! The walk outside values: prose, fences and reasoning.

use bstr::ByteSlice;
use memchr::memchr;

use super::markup::{Block, FenceMarker, Holds, Tag, closer_lead, fence_at, tag_at};
use super::place::REACH;
use super::{Fence, Found, Mode, Standing, Tracker, Walk};
use crate::fix::FixKind;
use crate::json::find_any;
use crate::reason::Reason;
use crate::text::chars::{punctuation, window};
use crate::text::gap::Gap;

/// Brackets in prose are followed this deep.
const MAX_ASIDES: usize = 32;
/// Each restart may read the rest of the text again, so only a few keep the time linear.
const MAX_RESTARTS: u8 = 8;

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
            self.tag(text, at, tag, end);
        } else if self
            .walk
            .fence
            .is_none_or(|fence| fence.holds == Holds::Data || fence.content == at)
        {
            match punctuation(text, at).0 {
                b'{' | b'[' => self.opener(text, at),
                closer @ (b'}' | b']') => self.stray_closer(text, at, closer),
                _ => {}
            }
        }
        true
    }

    #[inline]
    fn fence(&mut self, text: &[u8], at: usize, marker: FenceMarker) {
        self.walk.at = marker.end;
        let open = self.walk.fence;
        let starts_line = || {
            text[at.saturating_sub(16)..at]
                .trim_end_with(|blank| blank == ' ')
                .last()
                .is_none_or(|&last| last == b'\n' || last > 0x7f)
        };
        let is_text = match open {
            Some(fence) if fence.marker != text[at] && fence.holds != Holds::Data => true,
            Some(fence) if fence.holds != Holds::Data => {
                !starts_line() && !matches!(text.get(marker.end), None | Some(b'\n' | b'\r'))
            }
            _ => text[at] == b'~' && !starts_line(),
        };
        if is_text {
            return;
        }
        self.mark(FixKind::Fence, at..marker.end);
        (self.walk.markup_end, self.walk.prose_start) = (marker.end, marker.end);
        self.walk.fence = None;
        if open.is_none() || marker.labelled {
            self.walk.fence = Some(Fence {
                marker: text[at],
                holds: marker.holds,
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
        if let Some(fence) = self
            .walk
            .fence
            .as_mut()
            .filter(|fence| fence.holds != Holds::Reasoning)
        {
            fence.content = Gap::at(window(text, self.walk.at, REACH), self.walk.at).end;
        }
    }

    fn tag(&mut self, text: &[u8], at: usize, tag: Tag, end: usize) {
        let in_code = self
            .walk
            .fence
            .is_some_and(|fence| fence.holds != Holds::Data);
        let is_quoted =
            at > 0 && b"`\"'".contains(&text[at - 1]) && text.get(end) == Some(&text[at - 1]);

        self.walk.at = end;
        match tag {
            _ if is_quoted => {}
            Tag::ClosesReasoning(_) => self.all_was_reasoning(end),
            _ if in_code => {}
            Tag::OpensReasoning(block) => self.walk.mode = Mode::Reasoning { block, start: at },
            Tag::Wrapper => {
                self.mark(FixKind::Tag, at..end);
                self.walk.markup_end = end;
            }
        }
    }

    /// A closing tag with no opener: the chat template opened the block.
    fn all_was_reasoning(&mut self, end: usize) {
        let restarts = self.walk.restarts + 1;
        if restarts > MAX_RESTARTS {
            self.walk.at = end;
            return self.fail(Reason::Ambiguous.at(
                end,
                "the reply has more than 8 closing tags of reasoning that never opened",
            ));
        }
        self.found = Found::default();
        self.mark(FixKind::Reasoning, 0..end);
        self.walk = Walk {
            at: end,
            mode: Mode::Prose,
            markup_end: end,
            prose_start: end,
            reasoning_bytes: end,
            restarts,
            ..Walk::default()
        };
    }

    pub(super) fn reasoning(
        &mut self,
        text: &[u8],
        horizon: usize,
        block: Block,
        start: usize,
        ended: bool,
    ) -> bool {
        while let Some(at) = self.next_byte(text, horizon, closer_lead(block)) {
            if let Some((Tag::ClosesReasoning(closed), end)) = tag_at(window(text, at, REACH), at)
                && closed == block
            {
                self.mark(FixKind::Reasoning, start..end);
                self.walk.reasoning_bytes += end - start;
                (self.walk.at, self.walk.markup_end, self.walk.prose_start) = (end, end, end);
                self.walk.mode = Mode::Prose;
                return true;
            }
        }
        if ended {
            self.found.fault = Some(Reason::CutOff.at(start, "the reasoning block never closes"));
        }
        false
    }

    /// Where a broken value ends is unknown, so a closing tag counts only at the start of a line, where no JSON
    /// string can put it.
    pub(super) fn after_fault(&mut self, text: &[u8], horizon: usize) -> bool {
        while let Some(at) = self.next_byte(text, horizon, b'\n') {
            if let Some((Tag::ClosesReasoning(_), end)) = tag_at(window(text, at, REACH), at + 1) {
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

    pub(super) fn open_aside(&mut self, opener: u8) {
        if self.walk.asides.len() < MAX_ASIDES {
            self.walk
                .asides
                .push((opener + 2, self.found.candidates.len()));
        }
    }

    fn stray_closer(&mut self, text: &[u8], at: usize, closer: u8) {
        if let Some(depth) = self.walk.asides.iter().rposition(|aside| aside.0 == closer) {
            // What stood between these brackets was a part of something that is not JSON.
            for inside in self
                .found
                .candidates
                .iter_mut()
                .skip(self.walk.asides[depth].1)
            {
                inside.standing = inside.standing.min(Standing::Doubtful);
            }
            return self.walk.asides.truncate(depth);
        }
        let before = text[self.walk.prose_start.max(at.saturating_sub(REACH))..at].trim_ascii_end();
        if matches!(before, [.., b'"' | b'\''])
            || before.contains_str("\":")
            || before.contains_str("':")
        {
            self.fail(Reason::Malformed.at(at, "this closes a value whose start is missing"));
        }
    }
}
