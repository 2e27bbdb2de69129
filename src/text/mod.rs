//! Answer text in, verdict out.
//!
//! The tracker walks the text once and collects candidates. A candidate that the scanner does not accept goes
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

use crate::finish::Finish;
use crate::fix::Fix;
use crate::json::{Scan, Scanner};
use crate::level::Level;
use crate::rejection::Rejection;
use crate::schema::Schema;

/// Text is scanned whenever this much more has come, so that little is left to do at the end.
pub(crate) const SCAN_STEP: usize = 512;

/// The part of a policy that bears on one text.
#[derive(Clone, Copy)]
pub(crate) struct Rules<'a> {
    pub level: Level,
    pub max_depth: usize,
    pub schema: Option<&'a Schema>,
    pub subject: Subject<'a>,
    /// The body of the request, if it is known, or else empty.
    pub request: &'a [u8],
    /// The text starts with this many bytes that the request put in the model's mouth.
    pub prefill: usize,
}

/// What a text is meant to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Subject<'a> {
    AnyValue,
    /// An answer in a JSON mode without a schema.
    ObjectOrArray,
    Arguments {
        tool: &'a str,
    },
}

/// Gives the verdict on a whole text.
#[inline]
pub(crate) fn judge(text: &[u8], rules: Rules<'_>, finish: Finish) -> Result<Answer, Rejection> {
    // Most replies are an object and nothing else, which leaves nothing to track or to choose.
    let mut scanner =
        matches!(text, [b'{', .., b'}'] | [b'[', .., b']']).then(|| Scanner::new(text, 0));
    if let Some(scanner) = &mut scanner
        && scanner.advance(text, true, rules.max_depth) == Scan::Complete(text.len())
        && rules.schema.is_none()
        && (scanner.trailing_commas.is_empty() || rules.level != Level::Extract)
    {
        return Ok(mend::drop_commas(
            text,
            0..text.len(),
            &scanner.trailing_commas,
        ));
    }
    Tracker::with_first_scanner(scanner).finish(text, rules, finish)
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
