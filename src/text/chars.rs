//! Classes of characters that several rules share.

use crate::json::skip_space;

pub(super) fn char_at(text: &[u8], at: usize) -> Option<char> {
    bstr::decode_utf8(text.get(at..)?).0
}

pub(super) fn char_before(text: &[u8], at: usize) -> Option<char> {
    bstr::decode_last_utf8(&text[..at]).0
}

/// White space of any script, or a character that takes no room.
pub(super) fn is_blank(character: char) -> bool {
    character.is_whitespace()
        || matches!(character, '\u{ad}' | '\u{61c}' | '\u{180e}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}')
        || matches!(character, '\u{2060}'..='\u{2069}' | '\u{feff}')
}

/// Whether it belongs to a script that puts no space between words: Thai, Chinese, Japanese, and their punctuation.
pub(super) fn is_unspaced_script(character: char) -> bool {
    matches!(character, '\u{e00}'..='\u{eff}' | '\u{3000}'..='\u{9fff}' | '\u{ff00}'..='\u{ffef}')
}

#[inline]
pub(super) fn skip_blank(text: &[u8], at: usize) -> usize {
    let at = skip_space(text, at);
    if text.get(at).is_none_or(u8::is_ascii_graphic) {
        return at;
    }
    skip_unusual_blank(text, at)
}

#[cold]
fn skip_unusual_blank(text: &[u8], mut at: usize) -> usize {
    while let Some(blank) = char_at(text, at).filter(|&character| is_blank(character)) {
        at = skip_space(text, at + blank.len_utf8());
    }
    at
}

/// The byte at `at` and its width, with a full-width form read as its ASCII one. At the end it is 0, with no width.
#[inline(always)]
pub(super) fn punctuation(text: &[u8], at: usize) -> (u8, usize) {
    match text.get(at) {
        Some(0xef) => match char_at(text, at) {
            Some(wide @ '！'..='～') => ((u32::from(wide) - 0xfee0) as u8, 3),
            _ => (0xef, 1),
        },
        Some(&byte) => (byte, 1),
        None => (0, 0),
    }
}

/// The end of the run of characters that could be a key without quotes.
pub(super) fn bare_key_end(text: &[u8], mut at: usize) -> usize {
    let start = at;
    loop {
        at += text[at..]
            .iter()
            .take_while(|&&byte| byte.is_ascii_alphanumeric() || byte == b'_')
            .count();
        match char_at(text, at) {
            Some('-' | '.') if at > start => at += 1,
            Some(other) if other == '$' || other.is_alphanumeric() => at += other.len_utf8(),
            _ => return at,
        }
    }
}

pub(super) fn starts_with_ellipsis(text: &[u8]) -> bool {
    text.starts_with(b"...") || text.starts_with("…".as_bytes())
}

pub(super) fn starts_with_fence(text: &[u8]) -> bool {
    text.starts_with(b"```") || text.starts_with(b"~~~")
}

pub(super) fn starts_with_ignoring_case(text: &[u8], prefix: &str) -> bool {
    text.get(..prefix.len())
        .is_some_and(|start| start.eq_ignore_ascii_case(prefix.as_bytes()))
}

/// `text` up to `length` bytes past `at`. Every look ahead is cut to a window, which keeps time linear.
#[inline]
pub(super) fn window(text: &[u8], at: usize, length: usize) -> &[u8] {
    &text[..text.len().min(at + length)]
}

/// `text` without white space, quotes and backslashes, to find one value in another whatever their layout.
pub(super) fn squeeze(text: &[u8]) -> Vec<u8> {
    let is_kept = |byte: &u8| !byte.is_ascii_whitespace() && !b"\"'\\".contains(byte);
    text.iter().copied().filter(is_kept).collect()
}
