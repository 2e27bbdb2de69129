//! A guess at the text that the tracker has not yet decided on. A copy of the walk makes it, so no verdict rests on it.

use super::bracket::{Opening, REACH, opening};
use super::surroundings::Surroundings;
use super::{MARGIN, Mode, Tracker, place};
use crate::finish::Finish;
use crate::json::Scan;
use crate::text::answer::Answer;
use crate::text::chars::{punctuation, window};
use crate::text::choose::SHORT_PROSE;
use crate::text::found::{Role, Value};
use crate::text::mend::{Mender, Stop, is_escaped_json};
use crate::text::rules::Rules;

/// A glance reads no more than this, which keeps its cost flat.
const SIGHT: usize = 2 * MARGIN;
/// After more prose than this, a value in a sentence is more often quoted in an explanation than offered as the answer.
const LEAD_IN: usize = 100;

pub(in crate::text) struct Glance<'a> {
    text: &'a [u8],
    /// The values that the tracker has passed, unless they have since turned out to be reasoning.
    passed: &'a [Value],
    ahead: Tracker,
}

/// An object or array whose place lets it be the answer, as far as that shows.
#[derive(Clone, Copy)]
pub(in crate::text) struct Candidate {
    pub start: usize,
    pub role: Role,
    /// Whether so much prose precedes it that it may be a draft, in reasoning that the chat template opened.
    pub may_be_draft: bool,
}

impl Tracker {
    /// Call it after [`advance`](Self::advance).
    pub(in crate::text) fn glance<'a>(&'a self, text: &'a [u8], rules: Rules<'_>) -> Glance<'a> {
        let mut ahead = Self {
            walk: self.walk.clone(),
            ..Self::default()
        };
        (ahead.found.has_answer, ahead.found.fault) = (self.found.has_answer, self.found.fault);
        while ahead.guess(text, self.mender.as_deref(), rules) {}
        let has_restarted = ahead.walk.restarts > self.walk.restarts;
        Glance {
            text,
            passed: if has_restarted {
                &[]
            } else {
                &self.found.values
            },
            ahead,
        }
    }

    /// Like [`step`](Self::step) at the end of the text, but it stays in a value or in reasoning that is open.
    fn guess(&mut self, text: &[u8], mender: Option<&Mender>, rules: Rules<'_>) -> bool {
        let start = match &mut self.walk.mode {
            Mode::Strict { start, scanner } => {
                let start = *start;
                if let Scan::Complete(end) = scanner.advance(text, true, rules.max_depth) {
                    self.add(text, Answer::unmended(start..end));
                    return true;
                }
                start
            }
            Mode::Loose { start } => *start,
            _ if text.len() - self.walk.at > SIGHT => return false,
            &mut Mode::Reasoning { closer, start } => {
                return self.reasoning(text, text.len(), closer, start, false);
            }
            _ => return self.step(text, rules, Some(Finish::Unknown)) == Ok(true),
        };
        let mut fresh;
        let mender = match mender.filter(|mender| mender.start() == start) {
            Some(mender) => mender,
            None if text.len() - start > SIGHT => return false,
            None => {
                fresh = Mender::new(start, rules.max_depth);
                fresh.advance(text, rules.level);
                &fresh
            }
        };
        let read = start..mender.position();
        match mender.stop() {
            Some(Ok(Stop::Complete)) => self.add(text, Answer::unmended(read)),
            Some(Err(fault)) if !is_escaped_json(text, start) => {
                self.fail_in_value(text, read, fault);
            }
            _ => return false,
        }
        true
    }
}

impl Glance<'_> {
    /// The bytes outside reasoning.
    pub fn prose(&self) -> usize {
        let end = match self.ahead.walk.mode {
            Mode::Reasoning { start, .. } => start,
            _ => self.text.len(),
        };
        end - self.ahead.walk.reasoning_bytes
    }

    /// Whether an object or array has begun.
    pub fn has_value(&self) -> bool {
        self.open().is_some() || self.latest().is_some()
    }

    /// Where the latest object or array starts. A bracket that may yet be a citation is none.
    pub fn latest(&self) -> Option<usize> {
        let open = self.open().filter(|&start| self.is_no_citation(start));
        open.or(self.ahead.walk.broken).or_else(|| {
            let start = self.closed().next_back()?.answer.span.start;
            matches!(punctuation(self.text, start).0, b'{' | b'[').then_some(start)
        })
    }

    /// The first candidate from `from` on. Without a schema, which could dismiss them, no other value may precede it.
    pub fn candidate(&self, from: usize, has_schema: bool) -> Option<Candidate> {
        let (text, walk) = (self.text, &self.ahead.walk);
        // What a bracket or an unknown tag encloses becomes a part when that closes.
        if self.ahead.found.fault.is_some() || !walk.enclosures.is_empty() {
            return None;
        }
        let closed = self.closed().filter_map(|value| {
            let start = value.answer.span.start;
            (start >= from && opening(text, start) == Opening::Value).then_some((start, value.role))
        });
        let open = self
            .open()
            .filter(|&start| start >= from && self.is_no_citation(start));
        let open = open.map(|start| (start, place::role(&self.surroundings(start))));
        let first = self.closed().next().map(|value| value.answer.span.start);
        let reply_start = walk.setting.reply_start;
        closed.chain(open).find_map(|(start, role)| {
            let lead = start.saturating_sub(reply_start);
            let can_answer = (role == Role::Apart || (role == Role::InSentence && lead <= LEAD_IN))
                && (has_schema || first.is_none_or(|first| first == start))
                && !is_escaped_json(text, start);
            can_answer.then_some(Candidate {
                start,
                role,
                may_be_draft: lead > SHORT_PROSE && reply_start == 0,
            })
        })
    }

    fn closed(&self) -> impl DoubleEndedIterator<Item = &Value> {
        self.passed.iter().chain(&self.ahead.found.values)
    }

    fn open(&self) -> Option<usize> {
        match self.ahead.walk.mode {
            Mode::Strict { start, .. } | Mode::Loose { start } => Some(start),
            _ => None,
        }
    }

    /// Those of the open value at `start`, if nothing were to follow it.
    fn surroundings(&self, start: usize) -> Surroundings<'_> {
        let text = window(self.text, start, REACH);
        Surroundings::of(text, start..text.len(), self.ahead.setting())
    }

    /// Numbers look like a citation until they fill a fence, or are a list that starts the reply.
    fn is_no_citation(&self, start: usize) -> bool {
        match opening(self.text, start) {
            Opening::Value => true,
            Opening::CutShort => {
                let (place, begun) = (self.surroundings(start), &self.text[start..]);
                begun[0] == b'['
                    && ((place.opens_fence && begun.iter().any(u8::is_ascii_alphanumeric))
                        || (place.opens_wrapper && begun.contains(&b',')))
            }
            Opening::Numbers(_) | Opening::Prose => false,
        }
    }
}
