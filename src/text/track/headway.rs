//! Mending and checking the open value while it arrives, so that little of either is left for the verdict.

use super::{Mode, Tracker};
use crate::reason::Reason;
use crate::schema::{Prospect, Walk};
use crate::text::found::Check;
use crate::text::mend::{Mender, Stop, is_escaped_json};
use crate::text::rules::Rules;

impl Tracker {
    /// Mends what is decided of the value at `start`. Returns whether its outcome is known, whatever follows.
    pub(super) fn mend_ahead(
        &mut self,
        text: &[u8],
        start: usize,
        horizon: usize,
        rules: Rules<'_>,
    ) -> bool {
        if self.is_frugal {
            return false;
        }
        let mender = advanced(&mut self.mender, text, start, rules);
        match mender.stop() {
            Some(Ok(Stop::Complete)) => mender.position() <= horizon,
            Some(Err(fault)) => fault.reason != Reason::CutOff && !is_escaped_json(text, start),
            Some(Ok(Stop::Unclosed)) | None => false,
        }
    }

    /// Takes the schema's walk on through the open value, once that is `least` bytes long. Call it after
    /// [`advance`](Self::advance). Returns whether the value seems lost.
    pub fn check_ahead(&mut self, text: &[u8], least: usize, rules: Rules<'_>) -> bool {
        let (start, needs_mender) = match &self.walk.mode {
            _ if self.is_frugal => return false,
            Mode::Strict { start, scanner } => {
                let has_commas = !scanner.trailing_commas.is_empty();
                (
                    *start,
                    scanner.may_have_latex || (has_commas && rules.schema.is_some()),
                )
            }
            Mode::Loose { start } => (*start, true),
            _ => return false,
        };
        if needs_mender {
            advanced(&mut self.mender, text, start, rules);
        }
        let Some(schema) = rules.schema.filter(|_| text.len() - start >= least) else {
            return false;
        };
        let fresh = |is_mended| Check {
            start,
            is_mended,
            walk: Walk::new(schema),
        };
        (self.found.check).take_if(|it| it.start != start || (needs_mender && !it.is_mended));
        let check = (self.found.check).get_or_insert_with(|| Box::new(fresh(needs_mender)));
        if !check.is_mended {
            match check.walk.advance(&text[start..], false, rules.repairs()) {
                Prospect::NotJson => **check = fresh(true),
                prospect => return prospect == Prospect::Lost,
            }
        }
        let json = advanced(&mut self.mender, text, start, rules).settled(text);
        check.walk.advance(json, false, rules.repairs()) == Prospect::Lost
    }

    /// Leaves all mending and checking to the end, and lets go of what has been done.
    pub fn be_frugal(&mut self) {
        (self.is_frugal, self.mender, self.found.check) = (true, None, None);
    }

    pub(super) fn headway_memory(&self) -> usize {
        let check = self.found.check.as_ref();
        self.mender.as_ref().map_or(0, |mender| mender.memory())
            + check.map_or(0, |check| size_of::<Check>() + check.walk.memory())
    }
}

/// The mender of the value at `start`, after it has read what is new.
fn advanced<'a>(
    mender: &'a mut Option<Box<Mender>>,
    text: &[u8],
    start: usize,
    rules: Rules<'_>,
) -> &'a Mender {
    mender.take_if(|mender| mender.start() != start);
    let mender = mender.get_or_insert_with(|| Box::new(Mender::new(start, rules.max_depth)));
    mender.advance(text, rules.level);
    mender
}
