//! Which value is the answer: the one that no other value of the reply contradicts.

use bstr::ByteSlice;

use super::refusal::Refusal;
use crate::finish::Finish;
use crate::fix::FixKind;
use crate::json::Tree;
use crate::mismatch::Mismatch;
use crate::reason::Reason;
use crate::rejection::Fault;
use crate::schema::Fit;
use crate::text::chars::{skip_blank, squeeze};
use crate::text::found::{Check, Found, Label, Markup, Role, Value};
use crate::text::mend::source_offsets;
use crate::text::rules::Rules;

pub(super) struct Choice {
    pub index: usize,
    /// Where the answer's last copy ends.
    pub end: usize,
}

/// How a value stands to the schema, after any repair.
enum Shape {
    Fits,
    Near(Mismatch),
    Other(Mismatch),
}

/// Picks the answer, makes the schema's repairs in it, and adds its copies to the markup.
#[inline]
pub(super) fn choose(
    text: &[u8],
    found: &mut Found,
    rules: Rules<'_>,
    finish: Finish,
) -> Result<Choice, Refusal> {
    if let [only] = &mut found.values[..]
        && only.role.can_answer()
    {
        return match check_shape(text, only, &mut found.check, rules) {
            Shape::Fits => Ok(Choice {
                index: 0,
                end: only.answer.span.end,
            }),
            Shape::Near(mismatch) | Shape::Other(mismatch) => Err(locate(text, only, mismatch)),
        };
    }
    choose_among_many(text, found, rules, finish)
}

fn choose_among_many(
    text: &[u8],
    found: &mut Found,
    rules: Rules<'_>,
    finish: Finish,
) -> Result<Choice, Refusal> {
    let shapes: Vec<Shape> = found
        .values
        .iter_mut()
        .map(|value| check_shape(text, value, &mut found.check, rules))
        .collect();
    let values = &found.values;
    // Of equal places, the value that needed the fewest repairs is released.
    let best = (0..values.len())
        .filter(|&index| values[index].role.can_answer() && matches!(shapes[index], Shape::Fits))
        .min_by_key(|&index| {
            (
                values[index].role != Role::Apart,
                values[index].answer.fixes.len(),
            )
        });
    let Some(index) = best else {
        return Err(no_answer(text, values, shapes, finish));
    };
    let answer = &values[index];
    let json = answer.answer.json(text);
    let squeezed = squeeze(json);
    let mut end = answer.answer.span.end;
    for (nth, rival) in values.iter().enumerate().filter(|&(nth, _)| nth != index) {
        let (span, rival_json) = (&rival.answer.span, rival.answer.json(text));
        if same_value(json, rival_json) {
            end = end.max(span.end);
            found.markup.push(Markup {
                kind: FixKind::Repeat,
                span: span.clone(),
            });
            continue;
        }
        let is_earlier = nth < index;
        // A label of unknown meaning may say that what seems to be the answer is only the input.
        let is_lesser = rival.role < answer.role
            && rival.label == Label::None
            && answer.label != Label::Unknown;
        let is_other_shape = matches!(shapes[nth], Shape::Other(_));
        let outranks = rival.label == Label::Answer && answer.label != Label::Answer;
        let is_dismissed = (is_other_shape && (is_lesser || (is_earlier && !outranks)))
            || (is_earlier
                && answer.role == Role::Apart
                && rival.role == Role::InSentence
                && is_numbers(rival_json))
            || ((is_lesser || (is_earlier && rival.role < answer.role))
                && is_part_of(rival_json, &squeezed));
        if !is_dismissed {
            let second = span.start.max(answer.answer.span.start);
            return Err(Reason::Ambiguous
                .at(second, "the reply holds a second, different value")
                .into());
        }
    }
    found.markup.sort_by_key(|piece| piece.span.start);
    Ok(Choice { index, end })
}

