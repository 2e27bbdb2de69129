//! Which candidate is the answer, and what was removed around it.

use std::ops::Range;

use super::chars::skip_blank;
use super::track::{Candidate, Found, Standing};
use super::{Answer, Rules};
use crate::finish::Finish;
use crate::fix::{Fix, FixKind};
use crate::json::{Tree, skip_space};
use crate::level::Level;
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::schema::Fit;

#[inline]
pub(super) fn answer(
    text: &[u8],
    found: &mut Found,
    rules: Rules<'_>,
    finish: Finish,
) -> Result<Answer, Rejection> {
    if let Some(fault) = found.fault {
        return Err(fault.into());
    }
    let (chosen, repeats) = match &found.candidates[..] {
        [
            Candidate {
                standing: Standing::Real,
                ..
            },
        ] if rules.schema.is_none() => (0, Vec::new()),
        candidates => among(text, candidates, rules)
            .map_err(|rejection| rejection.unwrap_or_else(|| nothing(text, finish)))?,
    };
    if let Some(fault) = found.candidates[chosen].forbidden_repair(rules) {
        return Err(fault.into());
    }
    let mut answer = found.candidates.swap_remove(chosen).answer;
    let is_container = matches!(answer.json(text)[0], b'{' | b'[');
    if rules.subject == super::Subject::ObjectOrArray && !is_container {
        return Err(Reason::SchemaMismatch
            .at(answer.span.start, "JSON mode wants an object or an array")
            .into());
    }
    if answer.span.len() < text.len() {
        if !repeats.is_empty() {
            found
                .marks
                .extend(repeats.into_iter().map(|span| (FixKind::Repeat, span)));
            found.marks.sort_by_key(|(_, span)| span.start);
        }
        report_surroundings(text, &found.marks, &mut answer);
    }
    if finish == Finish::Length {
        accept_cut_off(text, &mut answer, is_container, rules)?;
    }
    Ok(answer)
}

#[cold]
fn nothing(text: &[u8], finish: Finish) -> Rejection {
    match skip_blank(text, 0) {
        _ if finish == Finish::Length => {
            Reason::CutOff.at(text.len(), "the reply was cut off before it had a value")
        }
        start if start == text.len() => Reason::Empty.at(0, "the reply has no text"),
        start => Reason::NoJson.at(start, "the reply holds no JSON value"),
    }
    .into()
}

/// The one distinct candidate that the schema does not dismiss, and the places of its copies.
/// The error is `None` when there is no candidate to speak of.
fn among(
    text: &[u8],
    candidates: &[Candidate],
    rules: Rules<'_>,
) -> Result<(usize, Vec<Range<usize>>), Option<Rejection>> {
    let mut rivals = Vec::new();
    let mut fitting = Vec::new();
    let mut mismatch = None;
    for (index, Candidate { answer, standing }) in candidates.iter().enumerate() {
        let is_real = *standing == Standing::Real;
        let rejection = |mismatch| Rejection::of_mismatch(mismatch, answer.span.start);
        match rules.schema.map_or(Fit::Fits, |schema| {
            schema.fit(answer.json(text), Default::default())
        }) {
            Fit::Fits => fitting.extend(is_real.then_some(index)),
            Fit::Repaired { .. } => {}
            Fit::Nearly(found) => {
                mismatch = if is_real {
                    Some(rejection(found))
                } else {
                    mismatch
                }
            }
            Fit::OtherShape(found) => {
                mismatch = mismatch.or(is_real.then(|| rejection(found)));
                continue;
            }
        }
        rivals.push(index);
    }
    // Of equal values, the one that needed the fewest repairs is released.
    let chosen = fitting
        .into_iter()
        .min_by_key(|&index| candidates[index].answer.fixes.len())
        .ok_or(mismatch)?;
    rivals.retain(|&index| index != chosen);
    if rivals.is_empty() {
        return Ok((chosen, Vec::new()));
    }

    let (mut tree, mut other_tree) = (Tree::default(), Tree::default());
    let value = tree
        .parse(candidates[chosen].answer.json(text), usize::MAX)
        .ok();
    for &index in &rivals {
        let other = other_tree
            .parse(candidates[index].answer.json(text), usize::MAX)
            .ok();
        if !value
            .zip(other)
            .is_some_and(|(value, other)| value.same_value(other))
        {
            let second = candidates[index.max(chosen)].answer.span.start;
            return Err(Some(
                Reason::Ambiguous
                    .at(second, "the reply holds a second, different value")
                    .into(),
            ));
        }
    }
    Ok((
        chosen,
        rivals
            .into_iter()
            .map(|index| candidates[index].answer.span.clone())
            .collect(),
    ))
}

/// Adds a fix for each thing that stood around the value.
#[inline]
fn report_surroundings(text: &[u8], marks: &[(FixKind, Range<usize>)], answer: &mut Answer) {
    let (before, after) =
        marks.split_at(marks.partition_point(|(_, span)| span.start < answer.span.start));
    let repairs = answer.fixes.len();
    answer.fixes.reserve(marks.len() + 2);
    report_side(&text[..answer.span.start], 0, before, &mut answer.fixes);
    let added = answer.fixes.len() - repairs;
    answer.fixes.rotate_right(added);
    report_side(text, answer.span.end, after, &mut answer.fixes);
}

#[inline]
fn report_side(text: &[u8], start: usize, marks: &[(FixKind, Range<usize>)], fixes: &mut Vec<Fix>) {
    let unmarked = |from: usize, to: usize| {
        let (visible, unspaced) = (skip_blank(&text[..to], from), skip_space(&text[..to], from));
        match () {
            () if visible < to => Some(Fix::new(FixKind::Prose, visible)),
            () if unspaced < to => Some(Fix::new(FixKind::Invisible, unspaced)),
            // White space next to markup goes with the markup.
            () => (marks.is_empty() && from < to).then(|| Fix::new(FixKind::Whitespace, from)),
        }
    };
    let mut at = start;
    for (kind, span) in marks {
        fixes.extend(unmarked(at, span.start));
        fixes.push(Fix::new(*kind, span.start));
        at = span.end;
    }
    fixes.extend(unmarked(at, text.len()));
}

/// What a cut-off reply lost may have been a correction, so it is released only when it is nothing but its value.
#[cold]
fn accept_cut_off(
    text: &[u8],
    answer: &mut Answer,
    is_container: bool,
    rules: Rules<'_>,
) -> Result<(), Rejection> {
    let around = || {
        answer
            .fixes
            .iter()
            .filter(|fix| !answer.span.contains(&fix.offset))
    };
    let is_bare = around().all(|fix| {
        matches!(
            fix.kind,
            FixKind::Whitespace | FixKind::Invisible | FixKind::Fence
        )
    }) && around()
        .filter(|fix| fix.kind == FixKind::Fence && fix.offset >= answer.span.end)
        .count()
        < 2;
    let loss_is_reported = answer.fixes.iter().any(|fix| fix.kind == FixKind::Salvaged);
    if !is_container || !(is_bare || rules.level == Level::Salvage) {
        return Err(Reason::CutOff
            .at(text.len(), "the provider cut the reply off")
            .into());
    }
    if !is_bare && !loss_is_reported {
        answer.fixes.push(Fix::new(FixKind::Salvaged, text.len()));
    }
    Ok(())
}
