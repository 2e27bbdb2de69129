//! The fixes for what stood around the value.

use crate::fix::{Fix, FixKind};
use crate::json::skip_space;
use crate::text::answer::Answer;
use crate::text::chars::skip_blank;
use crate::text::found::Markup;

/// Adds a fix for each thing around the value, from the end of the prefill on.
#[inline]
pub(super) fn add_surroundings(
    text: &[u8],
    markup: &[Markup],
    prefill: usize,
    answer: &mut Answer,
) {
    let span = answer.span.clone();
    let (before, after) =
        markup.split_at(markup.partition_point(|piece| piece.span.start < span.start));
    let repairs = answer.fixes.len();
    answer.fixes.reserve(markup.len() + 2);
    if prefill < span.start {
        add_side(&text[..span.start], prefill, before, &mut answer.fixes);
    }
    let added = answer.fixes.len() - repairs;
    answer.fixes.rotate_right(added);
    add_side(text, span.end.max(prefill), after, &mut answer.fixes);
}

#[inline]
fn add_side(text: &[u8], mut at: usize, markup: &[Markup], fixes: &mut Vec<Fix>) {
    let count = fixes.len();
    for Markup { kind, span } in markup {
        if span.end > at {
            let start = span.start.max(at);
            fixes.extend(unmarked(&text[..start], at));
            fixes.push(Fix::new(*kind, start));
            at = span.end;
        }
    }
    fixes.extend(unmarked(text, at));
    // White space next to anything else goes with that.
    if fixes.len() == count && at < text.len() {
        fixes.push(Fix::new(FixKind::Whitespace, at));
    }
}

/// The fix for `text[from..]`, which has no markup, unless it is plain white space.
#[inline]
fn unmarked(text: &[u8], from: usize) -> Option<Fix> {
    let unspaced = skip_space(text, from);
    if unspaced == text.len() {
        return None;
    }
    let visible = skip_blank(text, unspaced);
    Some(if visible < text.len() {
        Fix::new(FixKind::Prose, visible)
    } else {
        Fix::new(FixKind::Invisible, unspaced)
    })
}
