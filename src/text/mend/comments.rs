//! Comments and invisible characters are dropped, unless a comment stands for data.

use std::ops::Range;

use bstr::ByteSlice;

use super::patch::Patch;
use super::quotes::{Quote, is_apostrophe};
use crate::fix::FixKind;
use crate::json::skip_space;
use crate::reason::Reason;
use crate::rejection::Fault;
use crate::text::chars::{char_at, punctuation, skip_blank};
use crate::text::gap::{Gap, comment_end};

/// What a comment says when it stands for members that were left out.
const OMISSIONS: &[&str] = &[
    "etc",
    "and so on",
    "more",
    "omitted",
    "remaining",
    "rest of",
    "the rest",
    "truncated",
    "unchanged",
    "continue",
    "continues",
    "continued",
    "others",
    "as needed",
    "brevity",
];

#[cold]
pub(super) fn remove(text: &[u8], gap: Gap, patch: &mut Patch) -> Result<(), Fault> {
    let mut at = skip_space(text, gap.start);
    let mut on_own_line = false;
    let mut passed = gap.start;
    while at < gap.end {
        on_own_line |= text[passed..at].find_byteset(b"\r\n").is_some();
        passed = match comment_end(text, at) {
            Some(end) => {
                check(text, gap, at..end, on_own_line)?;
                patch.fix(FixKind::Comment, text, at..end, b"");
                end
            }
            None => {
                let end = at + char_at(text, at).map_or(1, char::len_utf8);
                patch.fix(FixKind::Invisible, text, at..end, b"");
                end
            }
        };
        at = skip_space(text, passed);
    }
    Ok(())
}

fn check(text: &[u8], gap: Gap, comment: Range<usize>, on_own_line: bool) -> Result<(), Fault> {
    if gap.end == text.len() {
        return Err(super::cut_off(comment.start));
    }
    let body = text[comment.clone()]
        .trim_with(|character| "/*#".contains(character) || character.is_whitespace());
    let before = text[gap.start - 1];
    let before_closer = matches!(punctuation(text, gap.end).0, b'}' | b']');
    let ends_line = text[comment.end..skip_blank(text, comment.end)]
        .find_byteset(b"\r\n")
        .is_some();

    let in_place_of_member = before_closer
        && (on_own_line || matches!(before, b'{' | b'[') || (before == b',' && !ends_line));
    let has_ellipsis =
        body.contains_str("...") || body.contains_str("…") || body.contains_str(". . .");
    if has_ellipsis
        || in_place_of_member
        || ((on_own_line || before_closer) && names_omission(body))
    {
        return Err(
            Reason::Placeholder.at(comment.start, "a comment stands for data that is missing")
        );
    }

    let is_operand = before.is_ascii_digit()
        && !body.is_empty()
        && body.iter().all(|byte| b"0123456789., ".contains(byte));
    let holds_member = !on_own_line && body.contains_str("\":");
    let is_quote = |&at: &usize| text[at] == before && !is_apostrophe(text, at, 1, Quote::Single);
    let quotes = match before {
        b'"' => body.iter().filter(|&&byte| byte == before).count(),
        b'\'' => comment.clone().filter(is_quote).count(),
        _ => 0,
    };
    let ends_string = quotes % 2 == 1;
    if is_operand || holds_member || ends_string {
        return Err(Reason::Malformed.at(comment.start, "a comment may have swallowed data"));
    }
    Ok(())
}

fn names_omission(comment: &[u8]) -> bool {
    let spaced = comment.iter().map(|byte| {
        if byte.is_ascii_alphabetic() {
            byte.to_ascii_lowercase()
        } else {
            b' '
        }
    });
    let words: Vec<u8> = spaced.chain([b' ']).collect();
    let mut starts =
        (0..words.len()).filter(|&at| words[at] != b' ' && (at == 0 || words[at - 1] == b' '));
    starts.any(|at| {
        OMISSIONS.iter().any(|phrase| {
            matches!(
                words[at..].strip_prefix(phrase.as_bytes()),
                Some([b' ', ..])
            )
        })
    })
}
