//! A reply that continues a prefill. The client joins the two, so only the continuation is released.

use crate::fix::FixKind;
use crate::reason::Reason;
use crate::rejection::Fault;
use crate::text::answer::Answer;
use crate::text::found::Found;

/// Cuts the first `prefill` bytes of the text out of `answer`. `found` has the values that were not chosen.
pub(super) fn keep_continuation(
    text: &[u8],
    prefill: usize,
    answer: &mut Answer,
    found: &Found,
) -> Result<(), Fault> {
    let refuse = |detail| Err(Reason::Malformed.at(prefill, detail));
    let (before, continuation) = text.split_at(prefill);
    if let Some(begun) = before
        .get(answer.span.start..)
        .filter(|begun| !begun.is_empty())
    {
        let changes_prefill = answer.fixes.iter().any(|fix| fix.offset < prefill);
        if changes_prefill || !answer.json(text).starts_with(begun) {
            return refuse("the value cannot be had without changing the prefill");
        }
        // A model that ignored the prefill `[` writes `[1]`, which only seems to lack a closer.
        let starts_again = continuation
            .trim_ascii_start()
            .starts_with(begun.trim_ascii());
        if starts_again
            && answer
                .fixes
                .iter()
                .any(|fix| fix.kind == FixKind::MissingCloser)
        {
            return refuse("the reply may have started again instead of continuing the prefill");
        }
        if let Some(json) = &mut answer.mended {
            json.drain(..begun.len());
        }
        answer.span = prefill..answer.span.end.max(prefill);
    } else {
        let began_another = matches!(before.trim_ascii_start(), [b'{' | b'[', ..])
            && !before.contains(&b']')
            && !before.contains(&b'}');
        let straddles = |span: &std::ops::Range<usize>| span.start < prefill && prefill < span.end;
        if began_another
            || found
                .values
                .iter()
                .any(|value| straddles(&value.answer.span))
        {
            return refuse("the answer is not the value that the prefill began");
        }
    }
    for fix in &mut answer.fixes {
        fix.offset -= prefill;
    }
    Ok(())
}
