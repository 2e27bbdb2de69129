//! Tokens without quotes: numbers, literals and bare keys.

use super::{Mender, cut_off, number, unexpected};
use crate::fix::FixKind;
use crate::json::{number_end, scalar_end};
use crate::reason::Reason;
use crate::rejection::Fault;
use crate::text::chars::{bare_key_end, punctuation, starts_with_ellipsis};
use crate::text::literal;

pub(super) fn in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'.' | b'+' | b'-' | b'_')
}

impl Mender {
    #[inline(always)]
    pub(super) fn word(&mut self, text: &[u8]) -> Result<(), Fault> {
        let at = self.cursor.at;
        let end = if text.get(at).is_some_and(u8::is_ascii_digit) {
            number_end(text, at)
        } else {
            scalar_end(text, at)
        };
        match end {
            Some(end) if matches!(text.get(end), Some(b',' | b'}' | b']' | b'\n')) => {
                self.cursor.at = end
            }
            _ => self.unusual_word(text)?,
        }
        self.end_member();
        Ok(())
    }

    fn unusual_word(&mut self, text: &[u8]) -> Result<(), Fault> {
        let at = self.cursor.at;
        let end = at + text[at..].iter().take_while(|&&byte| in_word(byte)).count();
        let word = &text[at..end];
        // A number at the very end may have lost digits.
        if end == text.len() && literal::respell(word).is_none() {
            return Err(cut_off(at));
        }
        if scalar_end(word, 0) != Some(word.len()) {
            if let Some(json) = literal::respell(word) {
                self.patch.fix(FixKind::Literal, text, at..end, json);
            } else {
                let json = number::respell(word).ok_or_else(|| not_a_value(text, at, word))?;
                self.patch.fix(FixKind::Number, text, at..end, &json);
            }
        }
        self.cursor.at = end;
        Ok(())
    }

    pub(super) fn bare_key(&mut self, text: &[u8]) -> Result<(), Fault> {
        let (at, end) = (self.cursor.at, bare_key_end(text, self.cursor.at));
        if end == at {
            return Err(placeholder(text, at)
                .unwrap_or_else(|| unexpected(text, at, "a key should be here")));
        }
        // Python's `json` writes the key `None` as "null".
        if literal::is_python(&text[at..end]) {
            return Err(Reason::Malformed.at(at, "a literal as a key has two spellings"));
        }
        self.patch.fix(FixKind::UnquotedKey, text, at..at, b"\"");
        self.patch.replace(text, end..end, b"\"");
        self.cursor.at = end;
        Ok(())
    }
}

fn placeholder(text: &[u8], at: usize) -> Option<Fault> {
    let is_slot = text[at..].starts_with(b"<") && !super::breaks_off(text, at);
    (is_slot || starts_with_ellipsis(&text[at..]))
        .then(|| Reason::Placeholder.at(at, "a placeholder stands for data"))
}

#[cold]
fn not_a_value(text: &[u8], at: usize, word: &[u8]) -> Fault {
    placeholder(text, at).unwrap_or_else(|| match (word, punctuation(text, at).0) {
        ([] | [b'-' | b'+'], b',' | b'}' | b']' | b'-' | b'+') => {
            Reason::MissingValue.at(at, "a value is missing")
        }
        ([], _) if super::breaks_off(text, at) => cut_off(at),
        _ => Reason::NotAValue.at(
            at,
            "this is no JSON value, and has no single spelling as one",
        ),
    })
}

#[cold]
pub(super) fn not_a_separator(text: &[u8], at: usize) -> Fault {
    placeholder(text, at).unwrap_or_else(|| match text[at] {
        b'}' | b']' => Reason::Malformed.at(at, "this closer does not match its opener"),
        b'+' | b'-' | b'*' | b'/' | b'%' | b'(' | b'.' | b'?' | b'|' | b'&' => {
            Reason::NotAValue.at(at, "an expression is not a value")
        }
        _ => Reason::Malformed.at(at, "a comma or a closer should be here"),
    })
}
