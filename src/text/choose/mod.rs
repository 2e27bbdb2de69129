//! The verdict on a reply whose values have been found.

mod arguments;
mod context;
mod ending;
mod prefill;
mod refusal;
mod report;
mod rivals;

pub(super) use context::SHORT_PROSE;
pub(crate) use context::is_in_request;
pub(super) use refusal::Refusal;

use super::answer::Answer;
use super::found::{Found, Markup};
use super::markup::opens_whole_call;
use super::rules::{Rules, Subject};
use crate::finish::Finish;
use crate::fix::FixKind;
use crate::level::Level;
use crate::reason::Reason;
use crate::rejection::{Fault, Rejection};

/// `scan` is how the tracker's walk ended.
#[inline]
pub(super) fn verdict(
    text: &[u8],
    scan: Result<(), Fault>,
    found: &mut Found,
    rules: Rules<'_>,
    finish: Finish,
) -> Result<Answer, Rejection> {
    let outcome = match ending::check_finish(text, finish).and(scan) {
        Ok(()) => answer(text, found, rules, finish),
        Err(fault) => Err(fault.into()),
    };
    outcome.map_err(|refusal| refusal.into_rejection(text, rules.prefill))
}

/// Whether a reply that ended so can be released at all.
pub(super) fn can_release(finish: Finish) -> bool {
    ending::check_finish(&[], finish).is_ok()
}

#[inline]
fn answer(
    text: &[u8],
    found: &mut Found,
    rules: Rules<'_>,
    finish: Finish,
) -> Result<Answer, Refusal> {
    if rules.tool().is_some() {
        arguments::keep_only_object(text, found, rules)?;
    }
    if let Some(fault) = found.fault {
        return Err(fault.into());
    }
    let choice = rivals::choose(text, found, rules, finish)?;
    let mut value = found.values.swap_remove(choice.index);
    if let Some(fix) = value
        .answer
        .fixes
        .first()
        .filter(|_| rules.level == Level::Extract)
    {
        let detail = "the value needs a repair, and the level is `extract`";
        return Err(Reason::Malformed.at(fix.offset, detail).into());
    }
    let is_container = matches!(value.answer.json(text)[0], b'{' | b'[');
    if rules.subject == Subject::ObjectOrArray && !is_container {
        let detail = "JSON mode wants an object or an array";
        return Err(Reason::SchemaMismatch
            .at(value.answer.span.start, detail)
            .into());
    }
    if rules.subject == Subject::ObjectOrArray
        && is_in_call_tag(text, &found.markup, value.answer.span.start)
    {
        let detail = "JSON mode wants an answer, and this is a tool call";
        return Err(Reason::NoJson.at(value.answer.span.start, detail).into());
    }
    if value.answer.span.len() < text.len() {
        report::add_surroundings(text, &found.markup, rules.prefill, &mut value.answer);
        context::check(text, &value, choice.end, &found.markup, rules)?;
    }
    let mut answer = value.answer;
    ending::check_value(text, &mut answer, is_container, rules, finish)?;
    if rules.prefill > 0 {
        prefill::keep_continuation(text, rules.prefill, &mut answer, found)?;
    }
    Ok(answer)
}

/// Whether the last tag before `start` opens a tool call.
fn is_in_call_tag(text: &[u8], markup: &[Markup], start: usize) -> bool {
    let tag = markup
        .iter()
        .rfind(|piece| piece.kind == FixKind::Tag && piece.span.end <= start);
    tag.is_some_and(|tag| opens_whole_call(&text[tag.span.clone()]))
}
