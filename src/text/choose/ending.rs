//! What the way in which a reply ended allows.

use crate::finish::Finish;
use crate::fix::{Fix, FixKind};
use crate::level::Level;
use crate::reason::Reason;
use crate::rejection::Fault;
use crate::text::answer::Answer;
use crate::text::rules::Rules;

/// Refuses the endings after which even a whole value may be a draft.
#[inline]
pub(super) fn check_finish(text: &[u8], finish: Finish) -> Result<(), Fault> {
    let (reason, detail) = match finish {
        Finish::Stop
        | Finish::StopSequence
        | Finish::Length
        | Finish::Unstated
        | Finish::Unknown => return Ok(()),
        Finish::Paused => (Reason::CutOff, "the turn was paused before its end"),
        Finish::Filtered => (
            Reason::Filtered,
            "the model refused, or a filter stopped the reply",
        ),
        Finish::Failed => (
            Reason::GenerationFailed,
            "the provider says that the reply is unusable",
        ),
        Finish::Error => (Reason::ErrorEvent, "the provider failed during the reply"),
        Finish::Dropped => (
            Reason::Dropped,
            "the reply broke off before the provider finished it",
        ),
    };
    Err(reason.at(text.len(), detail))
}

/// `answer` has the fixes for its surroundings already.
#[inline]
pub(super) fn check_value(
    text: &[u8],
    answer: &mut Answer,
    is_container: bool,
    rules: Rules<'_>,
    finish: Finish,
) -> Result<(), Fault> {
    match finish {
        Finish::Length => check_cut_off(text, answer, is_container, rules),
        Finish::Unstated => check_unstated(text, answer, is_container),
        _ => Ok(()),
    }
}

/// What a cut-off reply lost may have been a correction, so it is released only when it is nothing but its value.
#[cold]
fn check_cut_off(
    text: &[u8],
    answer: &mut Answer,
    is_container: bool,
    rules: Rules<'_>,
) -> Result<(), Fault> {
    let is_harmless = |fix: &Fix| {
        answer.span.contains(&fix.offset)
            || matches!(
                fix.kind,
                FixKind::Whitespace | FixKind::Invisible | FixKind::Fence
            )
    };
    let is_bare = answer.fixes.iter().all(is_harmless) && !opens_another_fence(answer);
    let may_salvage = rules.level == Level::Salvage && rules.tool().is_none();
    if !is_container || !(is_bare || may_salvage) {
        return Err(Reason::CutOff.at(text.len(), "the provider cut the reply off"));
    }
    if !is_bare && !answer.fixes.iter().any(|fix| fix.kind == FixKind::Salvaged) {
        answer.fixes.push(Fix::new(FixKind::Salvaged, text.len()));
    }
    Ok(())
}

/// With no finish reason the stream may have broken off, so nothing may show that the model was going on.
fn check_unstated(text: &[u8], answer: &Answer, is_container: bool) -> Result<(), Fault> {
    let may_lack_digits =
        !is_container && answer.span.end == text.len() && text[text.len() - 1].is_ascii_digit();
    let goes_on = |fix: &Fix| {
        fix.offset >= answer.span.end && matches!(fix.kind, FixKind::Prose | FixKind::Reasoning)
    };
    if may_lack_digits || answer.fixes.iter().any(goes_on) || opens_another_fence(answer) {
        let detail = "no finish reason came, and the reply may have gone on";
        return Err(Reason::CutOff.at(text.len(), detail));
    }
    Ok(())
}

fn opens_another_fence(answer: &Answer) -> bool {
    let is_later_fence = |fix: &&Fix| fix.kind == FixKind::Fence && fix.offset >= answer.span.end;
    answer.fixes.iter().filter(is_later_fence).count() > 1
}
