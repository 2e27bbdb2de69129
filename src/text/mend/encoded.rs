//! JSON that was escaped once too often: `{\"a\": 1}`, or the same in a string's quotes.

use std::ops::Range;

use super::patch::Anchor;
use crate::fix::{Fix, FixKind};
use crate::json::{Scan, Scanner, Unescaper, escape_end, is_space, unicode_escape_end};
use crate::reason::Reason;
use crate::rejection::Fault;
use crate::text::answer::Answer;
use crate::text::chars::window;

/// How far past a bracket its first quote is looked for.
const LOOK_AHEAD: usize = 64;

/// Whether the first quote after the bracket at `start` is escaped.
pub(in crate::text) fn is_escaped_json(text: &[u8], start: usize) -> bool {
    let mut rest = &window(text, start, LOOK_AHEAD)[start..];
    loop {
        rest = match rest {
            [b'{' | b'[' | b' ' | b'\n', rest @ ..] | [b'\\', b'n' | b't', rest @ ..] => rest,
            _ => return rest.starts_with(b"\\\""),
        };
    }
}

/// The value at `start`, which is written as the contents of a string.
pub(in crate::text) fn decode_bare(
    text: &[u8],
    start: usize,
    max_depth: usize,
) -> Result<Answer, Fault> {
    let end = bare_end(text, start).ok_or_else(|| not_json(start))?;
    decode(text, start..end, start..end, max_depth)
}

/// The object or array that is all there is in the valid string at `span`.
pub(in crate::text) fn decode_string(
    text: &[u8],
    span: Range<usize>,
    max_depth: usize,
) -> Result<Answer, Fault> {
    decode(text, span.start + 1..span.end - 1, span, max_depth)
}

fn decode(
    text: &[u8],
    contents: Range<usize>,
    span: Range<usize>,
    max_depth: usize,
) -> Result<Answer, Fault> {
    let mut decoded = Vec::new();
    // The decoder takes no raw line breaks, so it gets the lines one by one.
    let mut at = contents.start;
    for line in text[contents].split_inclusive(|&byte| byte < 0x20) {
        let length = line.len() - usize::from(line[line.len() - 1] < 0x20);
        Unescaper::default().decode(text, at..at + length, &mut decoded);
        decoded.extend_from_slice(&line[length..]);
        at += line.len();
    }
    let json = decoded.trim_ascii();
    if !matches!(json, [b'{' | b'[', ..]) {
        return Err(not_json(span.start));
    }
    let mut scanner = Scanner::new(json, 0);
    let scan = scanner.advance(json, true, max_depth);
    if let Scan::TooDeep(_) = scan {
        return Err(super::too_deep(span.start));
    }
    let is_json = scan == Scan::Complete(json.len()) && scanner.trailing_commas.is_empty();
    let hides_latex =
        || !super::container(json, 0, max_depth).is_ok_and(|inner| inner.fixes.is_empty());
    if !is_json || (scanner.may_have_latex && hides_latex()) {
        return Err(not_json(span.start));
    }
    Ok(Answer {
        mended: Some(json.to_vec()),
        fixes: vec![Fix::new(FixKind::Encoded, span.start)],
        span,
    })
}

/// Where the brackets that open at `start` close, if all up to there is escaped properly.
fn bare_end(text: &[u8], start: usize) -> Option<usize> {
    let (mut at, mut depth) = (start, 0_usize);
    let (mut in_string, mut after_backslash) = (false, false);
    loop {
        let (byte, next) = match text[at..] {
            [b'\\', b'u', ..] => (b'u', unicode_escape_end(text, at)?),
            [b'\\', letter, ..] => (letter, escape_end(text, at)?),
            [] | [b'"' | b'\\', ..] => return None,
            [byte, ..] => (byte, at + 1),
        };
        match byte {
            b'"' if !after_backslash => in_string = !in_string,
            b'{' | b'[' if !in_string => depth += 1,
            b'}' | b']' if !in_string && depth == 1 => return Some(next),
            b'}' | b']' if !in_string => depth = depth.checked_sub(1)?,
            _ => {}
        }
        after_backslash = byte == b'\\' && !after_backslash;
        at = next;
    }
}

/// Where the decoded JSON runs level with the text at `span` again, after each escape.
pub(super) fn anchors(text: &[u8], span: Range<usize>) -> Vec<Anchor> {
    let mut anchors = vec![Anchor {
        output: 0,
        text: span.start,
    }];
    let mut at = span.start + usize::from(text[span.start] == b'"');
    let (mut decoded, mut leading_space) = (Vec::new(), 0);
    while at < span.end {
        let end = unicode_escape_end(text, at).or_else(|| escape_end(text, at));
        let end = end.filter(|_| text[at] == b'\\');
        match end {
            Some(end) => Unescaper::default().decode(text, at..end, &mut decoded),
            None => decoded.push(text[at]),
        }
        if decoded.len() == leading_space + 1 && is_space(decoded[leading_space]) {
            leading_space += 1;
        }
        at = end.unwrap_or(at + 1);
        if decoded.len() > leading_space && (end.is_some() || anchors.len() == 1) {
            anchors.push(Anchor {
                output: decoded.len() - leading_space,
                text: at,
            });
        }
    }
    anchors
}

fn not_json(at: usize) -> Fault {
    Reason::Malformed.at(
        at,
        "this is escaped like a string, and holds no single JSON value",
    )
}
