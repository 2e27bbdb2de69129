//! Backslashes. A model either escaped a string or did not, so [`Evidence::read`] decides once for each string.

use std::ops::Range;

use bstr::ByteSlice;
use memchr::memchr;

use super::latex::{self, Latex};
use super::patch::Patch;
use crate::fix::FixKind;
use crate::json::{command_at, escape_into, unicode_escape_end};
use crate::reason::Reason;
use crate::rejection::Fault;

/// How a string is written, apart from its backslashes.
#[derive(Clone, Copy, Default)]
pub(super) struct Form {
    pub is_key: bool,
    pub in_single_quotes: bool,
    pub has_bare_quote: bool,
    pub has_raw_control: bool,
}

/// What the backslashes of a string mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Reading {
    /// Each starts an escape: JSON's, Python's, or a needless one such as `\'`.
    Escaped,
    /// Each separates the parts of a Windows path.
    Path,
    /// Each is text, but for escapes that start no LaTeX command. `\\` is two backslashes if it ends `rows`.
    Text { rows: bool },
}

/// What one backslash looks like, taken alone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Escape {
    /// Of the string's own quote, or of `"`.
    Quote,
    /// Any other escape of JSON, with its length.
    Json(usize),
    /// Python's `\xe9` or `\U0001F600`, with its length.
    Python(char, usize),
    Apostrophe,
    Underscore,
    /// Perhaps a character in a notation that JSON lacks: `\x41`, `\033`, half a surrogate pair, a continued line.
    Unreadable,
    Invalid,
}

impl Escape {
    /// The escape at the start of `text`.
    pub fn at(text: &[u8], in_single_quotes: bool) -> Self {
        if in_single_quotes && let Some(escape) = Self::python(text) {
            return escape;
        }
        match text[1..] {
            [b'"', ..] => Self::Quote,
            [b'\'', ..] if in_single_quotes => Self::Quote,
            [b'\'', ..] => Self::Apostrophe,
            [b'_', ..] => Self::Underscore,
            [b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', ..] => Self::Json(2),
            [b'x' | b'u' | b'U', a, b, ..] if a.is_ascii_hexdigit() && b.is_ascii_hexdigit() => {
                unicode_escape_end(text, 0).map_or(Self::Unreadable, Self::Json)
            }
            [b'u' | b'U' | b'N', b'{' | b'0'..=b'9', ..]
            | [b'0' | 0..0x20, ..]
            | [b'1'..=b'3', b'0'..=b'7', b'0'..=b'7', ..] => Self::Unreadable,
            _ => Self::Invalid,
        }
    }

    fn python(text: &[u8]) -> Option<Self> {
        let length = match text.get(1)? {
            b'x' => 4,
            b'U' => 10,
            _ => return None,
        };
        let mut code = 0;
        for &digit in text.get(2..length)? {
            code = code << 4 | char::from(digit).to_digit(16)?;
        }
        Some(Self::Python(char::from_u32(code)?, length))
    }

    fn length(self) -> usize {
        match self {
            Self::Json(length) | Self::Python(_, length) => length,
            Self::Quote | Self::Apostrophe | Self::Underscore => 2,
            Self::Unreadable | Self::Invalid => 1,
        }
    }
}

/// Which kinds of backslash a string has.
#[derive(Default)]
struct Survey {
    quote: bool,
    /// An escape that means something else if the string is raw: `\n`, `\\`, `\xe9`.
    valid: bool,
    invalid: bool,
    unreadable: bool,
    apostrophe: bool,
    contraction: bool,
    underscore: bool,
    /// A valid escape that looks like the start of a word, as in `src\temp`.
    starts_word: bool,
    /// A valid escape that looks like part of the code or path that the string holds, as in `split('\n')`.
    in_code: bool,
}

impl Survey {
    fn of(string: &[u8], in_single_quotes: bool) -> Self {
        let (mut survey, mut at) = (Self::default(), 0);
        let literals = quoted_part(string);
        while let Some(length) = memchr(b'\\', &string[at..]) {
            at += length;
            let escape = Escape::at(&string[at..], in_single_quotes);
            let (before, after) = (&string[..at], &string[at + escape.length()..]);
            match escape {
                Escape::Quote => survey.quote = true,
                Escape::Json(_) | Escape::Python(..) => {
                    let letter = string[at + 1];
                    survey.valid = true;
                    survey.starts_word |= b"nrt".contains(&letter)
                        && after.first().is_some_and(u8::is_ascii_lowercase);
                    // A backslash that ends a line, and then `\n`.
                    survey.starts_word |=
                        letter == b'\\' && after.starts_with(b"n") && command_at(after).is_none();
                    survey.in_code |= b"bf".contains(&letter)
                        || (letter != b'u' && literals.contains(&at))
                        || (letter != b'\\' && ends_with_drive(before));
                }
                Escape::Apostrophe => {
                    survey.apostrophe = true;
                    survey.contraction |= is_contraction(before, after);
                }
                Escape::Underscore => survey.underscore = true,
                Escape::Unreadable => survey.unreadable = true,
                Escape::Invalid => survey.invalid = true,
            }
            at += escape.length();
        }
        survey
    }
}

/// What the strings of one value have shown about each other.
#[derive(Clone, Copy, Default)]
pub(super) struct Evidence {
    /// A key had Markdown's `\_`.
    markdown_keys: bool,
    raw_backslashes: bool,
    raw_quotes_or_breaks: bool,
    /// The first string that was read as escaped, and has an escape that starts a word.
    starts_word: Option<usize>,
    /// The same for an escape in code.
    in_code: Option<usize>,
}

impl Evidence {
    /// The one reading of the string whose contents are `text[contents]`.
    pub fn read(
        &mut self,
        text: &[u8],
        contents: Range<usize>,
        form: Form,
    ) -> Result<Reading, Fault> {
        let string = &text[contents.clone()];
        let first = contents.start + memchr(b'\\', string).unwrap_or(0);
        let survey = Survey::of(string, form.in_single_quotes);
        let reading = self
            .decide(string, &survey, form)
            .ok_or_else(|| two_readings(first))?;
        if reading == Reading::Escaped {
            self.markdown_keys |= survey.underscore;
            self.starts_word = self.starts_word.or(survey.starts_word.then_some(first));
            self.in_code = self.in_code.or(survey.in_code.then_some(first));
        } else {
            self.raw_backslashes = true;
        }
        Ok(reading)
    }

