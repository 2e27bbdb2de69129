//! The tracker: one walk over a reply that tells prose, fences, reasoning and values apart, and collects candidates.
//!
//! It can be advanced while the text grows. Each decision looks only a bounded way ahead and waits until that much is
//! there, so the outcome does not depend on how the text arrived. What needs unbounded sight, such as a repair, waits
//! for the end.

mod markup;
mod place;
mod prose;
mod value;

use std::ops::Range;

use markup::{Block, Holds};
pub(super) use place::Standing;
use smallvec::SmallVec;

use super::chars::{punctuation, skip_blank};
use super::{Answer, Rules, choose, mend};
use crate::finish::Finish;
use crate::fix::{Fix, FixKind};
use crate::json::{Scan, Scanner};
use crate::level::Level;
use crate::reason::Reason;
use crate::rejection::{Fault, Rejection};

/// How much text must follow a position before it is decided on.
const MARGIN: usize = 2 * place::REACH + 16;
/// A reply with more candidates than this is ambiguous, whatever they are.
const MAX_CANDIDATES: usize = 1024;
/// Markup beyond this many pieces is reported as prose.
const MAX_MARKS: usize = 256;

#[derive(Clone, Default)]
pub(crate) struct Tracker {
    walk: Walk,
    found: Found,
    /// A scanner that has already read the value at the first byte.
    first_scanner: Option<Scanner>,
}

/// Where the walk is. It is small, so a copy can look ahead.
#[derive(Clone, Default)]
struct Walk {
    at: usize,
    mode: Mode,
    fence: Option<Fence>,
    /// The end of the last fence marker or known tag.
    markup_end: usize,
    /// The end of the last value, fence marker or reasoning block.
    prose_start: usize,
    /// Brackets in prose that are still open: the closer of each, and how many candidates came before it.
    asides: SmallVec<[(u8, usize); 4]>,
    reasoning_bytes: usize,
    /// How often all the text so far has turned out to be reasoning.
    restarts: u8,
}

#[derive(Clone, Default)]
enum Mode {
    /// At the start of the reply or of a fence, where a scalar can be the answer.
    #[default]
    Start,
    /// At what may be such a scalar. Only the end of the text will tell.
    Scalar,
    Prose,
    Reasoning {
        block: Block,
        start: usize,
    },
    /// In a value that is JSON so far, or waiting to see what follows it.
    Strict {
        opened: Opened,
        scanner: Scanner,
    },
    /// At a value that needs the mender, and so the whole text.
    Loose {
        opened: Opened,
    },
    /// After a fault. Nothing here is a candidate, unless all of it turns out to be reasoning.
    Broken,
}

#[derive(Clone, Copy)]
struct Opened {
    start: usize,
    standing: Standing,
}

#[derive(Clone, Copy)]
struct Fence {
    marker: u8,
    holds: Holds,
    /// Where a value that is the fence's own content, and no part of a program, would start.
    content: usize,
}

/// What the walk has found since the last reasoning that had no opener.
#[derive(Clone, Default)]
pub(super) struct Found {
    pub candidates: SmallVec<[Candidate; 1]>,
    /// Markup, in order.
    pub marks: SmallVec<[(FixKind, Range<usize>); 2]>,
    pub fault: Option<Fault>,
}

#[derive(Clone)]
pub(super) struct Candidate {
    pub answer: Answer,
    pub standing: Standing,
}

/// A look at text that has not ended.
pub(crate) struct Glance {
    /// Where the latest object or array starts.
    pub value: Option<usize>,
    /// The bytes outside reasoning.
    pub prose: usize,
}

impl Tracker {
    #[inline]
    pub(super) fn with_first_scanner(first_scanner: Option<Scanner>) -> Self {
        Self {
            first_scanner,
            ..Self::default()
        }
    }

    /// Takes in what `text` has gained. Fails only on a limit.
    pub fn advance(&mut self, text: &[u8], rules: Rules<'_>) -> Result<(), Fault> {
        self.run(text, rules, None)
    }

    /// The memory that it keeps alive beyond its own size.
    pub fn memory(&self) -> usize {
        let commas = if let Mode::Strict { scanner, .. } = &self.walk.mode {
            scanner.trailing_commas.capacity()
        } else {
            0
        };
        commas * size_of::<usize>()
            + (self.found.candidates.capacity() - 1) * size_of::<Candidate>()
    }

    /// Takes in the rest of `text` and gives the verdict.
    #[inline]
    pub fn finish(
        &mut self,
        text: &[u8],
        rules: Rules<'_>,
        finish: Finish,
    ) -> Result<Answer, Rejection> {
        let outcome = self.run(text, rules, Some(finish)).map_err(Rejection::from);
        outcome
            .and_then(|()| choose::answer(text, &mut self.found, rules, finish))
            .map_err(|rejection| rejection.with_raw(text))
    }

