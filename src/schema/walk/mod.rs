//! A value, taken through a table as its text arrives.
//!
//! `reading` keeps a `frame` for each open container, with a state for every node that applies to it. Each state ends
//! in an `outcome`: it fits, it fits after some edits, or it has faults. A container that one node judges is first
//! offered to `quick`, which passes over it if it plainly fits. While the value is open, `lost` tells whether it can
//! still fit, and `certain` how much of it no repair can change any more.

mod bits;
mod certain;
mod check;
mod context;
mod digits;
mod edit;
mod explain;
mod frame;
mod lost;
mod outcome;
mod path;
mod quick;
mod reading;
mod repair;
mod shape;
mod tokens;

use context::Context;
use edit::{Edit, Editor};
use frame::{Role, Want};
use outcome::{Fault, Outcome};
use reading::{Next, Pace, Reading};
use repair::strings;

use super::fit::{Fit, Prospect, Repairs};
use super::table::Table;
use super::table::node::heap;
use super::table::work::Work;
use crate::mismatch::Mismatch;

#[derive(Default)]
pub(super) struct Walker {
    /// It is made with the first text.
    reading: Option<Reading>,
    work: Work,
    pace: Pace,
    /// The faults by which the value is lost; none while it may fit.
    faults: Vec<Fault>,
    /// Where the reading was when those were last looked for.
    checked: (usize, Next),
    editor: Editor,
    has_committed_all: bool,
    /// Where the open string starts, if it has been committed so far. Then no repair can touch the rest of it either.
    flowing: Option<usize>,
}

/// Judges valid JSON in one go.
pub(super) fn fit(table: &Table, json: &[u8], repairs: Repairs<'_>) -> Fit {
    let at_any_depth = Repairs {
        max_depth: usize::MAX,
        ..repairs
    };
    if fits_quickly(table, json, at_any_depth) {
        return Fit::Fits;
    }
    Walker::default().verdict(table, json, repairs)
}

/// Whether `text` is strict JSON that needs no mending and fits as it is. A no says nothing.
pub(super) fn plainly_fits(table: &Table, text: &[u8], repairs: Repairs<'_>) -> bool {
    fits_quickly(table, text, repairs) && !strings::may_have_latex(text)
}

fn fits_quickly(table: &Table, text: &[u8], repairs: Repairs<'_>) -> bool {
    let work = &mut Work::for_text(text.len());
    quick::read(table, table.root, text, 0, repairs.max_depth, work) == Ok(text.len())
        && objection(table, text, repairs.tool).is_none()
}

impl Walker {
    pub fn lagging() -> Self {
        Self {
            pace: Pace::Lagging,
            ..Self::default()
        }
    }

    pub fn live() -> Self {
        Self {
            pace: Pace::Live,
            ..Self::default()
        }
    }

    pub fn advance(
        &mut self,
        table: &Table,
        json: &[u8],
        ends_token: bool,
        repairs: Repairs<'_>,
    ) -> Prospect {
        let (is_lost, checked) = (!self.faults.is_empty(), self.checked);
        let (reading, cx) = self.read(table, json, repairs, ends_token);
        if reading.next == Next::Invalid {
            return Prospect::NotJson;
        }
        if cx.work.is_used_up() {
            // More text brings more allowance, but the step that ran out cannot be taken again.
            cx.work.use_up();
            return Prospect::Open;
        }
        let place = (reading.at, reading.next);
        if reading.pace == Pace::Live && place != checked {
            certain::reshape_root(reading, &cx);
        }
        if !is_lost && let Some(faults) = lost::faults(reading, place != checked, &cx) {
            self.faults = faults;
        }
        self.checked = place;
        if self.faults.is_empty() {
            Prospect::Open
        } else {
            Prospect::Lost
        }
    }

    pub fn commit(&mut self, table: &Table, json: &[u8], repairs: Repairs<'_>, out: &mut Vec<u8>) {
        let Some(reading) = self.reading.as_mut().filter(|_| !self.work.is_used_up()) else {
            return;
        };
        if self.flowing == Some(reading.at) && self.faults.is_empty() {
            return self.editor.copy(json, json.len(), out);
        }
        let cx = Context {
            table,
            text: json,
            repairs,
            work: &mut self.work,
        };
        let first_fault = self.faults.iter().map(|fault| fault.offset).min();
        self.has_committed_all = certain::commit(reading, first_fault, &mut self.editor, &cx, out);
        if json.get(reading.at) == Some(&b'"') && self.editor.has_written(json) {
            self.flowing = Some(reading.at);
        }
    }

    pub fn has_committed_all(&self) -> bool {
        self.has_committed_all
    }

