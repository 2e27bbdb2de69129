//! The walk at values: opening one, completing it strictly or through the mender, and recording it.

use std::ops::Range;

use super::bracket::{
    Following, Opening, REACH, following, follows_a_member, is_bare_list, is_latex_or_style,
    opening,
};
use super::surroundings::{Setting, Surroundings};
use super::{EnclosureEnd, Mode, Tracker, place};
use crate::finish::Finish;
use crate::fix::FixKind;
use crate::json::{Scanner, find_in_string, scalar_end, skip_space};
use crate::level::Level;
use crate::reason::Reason;
use crate::rejection::Fault;
use crate::text::answer::Answer;
use crate::text::chars::{punctuation, skip_blank, window};
use crate::text::fence::fence_at;
use crate::text::found::{Label, Role, Value};
use crate::text::gap::Gap;
use crate::text::literal;
use crate::text::markup::tag_at;
use crate::text::mend::{self, Mender, Stop, closer_of, cut_off};
use crate::text::rules::Rules;

/// A reply with more values than this is ambiguous, whatever they are.
const MAX_VALUES: usize = 1024;

impl Tracker {
    /// Takes a scalar that is all there is in the reply or in a fence. Returns false if that cannot be told yet.
    #[inline]
    pub(super) fn scalar(&mut self, text: &[u8], ending: Option<Finish>) -> bool {
        let start = self.walk.at;
        let end = match text[start] {
            b'"' | b'-' | b'0'..=b'9' | b't' | b'f' | b'n' => scalar_end(text, start),
            // A lone `None` is as likely a word of English as a null.
            b'T' | b'F' => {
                let letters = window(text, start, REACH)[start..]
                    .iter()
                    .take_while(|byte| byte.is_ascii_alphabetic());
                Some(start + letters.count())
                    .filter(|&end| literal::respell(&text[start..end]).is_some())
            }
            _ => None,
        };
        match end {
            Some(end) => match self.is_alone(text, end, ending) {
                None => return false,
                Some(false) => self.walk.mode = Mode::Prose,
                Some(true) => match mend::scalar(text, start..end) {
                    Ok(answer) => self.add(text, answer),
                    Err(fault) => self.fail(fault),
                },
            },
            None if text[start] == b'"' && ending.is_none() => return false,
            None if text[start] == b'"' && is_unfinished_string(text, start) => {
                self.fail(cut_off(text.len()))
            }
            None => self.walk.mode = Mode::Prose,
        }
        true
    }

    /// Whether only a closing fence, or only closing tags, follow the scalar that ends at `end`.
    fn is_alone(&self, text: &[u8], end: usize, ending: Option<Finish>) -> Option<bool> {
        let mut next = skip_blank(text, end);
        while let Some((_, end)) = tag_at(text, next).filter(|(tag, _)| tag.is_closing()) {
            next = skip_blank(text, end);
        }
        if ending.is_none() && next + REACH > text.len() {
            return None;
        }
        Some(match self.walk.setting.fence {
            Some(_) if next == text.len() => ending == Some(Finish::Stop),
            Some(_) => fence_at(window(text, next, REACH), next).is_some(),
            None => next == text.len(),
        })
    }

