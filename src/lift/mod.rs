//! Lifting tool calls that a model wrote as text, as it does behind a server with the wrong parser.
//!
//! `markers` finds where a call may start, `grammar` reads it by the table in `families`, and this file decides whether
//! it may run. Text that quotes a call may come from a document, so any doubt keeps it from running.

mod families;
mod grammar;
mod head;
mod markers;
mod pattern;
mod typing;

use bstr::ByteSlice;
use families::{FAMILIES, SECTION_ENDS};
use grammar::{Arguments, Reader, Written};
use head::Bare;
use markers::Found;
pub(crate) use markers::Markers;

use crate::finish::Finish;
use crate::fix::Fix;
use crate::json::{into_string, to_string};
use crate::level::Level;
use crate::policy::{Expect, Settings};
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::schema::{Fit, Repairs, Schema, Types};
use crate::text::markup::{Tag, tag_at};
use crate::text::{is_in_request, judge};

/// Each false start may read the rest of the text again, so only a few keep the time linear.
const MAX_FALSE_STARTS: usize = 16;

/// The calls that a text ends with.
pub(crate) struct Lifted {
    /// Where their markup starts.
    pub start: usize,
    pub calls: Vec<LiftedCall>,
}

pub(crate) struct LiftedCall {
    pub start: usize,
    pub name: String,
    pub arguments: String,
    pub fixes: Vec<Fix>,
}

/// The calls in a text, if it has any. An error is an attempt at a call that cannot be run.
pub(crate) fn lift(
    text: &[u8],
    settings: &Settings,
    finish: Finish,
) -> Result<Option<Lifted>, Rejection> {
    find_calls(text, settings, finish).map_err(|rejection| {
        if rejection.raw().is_empty() {
            rejection.with_raw(text)
        } else {
            rejection
        }
    })
}

fn find_calls(
    text: &[u8],
    settings: &Settings,
    finish: Finish,
) -> Result<Option<Lifted>, Rejection> {
    let mut markers = Markers::default();
    for _ in 0..MAX_FALSE_STARTS {
        let Some(found) = markers.next(text, &settings.tools) else {
            return Ok(None);
        };
        let mut reader = Reader::new(text, found.at, settings.argument_rules("", None));
        let outcome = reader.read(found.bare);
        let ends_text = outcome.is_ok() && reader.at == text.len();
        if !ends_text && let Some(end) = end_of_reasoning(text, reader.at.min(text.len())) {
            markers.restart(end);
        } else if is_not_meant_as_call(text, found, &reader, outcome.is_ok(), settings) {
            markers.resume(if outcome.is_ok() {
                reader.at
            } else {
                found.at + 1
            });
        } else if finish == Finish::Length {
            return Err(Reason::CutOff
                .at(
                    text.len(),
                    "the provider cut off tool calls that are written as text",
                )
                .into());
        } else {
            outcome?;
            return check(text, found, reader, settings).map(Some);
        }
    }
    Err(Reason::Ambiguous.because("the text has more than 16 tool calls that it only quotes"))
}

/// The end of a closing tag of reasoning after `from`. Its opener was in the prompt, so all before it is a draft.
fn end_of_reasoning(text: &[u8], from: usize) -> Option<usize> {
    text[from..]
        .find_iter("</")
        .find_map(|offset| match tag_at(text, from + offset)? {
            (Tag::ClosesReasoning(_), end) => Some(end),
            _ => None,
        })
}

/// Data can look like a bare call, and a sentence can mention markup.
fn is_not_meant_as_call(
    text: &[u8],
    found: Found,
    reader: &Reader<'_>,
    is_whole: bool,
    settings: &Settings,
) -> bool {
    let has_words_after = is_whole && reader.at < text.len();
    match found.bare {
        None => has_words_after && !found.starts_line,
        Some(Bare::Python | Bare::Named) => has_words_after,
        Some(Bare::Objects) => {
            let rest = &text[found.at..];
            let has_arguments = ["arguments", "parameters"]
                .iter()
                .any(|key| rest.contains_str(key));
            let names_tool = match reader.calls.first() {
                Some(call) => settings.tools.resolve(&call.name).is_some(),
                None => {
                    !is_whole && first_name(rest).is_some_and(|name| settings.tools.offers(&name))
                }
            };
            has_words_after || !has_arguments || !names_tool || is_the_answer(text, settings)
        }
    }
}