/// Checks a value against the schema, and repairs it where the schema makes that certain.
#[inline]
fn check_shape(
    text: &[u8],
    value: &mut Value,
    check: &mut Option<Box<Check>>,
    rules: Rules<'_>,
) -> Shape {
    let Some(schema) = rules.schema else {
        return Shape::Fits;
    };
    let answer = &mut value.answer;
    let fit = match check.take_if(|check| check.is_of(answer)) {
        Some(check) => check.walk.finish(answer.json(text), rules.repairs()),
        None => schema.fit(answer.json(text), rules.repairs()),
    };
    match fit {
        Fit::Fits => Shape::Fits,
        Fit::Nearly(mismatch) => Shape::Near(mismatch),
        Fit::OtherShape(mismatch) => Shape::Other(mismatch),
        Fit::Repaired { json, fixes } => {
            let source_offset = source_offsets(text, answer);
            for mut fix in fixes {
                fix.offset = source_offset(fix.offset);
                answer.fixes.push(fix);
            }
            answer.fixes.sort_by_key(|fix| fix.offset);
            answer.mended = Some(json);
            Shape::Fits
        }
    }
}

#[cold]
fn locate(text: &[u8], value: &Value, mismatch: Mismatch) -> Refusal {
    let offset = source_offsets(text, &value.answer)(mismatch.offset);
    Refusal::Mismatch(Box::new(mismatch), offset)
}

/// The mismatch of the last attempt at the schema, or else of the first value of another shape.
#[cold]
fn no_answer(text: &[u8], values: &[Value], shapes: Vec<Shape>, finish: Finish) -> Refusal {
    let mut failed = None;
    for (value, shape) in values
        .iter()
        .zip(shapes)
        .filter(|(value, _)| value.role.can_answer())
    {
        match shape {
            Shape::Near(mismatch) => failed = Some((value, mismatch)),
            Shape::Other(mismatch) if failed.is_none() => failed = Some((value, mismatch)),
            Shape::Other(_) | Shape::Fits => {}
        }
    }
    match failed {
        Some((value, mismatch)) => locate(text, value, mismatch),
        None => no_value(text, values, finish).into(),
    }
}

fn no_value(text: &[u8], values: &[Value], finish: Finish) -> Fault {
    let start = skip_blank(text, 0);
    if finish == Finish::Length {
        Reason::CutOff.at(text.len(), "the reply was cut off before it had a value")
    } else if start == text.len() {
        Reason::Empty.at(0, "the reply has no text")
    } else if let Some(value) = values.first() {
        Reason::NoJson.at(
            value.answer.span.start,
            "nothing shows that this value is the answer",
        )
    } else {
        Reason::NoJson.at(start, "the reply holds no JSON value")
    }
}

pub(super) fn same_value(a: &[u8], b: &[u8]) -> bool {
    // Parsing the longer one for each of many short rivals would cost far more than this test.
    const LONGEST_ESCAPE: usize = 6;
    let solid = |json: &[u8]| {
        json.iter()
            .filter(|byte| !byte.is_ascii_whitespace())
            .count()
    };
    let (short, long) = if a.len() < b.len() { (a, b) } else { (b, a) };
    let most = LONGEST_ESCAPE * solid(short);
    if long
        .iter()
        .filter(|byte| !byte.is_ascii_whitespace())
        .nth(most)
        .is_some()
    {
        return false;
    }
    let (mut first, mut second) = (Tree::default(), Tree::default());
    a == b
        || matches!((first.parse(a, usize::MAX), second.parse(b, usize::MAX)), (Ok(a), Ok(b)) if a.same_value(b))
}

fn is_numbers(json: &[u8]) -> bool {
    json.iter().all(|byte| b"[]{}0123456789.,- ".contains(byte))
}

/// Whether `json` repeats an object or array in the answer, or is an index such as `["name"]` for one of its keys.
fn is_part_of(json: &[u8], squeezed_answer: &[u8]) -> bool {
    let part = squeeze(json);
    let is_key = |key: &[u8]| {
        b"{,"
            .iter()
            .any(|&before| squeezed_answer.contains_str([&[before], key, b":"].concat()))
    };
    match &part[..] {
        [b'[', key @ .., b']'] if is_key(key) => true,
        [b'[' | b'{', ..] => {
            part.len() < squeezed_answer.len() && squeezed_answer.contains_str(&part)
        }
        _ => false,
    }
}
