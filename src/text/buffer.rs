//! One answer or one call's arguments as it grows, with the limits on it.

use super::answer::Answer;
use super::live::Live;
use super::preview::Previewer;
use super::rules::Rules;
use super::track::{Tracker, judge};
use crate::finish::Finish;
use crate::item::Item;
use crate::json::is_space;
use crate::limits::Limits;
use crate::reason::Reason;
use crate::rejection::{Fault, Rejection};

/// Text is scanned whenever this much more has come, so that little is left to do at the end.
pub(crate) const SCAN_STEP: usize = 512;
/// A shorter value is checked against its schema more cheaply in one go, and soon enough.
const LONG_VALUE: usize = 4096;

/// Append to `bytes`, [`inspect`](Self::inspect) whenever it [is due](Self::is_due), and [`judge`](Self::judge) once.
/// The other calls may come at any time in between, always with the same rules, and change no verdict.
#[derive(Default)]
pub(crate) struct TextBuffer {
    /// The prefill, if there is one, and then the text. It may only grow.
    pub bytes: Vec<u8>,
    tracker: Tracker,
    /// The length at the last inspection.
    inspected: usize,
    /// The length at which the next one is due.
    due: usize,
    trailing_space: usize,
    value_begun: bool,
    live: Option<Box<Live>>,
    previewer: Option<Box<Previewer>>,
}

impl TextBuffer {
    pub fn new(prefill: &[u8]) -> Self {
        Self {
            bytes: prefill.to_vec(),
            ..Self::default()
        }
    }

    #[inline]
    pub fn is_due(&self) -> bool {
        self.bytes.len() >= self.due
    }

    /// Scans what is new. Fails on `Limits::depth` and `Limits::prose_bytes`.
    pub fn inspect(&mut self, rules: Rules<'_>, limits: &Limits) -> Result<(), Rejection> {
        self.tracker
            .advance(&self.bytes, rules)
            .map_err(|fault| self.reject(fault, rules))?;
        self.tracker.check_ahead(&self.bytes, LONG_VALUE, rules);
        // Work that is done early must not cost a reply the room that it needs.
        if self.memory() > limits.held_bytes / 2 {
            self.tracker.be_frugal();
        }

        let length = self.bytes.len();
        let new = &self.bytes[self.inspected..];
        let spaces = new.iter().rev().take_while(|&&byte| is_space(byte)).count();
        if spaces < new.len() {
            self.trailing_space = 0;
        }
        self.trailing_space += spaces;
        self.inspected = length;
        let mut step = SCAN_STEP.min(limits.whitespace_run.saturating_sub(self.trailing_space));

        if let Some(budget) = limits.prose_bytes
            && rules.tool().is_none()
            && !self.value_begun
        {
            let glance = self.tracker.glance(&self.bytes, rules);
            let prose = glance.prose().min(length - rules.prefill);
            self.value_begun = glance.has_value();
            if !self.value_begun && prose >= budget {
                let detail = "the model wrote `Limits::prose_bytes` without starting a value";
                return Err(self.reject(
                    Reason::ProseBudget.at(length - rules.prefill, detail),
                    rules,
                ));
            }
            step = step.min(budget.saturating_sub(prose));
        }
        self.due = length + step.max(1);

        // Growing by a quarter, not by doubling, keeps the memory close to the text.
        if self.bytes.capacity() - length < SCAN_STEP + SCAN_STEP / 8 {
            self.bytes.reserve_exact((length / 4).max(2 * SCAN_STEP));
        }
        Ok(())
    }

    /// Puts the next inspection off, for a text that will not be judged.
    pub fn skip_inspection(&mut self) {
        self.due = self.bytes.len() + SCAN_STEP;
    }

    /// Whether the last inspection found `Limits::whitespace_run` passed. The text is then to be judged as cut off.
    pub fn is_looping(&self, limits: &Limits) -> bool {
        self.trailing_space >= limits.whitespace_run.max(1)
    }

    /// Reads what is new, and gives all of the healed answer that is certain so far; after a prefill, what follows that.
    ///
    /// It only grows, ends with a whole character, and never has the root's closer. The verdict starts with it, unless
    /// the reply turns out to have another answer.
    #[inline]
    pub fn commit(&mut self, rules: Rules<'_>) -> &[u8] {
        let live = self.live.get_or_insert_default();
        live.advance(&self.bytes, &mut self.tracker, rules);
        live.committed(&self.bytes, rules.prefill)
    }

    /// The items that have ended in what [`commit`](Self::commit) would give, since the last call.
    pub fn take_items(&mut self, rules: Rules<'_>) -> Vec<Item> {
        let live = self.live.get_or_insert_default();
        live.advance(&self.bytes, &mut self.tracker, rules);
        live.take_items(&self.bytes)
    }

    /// The mismatch, once the value that would be the answer cannot fit the schema, whatever follows in it. Call it after
    /// [`inspect`](Self::inspect) or [`commit`](Self::commit).
    #[inline]
    pub fn lost(&mut self, rules: Rules<'_>) -> Option<Rejection> {
        rules.schema?;
        // The tracker's own check is cheaper, but it may have read what a repair will change.
        if self.live.is_none() && !self.tracker.check_ahead(&self.bytes, 0, rules) {
            return None;
        }
        let live = self.live.get_or_insert_default();
        live.advance(&self.bytes, &mut self.tracker, rules);
        live.lost(&self.bytes, &mut self.tracker, rules)
    }

    /// The latest object or array so far, closed.
    pub fn preview(&mut self, rules: Rules<'_>) -> Option<&str> {
        let text = &self.bytes;
        if !self.previewer.as_mut().is_some_and(|it| it.advance(text)) {
            self.tracker.advance(text, rules).ok()?;
            let start = self.tracker.glance(text, rules).latest()?;
            self.previewer.take_if(|it| it.start() != start);
            let new = || Box::new(Previewer::new(start, rules.max_depth));
            self.previewer.get_or_insert_with(new).advance(text);
        }
        self.previewer.as_mut()?.show(text)
    }

    /// The memory that it keeps alive beyond its own size.
    pub fn memory(&self) -> usize {
        let live = self.live.as_ref().map_or(0, |live| live.memory());
        let preview = self.previewer.as_ref().map_or(0, |it| it.memory());
        self.bytes.capacity() + self.tracker.memory() + live + preview
    }

    /// The verdict, once no more will come.
    pub fn judge(&mut self, rules: Rules<'_>, finish: Finish) -> Result<Answer, Rejection> {
        if self.tracker.has_begun() {
            self.tracker.finish(&self.bytes, rules, finish)
        } else {
            judge(&self.bytes, rules, finish)
        }
    }

    /// A rejection that shows the text. The fault's offset counts from the end of the prefill.
    pub fn reject(&self, fault: Fault, rules: Rules<'_>) -> Rejection {
        Rejection::from(fault).with_raw(&self.bytes[rules.prefill..])
    }
}
