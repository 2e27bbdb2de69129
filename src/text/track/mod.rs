//! The tracker: one walk over a reply that tells prose, fences, reasoning and values apart.
//!
//! It can be advanced while the text grows. Each decision looks only a bounded way ahead and waits until that much is
//! there, so the outcome does not depend on how the text arrived. What needs the end, such as missing closers, waits
//! for it. `headway` mends and checks the open value meanwhile, and `glance` guesses at the text within the margin.

mod bracket;
mod glance;
mod headway;
mod place;
mod prose;
mod surroundings;
mod value;

use std::ops::Range;

pub(super) use bracket::REACH;
use smallvec::SmallVec;
use surroundings::Setting;

use super::answer::Answer;
use super::chars::skip_blank;
use super::found::{Found, Markup, Value};
use super::markup::{Closer, Name};
use super::mend::Mender;
use super::rules::Rules;
use super::{choose, mend};
use crate::finish::Finish;
use crate::fix::FixKind;
use crate::json::{Scan, Scanner};
use crate::level::Level;
use crate::rejection::{Fault, Rejection};

/// How much text must follow a position before it is decided on: brackets of numbers, what follows those, and a
/// character or tag at the edge of that.
const MARGIN: usize = 2 * REACH + 16;
/// Markup beyond this many pieces is reported as prose.
const MAX_MARKUP: usize = 256;

/// Gives the verdict on a whole text.
#[inline]
pub(crate) fn judge(text: &[u8], rules: Rules<'_>, finish: Finish) -> Result<Answer, Rejection> {
    let is_bracketed = match text {
        [b'{', .., b'}'] => true,
        [b'[', .., b']'] => rules.tool().is_none(),
        _ => false,
    };
    if !is_bracketed {
        return Tracker::default().finish(text, rules, finish);
    }
    // Most replies are an object and nothing else, which leaves nothing to track or to choose.
    if let Some(schema) = rules.schema
        && rules.prefill == 0
        && choose::can_release(finish)
        && schema.plainly_fits(text, rules.repairs())
    {
        return Ok(mend::drop_commas(text, 0..text.len(), &[]));
    }
    let mut scanner = Scanner::new(text, 0);
    if scanner.advance(text, true, rules.max_depth) == Scan::Complete(text.len())
        && !scanner.may_have_latex
        && rules.schema.is_none()
        && rules.prefill == 0
        && choose::can_release(finish)
        && (scanner.trailing_commas.is_empty() || rules.level != Level::Extract)
    {
        return Ok(mend::drop_commas(
            text,
            0..text.len(),
            &scanner.trailing_commas,
        ));
    }
    Tracker {
        first_scanner: Some(scanner),
        ..Tracker::default()
    }
    .finish(text, rules, finish)
}

#[derive(Default)]
pub(crate) struct Tracker {
    walk: Walk,
    found: Found,
    /// A scanner that has already read the value at the first byte.
    first_scanner: Option<Scanner>,
    /// A mender that has read some of the open value.
    mender: Option<Box<Mender>>,
    /// Whether mending and checking are left to the end, to save memory.
    is_frugal: bool,
}

/// Where the walk is. It is small, so a copy can look ahead.
#[derive(Clone, Default)]
struct Walk {
    at: usize,
    mode: Mode,
    setting: Setting,
    /// The brackets and unknown tags in prose that are still open.
    enclosures: SmallVec<Enclosure, 2>,
    reasoning_bytes: usize,
    /// How often all the text so far has turned out to be reasoning.
    restarts: u8,
    /// Where the value starts that the mender found a fault in.
    broken: Option<usize>,
}

#[derive(Clone, Copy)]
struct Enclosure {
    closer: EnclosureEnd,
    values_before: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum EnclosureEnd {
    Bracket(u8),
    Tag(Name),
}

#[derive(Clone, Default)]
enum Mode {
    /// At the start of the reply, of a fence or of a wrapper, where a scalar can be the answer.
    #[default]
    Start,
    /// At what may be such a scalar. Only the end of the text will tell.
    Scalar,
    Prose,
    Reasoning {
        closer: Closer,
        start: usize,
    },
    /// In a value that is JSON so far, or waiting to see what follows it.
    Strict {
        start: usize,
        scanner: Scanner,
    },
    /// At a value that needs the mender.
    Loose {
        start: usize,
    },
    /// After a fault. Nothing here can be the answer, unless all before it turns out to be reasoning.
    Broken,
}

impl Tracker {
    /// Takes in what `text` has gained. Fails only on a limit, with an offset that counts from the end of the prefill.
    pub fn advance(&mut self, text: &[u8], rules: Rules<'_>) -> Result<(), Fault> {
        self.run(text, rules, None).map_err(|fault| Fault {
            offset: fault.offset.saturating_sub(rules.prefill),
            ..fault
        })
    }

