//! What a bracket opens, and whether the text after its closer still belongs to it.

use std::ops::Range;

use bstr::ByteSlice;

use crate::json::{scalar_end, skip_space};
use crate::text::chars::{
    bare_key_end, char_at, punctuation, skip_blank, starts_with_ellipsis, window,
};
use crate::text::gap::{Gap, comment_end};
use crate::text::literal;
use crate::text::mend::{Quote, is_escaped_json, key_follows, names_omission};

/// How far a rule looks each way: about two lines. The bound keeps time linear, and lets the walk follow a stream.
pub(in crate::text) const REACH: usize = 200;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Opening {
    Value,
    /// Brackets on one line around numbers, literals or nothing, which end before this offset: `[1]`, `{}`, `[0, 1)`.
    Numbers(usize),
    /// The text ends before that shows. If no more comes, it is a value that was cut off.
    CutShort,
    Prose,
}

/// What the bracket at `at` opens, judged by its first token.
#[inline]
pub(super) fn opening(text: &[u8], at: usize) -> Opening {
    let text = window(text, at, REACH);
    if !matches!(punctuation(text, at).0, b'{' | b'[') {
        return Opening::Prose;
    }
    // The commonest start needs no further look.
    if text[at] == b'{' && matches!(text.get(skip_space(text, at + 1)), Some(b'"' | b'\'')) {
        return Opening::Value;
    }
    unusual_opening(text, at)
}

fn unusual_opening(text: &[u8], at: usize) -> Opening {
    let (mut first, mut in_object) = (at, false);
    while let (opener @ (b'{' | b'['), width) = punctuation(text, first) {
        (first, in_object) = (Gap::at(text, first + width).end, opener == b'{');
    }
    // What fills the window is taken for a value.
    let unfinished = if text.len() < at + REACH {
        Opening::CutShort
    } else {
        Opening::Value
    };
    if first == text.len() {
        return unfinished;
    }
    if is_escaped_json(text, at)
        || Quote::opener_at(text, first).is_some()
        || (in_object && key_follows(text, first))
    {
        return Opening::Value;
    }
    let word = &text[first..bare_key_end(text, first)];
    let starts_value = match punctuation(text, first).0 {
        b'}' | b']' => true,
        _ if in_object => false,
        b'+' | b'-' | b'.' => text[first + 1..].iter().take(2).any(u8::is_ascii_digit),
        b'(' => text
            .get(first + 1)
            .is_some_and(|next| next.is_ascii_digit() || b"'\"".contains(next)),
        byte => byte.is_ascii_digit() || literal::resembles(word),
    };
    if !starts_value {
        // At the end of the text, `{name` may be a value that was cut off.
        return if in_object && first + word.len() == text.len() {
            unfinished
        } else {
            Opening::Prose
        };
    }
    let openers = text[at..first]
        .iter()
        .filter(|byte| b"{[".contains(byte))
        .count();
    let ends_numbers = |&at: &usize| {
        b"]})({[\n".contains(&text[at])
            || Quote::at(text, at).is_some()
            || comment_end(text, at).is_some()
    };
    match (first..text.len()).find(ends_numbers) {
        Some(close)
            if text
                .get(close..close + openers)
                .is_some_and(|run| run.iter().all(|byte| b"]})".contains(byte))) =>
        {
            Opening::Numbers(close + openers.max(1))
        }
        Some(close) if close + openers <= text.len() => Opening::Value,
        Some(close) if !b"]})".contains(&text[close]) => Opening::Value,
        _ => unfinished,
    }
}

/// Whether the bracket at `at`, which opens no JSON, still has the place of a value: a list alone on its line.
pub(super) fn is_bare_list(text: &[u8], at: usize) -> bool {
    let above = text[at.saturating_sub(REACH)..at].trim_end_with(|blank| blank == ' ');
    let line = window(text, at, REACH)[at..]
        .lines()
        .next()
        .unwrap_or_default()
        .trim_ascii();
    matches!(above.last(), None | Some(b'\n' | b'>'))
        && (line.len() == 1 || (line.contains(&b',') && matches!(line, [.., b']' | b'}'])))
}

/// Whether the brace at `at` starts the argument of a LaTeX command, as in `\text{Total: 5}`, or a style rule.
#[inline]
pub(super) fn is_latex_or_style(text: &[u8], at: usize) -> bool {
    let has_bare_key = window(text, at, REACH)[at + 1..]
        .trim_ascii_start()
        .first()
        .is_some_and(u8::is_ascii_alphanumeric);
    if text[at] != b'{' || !has_bare_key {
        return false;
    }
    let before = &text[at.saturating_sub(REACH)..at];
    let stem = before.trim_end_with(|letter| letter.is_ascii_alphabetic());
    let selector = before
        .trim_ascii_end()
        .rsplit_str(" ")
        .next()
        .unwrap_or_default();
    stem.ends_with(b"\\")
        || matches!(before.last(), Some(b'_' | b'^'))
        || matches!(selector, [b'.' | b'#', b'a'..=b'z', .., b'a'..=b'z'])
}