    /// Decides whether the bracket at `start` opens a value that matters.
    #[inline]
    pub(super) fn opener(&mut self, text: &[u8], start: usize) {
        let is_content = self
            .walk
            .setting
            .fence
            .is_some_and(|fence| fence.content == start);
        let in_code = self.in_code();
        if in_code && !is_content && !self.found.has_answer {
            return;
        }
        let opens_value = match opening(text, start) {
            Opening::Value | Opening::CutShort => is_content || !is_latex_or_style(text, start),
            Opening::Numbers(end) if !is_content && self.can_skip_numbers(text, start, end) => {
                self.walk.at = end;
                return;
            }
            Opening::Numbers(_) => true,
            Opening::Prose if in_code => return,
            // The mender will say what is wrong with it.
            Opening::Prose => is_bare_list(text, start) || (is_content && text[start] == b'{'),
        };
        if !opens_value {
            self.open_enclosure(EnclosureEnd::Bracket(closer_of(punctuation(text, start).0)));
        } else if start > 0 && !is_content && !in_code && follows_a_member(text, start) {
            self.fail(Reason::Malformed.at(start, "this is inside a value whose start is missing"));
        } else if text[start].is_ascii() {
            let scanner = self
                .first_scanner
                .take_if(|_| start == 0)
                .unwrap_or_else(|| Scanner::new(text, start));
            self.walk.mode = Mode::Strict { start, scanner };
        } else {
            self.walk.mode = Mode::Loose { start };
        }
    }

    /// Whether brackets of numbers are no rival to any answer.
    fn can_skip_numbers(&self, text: &[u8], start: usize, end: usize) -> bool {
        let source = &text[start..end];
        let is_interval = source.ends_with(b")");
        // `[1-3]`, `[2024-05-01 12:00]`, `[None found]`.
        let is_no_list = !source.contains(&b',') && mend::container(source, 0, REACH).is_err();
        match place::role(&Surroundings::of(text, start..end, self.setting())) {
            Role::Mark => true,
            Role::Literal => !self.found.has_answer || is_interval || is_no_list,
            Role::Part | Role::InSentence | Role::Apart => false,
        }
    }

    pub(super) fn setting(&self) -> Setting {
        let is_bracket = |closer| matches!(closer, EnclosureEnd::Bracket(_));
        let closers = || self.walk.enclosures.iter().map(|open| open.closer);
        Setting {
            in_brackets: closers().any(is_bracket),
            in_unknown_tag: !closers().all(is_bracket),
            ..self.walk.setting
        }
    }

    /// Reads a value that is not JSON as it stands. Fails only on a limit.
    pub(super) fn mend(
        &mut self,
        text: &[u8],
        start: usize,
        rules: Rules<'_>,
        finish: Finish,
    ) -> Result<(), Fault> {
        let mut mender = match self.mender.take() {
            Some(mender) if mender.start() == start => *mender,
            _ => Mender::new(start, rules.max_depth),
        };
        let stop = mender.run(text);
        let reached = mender.position();
        let outcome = match stop {
            Ok(Stop::Complete) => Ok(mender.into_answer(text)),
            Err(_) if mend::is_escaped_json(text, start) => {
                mend::decode_bare(text, start, rules.max_depth)
            }
            Ok(Stop::Unclosed)
                if rules.tool().is_none() && self.model_ended(text, reached, finish) =>
            {
                mender.closers_fit(text).and_then(|()| {
                    mender
                        .into_closed(text, FixKind::MissingCloser)
                        .ok_or_else(|| cut_off(reached))
                })
            }
            Ok(Stop::Unclosed) => salvage(text, mender, cut_off(reached), rules),
            Err(fault) => salvage(text, mender, fault, rules),
        };
        match outcome {
            Ok(answer) => self.add(text, answer),
            Err(fault) if fault.reason == Reason::TooDeep => return Err(fault),
            Err(fault) => self.fail_in_value(text, start..reached, fault),
        }
        Ok(())
    }

    /// A closing tag of reasoning in what the mender has `read` was inside a string, so the walk goes on after that.
    pub(super) fn fail_in_value(&mut self, text: &[u8], read: Range<usize>, fault: Fault) {
        self.walk.at = text[..read.end].trim_ascii_end().len().max(read.start);
        self.walk.broken = Some(read.start);
        self.fail(fault);
    }