    /// Whether it has decided anything. It waits for [`MARGIN`] bytes, which many replies never have.
    pub fn has_begun(&self) -> bool {
        self.walk.at > 0 || !matches!(self.walk.mode, Mode::Start)
    }

    /// The memory that it keeps alive beyond its own size.
    pub fn memory(&self) -> usize {
        let commas = match &self.walk.mode {
            Mode::Strict { scanner, .. } => scanner.trailing_commas.capacity(),
            _ => 0,
        };
        let values = (self.found.values.capacity() - 1) * size_of::<Value>();
        commas * size_of::<usize>() + values + self.found.mended_bytes + self.headway_memory()
    }

    /// Takes in the rest of `text` and gives the verdict.
    #[inline]
    pub fn finish(
        &mut self,
        text: &[u8],
        rules: Rules<'_>,
        finish: Finish,
    ) -> Result<Answer, Rejection> {
        let scan = self.run(text, rules, Some(finish));
        choose::verdict(text, scan, &mut self.found, rules, finish)
    }

    #[inline]
    fn run(&mut self, text: &[u8], rules: Rules<'_>, end: Option<Finish>) -> Result<(), Fault> {
        while self.step(text, rules, end)? {}
        Ok(())
    }

    /// Returns false when there is no more to do with this much text. `end` is `None` while more may come.
    #[inline]
    fn step(&mut self, text: &[u8], rules: Rules<'_>, end: Option<Finish>) -> Result<bool, Fault> {
        let horizon = match end {
            Some(_) => text.len(),
            None => text.len().saturating_sub(MARGIN),
        };
        match self.walk.mode {
            Mode::Start => {
                self.walk.at = skip_blank(text, self.walk.at);
                if self.walk.at >= horizon {
                    return Ok(false);
                }
                self.walk.mode = Mode::Scalar;
                return Ok(self.open_reasoning_phrase(text) || self.scalar(text, end));
            }
            Mode::Scalar => return Ok(end.is_some() && self.scalar(text, end)),
            Mode::Prose => return Ok(self.prose(text, horizon)),
            Mode::Reasoning { closer, start } => {
                return Ok(self.reasoning(text, horizon, closer, start, end.is_some()));
            }
            Mode::Broken => return Ok(self.after_fault(text, horizon)),
            Mode::Strict {
                start,
                ref mut scanner,
            } => match scanner.advance(text, end.is_some(), rules.max_depth) {
                Scan::TooDeep(at) => return Err(mend::too_deep(at)),
                Scan::Complete(at)
                    if !scanner.may_have_latex
                        && (end.is_some()
                            || (at <= horizon
                                && (scanner.trailing_commas.is_empty() || !self.is_frugal))) =>
                {
                    let answer = mend::drop_commas(text, start..at, &scanner.trailing_commas);
                    self.add(text, answer);
                }
                Scan::Complete(_) if scanner.may_have_latex => {
                    self.walk.mode = Mode::Loose { start }
                }
                Scan::Unfinished | Scan::Complete(_) if end.is_none() => return Ok(false),
                _ => self.walk.mode = Mode::Loose { start },
            },
            Mode::Loose { start } => match end {
                Some(finish) => self.mend(text, start, rules, finish)?,
                None if self.mend_ahead(text, start, horizon, rules) => {
                    self.mend(text, start, rules, Finish::Unknown)?;
                }
                None => return Ok(false),
            },
        }
        Ok(true)
    }

    /// Records markup, and goes on after it.
    #[inline]
    fn pass_markup(&mut self, kind: FixKind, span: Range<usize>) {
        (self.walk.at, self.walk.setting.prose_start) = (span.end, span.end);
        if self.found.markup.len() < MAX_MARKUP {
            self.found.markup.push(Markup { kind, span });
        }
    }

    #[cold]
    fn fail(&mut self, fault: Fault) {
        self.found.fault = Some(fault);
        self.walk.mode = Mode::Broken;
    }
}
