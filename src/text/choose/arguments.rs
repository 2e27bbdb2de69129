//! The arguments of a tool call. A call is run, so nothing beside its object is taken for prose.

use std::ops::Range;

use super::rivals::same_value;
use crate::fix::FixKind;
use crate::json::{Tree, scalar_end, skip_space};
use crate::reason::Reason;
use crate::rejection::Fault;
use crate::schema::Types;
use crate::text::answer::Answer;
use crate::text::chars::{punctuation, skip_blank};
use crate::text::fence::fence_at;
use crate::text::found::{Found, Label, Markup, Role, Value};
use crate::text::markup::tag_at;
use crate::text::mend;
use crate::text::rules::Rules;

/// Makes `found` the one object that `text` holds, with what may be dropped around it.
#[inline]
pub(super) fn keep_only_object(
    text: &[u8],
    found: &mut Found,
    rules: Rules<'_>,
) -> Result<(), Fault> {
    let is_whole = matches!(&found.values[..], [value] if value.answer.span.len() == text.len());
    if !(is_whole && text[0] == b'{' && found.fault.is_none()) {
        *found = read(text, rules)?;
    }
    Ok(())
}

fn read(text: &[u8], rules: Rules<'_>) -> Result<Found, Fault> {
    let mut found = Found::default();
    let mut object: Option<Answer> = None;
    let mut at = skip_blank(text, 0);
    while at < text.len() {
        let (kind, span) = if let Some(fence) = fence_at(text, at) {
            (FixKind::Fence, at..fence.end)
        } else if let Some(end) = closing_markup_end(text, at).filter(|_| object.is_some()) {
            (FixKind::Tag, at..end)
        } else if text[at] == b'}' && object.is_some() {
            (FixKind::SurplusCloser, at..at + 1)
        } else {
            let next = object_at(text, at, object.is_some(), rules)?;
            at = skip_blank(text, next.span.end);
            let dropped = match object.take() {
                Some(first) if same_value(first.json(text), next.json(text)) => {
                    object = Some(first);
                    Markup {
                        kind: FixKind::Repeat,
                        span: next.span,
                    }
                }
                Some(first)
                    if is_empty(text, &first.span) && is_for_this_tool(next.json(text), rules) =>
                {
                    object = Some(next);
                    Markup {
                        kind: FixKind::EmptyObject,
                        span: first.span,
                    }
                }
                Some(_) => return Err(more_than_arguments(next.span.start)),
                None => {
                    object = Some(next);
                    continue;
                }
            };
            found.markup.push(dropped);
            continue;
        };
        at = skip_blank(text, span.end);
        found.markup.push(Markup { kind, span });
    }
    found.markup.sort_by_key(|piece| piece.span.start);
    found.values.extend(object.map(|answer| Value {
        answer,
        role: Role::Apart,
        label: Label::None,
    }));
    Ok(found)
}

fn object_at(
    text: &[u8],
    at: usize,
    follows_object: bool,
    rules: Rules<'_>,
) -> Result<Answer, Fault> {
    let not_an_object =
        || Reason::SchemaMismatch.at(at, "the arguments of a tool call must be an object");
    let answer = match (punctuation(text, at).0, scalar_end(text, at)) {
        (b'{', _) => mend::container(text, at, rules.max_depth)?,
        _ if follows_object => return Err(more_than_arguments(at)),
        (b'"', Some(end)) => {
            mend::decode_string(text, at..end, rules.max_depth).map_err(|_| not_an_object())?
        }
        (b'[', _) | (_, Some(_)) => return Err(not_an_object()),
        _ => {
            return Err(Reason::Malformed.at(
                at,
                "the arguments of a tool call do not start with an object",
            ));
        }
    };
    if answer.json(text)[0] == b'{' {
        Ok(answer)
    } else {
        Err(not_an_object())
    }
}

fn closing_markup_end(text: &[u8], at: usize) -> Option<usize> {
    // These end a call, and their names do not say so.
    let end_of_call = ["<|call|>", "<tool_call|>"]
        .iter()
        .find(|token| text[at..].starts_with(token.as_bytes()));
    match tag_at(text, at)? {
        (tag, end) if tag.is_closing() || end_of_call.is_some() => Some(end),
        _ => None,
    }
}

fn is_empty(text: &[u8], object: &Range<usize>) -> bool {
    skip_space(text, object.start + 1) == object.end - 1
}

/// Some providers send `{}` before the real arguments. But `{}` may also be a whole call, joined to another tool's.
fn is_for_this_tool(json: &[u8], rules: Rules<'_>) -> bool {
    let (Some(schema), mut tree) = (rules.schema, Tree::default()) else {
        return true;
    };
    tree.parse(json, usize::MAX).is_ok_and(|object| {
        object
            .members()
            .any(|(key, _)| schema.member_types(&key.text()) != Types::ALL)
    })
}

fn more_than_arguments(at: usize) -> Fault {
    Reason::Ambiguous.at(
        at,
        "more follows the arguments of a tool call, and may belong to it or be another call",
    )
}
