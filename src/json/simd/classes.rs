//! Which bytes of a stripe of text belong to each class.

use fearless_simd::prelude::*;
use fearless_simd::u8x64;

use super::{Bits, Marks, STRIPE};

/// Up to [`STRIPE`] bytes of text. What is missing counts as white space.
pub(in crate::json) struct Stripe<'a> {
    blocks: &'a [[u8; 64]],
    tail: Option<[u8; 64]>,
}

pub(in crate::json) struct Classes<S: Simd> {
    pub quote: Bits<S>,
    pub backslash: Bits<S>,
    pub letter_n: Bits<S>,
    pub control: Bits<S>,
    /// All but white space.
    pub solid: Bits<S>,
    pub open: Bits<S>,
    pub close: Bits<S>,
    pub colon: Bits<S>,
    pub comma: Bits<S>,
    pub digit: Bits<S>,
    pub zero: Bits<S>,
    pub minus: Bits<S>,
    pub dot: Bits<S>,
}

impl<'a> Stripe<'a> {
    #[inline(always)]
    pub fn at_start_of(text: &'a [u8]) -> Self {
        let (blocks, rest) = text[..text.len().min(STRIPE)].as_chunks();
        let mut tail = None;
        if !rest.is_empty() {
            tail.insert([b' '; 64])[..rest.len()].copy_from_slice(rest);
        }
        Self { blocks, tail }
    }

    #[inline(always)]
    pub fn classes<S: Simd>(&self, simd: S) -> Classes<S> {
        let [
            quote,
            backslash,
            letter_n,
            control,
            solid,
            open,
            close,
            colon,
            comma,
            digit,
            zero,
            minus,
            dot,
        ] = self.classify(
            simd,
            #[inline(always)]
            |bytes| {
                let space = bytes.simd_eq(b' ')
                    | bytes.simd_eq(b'\n')
                    | bytes.simd_eq(b'\r')
                    | bytes.simd_eq(b'\t');
                [
                    bytes.simd_eq(b'"').to_bitmask(),
                    bytes.simd_eq(b'\\').to_bitmask(),
                    bytes.simd_eq(b'n').to_bitmask(),
                    bytes.simd_lt(0x20).to_bitmask(),
                    !space.to_bitmask(),
                    (bytes | 0x20).simd_eq(b'{').to_bitmask(),
                    (bytes | 0x20).simd_eq(b'}').to_bitmask(),
                    bytes.simd_eq(b':').to_bitmask(),
                    bytes.simd_eq(b',').to_bitmask(),
                    (bytes - b'0').simd_lt(10).to_bitmask(),
                    bytes.simd_eq(b'0').to_bitmask(),
                    bytes.simd_eq(b'-').to_bitmask(),
                    bytes.simd_eq(b'.').to_bitmask(),
                ]
            },
        );
        Classes {
            quote,
            backslash,
            letter_n,
            control,
            solid,
            open,
            close,
            colon,
            comma,
            digit,
            zero,
            minus,
            dot,
        }
    }

    /// The bytes that nesting depends on: quotes, backslashes and brackets.
    #[inline(always)]
    pub fn nesting_classes<S: Simd>(&self, simd: S) -> [Bits<S>; 3] {
        self.classify(
            simd,
            #[inline(always)]
            |bytes| {
                [
                    bytes.simd_eq(b'"').to_bitmask(),
                    bytes.simd_eq(b'\\').to_bitmask(),
                    ((bytes | 0x20).simd_eq(b'{') | (bytes | 0x20).simd_eq(b'}')).to_bitmask(),
                ]
            },
        )
    }

    /// The bytes that only exponents have: `e` or `E`, and `+`.
    #[inline(always)]
    pub fn exponent_classes<S: Simd>(&self, simd: S) -> [Bits<S>; 2] {
        self.classify(
            simd,
            #[inline(always)]
            |bytes| {
                [
                    (bytes | 0x20).simd_eq(b'e').to_bitmask(),
                    bytes.simd_eq(b'+').to_bitmask(),
                ]
            },
        )
    }

    #[inline(always)]
    fn classify<S: Simd, const N: usize>(
        &self,
        simd: S,
        test: impl Fn(u8x64<S>) -> [u64; N],
    ) -> [Bits<S>; N] {
        let mut classes = [Marks::default(); N];
        for index in 0..self.blocks.len() + usize::from(self.tail.is_some()) {
            let Some(block) = self.blocks.get(index).or(self.tail.as_ref()) else {
                break;
            };
            for (class, word) in classes
                .iter_mut()
                .zip(test(u8x64::load_array_ref(simd, block)))
            {
                class.0[index % 8] = word;
            }
        }
        let mut bits = [Bits::new(simd, &classes[0]); N];
        for (bits, class) in bits.iter_mut().zip(&classes) {
            *bits = Bits::new(simd, class);
        }
        bits
    }
}

#[cfg(test)]
mod tests {
    use fearless_simd::dispatch;

    use super::*;
    use crate::json::simd::levels;

    fn check<S: Simd>(simd: S, text: &[u8]) {
        let stripe = Stripe::at_start_of(text);
        let (class, [letter_e, plus]) = (stripe.classes(simd), stripe.exponent_classes(simd));
        let (controls, solids): (Vec<u8>, Vec<u8>) = (
            (0..0x20).collect(),
            (0..=255)
                .filter(|byte| !b" \n\r\t".contains(byte))
                .collect(),
        );
        for (bits, members) in [
            (class.quote, &b"\""[..]),
            (class.backslash, b"\\"),
            (class.letter_n, b"n"),
            (class.control, &controls),
            (class.solid, &solids),
            (class.open, b"[{"),
            (class.close, b"]}"),
            (class.colon, b":"),
            (class.comma, b","),
            (class.digit, b"0123456789"),
            (class.zero, b"0"),
            (class.minus, b"-"),
            (class.dot, b"."),
            (letter_e, b"eE"),
            (plus, b"+"),
        ] {
            assert!(
                bits.positions()
                    .eq((0..text.len()).filter(|&at| members.contains(&text[at]))),
                "{members:?}"
            );
        }
    }

    #[test]
    fn every_byte_at_every_position_is_classified_alike_at_every_level() {
        for (level, first) in levels()
            .into_iter()
            .flat_map(|level| (0..256).map(move |first| (level, first)))
        {
            let text = Vec::from_iter((first..first + STRIPE).map(|byte| byte as u8));
            dispatch!(level, simd => [&text[..], &text[first..]].map(|text| check(simd, text)));
        }
    }
}
