//! Further reasons to refuse the chosen value, which only the prose as a whole shows.

use bstr::ByteSlice;

use crate::fix::FixKind;
use crate::json::{Unescaper, find_any, scalar_end, skip_space};
use crate::reason::Reason;
use crate::rejection::Fault;
use crate::text::chars::{
    punctuation, skip_blank, squeeze, starts_with_ellipsis, starts_with_fence,
};
use crate::text::fence::fence_at;
use crate::text::found::{Label, Markup, Role, Value};
use crate::text::label::{Field, before_colon, plain, subject};
use crate::text::literal;
use crate::text::mend::names_omission;
use crate::text::rules::Rules;
use crate::text::vocabulary::{
    CITATIONS, FINAL_ANSWERS, LINKS, REMARKS, RETRACTIONS, STAND_INS, is_one_of, last_word,
    starts_with_phrase,
};

/// A value in a sentence is the answer only in about this much prose: three sentences, not an essay.
pub(in crate::text) const SHORT_PROSE: usize = 300;

const FULL_STOP: &[u8] = "。".as_bytes();

/// `value` has the fixes for its surroundings already, and its last copy ends at `end`.
#[inline]
pub(super) fn check(
    text: &[u8],
    value: &Value,
    end: usize,
    markup: &[Markup],
    rules: Rules<'_>,
) -> Result<(), Fault> {
    let has_prose = |kind| matches!(kind, FixKind::Prose | FixKind::Reasoning);
    if value.role == Role::Apart && !value.answer.fixes.iter().any(|fix| has_prose(fix.kind)) {
        return Ok(());
    }
    check_prose(text, value, end, markup, rules)
}

fn check_prose(
    text: &[u8],
    value: &Value,
    end: usize,
    markup: &[Markup],
    rules: Rules<'_>,
) -> Result<(), Fault> {
    let (span, json) = (&value.answer.span, value.answer.json(text));
    if value.role == Role::InSentence {
        let marked: usize = markup.iter().map(|piece| piece.span.len()).sum();
        if text.len().saturating_sub(span.len() + marked) > SHORT_PROSE {
            return Err(Reason::NoJson.at(
                span.start,
                "a value in the middle of a long text is not its answer",
            ));
        }
    }
    let is_amid_prose = value
        .answer
        .fixes
        .iter()
        .any(|fix| fix.kind == FixKind::Prose);
    if is_amid_prose && has_only_stand_ins(json) {
        return Err(Reason::Placeholder.at(span.start, "the value is a template"));
    }
    let shares_line = text[..span.start]
        .iter()
        .rfind(|&&byte| byte != b' ')
        .is_some_and(|last| !b"\n>".contains(last));
    let in_sentence = value.role == Role::InSentence || (value.label != Label::None && shares_line);
    if in_sentence && is_in_request(json, rules.request) {
        return Err(Reason::NoJson.at(span.start, "the value is quoted from the request"));
    }
    if let Some(at) = retraction(text, end) {
        return Err(Reason::Ambiguous.at(at, "the reply takes its value back"));
    }
    if let Some(at) = omission(text, end, json) {
        return Err(Reason::Placeholder.at(at, "what follows the value stands for more data"));
    }
    if let Some(at) = later_answer(text, end, value) {
        return Err(Reason::Ambiguous.at(at, "what follows the value may be the answer"));
    }
    if before_colon(
        plain(&text[end..])
            .strip_suffix(b"```json")
            .unwrap_or(&text[end..]),
    )
    .is_some()
    {
        return Err(Reason::CutOff.at(text.len(), "the reply ends before what it announces"));
    }
    Ok(())
}

/// The contents of each string in valid JSON, and whether it is a key.
fn strings(json: &[u8]) -> impl Iterator<Item = (std::ops::Range<usize>, bool)> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let start = find_any(json, at, *b"\"");
        let (close, _) = crate::json::string_end(json, start + 1)?;
        at = close + 1;
        Some((
            start + 1..close,
            json.get(skip_space(json, at)) == Some(&b':'),
        ))
    })
}

fn has_only_stand_ins(json: &[u8]) -> bool {
    let is_stand_in = |string: &[u8]| {
        let is_slot = matches!(string, [b'<', name @ .., b'>'] if !name.is_empty() && name.find_byteset(b"<>/=").is_none());
        let is_filler =
            string.len() > 2 && string.chars().all(|character| "._…".contains(character));
        let asks_for_text = string.starts_with(b"your ") && string.ends_with(b" here");
        is_slot
            || is_filler
            || asks_for_text
            || STAND_INS.iter().any(|word| word.as_bytes() == string)
    };
    let mut values = strings(json).filter(|(_, is_key)| !is_key).peekable();
    values.peek().is_some() && values.all(|(contents, _)| is_stand_in(&json[contents]))
}

pub(crate) fn is_in_request(json: &[u8], request: &[u8]) -> bool {
    if request.is_empty() {
        return false;
    }
    let (value, mut decoded) = (squeeze(json), Vec::new());
    strings(request).any(|(contents, _)| {
        decoded.clear();
        Unescaper::default().decode(request, contents, &mut decoded);
        decoded.len() >= value.len() && squeeze(&decoded).contains_str(&value)
    })
}

/// The first sentence from `at` on that starts by taking something back.
fn retraction(text: &[u8], mut at: usize) -> Option<usize> {
    while at < text.len() {
        at = skip_lead_in(text, at);
        if starts_with_phrase(&text[at..], RETRACTIONS) {
            return Some(at);
        }
        at = sentence_end(text, at);
    }
    None
}

