//! One answer or one call's arguments as it grows, with the limits on it.

use super::answer::Answer;
use super::rules::Rules;
use super::track::{Tracker, judge};
use crate::finish::Finish;
use crate::json::is_space;
use crate::limits::Limits;
use crate::reason::Reason;
use crate::rejection::{Fault, Rejection};

/// Text is scanned whenever this much more has come, so that little is left to do at the end.
pub(crate) const SCAN_STEP: usize = 512;

/// Append to `bytes`, [`inspect`](Self::inspect) whenever it [is due](Self::is_due), and [`judge`](Self::judge) once.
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
            let prose = glance.prose.min(length - rules.prefill);
            self.value_begun = glance.value.is_some();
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

        // Growing by half, not by doubling, keeps the memory close to the text.
        if self.bytes.capacity() - length < SCAN_STEP + SCAN_STEP / 8 {
            self.bytes.reserve_exact((length / 2).max(2 * SCAN_STEP));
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

    /// Where the latest object or array starts. Call it after [`inspect`](Self::inspect).
    pub fn latest_value(&self, rules: Rules<'_>) -> Option<usize> {
        self.tracker.glance(&self.bytes, rules).value
    }

    /// The memory that it keeps alive beyond its own size.
    pub fn memory(&self) -> usize {
        self.bytes.capacity() + self.tracker.memory()
    }

    /// The verdict, once no more will come.
    pub fn judge(&mut self, rules: Rules<'_>, finish: Finish) -> Result<Answer, Rejection> {
        match self.inspected {
            0 => judge(&self.bytes, rules, finish),
            _ => self.tracker.finish(&self.bytes, rules, finish),
        }
    }

    /// A rejection that shows the text. The fault's offset counts from the end of the prefill.
    pub fn reject(&self, fault: Fault, rules: Rules<'_>) -> Rejection {
        Rejection::from(fault).with_raw(&self.bytes[rules.prefill..])
    }
}
