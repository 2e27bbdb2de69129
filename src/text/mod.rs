//! Answer text in, verdict out.
//!
//! The tracker walks the text once and collects candidates. A candidate that the strict scanner does not accept goes
//! to the mender. At the end, one candidate is chosen or the reply is rejected.

mod chars;
mod choose;
mod gap;
mod mend;
mod preview;
mod track;

use std::ops::Range;

pub(crate) use preview::Previewer;
pub(crate) use track::Tracker;

use crate::json::{Scan, Scanner};
use crate::schema::Schema;
use crate::{Finish, Fix, Level, Rejection};

/// The part of a policy that bears on one text.
#[derive(Clone, Copy)]
pub(crate) struct Rules<'a> {
    pub level: Level,
    pub max_depth: usize,
    pub schema: Option<&'a Schema>,
    /// JSON mode wants an object or an array.
    pub containers_only: bool,
    /// Providers misreport the cut-offs of tool arguments, so those never get closers.
    pub may_close: bool,
}

/// Gives the verdict on a whole text.
#[inline]
pub(crate) fn judge(text: &[u8], rules: Rules<'_>, finish: Finish) -> Result<Answer, Rejection> {
    // Most replies are an object and nothing else, which leaves nothing to track or to choose.
    let scan = matches!(text, [b'{', .., b'}'] | [b'[', .., b']'])
        .then(|| Scanner::new(0).advance(text, true, rules.max_depth));
    if scan == Some(Scan::Complete(text.len())) && rules.schema.is_none() {
        return Ok(Answer { span: 0..text.len(), mended: None, fixes: Vec::new() });
    }
    Tracker::with_first_scan(scan).finish(text, rules, finish)
}

/// The value that a text holds.
#[derive(Clone, Debug)]
pub(crate) struct Answer {
    pub span: Range<usize>,
    /// The value, if it is not `span` as it stands.
    pub mended: Option<Vec<u8>>,
    pub fixes: Vec<Fix>,
}

impl Answer {
    pub fn json<'a>(&'a self, text: &'a [u8]) -> &'a [u8] {
        self.mended.as_deref().unwrap_or(&text[self.span.clone()])
    }
}
