//! The strict scanner: is this object or array JSON, and where does it end?
//!
//! It reads 64 bytes at a time as bit masks and checks the grammar by arithmetic on them, visiting only brackets,
//! literals and escapes. It can stop between blocks and go on when more text has come.

use fearless_simd::{Level, Simd, dispatch};

use super::simd::{Classes, classify, positions};
use super::token::{escape_end, unicode_escape_end};

const BLOCK: usize = 64;
/// A block, and room after it for the longest token that is visited: a pair of surrogate escapes.
const WINDOW: usize = BLOCK + 16;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scan {
    /// The value ends before this offset.
    Complete(usize),
    /// It is JSON so far.
    Unfinished,
    Invalid,
    TooDeep(usize),
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Scanner {
    at: usize,
    carry: Carry,
    /// The kinds of the containers that no longer fit in [`Carry::kinds`], outermost first.
    outer_kinds: Vec<bool>,
}

/// What one block hands to the next. The masks are those of the last block, and only their top bit counts.
#[derive(Clone, Copy, Debug, Default)]
struct Carry {
    depth: usize,
    /// One bit for each open container, innermost lowest: 1 for an object.
    kinds: u64,
    /// The offset where the last escape ended.
    escape_end: usize,
    in_string: u64,
    scalar: u64,
    needs_digit: u64,
    leading_minus: u64,
    leading_zero: u64,
    exponent: u64,
    in_number: bool,
    in_fraction: bool,
    in_exponent: bool,
    after_separator: bool,
    after_open: bool,
    after_key: bool,
    before_key: bool,
}

impl Scanner {
    /// A scanner for the value whose opening bracket is at `start`.
    #[inline]
    pub fn new(start: usize) -> Self {
        Self { at: start, carry: Carry { after_separator: true, ..Carry::default() }, outer_kinds: Vec::new() }
    }

    /// Scans what `text` has gained. Once it has `ended`, the last bytes are scanned too.
    #[inline]
    pub fn advance(&mut self, text: &[u8], ended: bool, max_depth: usize) -> Scan {
        self.advance_at(Level::new(), text, ended, max_depth)
    }

    fn advance_at(&mut self, level: Level, text: &[u8], ended: bool, max_depth: usize) -> Scan {
        dispatch!(level, simd => self.run(simd, text, ended, max_depth))
    }

    #[inline(always)]
    fn run<S: Simd>(&mut self, simd: S, text: &[u8], ended: bool, max_depth: usize) -> Scan {
        let (mut at, mut carry) = (self.at, self.carry);
        let mut padded;
        while at < text.len() {
            let window = match text[at..].first_chunk() {
                Some(window) => window,
                None if ended => {
                    padded = [b' '; WINDOW];
                    padded[..text.len() - at].copy_from_slice(&text[at..]);
                    &padded
                }
                None => break,
            };
            match carry.block(simd, window, at, max_depth, &mut self.outer_kinds) {
                Scan::Unfinished => at += BLOCK,
                outcome => return outcome,
            }
        }
        (self.at, self.carry) = (at, carry);
        Scan::Unfinished
    }
}

impl Carry {
    #[inline(always)]
    fn block<S: Simd>(
        &mut self,
        simd: S,
        window: &[u8; WINDOW],
        at: usize,
        max_depth: usize,
        outer_kinds: &mut Vec<bool>,
    ) -> Scan {
        let block = window.first_chunk().expect("a window is longer than a block");
        let class = classify(simd, block);

        let (escaped, mut errors) = self.escapes(window, at, class.backslash);
        let quote = class.quote & !escaped;
        let in_string = prefix_xor(quote) ^ ((self.in_string as i64 >> 63) as u64);
        self.in_string = in_string;
        errors |= class.control & in_string;

        let outside = !(in_string | quote);
        let (open, close) = (class.open & outside, class.close & outside);
        let (colon, comma) = (class.colon & outside, class.comma & outside);
        let scalar = outside & !(open | close | colon | comma | class.space);
        let scalar_start = scalar & !next_byte(scalar, &mut self.scalar);
        errors |= self.numbers(simd, block, &class, scalar, scalar_start);
        errors |= literals(window, scalar_start & !(class.digit | class.minus));

        let nesting = self.brackets(open, close, class.curly, max_depth, outer_kinds);
        errors |= nesting.mismatched;

        // Each token is judged by the one before it.
        let string = quote & in_string;
        let value = string | scalar_start | open;
        let token = value | close | colon | comma;
        let after_separator = run_end(colon | comma, !token, &mut self.after_separator);
        let after_open = run_end(open, !token, &mut self.after_open);
        let key = run_end((open | comma) & nesting.in_object, !token, &mut self.before_key);
        let after_key = run_end(key & string, !token, &mut self.after_key);
        let after_value = token & !(after_separator | after_open | after_key);
        errors |= (after_separator & !value)
            | (after_open & !(value | close))
            | (key & !(string | close))
            | (after_key ^ colon)
            | (after_value & !(comma | close));

        match nesting.stop {
            0 if errors == 0 => Scan::Unfinished,
            stop if errors & (stop ^ stop.wrapping_sub(1)) != 0 => Scan::Invalid,
            stop if self.depth == 0 => Scan::Complete(at + stop.trailing_zeros() as usize + 1),
            stop => Scan::TooDeep(at + stop.trailing_zeros() as usize),
        }
    }

    /// The bytes that follow a backslash, and the escapes that are invalid.
    #[inline(always)]
    fn escapes(&mut self, window: &[u8; WINDOW], at: usize, backslashes: u64) -> (u64, u64) {
        let mut escaped = u64::from(self.escape_end > at);
        for lane in lanes(backslashes) {
            if at + lane < self.escape_end {
                continue;
            }
            let end = match window[lane + 1] {
                b'u' => unicode_escape_end(window, lane),
                _ => escape_end(window, lane),
            };
            let Some(end) = end else { return (escaped, 1 << lane) };
            self.escape_end = at + end;
            escaped |= 2 << lane;
        }
        (escaped, 0)
    }

    /// The bytes that break the grammar of numbers.
    #[inline(always)]
    fn numbers<S: Simd>(&mut self, simd: S, block: &[u8; BLOCK], class: &Classes, scalar: u64, start: u64) -> u64 {
        let start = start & (class.digit | class.minus);
        let (rest, overflow) = add(scalar, start, self.in_number);
        self.in_number = overflow;
        let number = scalar & !rest;
        let (digit, dot, minus) = (class.digit & number, class.dot & number, start & class.minus);

        let first_digit = start | next_byte(minus, &mut self.leading_minus);
        let mut errors = next_byte(first_digit & class.zero, &mut self.leading_zero) & digit;
        errors |= run_end(dot, digit, &mut self.in_fraction) & dot;

        let mut sign = 0;
        let other = number & !(digit | dot | minus);
        if other != 0 || self.in_exponent {
            let e = (positions(simd, block, b'e') | positions(simd, block, b'E')) & number;
            let after_e = next_byte(e, &mut self.exponent);
            sign = (positions(simd, block, b'+') | class.minus) & after_e;
            errors |= (other & !(e | sign)) | (after_e & !(digit | sign));
            errors |= run_end(e, digit | sign, &mut self.in_exponent) & number;
        }
        errors | (next_byte(minus | dot | sign, &mut self.needs_digit) & !digit)
    }

    /// Follows the brackets until the value closes or grows too deep.
    #[inline(always)]
    fn brackets(&mut self, open: u64, close: u64, curly: u64, max_depth: usize, outer: &mut Vec<bool>) -> Nesting {
        let mut nesting = Nesting { in_object: (self.kinds & 1).wrapping_neg(), mismatched: 0, stop: 0 };
        let shallow = max_depth.min(63);
        for lane in lanes(open | close) {
            let (opens, object, before) = (open >> lane & 1, curly >> lane & 1, self.kinds);
            nesting.mismatched |= ((before ^ object) & !opens & 1) << lane;
            self.kinds = std::hint::select_unpredictable(opens == 1, before << 1 | object, before >> 1);
            self.depth = (self.depth + 2 * opens as usize).wrapping_sub(1);
            nesting.in_object ^= ((before ^ self.kinds) & 1).wrapping_neg() << lane;
            if self.depth.wrapping_sub(1) >= shallow {
                if self.depth == 0 || self.depth > max_depth {
                    nesting.stop = 1 << lane;
                    break;
                } else if opens == 0 {
                    self.kinds |= u64::from(outer.pop() == Some(true)) << 63;
                } else if self.depth > 64 {
                    outer.push(before >> 63 == 1);
                }
            }
        }
        nesting
    }
}

struct Nesting {
    /// The bytes whose innermost container is an object.
    in_object: u64,
    mismatched: u64,
    /// The bracket at which scanning stops, if there is one.
    stop: u64,
}

/// The words among `starts` that are not `true`, `false` or `null`.
#[inline(always)]
fn literals(window: &[u8; WINDOW], starts: u64) -> u64 {
    let mut errors = 0;
    for lane in lanes(starts) {
        let from = lane + usize::from(window[lane] == b'f');
        let word = &window[from..from + 4];
        let known = if from > lane { word == b"alse" } else { (word == b"true") | (word == b"null") };
        let next = window[from + 4];
        let ends = (next == b',') | (next | 0x20 == b'}') | super::is_space(next);
        errors |= u64::from(!(known & ends)) << lane;
    }
    errors
}

#[inline(always)]
fn lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize & 63);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// Each bit becomes the parity of the bits up to it.
#[inline(always)]
fn prefix_xor(mask: u64) -> u64 {
    [1, 2, 4, 8, 16, 32].iter().fold(mask, |mask, shift| mask ^ (mask << shift))
}

