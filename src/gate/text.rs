//! One answer or one call's arguments, as it grows.

use std::ops::Range;

use crate::finish::Finish;
use crate::json::{Node, Tree, Unescaper, append, is_space};
use crate::limits::Limits;
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::text::{Answer, Rules, SCAN_STEP, Tracker};

#[derive(Default)]
pub(super) struct Text {
    pub bytes: Vec<u8>,
    pub unescaper: Unescaper,
    pub tracker: Tracker,
    /// The length at which [`Self::inspect`] is next due. Between inspections, text is only appended.
    pub due: usize,
    inspected: usize,
    trailing_space: usize,
    value_begun: bool,
    /// The memory that the gate has accounted for.
    pub accounted: usize,
    /// Whether a repeat of the text differs from it.
    pub contradicted: bool,
    /// What is released in its place, if it is not released as it is.
    pub healed: Option<Answer>,
}

impl Text {
    /// Appends the contents of a string, which are at `span` in `source`.
    #[inline(always)]
    pub fn append(&mut self, source: &[u8], span: Range<usize>, escaped: bool) {
        if !escaped && self.unescaper.is_idle() {
            append(&mut self.bytes, source, span);
        } else {
            self.unescaper.decode(source, span, &mut self.bytes);
        }
    }

    pub fn append_node(&mut self, node: Node<'_>) {
        self.bytes.reserve(node.span().len() + 32);
        self.append(node.source(), node.contents(), true);
    }

    /// Checks a repeat of `span`. The SDKs may hand their user the repeat, so it must be what was judged.
    pub fn compare(&mut self, span: Range<usize>, repeat: Node<'_>) {
        let (ours, theirs) = (&self.bytes[span], repeat.text());
        let (mut a, mut b) = (Tree::default(), Tree::default());
        let mut same_value = || {
            Some(
                a.parse(ours, usize::MAX)
                    .ok()?
                    .same_value(b.parse(&theirs, usize::MAX).ok()?),
            )
        };
        self.contradicted |= *ours != *theirs && same_value() != Some(true);
    }

    pub fn restart(&mut self) {
        *self = Self {
            accounted: self.accounted,
            ..Self::default()
        };
    }

    /// Scans what is new, and applies the limits on it. Returns whether the model is looping on white space.
    pub fn inspect(
        &mut self,
        rules: Rules<'_>,
        limits: &Limits,
        is_answer: bool,
    ) -> Result<bool, Rejection> {
        let length = self.bytes.len();
        self.tracker
            .advance(&self.bytes, rules)
            .map_err(|fault| Rejection::from(fault).with_raw(&self.bytes))?;

        let new = &self.bytes[std::mem::replace(&mut self.inspected, length)..];
        let spaces = new.iter().rev().take_while(|&&byte| is_space(byte)).count();
        self.trailing_space = spaces
            + if spaces == new.len() {
                self.trailing_space
            } else {
                0
            };
        let mut step = SCAN_STEP.min(limits.whitespace_run.saturating_sub(self.trailing_space));

        if let Some(budget) = limits
            .prose_bytes
            .filter(|_| is_answer && !self.value_begun)
        {
            let glance = self.tracker.glance(&self.bytes, rules);
            self.value_begun = glance.value.is_some();
            if !self.value_begun && glance.prose >= budget {
                let fault = Reason::ProseBudget.at(
                    length,
                    "the model wrote `Limits::prose_bytes` without starting a value",
                );
                return Err(Rejection::from(fault).with_raw(&self.bytes));
            }
            step = step.min(budget.saturating_sub(glance.prose));
        }
        self.due = length + step.max(1);

        // Growing by half, not by doubling, keeps the memory close to the text.
        if self.bytes.capacity() - length < SCAN_STEP + 64 {
            self.bytes.reserve_exact((length / 2).max(2 * SCAN_STEP));
        }
        Ok(self.trailing_space >= limits.whitespace_run.max(1))
    }

    /// The verdict, once no more will come.
    pub fn judge(&mut self, rules: Rules<'_>, finish: Finish) -> Result<Answer, Rejection> {
        match self.inspected {
            0 => crate::text::judge(&self.bytes, rules, finish),
            _ => self.tracker.finish(&self.bytes, rules, finish),
        }
    }

    /// The JSON to release, once it is healed.
    pub fn healed_json(&self) -> Option<&[u8]> {
        self.healed.as_ref().map(|answer| answer.json(&self.bytes))
    }
}
