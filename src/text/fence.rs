//! Markdown's fences.

use super::chars::{starts_with_fence, starts_with_ignoring_case};
use super::markup::speaks_of_thinking;
use super::vocabulary::is_one_of;

/// Fence labels, besides those that start with `json`, under which a fence holds data and not a program.
const DATA_LABELS: &[&str] = &[
    "text",
    "txt",
    "plaintext",
    "plain",
    "markdown",
    "md",
    "output",
    "ndjson",
    "geojson",
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Holds {
    Data,
    Code,
    /// Reasoning, or a tool call.
    NoAnswer,
}

/// A run of three or more backticks or tildes, with its label.
#[derive(Clone, Copy)]
pub(super) struct FenceMarker {
    pub end: usize,
    pub holds: Holds,
    pub labelled: bool,
}

#[inline]
pub(super) fn fence_at(text: &[u8], at: usize) -> Option<FenceMarker> {
    if !starts_with_fence(&text[at..]) {
        return None;
    }
    let run_end = skip(text, at, |byte| byte == text[at]);
    // The commonest label needs none of the work below.
    if text[run_end..].starts_with(b"json\n") {
        return Some(FenceMarker {
            end: run_end + 4,
            holds: Holds::Data,
            labelled: true,
        });
    }
    let start = skip(text, run_end, |byte| byte == b' ');
    let end = skip(text, start, |byte| {
        byte.is_ascii_alphanumeric() || b"+#-_".contains(&byte)
    });
    let label = &text[start..end];
    // A word is a label only when it is alone on its line: prose often runs straight on from a closing fence.
    let is_alone = matches!(
        text.get(skip(text, end, |byte| byte == b' ')),
        Some(b'\n' | b'\r')
    );
    let is_json = starts_with_ignoring_case(label, "json");
    if !(is_json || (is_alone && label.first().is_some_and(u8::is_ascii_alphabetic))) {
        return Some(FenceMarker {
            end: run_end,
            holds: Holds::Data,
            labelled: false,
        });
    }
    let holds = if is_json || is_one_of(label, DATA_LABELS) {
        Holds::Data
    } else if speaks_of_thinking(label) || label.starts_with(b"tool") {
        Holds::NoAnswer
    } else {
        Holds::Code
    };
    Some(FenceMarker {
        end,
        holds,
        labelled: true,
    })
}

fn skip(text: &[u8], from: usize, test: impl Fn(u8) -> bool) -> usize {
    from + text[from..].iter().take_while(|&&byte| test(byte)).count()
}
