//! Whether a string holds LaTeX whose backslashes were not escaped.

use std::ops::Range;

use bstr::ByteSlice;
use memchr::{memchr, memchr2};

use crate::json::{Command, command_at, unicode_escape_end};

/// Commands that show LaTeX even outside a formula and with no argument.
const SYMBOLS: &str = "alpha angle approx cdot cdots circ cos delta div dots equiv gamma ge geq \
    infty lambda ldots le left leq lfloor mu omega pi pm sigma sin sqrt";

/// What regular expressions have and formulas do not.
const REGEX_SIGNS: [&str; 5] = [".*", ".+", "[^", "(?", "s/"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Latex {
    Absent,
    /// Its commands are all escaped, and there is no other escape but of quotes and `\u`.
    Escaped,
    /// Each backslash has one reading. `\\` is LaTeX's own if it ends `rows`, or else an escaped backslash.
    Present {
        rows: bool,
    },
    Unclear,
}

/// `is_unescaped` says that the string has bare quotes or raw line breaks.
pub(super) fn read(string: &[u8], is_unescaped: bool) -> Latex {
    let mut signs = Signs::default();
    let mut at = 0;
    while let Some(length) = memchr2(b'\\', b'$', &string[at..]) {
        at += length;
        at = match string[at..] {
            [b'$', ..] => signs.dollar(string, at),
            [_, b'\\', ..] => signs.backslashes(string, at),
            [_, letter, ..] if letter.is_ascii_alphabetic() => signs.word(string, at),
            [_, _, ..] => signs.symbol(string, at),
            _ => break,
        };
    }
    let has_bare_formula =
        signs.bare_formula && !REGEX_SIGNS.iter().any(|sign| string.contains_str(sign));
    if signs.regex || !(signs.command || has_bare_formula) {
        let explains_escapes = signs.escaped_formula && !signs.regex && !signs.control;
        return if explains_escapes {
            Latex::Escaped
        } else {
            Latex::Absent
        };
    }
    let mixes_pairs = if signs.environment {
        signs.escaped_command
    } else {
        signs.row && signs.escaped_backslash
    };
    let is_unclear = signs.unclear
        || mixes_pairs
        || (signs.line_break && (is_unescaped || signs.command_or_break))
        || (signs.break_in_word && !signs.any_formula);
    if is_unclear {
        Latex::Unclear
    } else {
        Latex::Present {
            rows: signs.row || signs.environment,
        }
    }
}

/// What one backslash shows of its string, whatever else is in that.
pub(super) struct Clue {
    /// The string has a command, so it was not escaped.
    pub is_command: bool,
    /// The string cannot be read as LaTeX.
    pub rules_out_latex: bool,
    /// No `\\` in the string ends a row.
    pub rules_out_rows: bool,
}

/// The clue in the `\\`, or the backslash and word, at `at`. The flags say what may have opened before it.
pub(super) fn clue(string: &[u8], at: usize, in_formula: bool, in_environment: bool) -> Clue {
    let mut signs = Signs::default();
    if string[at + 1] == b'\\' {
        signs.backslashes(string, at);
    } else {
        signs.word(string, at);
    }
    Clue {
        is_command: signs.command,
        rules_out_latex: signs.unclear && !in_formula,
        rules_out_rows: signs.escaped_command || (signs.escaped_backslash && !in_environment),
    }
}

/// Whether the raw control character that starts `text` is what is left of a command, as a tab and `imes` are.
pub(super) fn was_unescaped(text: &[u8]) -> bool {
    let letter = match text[0] {
        0x08 => b'b',
        0x0c => b'f',
        b'\r' => b'r',
        _ => b't',
    };
    let rest = letters(&text[1..]);
    !rest.is_empty()
        && command_at(&[&[letter], rest].concat()).is_some_and(|command| {
            command == Command::Certain || text.get(1 + rest.len()) == Some(&b'{')
        })
}

#[derive(Default)]
struct Signs {
    /// The formula that was opened last.
    formula: Range<usize>,
    formula_is_inline: bool,
    any_formula: bool,
    /// A command with a single backslash.
    command: bool,
    /// `\(2 + 2\)`, which needs no command to be LaTeX.
    bare_formula: bool,
    /// An escape that only regular expressions have.
    regex: bool,
    /// `\begin`, inside which `\\` ends a row.
    environment: bool,
    /// `\\` before white space.
    row: bool,
    /// `\\` before a letter or a bracket.
    escaped_backslash: bool,
    /// The same where it cannot be the end of a row: `\\frac`, `\\\\`.
    escaped_command: bool,
    /// An escaped command in a formula, or with an argument.
    escaped_formula: bool,
    /// An escape of a control character, be it a command or not, or code's `\\n` or `'\\'`.
    control: bool,
    /// `\n`, `\r` or `\t` that starts no command.
    line_break: bool,
    /// One between two letters, which outside mathematics may be part of a path.
    break_in_word: bool,
    /// ` \ne ` outside a formula: a command, unless the string also breaks its lines that way.
    command_or_break: bool,
    unclear: bool,
}

/// Each of these reads what starts at `at`, and returns its end.
impl Signs {
    fn dollar(&mut self, string: &[u8], at: usize) -> usize {
        let width = if string[at..].starts_with(b"$$") {
            2
        } else {
            1
        };
        let start = at + width;
        if !self.formula.contains(&at)
            && let Some(length) = memchr(b'$', &string[start..]).filter(|&length| length > 0)
        {
            // A dollar that starts a price or a variable closes no formula.
            let close = start + length;
            let ends_word = string.get(close + width).is_none_or(|next| {
                next.is_ascii_whitespace() || !next.is_ascii() || b".,;:!?)'*-\\".contains(next)
            });
            let is_lopsided = string[close - 1] == b' ' && string[start] != b' ';
            if ends_word && !is_lopsided && !b"=(\"".contains(&string[close - 1]) {
                self.open_formula(start..close + width, width == 1);
            }
        }
        start
    }

    fn open_formula(&mut self, formula: Range<usize>, is_inline: bool) {
        self.formula = formula;
        self.formula_is_inline = is_inline;
        self.any_formula = true;
    }

    fn backslashes(&mut self, string: &[u8], at: usize) -> usize {
        let run = string[at..]
            .iter()
            .take_while(|&&byte| byte == b'\\')
            .count();
        let end = at + run / 2 * 2;
        let word = letters(&string[end..]);
        self.control |= matches!(word, [b'n' | b'r' | b't']) || string.get(end) == Some(&b'\'');
        self.escaped_formula |= run == 2
            && word.len() > 1
            && (self.formula.contains(&at) || string.get(end + word.len()) == Some(&b'{'));
        match string.get(end) {
            _ if run >= 4 || word.len() > 2 => {
                (self.escaped_backslash, self.escaped_command) = (true, true)
            }
            Some(b'(' | b'[') if !self.formula.contains(&at) => {
                self.escaped_backslash = true;
                self.open_formula(end + 1..usize::MAX, string[end] == b'(');
            }
            Some(b')' | b']') => {
                (self.escaped_backslash, self.escaped_command) = (true, true);
                self.formula.end = at;
            }
            // In `a\\b` the letter may start a row or be a command.
            _ if word.len() == 1 => (self.escaped_backslash, self.row) = (true, true),
            Some(next) if word.len() == 2 || b"([{}%$,;!_#|".contains(next) => {
                self.escaped_backslash = true
            }
            _ => self.row = true,
        }
        end
    }

    fn symbol(&mut self, string: &[u8], at: usize) -> usize {
        let (before, after) = (string[..at].last(), string.get(at + 2));
        match string[at + 1] {
            opener @ (b'(' | b'[') => self.open_formula(at + 2..usize::MAX, opener == b'('),
            b')' | b']' if self.formula.end == usize::MAX => {
                let formula = string[self.formula.start..at].trim_ascii();
                let is_sum = |byte: &u8| byte.is_ascii_digit() || b"=+<>".contains(byte);
                self.bare_formula |= formula.len() == 1 || formula.iter().any(is_sum);
                self.formula.end = at;
            }
            b'.' | b'+' | b'*' | b'?' | b'-' | b'0'..=b'9' => self.regex = true,
            // The accent in `Schr\"odinger`.
            b'"' => {
                self.unclear |= before
                    .is_some_and(|&byte| byte.is_ascii_alphabetic() || byte == b'{')
                    && after.is_some_and(|&byte| byte.is_ascii_alphabetic() || byte == b'{');
            }
            _ => {}
        }
        at + 2
    }

    fn word(&mut self, string: &[u8], at: usize) -> usize {
        if let Some(end) = unicode_escape_end(string, at) {
            return end;
        }
        let word = letters(&string[at + 1..]);
        let end = at + 1 + word.len();
        let (before, after) = (&string[..at], &string[end..]);
        let has_context = self.formula.contains(&at) || after.starts_with(b"{");
        self.control |= b"bfnrt".contains(&word[0]);
        match (word, command_at(&string[at + 1..])) {
            (_, Some(Command::Certain)) => {
                self.command = true;
                if word == b"begin" && !self.environment {
                    // No row has ended before the first environment.
                    self.escaped_command |= self.escaped_backslash;
                    self.environment = true;
                }
            }
            ([b'n', ..], Some(Command::Possible)) => self.possible_n_command(word, before, after),
            (_, Some(Command::Possible)) => {
                self.command |=
                    has_context || (word == b"tan" && matches!(after, [b'(' | b'^', ..]));
            }
            // An unknown command of the reader's own, such as `\nicefrac{`.
            ([b'n', b'a'..=b'z', _, ..], None) if after.starts_with(b"{") => self.unclear = true,
            ([b'n', ..] | [b'r' | b't'], None) => {
                self.line_break = true;
                self.break_in_word |= before.last().is_some_and(u8::is_ascii_alphanumeric)
                    && word.get(1).is_some_and(u8::is_ascii_lowercase);
                // At the edge of a string literal it belongs to the code.
                self.unclear |= word.len() == 1
                    && matches!(
                        after,
                        [b'\'', b')' | b',', ..] | [b'\\', b'"', b')' | b',', ..]
                    );
            }
            ([b'b' | b'f' | b'r' | b't', rest @ ..], None) => {
                self.unclear |= !has_context || !rest.first().is_some_and(u8::is_ascii_lowercase);
            }
            ([letter], None) => self.regex |= b"dswpABDSWZ".contains(letter),
            (_, None) => {
                let is_in_path = before
                    .last()
                    .is_some_and(|&byte| byte.is_ascii_alphabetic() || byte == b'.');
                let is_symbol = || SYMBOLS.split(' ').any(|name| name.as_bytes() == word);
                self.command |= has_context || (!self.command && !is_in_path && is_symbol());
            }
        }
        end
    }

    /// `\nu` or `\ne`, which may as well be a line that starts with a variable.
    fn possible_n_command(&mut self, word: &[u8], before: &[u8], after: &[u8]) {
        let in_formula = self.formula.contains(&before.len());
        let is_operator =
            before.ends_with(b" ") && after.starts_with(b" ") && !after.starts_with(b" =");
        if (in_formula && self.formula_is_inline) || (is_operator && (in_formula || word == b"neq"))
        {
            self.command = true;
        } else if is_operator || in_formula || word == b"neq" {
            self.command_or_break = true;
            self.unclear |= self.formula.start == before.len();
        } else {
            self.unclear = true;
        }
    }
}

pub(super) fn letters(text: &[u8]) -> &[u8] {
    &text[..text
        .iter()
        .take_while(|byte| byte.is_ascii_alphabetic())
        .count()]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latex_needs_a_sign_and_one_reading() {
        let present = Latex::Present { rows: false };
        for (string, expected) in [
            (r"3 \times 4", present),
            (r"$\nu \to 0$", present),
            (r"So \(2 + 2\).\nDone", present),
            (r"\(p = \\frac{1}{5}\\)\times", present),
            (
                r"\begin{cases} a \\ b \end{cases}",
                Latex::Present { rows: true },
            ),
            (r"name\text\tsize", Latex::Absent),
            (r"lo = 0\nmid = 1\ni = $x\ne=$y", Latex::Absent),
            (r"$$\nu = \\frac{1}{2}\n$$", Latex::Absent),
            (r"$\\pi$", Latex::Escaped),
            (r"\(\d+\)\n", Latex::Absent),
            (r"$\alpha$ gives:\nu = 3", Latex::Unclear),
            (r"src\beta\new", Latex::Unclear),
            (r"\bar\b", Latex::Unclear),
        ] {
            assert_eq!(read(string.as_bytes(), false), expected, "{string}");
        }
    }
}
