//! The verdict on one text, whose deltas may be increments or may each be all the text so far.

use crate::finish::Finish;
use crate::fix::{Fix, FixKind};
use crate::gate::plan::Replacement;
use crate::gate::reply::Text;
use crate::json::{Scan, Scanner};
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::text::{Rules, judge};

/// What a text is released as. It is clean if there are no fixes.
pub(super) struct Healed {
    pub replacement: Replacement,
    /// Where the value starts in the text.
    pub start: usize,
    pub fixes: Vec<Fix>,
}

pub(super) fn heal(text: &mut Text, rules: Rules<'_>, finish: Finish) -> Result<Healed, Rejection> {
    let joined = text.judge(rules, finish);
    let is_clean = joined.as_ref().is_ok_and(|answer| answer.fixes.is_empty());
    if let Some(last) = text
        .last_cumulative_delta()
        .filter(|_| !is_clean && rules.prefill == 0)
        && let Ok(answer) = judge(last, rules, finish)
        && !joined
            .as_ref()
            .is_ok_and(|joined| text.json(joined) == answer.json(last))
    {
        // `{"a":` and then `{"a": 1}` is also a nested value that lacks its end.
        if could_be_increments(text, rules) {
            let fault =
                Reason::Ambiguous.at(0, "each delta may be new text, or all the text so far");
            return Err(Rejection::from(fault).with_raw(text.generated()));
        }
        let replacement = Replacement::Other(answer.json(last).into());
        let fixes = [Fix::new(FixKind::Cumulative, 0)]
            .into_iter()
            .chain(answer.fixes)
            .collect();
        return Ok(Healed {
            replacement,
            start: 0,
            fixes,
        });
    }
    let mut answer = joined?;
    let mut fixes = std::mem::take(&mut answer.fixes);
    if text.was_not_a_string {
        fixes.insert(0, Fix::new(FixKind::Stringified, 0));
    }
    Ok(Healed {
        start: text.start_of(&answer),
        replacement: Replacement::Found(answer),
        fixes,
    })
}

/// Whether the deltas, joined, have a reading too: they repeat only brackets or white space, or they nest.
fn could_be_increments(text: &Text, rules: Rules<'_>) -> bool {
    let joined = text.generated().trim_ascii();
    let last = text.last_cumulative_delta().unwrap_or_default();
    let repeated = &text.generated()[..text.generated().len() - last.len()];
    !repeated.contains(&b'"') && !repeated.iter().any(u8::is_ascii_alphanumeric)
        || (matches!(joined, [b'{' | b'[', ..])
            && Scanner::new(joined, 0).advance(joined, true, rules.max_depth) == Scan::Unfinished)
}