/// The name that an object starts with, even if the rest of it is broken.
fn first_name(text: &[u8]) -> Option<String> {
    let matched = pattern::find("?[ { \"name\" : \" $name \"", text, 0).ok()?;
    Some(to_string(matched.name))
}

/// Whether the request's own schema asks for a value of a call's shape.
fn is_the_answer(text: &[u8], settings: &Settings) -> bool {
    let asks_for_name = |schema: &Schema| schema.member_types(b"name") != Types::ALL;
    settings.expect == Expect::Json
        && settings.schema.as_ref().is_some_and(asks_for_name)
        && judge(
            text,
            crate::text::Rules {
                prefill: 0,
                ..settings.answer_rules()
            },
            Finish::Unknown,
        )
        .is_ok()
}

fn check(
    text: &[u8],
    found: Found,
    reader: Reader<'_>,
    settings: &Settings,
) -> Result<Lifted, Rejection> {
    if reader.at < text.len() {
        return Err(Reason::Ambiguous
            .at(
                reader.at,
                "text follows a tool call that is written as text",
            )
            .into());
    }
    if is_in_request(text[found.at..].trim_ascii(), &settings.request) {
        return Err(Reason::Ambiguous
            .at(
                found.at,
                "a tool call that is written as text is quoted from the request",
            )
            .into());
    }
    let mut calls = Vec::new();
    for written in reader.calls {
        let tool = settings
            .tools
            .resolve(&written.name)
            .unwrap_or(&written.name)
            .to_owned();
        let failed = |rejection: Rejection| {
            rejection.with_failed_call(settings.tools.failed_call(None, &tool, ""))
        };
        calls.push(check_call(written, &tool, settings).map_err(failed)?);
    }
    Ok(Lifted {
        start: found.at,
        calls,
    })
}

fn check_call(
    written: Written<'_>,
    tool: &str,
    settings: &Settings,
) -> Result<LiftedCall, Rejection> {
    let Written {
        start,
        arguments,
        mut fixes,
        ..
    } = written;
    if !settings.tools.offers(settings.tools.check(tool)?) {
        return Err(
            Reason::UnknownTool.because("a tool that the request does not list is called in text")
        );
    }
    let schema = settings.tools.compile(tool, "")?;
    let rules = settings.argument_rules(tool, schema.as_ref());
    let json = match arguments {
        Arguments::Json(json) => {
            let answer = judge(&json, rules, Finish::Unknown)?;
            fixes.extend_from_slice(&answer.fixes);
            answer.json(&json).to_vec()
        }
        // These strings were escaped here, so the rules for a model's backslashes must not see them.
        Arguments::Raw(arguments) => {
            let json = typing::object(&arguments, schema.as_ref(), start)?;
            let repairs = Repairs {
                allowed: rules.level != Level::Extract,
                tool: Some(tool),
                max_depth: rules.max_depth,
            };
            match schema
                .as_ref()
                .map_or(Fit::Fits, |schema| schema.fit(&json, repairs))
            {
                Fit::Fits => json,
                Fit::Repaired {
                    json,
                    fixes: repairs,
                } => {
                    fixes.extend(repairs);
                    json
                }
                Fit::Nearly(mismatch) | Fit::OtherShape(mismatch) => {
                    let offset = mismatch.offset;
                    return Err(Rejection::of_mismatch(mismatch, offset).with_raw(&json));
                }
            }
        }
    };
    for fix in &mut fixes {
        fix.offset = start;
    }
    Ok(LiftedCall {
        start,
        name: tool.into(),
        arguments: into_string(json),
        fixes,
    })
}

/// Whether a text ends with the closing markup of a call.
pub(crate) fn ends_in_call(text: &[u8]) -> bool {
    let ends = FAMILIES
        .iter()
        .map(|family| family.end)
        .chain(SECTION_ENDS.iter().copied());
    let mut last_tokens = ends.filter_map(|end| end.rsplit([' ', '?']).next());
    last_tokens.any(|token| {
        ["call", "function", "invoke"]
            .iter()
            .any(|word| token.contains(word))
            && text.trim_ascii_end().ends_with_str(token)
    })
}