    /// Whether it was the model that ended the value at `at`: it closed its fence, or the provider says that it stopped.
    fn model_ended(&self, text: &[u8], at: usize, finish: Finish) -> bool {
        match fence_at(text, Gap::at(text, at).end) {
            Some(marker) => {
                let closes_fence =
                    self.walk.setting.fence.is_some() || skip_blank(text, marker.end) == text.len();
                closes_fence
                    && !marker.labelled
                    && !matches!(finish, Finish::Length | Finish::StopSequence)
            }
            None => finish == Finish::Stop,
        }
    }

    /// Records a complete value with the role that its place gives it.
    #[inline]
    pub(super) fn add(&mut self, text: &[u8], answer: Answer) {
        let span = answer.span.clone();
        (self.walk.at, self.walk.mode) = (span.end, Mode::Prose);
        let mut value = Value {
            answer,
            role: Role::Apart,
            label: Label::None,
        };
        if !self.is_all_there_is(text, span.start, span.end) && !self.place(text, &mut value) {
            return;
        }
        if self.found.values.len() == MAX_VALUES {
            return self
                .fail(Reason::Ambiguous.at(span.start, "the reply holds more than 1,024 values"));
        }
        self.walk.setting.prose_start = self.walk.at;
        self.expect_content(text);
        self.found.has_answer |= value.role.can_answer();
        self.found.mended_bytes += value.answer.memory();
        self.found.values.push(value);
    }

    /// Whether the reply is only this value, bare or in a fence. Most are, and need no rules of place.
    #[inline]
    fn is_all_there_is(&self, text: &[u8], start: usize, end: usize) -> bool {
        let rest = &text[skip_space(window(text, end, REACH), end)..];
        match self.walk.setting.fence {
            Some(fence) => {
                fence.start == 0
                    && fence.content == start
                    && matches!(rest, b"```" | b"```\n")
                    && self.found.markup.len() == 1
            }
            None => rest.is_empty() && skip_space(text, 0) == start,
        }
    }

    /// Gives a value its role and label. Returns false if it is not to be recorded.
    fn place(&mut self, text: &[u8], value: &mut Value) -> bool {
        let (span, setting) = (value.answer.span.clone(), self.setting());
        let surroundings = Surroundings::of(text, span.clone(), setting);
        (value.role, value.label) = (place::role(&surroundings), surroundings.label_kind());
        let matters =
            value.role > Role::Literal || (value.role == Role::Literal && self.found.has_answer);
        // A value that is not recognised may be one that closed too early, unless something encloses it.
        let stands_free =
            matters && !setting.in_brackets && (value.role.can_answer() || !self.in_code());
        match following(text, span, setting.fence.is_some()) {
            Following::Members(at) if stands_free => {
                self.fail(Reason::Ambiguous.at(at, "more follows that belongs with the value"));
                return false;
            }
            Following::Omission(at) if stands_free => {
                self.fail(
                    Reason::Placeholder.at(at, "what follows the value stands for more data"),
                );
                return false;
            }
            Following::Members(_) | Following::Omission(_) => {
                value.role = value.role.min(Role::Part)
            }
            Following::Unrelated { surplus } => {
                if !surplus.is_empty() && !setting.in_brackets {
                    self.pass_markup(FixKind::SurplusCloser, surplus);
                }
            }
        }
        matters
    }
}

/// Closes a value that was cut off at its last whole member, if the level allows that.
fn salvage(text: &[u8], mender: Mender, fault: Fault, rules: Rules<'_>) -> Result<Answer, Fault> {
    if rules.level != Level::Salvage || rules.tool().is_some() || fault.reason != Reason::CutOff {
        return Err(fault);
    }
    let mut answer = mender.into_closed(text, FixKind::Salvaged).ok_or(fault)?;
    answer.span.end = text.len();
    Ok(answer)
}

/// Whether the string at `start` is still open, and on its first line, when the text ends.
fn is_unfinished_string(text: &[u8], start: usize) -> bool {
    let mut at = find_in_string(text, start + 1, b'"');
    while text.get(at) == Some(&b'\\') {
        at = find_in_string(text, at + 2, b'"');
    }
    at >= text.len()
}
