//! Numbers as exact decimals, so that 0.07 is a multiple of 0.01 and no integer passes through a double.

use std::cmp::Ordering;
use std::fmt;

/// The significant digits that are kept. A schema's own numbers have at most 20.
const PRECISION: u32 = 37;

/// `0.digits` times ten to the power of `point`. Equal numbers have equal fields.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Number {
    negative: bool,
    /// Without zeros at either end.
    digits: u128,
    /// How many there are.
    length: u32,
    point: i64,
    /// A hash of the digits past the precision, or 0 if they are all zeros.
    excess: u64,
    /// The place of the last digit that is not zero, counted from the first.
    last: i64,
}

impl Number {
    /// Reads a valid JSON number.
    pub fn parse(text: &[u8]) -> Self {
        let mut number = Self::default();
        let (mut in_fraction, mut place) = (false, 0);
        for (at, &byte) in text.iter().enumerate() {
            match byte {
                b'-' => number.negative = true,
                b'.' => in_fraction = true,
                b'e' | b'E' => {
                    number.point += exponent(&text[at + 1..]);
                    break;
                }
                b'0' if place == 0 => number.point -= i64::from(in_fraction),
                _ => {
                    place += 1;
                    number.point += i64::from(!in_fraction);
                    if byte != b'0' {
                        number.push(byte - b'0', place);
                    }
                }
            }
        }
        if place == 0 { Self::default() } else { number }
    }

    /// Adds a digit other than zero.
    fn push(&mut self, digit: u8, place: i64) {
        self.last = place;
        if place > PRECISION.into() {
            let mixed = self.excess ^ (place as u64) << 4 ^ u64::from(digit);
            self.excess = mixed.wrapping_mul(0x9e37_79b9_7f4a_7c15).max(1);
            return;
        }
        self.digits = shifted(self.digits, place as u32 - self.length) + u128::from(digit);
        self.length = place as u32;
    }

    pub fn is_integer(&self) -> bool {
        self.point >= self.last
    }

    /// The nearest double.
    pub fn to_f64(self) -> f64 {
        self.to_string().parse().unwrap_or_default()
    }

    pub fn is_positive(&self) -> bool {
        self.sign() > 0
    }

    fn sign(&self) -> i8 {
        if self.negative {
            -1
        } else {
            (self.last > 0).into()
        }
    }

    /// `divisor` is positive and comes from a schema.
    pub fn is_multiple_of(&self, divisor: &Self) -> bool {
        if self.last == 0 {
            return true;
        }
        let zeros = (self.point - self.last) - (divisor.point - divisor.last);
        if zeros < 0 || self.excess != 0 {
            return false;
        }
        // The divisor has fewer than 128 factors of two or five, so more zeros change nothing.
        let mut remainder = self.digits % divisor.digits;
        for _ in 0..zeros.min(128) {
            remainder = remainder * 10 % divisor.digits;
        }
        remainder == 0
    }

    /// Appends bytes that only an equal number has.
    pub fn write_canonical(&self, out: &mut Vec<u8>) {
        out.push(self.negative.into());
        out.extend(self.digits.to_le_bytes());
        out.extend(self.point.to_le_bytes());
        out.extend(self.excess.to_le_bytes());
    }
}

fn shifted(digits: u128, places: u32) -> u128 {
    (0..places).fold(digits, |digits, _| digits * 10)
}

fn exponent(text: &[u8]) -> i64 {
    let digits = text.iter().filter(|byte| byte.is_ascii_digit());
    let size = digits.fold(0, |size: i64, digit| {
        (size * 10 + i64::from(digit - b'0')).min(1 << 48)
    });
    if text.starts_with(b"-") { -size } else { size }
}

impl Ord for Number {
    fn cmp(&self, other: &Self) -> Ordering {
        let by_size = || {
            self.point.cmp(&other.point).then_with(|| {
                let length = self.length.max(other.length);
                let aligned = |it: &Self| (shifted(it.digits, length - it.length), it.excess);
                aligned(self).cmp(&aligned(other))
            })
        };
        match self.sign().cmp(&other.sign()) {
            Ordering::Equal if self.negative => by_size().reverse(),
            Ordering::Equal => by_size(),
            order => order,
        }
    }
}

impl PartialOrd for Number {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Number {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, digits) = (if self.negative { "-" } else { "" }, self.digits);
        let zeros = self.point - i64::from(self.length);
        if (0..=20).contains(&zeros) {
            return write!(f, "{sign}{digits}{}", "0".repeat(zeros as usize));
        }
        let spelled = format!("{sign}{digits}e{zeros}");
        match spelled.parse::<f64>() {
            Ok(value) if zeros.abs() <= 20 => write!(f, "{value}"),
            _ => f.write_str(&spelled),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn number(text: &str) -> Number {
        Number::parse(text.as_bytes())
    }

    #[test]
    fn numbers_are_exact() {
        let rising = "-1e400 -10 -9.5 -0.01 0 1e-400 0.1 1 1.00000000000000000000000000000000000000001 1.5 \
            9007199254740992 9007199254740993 1e400";
        let rising: Vec<_> = rising.split(' ').map(number).collect();
        assert!(rising.is_sorted_by(|a, b| a < b));
        for (a, b) in [("-0.0", "0"), ("100", "1e2"), ("0.0150", "15E-3")] {
            assert_eq!(number(a), number(b));
        }
        assert!(number("1.50e1").is_integer() && !rising[8].is_integer());
        assert!(number("0.07").is_multiple_of(&number("0.01")));
        assert!(!number("1e308").is_multiple_of(&number("0.123456789")));
        for text in ["0", "-120", "0.25"] {
            assert_eq!(number(text).to_string(), text);
        }
    }
}