/// Whether a key or an element stands before `start`, so that it is inside a value whose start is lost.
#[inline]
pub(super) fn follows_a_member(text: &[u8], start: usize) -> bool {
    let line = &text[start.saturating_sub(REACH)..start];
    let above = line.trim_ascii_end();
    let key = above
        .strip_suffix(b":")
        .or_else(|| above.strip_suffix("：".as_bytes()));
    let Some([key @ .., b'"' | b'\'']) = key.map(<[u8]>::trim_ascii_end) else {
        return above.ends_with(b"\",") && line[above.len()..].contains(&b'\n');
    };
    key.rfind_byteset(b"\"'").is_none_or(|open| {
        let lead_in = key[..open].trim_end_with(|blank| blank == ' ' || blank == '\t');
        lead_in.last().is_none_or(|last| b",{\n".contains(last)) || lead_in.ends_with_str("，")
    })
}

/// What comes straight after a complete value.
pub(super) enum Following {
    /// Nothing that belongs to it, but for these surplus closers.
    Unrelated { surplus: Range<usize> },
    /// An ellipsis or a comment at this offset, which stands for more values.
    Omission(usize),
    /// More members, or a closer of another kind, at this offset: it closed too early or is inside something larger.
    Members(usize),
}

#[inline]
pub(super) fn following(
    text: &[u8],
    Range { start, end }: Range<usize>,
    in_fence: bool,
) -> Following {
    let text = window(text, end, REACH);
    if let Some(at) = later_string_end(text, start, end) {
        return Following::Members(at);
    }
    let first = skip_blank(text, end);
    let (mut surplus, mut next) = (first..first, first);
    while text.get(next) == Some(&text[end - 1]) && text[next].is_ascii() {
        surplus.end = next + 1;
        next = skip_blank(text, next + 1);
    }
    let comment = comment_end(text, next).filter(|_| in_fence || text[next] == b'/');
    let is_own_line = text[end..next].contains(&b'\n');
    if starts_with_ellipsis(&text[next..])
        || comment.is_some_and(|comment_end| {
            (in_fence && is_own_line) || names_omission(&text[next..comment_end])
        })
    {
        return Following::Omission(next);
    }
    let goes_on = match punctuation(text, next) {
        (b'}' | b']', _) => true,
        (b',', width) => {
            let member = Gap::at(text, next + width).end;
            let is_element =
                |end| matches!(punctuation(text, skip_blank(text, end)).0, 0 | b',' | b']');
            b"{[\"".contains(&punctuation(text, member).0)
                || starts_with_ellipsis(&text[member..])
                || key_follows(text, member)
                || scalar_end(text, member).is_some_and(is_element)
        }
        // `[1]⏎2, 3]`: elements, and then the closer that shows them to be such.
        (b'0'..=b'9' | b'-', _) => {
            let is_in_list = |byte: &&u8| b"0123456789.-, \n".contains(byte);
            matches!(
                text[next..].iter().find(|byte| !is_in_list(byte)),
                Some(b']' | b'}')
            )
        }
        // After a blank line, `"name": ...` starts an explanation of the fields.
        (b'"' | b'\'', _) => text[end..next].find_iter("\n").count() < 2 && key_follows(text, next),
        _ => false,
    };
    if goes_on {
        Following::Members(next)
    } else {
        Following::Unrelated { surplus }
    }
}

/// In `["5" ] wide"]` the value only seems to end early: its last string may run on to the quote that this finds.
#[inline]
fn later_string_end(text: &[u8], start: usize, end: usize) -> Option<usize> {
    let last = *text[start..end]
        .iter()
        .rev()
        .find(|byte| !matches!(byte, b'}' | b']' | b' ' | 0x80..))?;
    if !matches!(last, b'"' | b'\'') || text[..start].last() == Some(&last) {
        return None;
    }
    let at = end + memchr::memchr(last, &text[end..])?;
    // In `the users' names` the quote is an apostrophe, and no closer follows it.
    if last == b'\'' && text[at..].starts_with(b"' ") && text[at..].find_byteset(b"]}").is_none() {
        return None;
    }
    let ends_word = !b" \t\r\n(*`".contains(&text[at - 1])
        && !char_at(text, at + 1).is_some_and(char::is_alphanumeric);
    (ends_word || matches!(punctuation(text, at + 1).0, b',' | b'}' | b']')).then_some(at)
}
