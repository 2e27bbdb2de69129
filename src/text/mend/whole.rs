//! Mending a value that is all there, and finding its bytes in the text again.

use std::ops::Range;

use super::encoded::{self, decode_bare, is_escaped_json};
use super::patch::{Anchor, Patch};
use super::{Mender, Stop, cut_off};
use crate::fix::FixKind;
use crate::json::{Scan, Scanner};
use crate::rejection::Fault;
use crate::text::answer::Answer;
use crate::text::chars::punctuation;
use crate::text::literal;

/// The value at `span`, which is JSON but for these trailing commas.
#[inline(always)]
pub(in crate::text) fn drop_commas(text: &[u8], span: Range<usize>, commas: &[usize]) -> Answer {
    if commas.is_empty() {
        return Answer::unmended(span);
    }
    let mut patch = Patch::new(span.start);
    for &comma in commas {
        patch.fix(FixKind::TrailingComma, text, comma..comma + 1, b"");
    }
    patch.into_answer(text, span)
}

/// The whole object or array at `start`, mended if need be. No closer is added.
pub(in crate::text) fn container(
    text: &[u8],
    start: usize,
    max_depth: usize,
) -> Result<Answer, Fault> {
    if is_escaped_json(text, start) {
        return decode_bare(text, start, max_depth);
    }
    if text[start].is_ascii() {
        let mut scanner = Scanner::new(text, start);
        if let Scan::Complete(end) = scanner.advance(text, true, max_depth)
            && !scanner.may_have_latex
        {
            return Ok(drop_commas(text, start..end, &scanner.trailing_commas));
        }
    }
    let mut mender = Mender::new(start, max_depth);
    match mender.run(text)? {
        Stop::Complete => Ok(mender.into_answer(text)),
        Stop::Unclosed => Err(cut_off(mender.position())),
    }
}

/// The scalar at `span`, which is JSON or a literal in another spelling.
pub(in crate::text) fn scalar(text: &[u8], span: Range<usize>) -> Result<Answer, Fault> {
    let mut mender = Mender::new(span.start, 0);
    let word = &text[span.clone()];
    if word[0] == b'"' {
        mender.valid_string(text, span.clone())?;
    } else if let Some(json) = literal::respell(word).filter(|&json| json != word) {
        mender.patch.fix(FixKind::Literal, text, span.clone(), json);
    }
    Ok(mender.patch.into_answer(text, span))
}

/// Turns offsets in an answer's JSON into offsets in the text. Few replies need this, so the value is mended again.
pub(in crate::text) fn source_offsets(
    text: &[u8],
    answer: &Answer,
) -> impl Fn(usize) -> usize + use<> {
    let Range { start, end } = answer.span;
    let mut anchors = vec![Anchor {
        output: 0,
        text: start,
    }];
    let is_container = matches!(punctuation(text, start).0, b'{' | b'[');
    if answer.mended.is_some() && (!is_container || is_escaped_json(text, start)) {
        anchors = encoded::anchors(text, start..end);
    } else if answer.mended.is_some() {
        let mut mender = Mender::new(start, usize::MAX);
        mender.patch.anchors = Some(anchors);
        // A value that was closed for the model ends in a fault again, after all its anchors.
        let _ = mender.run(text);
        anchors = mender.patch.anchors.unwrap_or_default();
    }
    move |offset| {
        let anchor = anchors[anchors.partition_point(|anchor| anchor.output <= offset) - 1];
        (anchor.text + offset - anchor.output).min(end)
    }
}