    fn decide(&self, string: &[u8], survey: &Survey, form: Form) -> Option<Reading> {
        let is_unescaped = form.has_bare_quote || form.has_raw_control;
        let latex = latex::read(string, is_unescaped);
        let is_raw = survey.invalid
            || survey.unreadable
            || matches!(latex, Latex::Present { .. } | Latex::Unclear);
        if is_raw && is_drive_path(string) {
            return Some(Reading::Path);
        }
        let has_two_kinds_of_quote = survey.quote && form.has_bare_quote;
        let may_be_markdown = survey.underscore && self.markdown_keys;
        if survey.unreadable || has_two_kinds_of_quote {
            return None;
        }
        if is_raw {
            return match latex {
                _ if survey.apostrophe || may_be_markdown => None,
                _ if !survey.valid && !survey.quote => Some(Reading::Text { rows: false }),
                Latex::Present { rows } => Some(Reading::Text { rows }),
                Latex::Absent | Latex::Escaped | Latex::Unclear => None,
            };
        }
        // In a string that was not escaped, `\n` may belong to the code that the string holds.
        let is_explained = latex == Latex::Escaped && !form.has_bare_quote;
        let is_clear = (!is_unescaped || !survey.valid || is_explained)
            && (!survey.apostrophe || (survey.contraction && escapes_every(string, b'\'')))
            && (!survey.underscore || ((form.is_key || may_be_markdown) && is_markdown(string)));
        is_clear.then_some(Reading::Escaped)
    }

    pub fn saw_unescaped_string(&mut self) {
        self.raw_quotes_or_breaks = true;
    }

    /// Fails if one string was written raw, and another that seemed escaped may then be raw too.
    pub fn check(self) -> Result<(), Fault> {
        let doubtful = if self.raw_backslashes {
            self.starts_word.or(self.in_code)
        } else {
            self.in_code.filter(|_| self.raw_quotes_or_breaks)
        };
        doubtful.map_or(Ok(()), |at| Err(two_readings(at)))
    }
}

/// What a reading makes of one backslash.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Meaning {
    Escape,
    Backslash,
    /// With the next one, the end of a row in LaTeX.
    RowEnd,
}

impl Reading {
    /// The meaning of `escape`, which starts `rest`.
    #[inline]
    pub fn meaning(self, escape: Escape, rest: &[u8]) -> Meaning {
        let is_text = match (self, escape) {
            (_, Escape::Invalid | Escape::Unreadable) => true,
            (Self::Escaped, _) | (_, Escape::Quote) => false,
            (Self::Path, _) => rest[1] != b'\\',
            (Self::Text { rows: true }, _) if rest[1] == b'\\' => return Meaning::RowEnd,
            (Self::Text { .. }, Escape::Json(_)) => match rest[1] {
                b'n' => command_at(&rest[1..]).is_some(),
                b'b' | b'f' | b'r' | b't' => rest.get(2).is_some_and(u8::is_ascii_alphabetic),
                _ => false,
            },
            (Self::Text { .. }, _) => true,
        };
        if is_text {
            Meaning::Backslash
        } else {
            Meaning::Escape
        }
    }