/// The byte after each of `mask`.
#[inline(always)]
fn next_byte(mask: u64, last_block: &mut u64) -> u64 {
    mask << 1 | std::mem::replace(last_block, mask) >> 63
}

/// The first byte after each of `from` that is not in `run`. The carry of an addition does the walking.
#[inline(always)]
fn run_end(from: u64, run: u64, carry: &mut bool) -> u64 {
    let (sum, overflow) = add(from, from | run, *carry);
    *carry = overflow;
    sum & !run
}

#[inline(always)]
fn add(a: u64, b: u64, carry: bool) -> (u64, bool) {
    let (sum, first) = a.overflowing_add(b);
    let (sum, second) = sum.overflowing_add(carry.into());
    (sum, first | second)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::json::simd::levels;

    /// Where the first value ends, by `serde_json`, which reads a byte at a time.
    fn reference(text: &[u8]) -> Option<usize> {
        let mut values = serde_json::Deserializer::from_slice(text).into_iter::<serde_json::Value>();
        values.next()?.ok().map(|_| values.byte_offset())
    }

    fn value(rng: &mut fastrand::Rng, depth: usize, out: &mut String) {
        let scalars = r#"0 -0 10 -1.50 2e+1 0E0 1.25e-1 7000000000.0000000001 true false null "" "é]," "\\" "\"\n" "\u00e9" "\ud83d\ude42""#;
        out.push_str(&" ".repeat(rng.choice([0, 0, 0, 0, 1, 3, 70]).unwrap()));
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
        for _ in 0..20_000 {
            let mut text = String::new();
            value(&mut rng, 0, &mut text);
            let mut text = text.trim_start().as_bytes().to_vec();
            let (at, byte) = (rng.usize(1..text.len()), rng.choice(*b"{}[]:,\"\\ \n0.eE+-tux\x01").unwrap());
            match rng.u8(0..4) {
                0 => text.insert(at, byte),
                1 => text[at] = byte,
                2 => drop(text.remove(at)),
                _ => {}
            }
            let out_of_range = |error: serde_json::Error| error.to_string().contains("out of range");
            if str::from_utf8(&text).is_err()
                || serde_json::from_slice::<serde_json::Value>(&text).is_err_and(out_of_range)
            {
                continue;
            }
            for level in levels() {
                let mut scanner = Scanner::new(0);
                let scan = match scanner.advance_at(level, &text[..at], false, 512) {
                    Scan::Unfinished => scanner.advance_at(level, &text, true, 512),
                    scan => scan,
                };
                let end = if let Scan::Complete(end) = scan { Some(end) } else { None };
                assert_eq!(end, reference(&text), "{level:?} {}", text.escape_ascii());
            }
        }
    }

    #[test]
    fn kinds_are_remembered_beyond_64_levels() {
        let text = format!("{}0{}", r#"[[{"a":"#.repeat(100), "}]]".repeat(100));
        let scan = |text: &str, depth| Scanner::new(0).advance(text.as_bytes(), true, depth);
        assert_eq!(scan(&text, 300), Scan::Complete(text.len()));
        assert_eq!(scan(&text, 299), Scan::TooDeep(695));
        assert_eq!(scan(&format!("{}]]]", &text[..text.len() - 3]), 300), Scan::Invalid);
    }
}
