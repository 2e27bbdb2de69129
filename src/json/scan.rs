//! The scanner: is this object or array JSON, trailing commas apart, and where does it end?
//!
//! It reads a stripe of text at a time as sets of positions, and checks the grammar by arithmetic on them, visiting
//! only brackets, literals and the rarer escapes. It can stop between stripes and go on when more text has come.
//!
//! Whatever takes vectors is `inline(always)`: only then is it compiled for the instruction set that `dispatch!` picks.

use fearless_simd::{Level, Simd, dispatch};

use super::latex::{LONGEST_COMMAND, command_at};
use super::simd::{Bits, Classes, Marks, STRIPE, StringBits, Strings, Stripe};
use super::token::{is_space, unicode_escape_end};

/// Room after a stripe for the longest token that is visited: a LaTeX command.
const LOOK_AHEAD: usize = LONGEST_COMMAND;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Scan {
    /// The value ends before this offset.
    Complete(usize),
    /// It is JSON so far.
    #[default]
    Unfinished,
    Invalid,
    TooDeep(usize),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Scanner {
    /// The offsets of trailing commas. They are the commonest fault, and noting them spares the mender a pass.
    pub trailing_commas: Vec<usize>,
    /// Whether an escape, such as the `\f` of `\frac`, may be the start of a LaTeX command.
    pub may_have_latex: bool,
    outcome: Scan,
    at: usize,
    carry: Carry,
    depth: usize,
    /// One bit for each open container, innermost lowest: 1 for an object.
    kinds: u64,
    /// The kinds that no longer fit there, outermost first.
    outer_kinds: Vec<bool>,
    /// Where the last `\u` escape ends.
    escape_end: usize,
}

/// The state at the end of a stripe, with which each operation on the next stripe starts.
#[derive(Clone, Copy, Debug, Default)]
struct Carry {
    strings: Strings,
    scalar: bool,
    in_number: bool,
    leading_minus: bool,
    leading_zero: bool,
    needs_digit: bool,
    in_fraction: bool,
    exponent: bool,
    in_exponent: bool,
    in_object: bool,
    after_separator: bool,
    after_open: bool,
    before_key: bool,
    after_key: bool,
}

impl Scanner {
    /// A scanner for the value whose opening bracket is at `start`.
    #[inline]
    pub fn new(text: &[u8], start: usize) -> Self {
        // A single quote or a bare key right after the brace is invalid, and cheaper to see here.
        let outcome = if matches!(text[start..], [b'{', b'#'..=b'z', ..]) {
            Scan::Invalid
        } else {
            Scan::Unfinished
        };
        Self {
            outcome,
            at: start,
            carry: Carry {
                after_separator: true,
                ..Carry::default()
            },
            ..Self::default()
        }
    }

    /// Scans what `text` has gained. Once it has `ended`, the last bytes are scanned too.
    #[inline]
    pub fn advance(&mut self, text: &[u8], ended: bool, max_depth: usize) -> Scan {
        if self.outcome == Scan::Unfinished {
            self.advance_at(Level::new(), text, ended, max_depth);
        }
        self.outcome
    }

    fn advance_at(&mut self, level: Level, text: &[u8], ended: bool, max_depth: usize) {
        let least = if ended { 1 } else { STRIPE + LOOK_AHEAD };
        dispatch!(level, simd => {
            while self.outcome == Scan::Unfinished && self.at + least <= text.len() {
                self.outcome = self.stripe(simd, text, max_depth);
                self.at += STRIPE;
            }
        });
    }

    #[inline(always)]
    fn stripe<S: Simd>(&mut self, simd: S, whole_text: &[u8], max_depth: usize) -> Scan {
        let text = &whole_text[self.at..];
        let stripe = Stripe::at_start_of(text);
        let (class, carry) = (stripe.classes(simd), &mut self.carry);

        let StringBits {
            escaped,
            quote,
            in_string,
        } = carry.strings.next(class.quote, class.backslash);
        let outside = !(in_string | quote);
        let (open, close) = (class.open & outside, class.close & outside);
        // A raw control character before any closer is certainly inside the value. Returning now skips the rest
        // of the work, which is a tenth of the time that a short reply takes to heal.
        let raw_controls = class.control & in_string;
        if raw_controls
            .positions()
            .next()
            .is_some_and(|at| close.positions().next().is_none_or(|close| at < close))
        {
            return Scan::Invalid;
        }
        let (colon, comma) = (class.colon & outside, class.comma & outside);
        let scalar = class.solid & outside & !(open | close | colon | comma);
        let scalar_start = scalar & !scalar.next_byte(&mut carry.scalar);
        let mut errors = raw_controls | carry.numbers(simd, &stripe, &class, scalar, scalar_start);
        let (kind_changes, stop) = self.brackets(text, (open | close).positions(), max_depth);
        // `\n` is too common to visit each, so those that cannot start a LaTeX command are left out.
        let no_letter = !class.solid | class.backslash | class.quote | class.minus | class.digit;
        let line_break = class.letter_n & no_letter.previous_byte();
        let rare_escapes = escaped & !(class.quote | class.backslash | line_break);
        let words = scalar_start & !(class.digit | class.minus);
        let bad_tokens = [
            self.bad_escape(whole_text, rare_escapes.positions()),
            bad_literal(text, words.positions()),
        ];

        // The grammar: each kind of token allows only certain kinds to come next.
        let carry = &mut self.carry;
        let in_object = Bits::new(simd, &kind_changes).parity(&mut carry.in_object);
        let string = quote & in_string;
        let value = string | scalar_start | open;
        let token = value | close | colon | comma;
        let after_separator = (colon | comma).next_outside(!token, &mut carry.after_separator);
        let after_open = open.next_outside(!token, &mut carry.after_open);
        let key = ((open | comma) & in_object).next_outside(!token, &mut carry.before_key);
        let after_key = (key & string).next_outside(!token, &mut carry.after_key);
        let after_value = token & !(after_separator | after_open | after_key);
        errors = errors
            | (after_separator & !(value | close))
            | (after_open & !(value | close))
            | (key & !(string | close))
            | (after_key ^ colon)
            | (after_value & !(comma | close));

        // Errors past the bracket at which the scan stopped are outside the value.
        let (last, outcome) = stop.unwrap_or((STRIPE, Scan::Unfinished));
        let is_inside = |error: Option<usize>| error.is_some_and(|at| at <= last);
        if is_inside(errors.positions().next()) || bad_tokens.into_iter().any(is_inside) {
            return Scan::Invalid;
        }
        for closer in (after_separator & close)
            .positions()
            .take_while(|&at| at <= last)
        {
            let separator = whole_text[..self.at + closer].trim_ascii_end().len() - 1;
            if whole_text[separator] != b',' {
                return Scan::Invalid;
            }
            self.trailing_commas.push(separator);
        }
        outcome
    }

    /// Follows the brackets. Gives those at which an object becomes or ceases to be the innermost container, and the
    /// one at which the value closes, breaks or grows too deep.
    #[inline(always)]
    fn brackets(
        &mut self,
        text: &[u8],
        brackets: impl Iterator<Item = usize>,
        max_depth: usize,
    ) -> (Marks, Option<(usize, Scan)>) {
        let (mut kinds, mut depth, mut changes) = (self.kinds, self.depth, Marks::default());
        let shallow = max_depth.min(63);
        for at in brackets {
            // In ASCII, bit 1 is set in `[` and `{`, and bit 5 in `{` and `}`. Branches here would be mispredicted.
            let (opens, object, before) = (text[at] & 2 != 0, u64::from(text[at] >> 5 & 1), kinds);
            kinds = std::hint::select_unpredictable(opens, before << 1 | object, before >> 1);
            depth = (depth + 2 * usize::from(opens)).wrapping_sub(1);
            changes.mark_if(at, (before ^ kinds) & 1 == 1);
            if (before ^ object) & u64::from(!opens) == 1 {
                return (changes, Some((at, Scan::Invalid)));
            } else if depth.wrapping_sub(1) < shallow {
                continue;
            } else if depth == 0 {
                return (changes, Some((at, Scan::Complete(self.at + at + 1))));
            } else if depth > max_depth {
                return (changes, Some((at, Scan::TooDeep(self.at + at))));
            } else if !opens {
                kinds |= u64::from(self.outer_kinds.pop() == Some(true)) << 63;
            } else if depth > 64 {
                self.outer_kinds.push(before >> 63 == 1);
            }
        }
        (self.kinds, self.depth) = (kinds, depth);
        (changes, None)
    }

    /// The first of `letters`, which each follow a backslash, that starts no valid escape.
    #[inline(always)]
    fn bad_escape(&mut self, text: &[u8], letters: impl Iterator<Item = usize>) -> Option<usize> {
        let stripe_start = self.at;
        for letter in letters {
            let at = stripe_start + letter - 1;
            // Tabs and line breaks can be as dense as code's lines, so they get the shortest path.
            if let Some(&[b'n' | b't', next, _]) = text.get(at + 1..at + 4) {
                if next.is_ascii_lowercase() && command_at(&text[at + 1..]).is_some() {
                    self.may_have_latex = true;
                }
                continue;
            }
            match text.get(at + 1) {
                Some(b'b' | b'f' | b'n' | b'r' | b't') => {
                    if starts_command(text, at + 1) {
                        self.may_have_latex = true;
                    }
                }
                Some(b'/') => {}
                // The second of a pair of surrogates was checked with the first.
                Some(b'u') if at < self.escape_end => {}
                _ => match unicode_escape_end(text, at) {
                    Some(end) => self.escape_end = end,
                    None => return Some(letter),
                },
            }
        }
        None
    }
}

impl Carry {
    /// The bytes that break the grammar of numbers.
    #[inline(always)]
    fn numbers<S: Simd>(
        &mut self,
        simd: S,
        stripe: &Stripe,
        class: &Classes<S>,
        scalar: Bits<S>,
        start: Bits<S>,
    ) -> Bits<S> {
        let start = start & (class.digit | class.minus);
        let number = scalar.runs_from(start, &mut self.in_number);
        let (digit, dot, minus) = (
            class.digit & number,
            class.dot & number,
            start & class.minus,
        );

        let first_digit = start | minus.next_byte(&mut self.leading_minus);
        let mut errors = (first_digit & class.zero).next_byte(&mut self.leading_zero) & digit;
        errors = errors | (dot.next_outside(digit, &mut self.in_fraction) & dot);

        let (mut needs_digit, other) = (minus | dot, number & !(digit | dot | minus));
        if !other.is_empty() || self.in_exponent {
            let [letter_e, plus] = stripe.exponent_classes(simd);
            let (e, after_e) = (
                letter_e & number,
                (letter_e & number).next_byte(&mut self.exponent),
            );
            let sign = (plus | class.minus) & after_e;
            errors = errors | (other & !(e | sign)) | (after_e & !(digit | sign));
            errors = errors | (e.next_outside(digit | sign, &mut self.in_exponent) & number);
            needs_digit = needs_digit | sign;
        }
        errors | (needs_digit.next_byte(&mut self.needs_digit) & !digit)
    }
}

/// Whether the escape whose letter is at `at` starts a LaTeX command.
#[inline]
fn starts_command(text: &[u8], at: usize) -> bool {
    text.get(at + 1).is_some_and(u8::is_ascii_lowercase) && command_at(&text[at..]).is_some()
}

/// The first of the words at `starts` that is not `true`, `false` or `null`.
#[inline(always)]
fn bad_literal(text: &[u8], starts: impl Iterator<Item = usize>) -> Option<usize> {
    for at in starts {
        let is_false = text[at] == b'f';
        let Some(&[a, b, c, d, next]) = text[at + usize::from(is_false)..].first_chunk() else {
            return Some(at);
        };
        let is = |word: &[u8; 4]| u32::from_le_bytes([a, b, c, d]) == u32::from_le_bytes(*word);
        let is_known = (is_false & is(b"alse")) | (!is_false & (is(b"true") | is(b"null")));
        if !(is_known & ENDS_WORD[usize::from(next)]) {
            return Some(at);
        }
    }
    None
}

/// What may follow a literal. A table has no branch to mispredict.
const ENDS_WORD: [bool; 256] = {
    let (mut table, mut byte) = ([false; 256], 0);
    while byte < 128 {
        table[byte as usize] = is_space(byte) || matches!(byte, b',' | b']' | b'}');
        byte += 1;
    }
    table
};

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::simd::levels;

    /// Where the first value ends, by `serde_json`, which reads a byte at a time.
    fn reference(text: &[u8]) -> Option<usize> {
        let mut values =
            serde_json::Deserializer::from_slice(text).into_iter::<serde_json::Value>();
        values.next()?.ok().map(|_| values.byte_offset())
    }

    fn value(rng: &mut fastrand::Rng, depth: usize, out: &mut String) {
        let scalars = r#"0 -0 10 -1.50 2e+1 0E0 1.25e-1 7000000000.0000000001 true false null "" "é]," "\\" "\\\\\\\"\t" "\"\n" "\u00e9" "\ud83d\ude42""#;
        out.push_str(&" ".repeat(rng.choice([0, 0, 0, 0, 1, 3, 70, 130]).unwrap()));
        if depth > 0 && (depth > 3 || rng.bool()) {
            return out.push_str(rng.choice(scalars.split(' ').collect::<Vec<_>>()).unwrap());
        }
        let object = rng.bool();
        out.push(if object { '{' } else { '[' });
        for member in 0..rng.usize(0..6) {
            out.push_str(if member > 0 { "," } else { "" });
            out.push_str(if object { "\"k\"\t:" } else { "" });
            value(rng, depth + 1, out);
        }
        out.push_str(if object { "\r\n}" } else { "]" });
    }

    #[test]
    fn every_level_agrees_with_a_byte_at_a_time_parser() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..6000 {
            let mut text = String::new();
            value(&mut rng, 0, &mut text);
            // This moves each token over the edge of a stripe now and then.
            let mut text = format!(
                "[{}{text}]",
                " ".repeat(rng.choice([0, 440, 470, 490, 505]).unwrap())
            )
            .into_bytes();
            let first = text[1..].iter().position(|&byte| byte != b' ').unwrap();
            let (at, byte) = (
                rng.usize(first + 1..text.len()),
                rng.choice(*b"{}[]:,\"\\ \n0.eE+-tux\x01").unwrap(),
            );
            match rng.u8(0..4) {
                0 => text.insert(at, byte),
                1 => text[at] = byte,
                2 => drop(text.remove(at)),
                _ => {}
            }
            let out_of_range =
                |error: serde_json::Error| error.to_string().contains("out of range");
            if str::from_utf8(&text).is_err()
                || serde_json::from_slice::<serde_json::Value>(&text).is_err_and(out_of_range)
            {
                continue;
            }
            for level in levels() {
                let mut scanner = Scanner::new(&text, 0);
                scanner.advance_at(level, &text[..at], false, 512);
                scanner.advance_at(level, &text, true, 512);
                let end = if let Scan::Complete(end) = scanner.outcome {
                    Some(end)
                } else {
                    None
                };
                let mut spaced = text.clone();
                for &comma in &scanner.trailing_commas {
                    spaced[comma] = b' ';
                }
                assert!(scanner.trailing_commas.is_empty() || reference(&text).is_none());
                assert_eq!(end, reference(&spaced), "{level:?} {}", text.escape_ascii());
            }
        }
    }

    #[test]
    fn a_latex_command_is_noticed_at_any_offset() {
        for indent in 0..STRIPE + 8 {
            for (string, expected) in [(r"\neq", true), (r"\frac", true), (r"\\nu\nup\tx", false)] {
                let text = format!("[{}\"{string}\"]", " ".repeat(indent));
                let mut scanner = Scanner::new(text.as_bytes(), 0);
                scanner.advance(text.as_bytes(), true, 1);
                assert_eq!(scanner.may_have_latex, expected, "{indent} {string}");
            }
        }
    }

    #[test]
    fn kinds_are_remembered_beyond_64_levels() {
        let text = format!("{}0{}", r#"[[{"a":"#.repeat(100), "}]]".repeat(100));
        let scan = |text: &str, depth| {
            Scanner::new(text.as_bytes(), 0).advance(text.as_bytes(), true, depth)
        };
        assert_eq!(scan(&text, 300), Scan::Complete(text.len()));
        assert_eq!(scan(&text, 299), Scan::TooDeep(695));
        assert_eq!(
            scan(&format!("{}]]]", &text[..text.len() - 3]), 300),
            Scan::Invalid
        );
    }
}
