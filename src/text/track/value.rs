//! The walk at values: opening a candidate, and completing it strictly or through the mender.

use super::markup::{Holds, Tag, fence_at, tag_at};
use super::place::{self, Opening, Place, Sequel};
use super::{Candidate, MAX_CANDIDATES, Mode, Opened, Standing, Tracker};
use crate::finish::Finish;
use crate::fix::FixKind;
use crate::json::{Scanner, find_in_string, scalar_end};
use crate::level::Level;
use crate::reason::Reason;
use crate::rejection::Fault;
use crate::text::chars::{punctuation, skip_blank, window};
use crate::text::gap::Gap;
use crate::text::mend::{Mender, Stop, cut_off};
use crate::text::{Answer, Rules};

impl Tracker {
    /// Takes a scalar that is all there is in the reply or in a fence. Returns false if that cannot be told yet.
    #[inline]
    pub(super) fn scalar(&mut self, text: &[u8], ending: Option<Finish>) -> bool {
        let start = self.walk.at;
        if matches!(text[start], b'"' | b'-' | b'0'..=b'9' | b't' | b'f' | b'n') {
            match (scalar_end(text, start), ending) {
                (Some(end), _) => match (self.is_alone(text, end, ending), ending) {
                    (Some(true), _) => {
                        self.add(
                            text,
                            Standing::Real,
                            Answer {
                                span: start..end,
                                mended: None,
                                fixes: Vec::new(),
                            },
                        );
                        return true;
                    }
                    (Some(false), _) => {}
                    (None, _) => return false,
                },
                (None, None) if text[start] == b'"' => return false,
                (None, Some(_)) if text[start] == b'"' && is_unfinished_string(text, start) => {
                    self.fail(cut_off(text.len()));
                    return true;
                }
                (None, _) => {}
            }
        }
        self.walk.mode = Mode::Prose;
        true
    }

    /// Whether only a closing fence, or only tags, follow the scalar that ends at `end`.
    fn is_alone(&self, text: &[u8], end: usize, ending: Option<Finish>) -> Option<bool> {
        let mut next = skip_blank(text, end);
        while let Some((Tag::Wrapper, end)) = tag_at(text, next) {
            next = skip_blank(text, end);
        }
        if ending.is_none() && next + place::REACH > text.len() {
            return None;
        }
        Some(match self.walk.fence {
            Some(_) if next == text.len() => ending == Some(Finish::Stop),
            Some(_) => fence_at(window(text, next, place::REACH), next).is_some(),
            None => next == text.len(),
        })
    }

    /// Decides whether the bracket at `start` opens a candidate.
    #[inline]
    pub(super) fn opener(&mut self, text: &[u8], start: usize) {
        let is_content = self.walk.fence.is_some_and(|fence| fence.content == start);
        let place = || Place::of(text, start, self.walk.markup_end);
        let standing = match place::opening(text, start) {
            Opening::Value | Opening::Slight(_) if is_content => Standing::Real,
            Opening::Value if start == 0 => Standing::Real,
            Opening::Value => match place() {
                place if place.follows_a_member() => {
                    return self.fail(
                        Reason::Malformed
                            .at(start, "this is inside a value whose start is missing"),
                    );
                }
                place if !self.walk.asides.is_empty() && place.continues_a_list() => {
                    place.at_most().min(Standing::Doubtful)
                }
                place => place.at_most(),
            },
            Opening::Slight(end) => match place().of_slight(end) {
                Standing::Incidental if !self.may_correct(text, start, end) => {
                    return self.walk.at = end;
                }
                Standing::Incidental => Standing::Doubtful,
                _ if place().follows_a_member() || !self.walk.asides.is_empty() => {
                    Standing::Doubtful
                }
                standing => standing,
            },
            Opening::Prose => {
                let in_code = self
                    .walk
                    .fence
                    .is_some_and(|fence| fence.holds != Holds::Data);
                if in_code {
                    return;
                }
                // The mender will say what is wrong with it.
                if place().is_bare_list() || (is_content && text[start] == b'{') {
                    Standing::Real
                } else {
                    Standing::Incidental
                }
            }
        };
        match standing {
            Standing::Incidental => self.open_aside(punctuation(text, start).0),
            _ if text[start].is_ascii() => {
                let scanner = self
                    .first_scanner
                    .take_if(|_| start == 0)
                    .unwrap_or_else(|| Scanner::new(text, start));
                self.walk.mode = Mode::Strict {
                    opened: Opened { start, standing },
                    scanner,
                };
            }
            _ => {
                self.walk.mode = Mode::Loose {
                    opened: Opened { start, standing },
                }
            }
        }
    }