    pub fn is_attempt(&self, table: &Table, json: &[u8], repairs: Repairs<'_>) -> bool {
        self.reading.as_ref().is_some_and(|reading| {
            let fits = reading.next == Next::Nothing && self.faults.is_empty();
            fits || reading.is_reshaped
                || repairs.tool.is_some()
                || reading.root_keys.show_attempt(table, json)
        })
    }

    pub fn mismatch(&self, table: &Table, json: &[u8], repairs: Repairs<'_>) -> Option<Mismatch> {
        let keys = self.reading.as_ref()?.root_keys;
        let counts =
            || repairs.tool.is_some() || (keys.show_attempt(table, json) && !keys.may_echo(json));
        (!self.faults.is_empty() && counts()).then(|| explain::mismatch(table, json, &self.faults))
    }

    pub fn finish(mut self, table: &Table, json: &[u8], repairs: Repairs<'_>) -> Fit {
        self.pace = Pace::Whole;
        // The work that a walk in pieces takes depends on the pieces, and the verdict must not.
        if self.read(table, json, repairs, true).1.work.is_used_up() {
            return fit(table, json, repairs);
        }
        self.verdict(table, json, repairs)
    }

    fn verdict(self, table: &Table, json: &[u8], repairs: Repairs<'_>) -> Fit {
        if shape::is_echo(table, json) {
            return Fit::OtherShape(explain::whole(shape::ECHO));
        }
        let outcome = match self.outcome(table, json, repairs) {
            Ok(Outcome::Repaired(edits)) => match repaired(table, json, edits, repairs) {
                Some(fit) => return fit,
                None => strictly(table, json, usize::MAX),
            },
            outcome => outcome,
        };
        match outcome {
            Ok(Outcome::Fits) => {
                objection(table, json, repairs.tool).map_or(Fit::Fits, Fit::Nearly)
            }
            Ok(outcome) => {
                let mismatch = explain::mismatch(table, json, outcome.faults());
                if shape::is_other(table, json, repairs.tool) {
                    return Fit::OtherShape(mismatch);
                }
                Fit::Nearly(mismatch)
            }
            Err(mismatch) => Fit::Nearly(mismatch),
        }
    }

    pub fn memory(&self) -> usize {
        self.reading.as_ref().map_or(0, Reading::memory) + heap(&self.faults)
    }

    fn read<'a>(
        &'a mut self,
        table: &'a Table,
        text: &'a [u8],
        repairs: Repairs<'a>,
        ended: bool,
    ) -> (&'a mut Reading, Context<'a>) {
        let reading = self.reading.get_or_insert_with(|| root(table, usize::MAX));
        reading.pace = self.pace;
        self.work.allow_for(text.len());
        let mut cx = Context {
            table,
            text,
            repairs,
            work: &mut self.work,
        };
        reading.run(ended, &mut cx);
        (reading, cx)
    }

    /// Reads the rest of the value. The error is for a value that cannot be checked.
    fn outcome(
        mut self,
        table: &Table,
        json: &[u8],
        repairs: Repairs<'_>,
    ) -> Result<Outcome, Mismatch> {
        let (reading, cx) = self.read(table, json, repairs, true);
        if cx.work.is_used_up() {
            return Err(too_costly());
        }
        let outcome = reading.outcome();
        outcome.ok_or_else(|| explain::whole("the value is not JSON"))
    }
}

fn root(table: &Table, max_depth: usize) -> Reading {
    Reading::new(Want::new(table.root, Role::Member), max_depth)
}

/// The outcome without repairs.
fn strictly(table: &Table, json: &[u8], max_depth: usize) -> Result<Outcome, Mismatch> {
    let walker = Walker {
        reading: Some(root(table, max_depth)),
        ..Walker::default()
    };
    walker.outcome(table, json, Repairs::default())
}

/// The verdict on `json` with `edits`, if it then fits. Each edit was judged in its own place, and only the whole shows
/// that they also fit together.
fn repaired(table: &Table, json: &[u8], edits: Vec<Edit>, repairs: Repairs<'_>) -> Option<Fit> {
    let (json, fixes) = edit::apply(json, edits)?;
    if strictly(table, &json, repairs.max_depth) != Ok(Outcome::Fits) {
        return None;
    }
    Some(match objection(table, &json, repairs.tool) {
        // Its offset is in text that the caller does not have.
        Some(mismatch) => Fit::Nearly(Mismatch {
            offset: 0,
            ..mismatch
        }),
        None => Fit::Repaired { json, fixes },
    })
}

/// Why a value that the table accepts is still no answer.
fn objection(table: &Table, json: &[u8], tool: Option<&str>) -> Option<Mismatch> {
    if let Some(accident) = shape::accident(table, json, tool) {
        return Some(explain::whole(accident));
    }
    let error = table.reader?(json).err()?;
    Some(explain::unreadable(table, json, &error))
}

fn too_costly() -> Mismatch {
    explain::whole("the value takes too much work to check against this schema")
}