/// Skips the white space and punctuation before the first word of a sentence, in either width.
fn skip_lead_in(text: &[u8], mut at: usize) -> usize {
    loop {
        at = skip_blank(text, at);
        at += match punctuation(text, at) {
            (
                b'*' | b'_' | b'(' | b'`' | b',' | b'.' | b'!' | b'?' | b'>' | b'-' | b'/' | b'#',
                width,
            ) => width,
            _ if text[at..].starts_with(FULL_STOP) => FULL_STOP.len(),
            _ => return at,
        };
    }
}

/// The next stop, line break or end of a tag.
fn sentence_end(text: &[u8], mut at: usize) -> usize {
    loop {
        // The last two start `。` and the full-width forms.
        at = find_any(text, at, *b"\n.!?>\xe3\xef");
        let is_stop = matches!(punctuation(text, at).0, b'\n' | b'.' | b'!' | b'?' | b'>');
        if is_stop || at == text.len() || text[at..].starts_with(FULL_STOP) {
            return at;
        }
        at += 1;
    }
}

/// An ellipsis after the value's fence, or a count such as `(and 48 more)` after a list.
fn omission(text: &[u8], end: usize, json: &[u8]) -> Option<usize> {
    let mut at = skip_blank(text, end);
    if let Some(fence) = fence_at(text, at) {
        at = skip_blank(text, fence.end);
    }
    let rest = &text[at..];
    let counts = |line: &[u8]| line.iter().any(u8::is_ascii_digit) || names_omission(line);
    let is_count =
        json[0] == b'[' && rest.starts_with(b"(") && rest.lines().next().is_some_and(counts);
    (is_count || starts_with_ellipsis(rest)).then_some(at)
}

/// The scalar that ends a sentence such as "The result is 5.", if the sentence may give the answer.
fn stated_scalar(line: &[u8], label: Label) -> Option<&[u8]> {
    let line = plain(line);
    let line = plain(line.trim_suffix(b"."));
    let space = line.iter().rposition(|&byte| byte == b' ')?;
    let (clause, word) = (&line[..space], plain(&line[space..]));
    let is_announced =
        || is_one_of(last_word(clause), LINKS) && is_one_of(subject(clause), FINAL_ANSWERS);
    (is_scalar(word) && (label == Label::Unknown || is_announced())).then_some(word)
}

fn is_scalar(text: &[u8]) -> bool {
    scalar_end(text, 0) == Some(text.len()) || literal::respell(text).is_some()
}

/// The first line after `end` that may be the real answer, of which the chosen value is then only the input.
fn later_answer(text: &[u8], end: usize, value: &Value) -> Option<usize> {
    let mut known = None;
    let mut is_new = |answer: &[u8]| {
        let known = known.get_or_insert_with(|| members(value.answer.json(text)));
        known.binary_search(&squeeze(answer)).is_err()
    };
    let mut at = end;
    while at < text.len() {
        let start = at;
        at = text.len().min(find_any(text, start, *b"\n") + 1);
        let line = &text[start..at];
        let Some(Field {
            name,
            value: mut rest,
        }) = Field::of(line)
        else {
            if stated_scalar(line, value.label).is_some_and(&mut is_new) {
                return Some(start);
            }
            continue;
        };
        let word = last_word(name);
        let is_list_item = matches!(
            line.trim_ascii_start(),
            [b'-' | b'*', b' ', ..] | [b'"' | b'`' | b'0'..=b'9', ..]
        );
        if is_list_item || is_one_of(word, REMARKS) || is_one_of(word, CITATIONS) {
            continue;
        }
        if rest.is_empty() {
            rest = plain_line_at(text, skip_blank(text, at));
        }
        let rest = rest.trim_suffix(b".");
        let may_answer = is_scalar(rest) || is_one_of(word, FINAL_ANSWERS);
        if value.label == Label::Unknown || (may_answer && is_new(rest)) {
            return Some(start);
        }
    }
    None
}

/// The line at `at`, or the first one inside the fence that opens there.
fn plain_line_at(text: &[u8], at: usize) -> &[u8] {
    let skipped = usize::from(starts_with_fence(&text[at..]));
    plain(text[at..].lines().nth(skipped).unwrap_or_default())
}

/// The values of an object's members, squeezed and sorted. Those inside arrays are left out: a pick from a list is a
/// new answer.
fn members(json: &[u8]) -> Vec<Vec<u8>> {
    let starts = strings(json)
        .filter(|(_, is_key)| *is_key)
        .map(|(key, _)| skip_space(json, skip_space(json, key.end + 1) + 1));
    let mut members: Vec<_> = starts
        .filter_map(|start| Some(squeeze(&json[start..scalar_end(json, start)?])))
        .collect();
    members.sort();
    members
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_found_in_the_request_whatever_its_layout() {
        let request = br#"{"messages": [{"content": "Reply like {\n  \"city\": \"Z\u00fcrich\"\n}"}], "n": [1]}"#;
        assert!(is_in_request(r#"{"city":"Zürich"}"#.as_bytes(), request));
        assert!(!is_in_request(br#"{"city": "Bern"}"#, request));
        assert!(!is_in_request(b"[1]", request));
    }

    #[test]
    fn a_template_has_nothing_but_stand_ins() {
        assert!(has_only_stand_ins(
            br#"{"a": "<name>", "b": ["...", "string"], "c": 0}"#
        ));
        assert!(!has_only_stand_ins(br#"{"type": "string", "name": "id"}"#));
        assert!(!has_only_stand_ins(br#"{"string": 1}"#));
    }
}
