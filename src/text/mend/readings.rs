//! The readings that a string may still have while it is open.
//!
//! Its one reading is decided at its end. Until then each backslash may rule some out, and a backslash on which all the
//! others agree can be written at once.

use bstr::ByteSlice;

use super::backslashes::{Escape, Reading};
use super::latex::{self, letters};
use crate::json::{command_at, may_start_command, unicode_escape_end};

/// The length of a surrogate pair.
pub(super) const LONGEST_ESCAPE: usize = 12;
/// No command is as long as this, so a backslash need not wait for the end of a longer word.
const LONG_WORD: usize = 32;

#[derive(Clone, Copy, Default)]
pub(super) struct OpenReadings {
    not_escaped: bool,
    not_path: bool,
    not_text: bool,
    no_rows: bool,
    has_environment: bool,
    may_have_formula: bool,
    /// How far the string has been searched for the start of a formula.
    searched: usize,
}

impl OpenReadings {
    pub fn contains(self, reading: Reading) -> bool {
        match reading {
            Reading::Escaped => !self.not_escaped,
            Reading::Path => !self.not_path,
            Reading::Text { rows } => !(self.not_text || (rows && self.no_rows)),
        }
    }

    /// The likeliest first.
    fn iter(self) -> impl Iterator<Item = Reading> {
        let text = |rows| Reading::Text { rows };
        let all = [Reading::Escaped, Reading::Path, text(false), text(true)];
        all.into_iter().filter(move |&it| self.contains(it))
    }

    pub fn likeliest(self) -> Reading {
        self.iter().next().unwrap_or(Reading::Text { rows: false })
    }

    /// A reading that writes the backslash at the start of `rest` as all the others do.
    pub fn common(self, rest: &[u8], in_single_quotes: bool) -> Option<Reading> {
        let escape = Escape::at(rest, in_single_quotes);
        let mut readings = self.iter();
        let first = readings.next()?;
        let meaning = first.meaning(escape, rest);
        readings
            .all(|other| other.meaning(escape, rest) == meaning)
            .then_some(first)
    }

    /// Whether enough has come after the backslash that starts `rest` to tell what each reading makes of it.
    pub fn can_read(self, rest: &[u8]) -> bool {
        match &rest[1..] {
            [] => false,
            [b'"' | b'\'', ..] => true,
            after if after.len() > LONG_WORD => true,
            [b'u', ..] => unicode_escape_end(rest, 0).is_some(),
            word @ [b'n', _, ..] if !may_start_command(word) => true,
            [b'b' | b'f' | b'n' | b'r' | b't' | b'\\', _, ..] if self.not_text => true,
            after => {
                let word = after.trim_start_with(|it| it == '\\');
                let next = word.trim_start_with(|it| it.is_ascii_alphanumeric());
                !matches!(next, [] | [b' '])
            }
        }
    }

    /// Rules out what the backslash at `at` contradicts. `string` is the contents and all the text after them.
    pub fn narrow(&mut self, string: &[u8], at: usize, in_single_quotes: bool) {
        let rest = &string[at..];
        // After the first part of a path, one that starts with `n`, `r` or `t` goes on in lower case.
        let is_break =
            matches!(rest, [_, b'n' | b'r' | b't', next, ..] if !next.is_ascii_lowercase());
        self.not_path |= (is_break && at > "C:".len()) || !matches!(string, [_, b':', b'\\', ..]);
        match Escape::at(rest, in_single_quotes) {
            Escape::Invalid | Escape::Unreadable => self.not_escaped = true,
            Escape::Apostrophe => self.not_text = true,
            Escape::Json(2) if !self.not_text => self.weigh_as_latex(string, at),
            _ => {}
        }
    }

    fn weigh_as_latex(&mut self, string: &[u8], at: usize) {
        let after = &string[at + 1..];
        let word = letters(after);
        let is_break = after[0] == b'n' && command_at(after).is_none();
        let is_unfinished = matches!(after[word.len()..], [] | [b' ']);
        if after[0] != b'\\' && (word.len() < 2 || is_break || is_unfinished) {
            return;
        }
        let since = &string[self.searched..at];
        self.may_have_formula |= ["$", r"\(", r"\["].iter().any(|it| since.contains_str(it));
        self.searched = at;

        let clue = latex::clue(string, at, self.may_have_formula, self.has_environment);
        self.not_escaped |= clue.is_command;
        self.not_text |= clue.rules_out_latex;
        self.no_rows |= clue.rules_out_rows;
        self.has_environment |= word == b"begin";
    }
}
