//! The end of a scalar whose text may still be arriving.

use crate::json::{escape_end, find_in_string, scalar_end, unicode_escape_end};

/// The length of a pair of surrogate escapes.
const LONGEST_ESCAPE: usize = 12;

pub(super) enum Token {
    /// It ends before this offset.
    Ends(usize),
    /// It is valid up to this offset, and goes on.
    Open(usize),
    Invalid,
}

/// Reads on in the scalar at `start`, which is valid up to `read`.
///
/// A scalar is open until a byte follows it. A number may gain digits, and what follows a quote can show that it was
/// meant as a part of the string.
pub(super) fn scalar(text: &[u8], start: usize, read: usize, ended: bool) -> Token {
    let mut at = read.max(start + 1);
    if text[start] != b'"' {
        let is_inner = |byte: &&u8| byte.is_ascii_alphanumeric() || b"+-.".contains(byte);
        at += text[at..].iter().take_while(is_inner).count();
        if at == text.len() && !ended {
            return Token::Open(at);
        }
        return match scalar_end(text, start) {
            Some(end) if end == at => Token::Ends(end),
            _ => Token::Invalid,
        };
    }
    loop {
        at = find_in_string(text, at, b'"');
        let escape = match text[at..] {
            [] | [b'"'] if !ended => return Token::Open(at),
            [b'"', ..] => return Token::Ends(at + 1),
            [b'\\', b'u', ..] => unicode_escape_end(text, at),
            [b'\\', ..] => escape_end(text, at),
            _ => return Token::Invalid,
        };
        match escape {
            Some(end) => at = end,
            None if !ended && text.len() - at < LONGEST_ESCAPE => return Token::Open(at),
            None => return Token::Invalid,
        }
    }
}