    /// Writes the backslash that starts `rest`, the remainder of a string. Returns where the string goes on.
    pub fn write(
        self,
        patch: &mut Patch,
        text: &[u8],
        rest: Range<usize>,
        in_single_quotes: bool,
    ) -> usize {
        let (at, rest) = (rest.start, &text[rest]);
        let escape = Escape::at(rest, in_single_quotes);
        match self.meaning(escape, rest) {
            Meaning::Backslash => {
                patch.fix(FixKind::Escape, text, at..at + 1, br"\\");
                return at + 1;
            }
            Meaning::RowEnd => {
                patch.fix(FixKind::Escape, text, at..at + 2, br"\\\\");
                return at + 2;
            }
            Meaning::Escape => {}
        }
        if let Escape::Python(character, length) = escape {
            let mut json = Vec::new();
            escape_into(character.encode_utf8(&mut [0; 4]).as_bytes(), &mut json);
            patch.fix(FixKind::Escape, text, at..at + length, &json);
        } else if matches!(rest[1], b'\'' | b'_') {
            patch.fix(FixKind::Escape, text, at..at + 1, b"");
        }
        at + escape.length()
    }
}

pub(super) fn two_readings(at: usize) -> Fault {
    Reason::Malformed.at(at, "a backslash may be an escape or part of the text")
}

/// From the first to the last quote inside a string, apostrophes aside.
fn quoted_part(string: &[u8]) -> Range<usize> {
    let is_quote =
        |&at: &usize| string[at] == b'"' || !is_contraction(&string[..at], &string[at + 1..]);
    let mut quotes = memchr::memchr2_iter(b'\'', b'"', string).filter(is_quote);
    quotes.next().unwrap_or(0)..quotes.next_back().unwrap_or(0)
}

/// English's `it's` and `don't`, and the elisions `l'eau` and `O'Neill`; not LaTeX's accent in `caf\'e`.
fn is_contraction(before: &[u8], after: &[u8]) -> bool {
    let stem = before
        .iter()
        .rev()
        .take_while(|byte| byte.is_ascii_alphabetic())
        .count();
    let ending = &after[..after
        .iter()
        .take_while(|byte| byte.is_ascii_alphabetic())
        .count()];
    let is_elision =
        stem == 1 && ending.len() > 1 && b"cdjlnCDJLO".contains(&before[before.len() - 1]);
    is_elision || (stem > 0 && matches!(ending, b"s" | b"t" | b"d" | b"m" | b"re" | b"ve" | b"ll"))
}

fn escapes_every(string: &[u8], byte: u8) -> bool {
    memchr::memchr_iter(byte, string).all(|at| string[..at].ends_with(b"\\"))
}

/// Whether every underscore is escaped and joins two words, as in `max\_lines`.
fn is_markdown(string: &[u8]) -> bool {
    memchr::memchr_iter(b'_', string).all(|at| {
        matches!(string[..at], [.., last, b'\\'] if last.is_ascii_alphanumeric())
            && string.get(at + 1).is_some_and(u8::is_ascii_alphanumeric)
    })
}

fn ends_with_drive(text: &[u8]) -> bool {
    matches!(
        text,
        [b'A'..=b'Z', b':'] | [.., b' ' | b'\'' | b'"', b'A'..=b'Z', b':']
    )
}

/// Whether the whole string is one path such as `C:\Users\tom`, and no `\n` or `\t` in it could end that path.
fn is_drive_path(string: &[u8]) -> bool {
    let [drive, b':', b'\\', path @ ..] = string else {
        return false;
    };
    let is_forbidden = |byte: &u8| *byte < 0x20 || b":?\"<>|".contains(byte);
    if !drive.is_ascii_alphabetic() || path.iter().any(is_forbidden) {
        return false;
    }
    let parts = || path.split_str("\\");
    parts()
        .zip(parts().skip(1))
        .all(|(parent, part)| match part {
            [b'n' | b'r' | b't', rest @ ..] => {
                let follows_file = parent.rfind_byte(b'.').is_some_and(|dot| dot > 0);
                rest.first().is_some_and(u8::is_ascii_lowercase)
                    && !rest.contains(&b' ')
                    && !follows_file
                    && !parent.is_empty()
                    && !parent.ends_with(b" ")
            }
            _ => true,
        })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(string: &str, form: Form) -> Option<Reading> {
        Evidence::default()
            .read(string.as_bytes(), 0..string.len(), form)
            .ok()
    }

    #[test]
    fn a_string_has_one_reading_or_none() {
        let text = Some(Reading::Text { rows: false });
        for (string, expected) in [
            (r"a\nb", Some(Reading::Escaped)),
            (r"don\'t", Some(Reading::Escaped)),
            (r"D:\temp\reports", Some(Reading::Escaped)),
            (r"C:\Users\tom", Some(Reading::Path)),
            (r"\d+\.", text),
            (r"$\frac{1}{2}$\nSo", text),
            (r"\d+\n", None),
            (r"caf\'e", None),
            (r"src\__init__.py", None),
            (r"C:\Logs\a.txt\ndone", None),
            (r"cd C:\Projects\nnpm install", None),
        ] {
            assert_eq!(reading(string, Form::default()), expected, "{string}");
        }
    }

    #[test]
    fn an_unescaped_string_may_own_its_escapes() {
        let form = Form {
            has_raw_control: true,
            ..Form::default()
        };
        assert_eq!(reading(r"s.split('\n')", form), None);
        assert_eq!(reading(r#"say \"hi\""#, form), Some(Reading::Escaped));
    }
}