    /// Whether a list of numbers in a sentence comes after another such list, which it may correct.
    fn may_correct(&self, text: &[u8], start: usize, end: usize) -> bool {
        let is_numbers = |list: &[u8]| {
            list.iter()
                .take(32)
                .all(|byte| b"[]0123456789.,- \n".contains(byte))
        };
        let ends_sentence = matches!(text.get(end), None | Some(b'.' | b'!' | b'\n'));
        ends_sentence
            && text[start..end].contains(&b',')
            && is_numbers(&text[start..end])
            && self
                .found
                .candidates
                .last()
                .is_some_and(|last| is_numbers(last.answer.json(text)))
    }

    /// Reads a value that is not JSON as it stands. Fails only on a limit.
    pub(super) fn mend(
        &mut self,
        text: &[u8],
        opened: Opened,
        rules: Rules<'_>,
        finish: Finish,
    ) -> Result<(), Fault> {
        let mut mender = Mender::new(opened.start, rules.max_depth);
        let (fault, closing) = match mender.run(text, text.len()) {
            Ok(Stop::Complete) => {
                self.add(text, opened.standing, mender.into_answer(text));
                return Ok(());
            }
            Ok(Stop::Unclosed)
                if !matches!(rules.subject, crate::text::Subject::Arguments { .. })
                    && model_ended(text, mender.position(), finish) =>
            {
                match mender.closers_fit(text) {
                    Ok(()) => (cut_off(mender.position()), Some(FixKind::MissingCloser)),
                    Err(fault) => (fault, None),
                }
            }
            Ok(Stop::Unclosed | Stop::Paused) => (cut_off(mender.position()), None),
            Err(fault) if fault.reason == Reason::TooDeep => return Err(fault),
            Err(fault) => (fault, None),
        };
        let salvage = rules.level == Level::Salvage
            && !matches!(rules.subject, crate::text::Subject::Arguments { .. })
            && fault.reason == Reason::CutOff;
        match closing
            .or(salvage.then_some(FixKind::Salvaged))
            .and_then(|kind| Some((kind, mender.into_closed(text, kind)?)))
        {
            Some((FixKind::Salvaged, mut answer)) => {
                answer.span.end = text.len();
                self.add(text, opened.standing, answer);
            }
            Some((_, answer)) => self.add(text, opened.standing, answer),
            None => {
                self.walk.at = opened.start;
                self.fail(fault);
            }
        }
        Ok(())
    }

    /// Records a complete candidate, unless what follows shows that it is only a part.
    #[inline]
    pub(super) fn add(&mut self, text: &[u8], mut standing: Standing, answer: Answer) {
        let end = answer.span.end;
        (self.walk.at, self.walk.mode) = (end, Mode::Prose);
        match if end < text.len() {
            place::sequel(text, answer.span.clone())
        } else {
            Sequel::Unrelated { surplus: end..end }
        } {
            Sequel::Members(at) if standing == Standing::Real => {
                return self
                    .fail(Reason::Ambiguous.at(at, "more follows that belongs with the value"));
            }
            Sequel::Members(_) | Sequel::Code => standing = Standing::Doubtful,
            Sequel::Unrelated { surplus } if surplus.is_empty() || !self.walk.asides.is_empty() => {
            }
            Sequel::Unrelated { surplus } => {
                self.walk.at = surplus.end;
                self.mark(FixKind::SurplusCloser, surplus);
            }
        }
        if self.found.candidates.len() == MAX_CANDIDATES {
            return self.fail(
                Reason::Ambiguous.at(answer.span.start, "the reply holds more than 1,024 values"),
            );
        }
        self.walk.prose_start = self.walk.at;
        self.expect_content(text);
        self.found.candidates.push(Candidate { answer, standing });
    }
}

/// Whether it was the model that ended the value at `at`: it closed its fence, or the provider says that it stopped.
fn model_ended(text: &[u8], at: usize, finish: Finish) -> bool {
    let next = Gap::at(text, at).end;
    match fence_at(text, next) {
        Some(marker) => !marker.labelled && finish != Finish::Length,
        None => finish == Finish::Stop,
    }
}

/// Whether the string at `start` is still open, and on its first line, when the text ends.
fn is_unfinished_string(text: &[u8], start: usize) -> bool {
    let mut at = find_in_string(text, start + 1, b'"');
    while text.get(at) == Some(&b'\\') {
        at = find_in_string(text, at + 2, b'"');
    }
    at >= text.len()
}
