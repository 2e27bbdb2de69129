//! Matching the patterns of the table of families.

use crate::json::skip_space;

/// No name or key is longer, and no more white space stands between two tokens. This bounds each look ahead.
const LONGEST: usize = 128;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Miss {
    Differs,
    /// The text ends before that is known.
    Unfinished,
}

/// What a pattern matched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Matched<'a> {
    pub end: usize,
    /// The slot `$name` or `$key`, and the slot `$type`.
    pub name: &'a [u8],
    pub kind: &'a [u8],
}

/// Matches `pattern` at `at`, or after the white space there.
pub(super) fn find<'a>(pattern: &str, text: &'a [u8], at: usize) -> Result<Matched<'a>, Miss> {
    let mut matched = Matched {
        end: at,
        ..Matched::default()
    };
    let mut tokens = pattern.split_terminator(' ').peekable();
    while let Some(token) = tokens.next() {
        let start = skip_gap(text, matched.end);
        let rest = &text[start..];
        if token.starts_with('$') {
            let word = slot(rest, token == "$key", tokens.peek() == Some(&":"))?;
            match token {
                "$name" | "$key" => matched.name = word,
                "$type" => matched.kind = word,
                _ => {}
            }
            matched.end = start + word.len();
            continue;
        }
        let literal = token.trim_prefix('?').as_bytes();
        let is_optional = literal.len() < token.len();
        if rest.starts_with(literal) {
            matched.end = start + literal.len();
        } else if literal.starts_with(rest) && !(is_optional && rest.is_empty()) {
            return Err(Miss::Unfinished);
        } else if !is_optional {
            return Err(Miss::Differs);
        }
    }
    Ok(matched)
}

pub(super) fn skip_gap(text: &[u8], at: usize) -> usize {
    skip_space(&text[..text.len().min(at + LONGEST)], at)
}

pub(super) fn first_token(pattern: &str) -> &str {
    pattern.split(' ').next().unwrap_or_default()
}

/// The word at the start of `text`.
pub(super) fn slot(text: &[u8], has_spaces: bool, ends_at_colon: bool) -> Result<&[u8], Miss> {
    let ends_word = |&byte: &u8| match byte {
        b' ' | b'[' | b'(' => !has_spaces,
        b':' => ends_at_colon,
        _ => b"\"<>{`\t\r\n".contains(&byte),
    };
    match text.iter().take(LONGEST).position(ends_word) {
        None if text.len() < LONGEST => Err(Miss::Unfinished),
        None | Some(0) => Err(Miss::Differs),
        Some(length) => Ok(text[..length].trim_ascii_end()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_start_of_a_match_is_unfinished() {
        let (pattern, text) = ("<a> $name : $any ?json <b>", b"<a>\nfunctions.f:0 json<b>");
        for end in 0..text.len() {
            assert_eq!(
                find(pattern, &text[..end], 0),
                Err(Miss::Unfinished),
                "{end}"
            );
        }
        assert_eq!(
            find(pattern, text, 0).map(|matched| matched.name),
            Ok(&b"functions.f"[..])
        );
        assert_eq!(find(pattern, b"<a> is a tag.", 0), Err(Miss::Differs));
    }
}
