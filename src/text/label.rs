//! Labels and clauses: the prose that leads up to a value.

use bstr::ByteSlice;

use super::chars::is_blank;
use super::vocabulary::{
    ANSWERS, APOLOGIES, CITATIONS, HEDGES, JSON, LINKS, NON_ANSWERS, PREPOSITIONS, is_one_of,
    last_word, mentions, mentions_any,
};
use crate::json::find_any;

/// A name such as "Date of birth" has at most this many words. More make a sentence.
const NAME_WORDS: usize = 3;
/// The same bound for scripts without spaces, at three bytes to a character.
const NAME_BYTES: usize = 30;

/// `text` without white space and Markdown's emphasis at its ends.
#[inline]
pub(super) fn plain(text: &[u8]) -> &[u8] {
    plain_end(plain_start(text))
}

#[inline]
fn plain_start(mut text: &[u8]) -> &[u8] {
    loop {
        text = match text {
            [first, rest @ ..] if is_ascii_trimming(*first) => rest,
            [0x80..=0xff, ..] => return text.trim_start_with(is_trimming),
            _ => return text,
        };
    }
}

/// `text` without white space and Markdown's emphasis at its end.
#[inline]
pub(super) fn plain_end(mut text: &[u8]) -> &[u8] {
    loop {
        text = match text {
            [rest @ .., last] if is_ascii_trimming(*last) => rest,
            [.., 0x80..=0xff] => return text.trim_end_with(is_trimming),
            _ => return text,
        };
    }
}

fn is_ascii_trimming(byte: u8) -> bool {
    matches!(byte, b'\t'..=b'\r' | b' ' | b'*' | b'_' | b'`')
}

fn is_trimming(character: char) -> bool {
    is_blank(character) || u8::try_from(character).is_ok_and(is_ascii_trimming)
}

/// What stands before the colon that ends `text`.
pub(super) fn before_colon(text: &[u8]) -> Option<&[u8]> {
    let text = plain(text);
    text.strip_suffix(b":")
        .or_else(|| text.strip_suffix("：".as_bytes()))
        .map(plain)
}

/// The last sentence of `text`, which is empty if `text` ends one.
pub(super) fn last_sentence(text: &[u8]) -> &[u8] {
    let ends_sentence = |end: usize| match text[..end] {
        [.., b'\n'] => true,
        [.., b'e', b'.', b'g', b'.'] => false,
        [.., b'.' | b'!' | b'?'] => text.get(end).is_none_or(|&next| next == b' '),
        [.., 0x80..=0xff] => ["。", "！", "？", "।", "؟"]
            .iter()
            .any(|stop| text[..end].ends_with_str(stop)),
        _ => false,
    };
    let may_end = |byte: &u8| matches!(byte, b'\n' | b'.' | b'!' | b'?' | 0x80..);
    let mut before = text;
    while let Some(last) = before.iter().rposition(may_end) {
        if ends_sentence(last + 1) {
            return text[last + 1..].trim_ascii_start();
        }
        before = &text[..last];
    }
    text.trim_ascii_start()
}

pub(super) fn has_comma(text: &[u8]) -> bool {
    text.chars()
        .any(|character| matches!(character, ',' | ';' | '，' | '、' | '،'))
}

/// Whether a label is short enough to be the name of a field.
pub(super) fn is_name(label: &[u8]) -> bool {
    let words =
        label.fields_with(|character| character.is_whitespace() || "#*-".contains(character));
    label.len() <= NAME_BYTES
        && (1..=NAME_WORDS).contains(&words.count())
        && !has_comma(label)
        && label.find_byteset(b"!?{[").is_none()
}

/// A line of the form `name: value`.
pub(super) struct Field<'a> {
    pub name: &'a [u8],
    /// It is empty if the line ends with the colon.
    pub value: &'a [u8],
}

impl<'a> Field<'a> {
    pub fn of(line: &'a [u8]) -> Option<Self> {
        let (name, value) = split_at_colon(line)?;
        let (name, is_address) = (plain(name), value.starts_with(b"//"));
        (is_name(name) && !is_address).then(|| Self {
            name,
            value: plain(value),
        })
    }
}

/// A name is short, so only the start of the line is searched.
fn split_at_colon(line: &[u8]) -> Option<(&[u8], &[u8])> {
    // Most lines have no colon, of either width.
    if find_any(line, 0, *b":\xef") == line.len() {
        return None;
    }
    let mut start = line.char_indices().take(2 * NAME_BYTES);
    let (colon, end, _) = start.find(|(_, _, character)| matches!(character, ':' | '：'))?;
    Some((&line[..colon], &line[end..]))
}

/// The word that a clause is about: its last, or the one before a closing "is".
pub(super) fn subject(clause: &[u8]) -> &[u8] {
    let word = last_word(clause);
    if is_one_of(word, LINKS) || word == b"was" {
        last_word(clause[..clause.len() - word.len()].trim_ascii_end())
    } else {
        word
    }
}

/// Whether a clause introduces an input, a format or an example.
pub(super) fn introduces_non_answer(clause: &[u8]) -> bool {
    is_one_of(subject(clause), NON_ANSWERS)
        && !mentions(clause, PREPOSITIONS)
        && !mentions(clause, JSON)
}

/// Whether a clause is known to announce the answer.
pub(super) fn announces_answer(clause: &[u8]) -> bool {
    mentions(clause, ANSWERS)
        && !introduces_non_answer(clause)
        && !is_one_of(subject(clause), CITATIONS)
        && !mentions_any(clause, [HEDGES, APOLOGIES])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_label_announces_the_answer_only_if_it_asserts_it() {
        for (clause, expected) in [
            ("Here it is in the requested format", true),
            ("The result is", true),
            ("Here is the format", false),
            ("Here are my sources", false),
            ("The output would be", false),
            ("Antwort", false),
        ] {
            assert_eq!(announces_answer(clause.as_bytes()), expected, "{clause}");
        }
    }

    #[test]
    fn a_sentence_ends_at_a_stop_in_any_script() {
        for (text, last) in [
            ("No. See v1.2", "See v1.2"),
            ("未找到。来源", "来源"),
            ("Done.", ""),
        ] {
            assert_eq!(last_sentence(text.as_bytes()), last.as_bytes());
        }
    }
}