    /// Guesses at the text within the margin too, without committing to it. Call it after [`advance`](Self::advance).
    pub fn glance(&self, text: &[u8], rules: Rules<'_>) -> Glance {
        let latest = |tracker: &Self| match tracker.walk.mode {
            Mode::Strict { opened, .. } | Mode::Loose { opened } => Some(opened.start),
            _ => {
                let last = tracker
                    .found
                    .candidates
                    .last()
                    .map(|candidate| candidate.answer.span.start);
                last.filter(|&start| matches!(punctuation(text, start).0, b'{' | b'['))
            }
        };
        let (mut value, mut reasoning) = (latest(self), self.walk.reasoning_bytes);
        let in_text = matches!(
            self.walk.mode,
            Mode::Start | Mode::Prose | Mode::Reasoning { .. }
        );
        if in_text && text.len() - self.walk.at <= 2 * MARGIN {
            let mut ahead = Self {
                walk: self.walk.clone(),
                ..Self::default()
            };
            while !matches!(ahead.walk.mode, Mode::Loose { .. })
                && ahead.step(text, rules, Some(Finish::Unknown)) == Ok(true)
            {}
            let voided = ahead
                .found
                .marks
                .iter()
                .any(|(kind, span)| *kind == FixKind::Reasoning && span.start == 0);
            value = latest(&ahead).or(value.filter(|_| !voided));
            reasoning = ahead.walk.reasoning_bytes;
            if let Mode::Reasoning { start, .. } = ahead.walk.mode {
                reasoning += text.len() - start;
            }
        }
        Glance {
            value,
            prose: text.len() - reasoning,
        }
    }

    #[inline]
    fn run(&mut self, text: &[u8], rules: Rules<'_>, end: Option<Finish>) -> Result<(), Fault> {
        while self.step(text, rules, end)? {}
        Ok(())
    }

    /// Returns false when there is no more to do with this much text.
    #[inline]
    fn step(&mut self, text: &[u8], rules: Rules<'_>, end: Option<Finish>) -> Result<bool, Fault> {
        let horizon = if end.is_some() {
            text.len()
        } else {
            text.len().saturating_sub(MARGIN)
        };
        match self.walk.mode {
            Mode::Start => {
                self.walk.at = skip_blank(text, self.walk.at);
                if self.walk.at >= horizon {
                    return Ok(false);
                }
                self.walk.mode = Mode::Scalar;
                return Ok(self.scalar(text, end));
            }
            Mode::Scalar => return Ok(end.is_some() && self.scalar(text, end)),
            Mode::Prose => return Ok(self.prose(text, horizon)),
            Mode::Reasoning { block, start } => {
                return Ok(self.reasoning(text, horizon, block, start, end.is_some()));
            }
            Mode::Broken => return Ok(self.after_fault(text, horizon)),
            Mode::Strict {
                opened,
                ref mut scanner,
            } => match scanner.advance(text, end.is_some(), rules.max_depth) {
                Scan::Complete(at)
                    if end.is_some() || (at <= horizon && scanner.trailing_commas.is_empty()) =>
                {
                    let answer =
                        mend::drop_commas(text, opened.start..at, &scanner.trailing_commas);
                    self.add(text, opened.standing, answer);
                }
                Scan::TooDeep(at) => return Err(mend::too_deep(at)),
                Scan::Unfinished | Scan::Complete(_) if end.is_none() => return Ok(false),
                _ => self.walk.mode = Mode::Loose { opened },
            },
            Mode::Loose { opened } => match end {
                Some(finish) => self.mend(text, opened, rules, finish)?,
                None => return Ok(false),
            },
        }
        Ok(true)
    }

    #[inline]
    fn mark(&mut self, kind: FixKind, span: Range<usize>) {
        if self.found.marks.len() < MAX_MARKS {
            self.found.marks.push((kind, span));
        }
    }

    #[cold]
    fn fail(&mut self, fault: Fault) {
        self.found.fault = Some(fault);
        self.walk.mode = Mode::Broken;
    }
}

impl Candidate {
    /// The first repair, where the level allows none.
    pub fn forbidden_repair(&self, rules: Rules<'_>) -> Option<Fault> {
        let Fix { offset, .. } = self
            .answer
            .fixes
            .first()
            .filter(|_| rules.level == Level::Extract)?;
        Some(Reason::Malformed.at(
            *offset,
            "the value needs a repair, and the level is `extract`",
        ))
    }
}
