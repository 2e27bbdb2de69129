//! A set of positions in a stripe of text, as one long number with a bit for each byte.
//!
//! The operations that move along the text take a `carry`, which links each stripe to the one before.

use std::hint::select_unpredictable;
use std::ops::{BitAnd, BitOr, BitXor, Not};

use fearless_simd::prelude::*;
use fearless_simd::{mask64x8, u64x8};

pub(in crate::json) const STRIPE: usize = 512;

#[derive(Clone, Copy)]
pub(in crate::json) struct Bits<S: Simd>(u64x8<S>);

/// A set of positions as plain words, in which one bit can be set without a vector operation.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::json) struct Marks(pub [u64; 8]);

impl Marks {
    #[inline(always)]
    pub fn mark_if(&mut self, at: usize, condition: bool) {
        self.0[at / 64 % 8] |= u64::from(condition) << (at % 64);
    }
}

macro_rules! bitwise {
    ($($name:ident $method:ident),*) => {$(
        impl<S: Simd> $name for Bits<S> {
            type Output = Self;

            #[inline(always)]
            fn $method(self, other: Self) -> Self {
                Self(self.0.$method(other.0))
            }
        }
    )*};
}
bitwise!(BitAnd bitand, BitOr bitor, BitXor bitxor);

impl<S: Simd> Not for Bits<S> {
    type Output = Self;

    #[inline(always)]
    fn not(self) -> Self {
        Self(!self.0)
    }
}

impl<S: Simd> Bits<S> {
    #[inline(always)]
    pub fn new(simd: S, marks: &Marks) -> Self {
        Self(u64x8::load_array_ref(simd, &marks.0))
    }

    /// Those at even positions.
    #[inline(always)]
    pub fn even(self) -> Self {
        Self(self.0 & 0x5555_5555_5555_5555)
    }

    #[inline(always)]
    pub fn is_empty(self) -> bool {
        self.used_words() == 0
    }

    /// The byte after each.
    #[inline(always)]
    pub fn next_byte(self, carry: &mut bool) -> Self {
        let words_before = self.0.shift_elements_right::<1>(u64::from(*carry) << 63);
        *carry = self.top_bits() >> 7 == 1;
        Self(self.0 << 1 | words_before >> 63)
    }

    /// The byte before each. The last byte of the stripe is never among them.
    #[inline(always)]
    pub fn previous_byte(self) -> Self {
        Self(self.0 >> 1 | self.0.shift_elements_left::<1>(0) << 63)
    }

    /// The bytes up to and including which there is an odd number of these.
    #[inline(always)]
    pub fn parity(self, carry: &mut bool) -> Self {
        let mut words = self.0;
        for shift in [1, 2, 4, 8, 16, 32] {
            words ^= words << shift;
        }
        // Each word now has its own parity. It is inverted if the words before it have an odd number in all.
        let mut tops = Self(words).top_bits() << 1 | u64::from(*carry);
        for shift in [1, 2, 4, 8] {
            tops ^= tops << shift;
        }
        Self(words ^ self.pass_on(tops, carry))
    }

    /// The first byte after each of these that is not in `run`.
    ///
    /// Adding a one to a run of ones clears the run and sets the bit just past it, so one addition finds them all.
    #[inline(always)]
    pub fn next_outside(self, run: Self, carry: &mut bool) -> Self {
        self.add(self | run, carry) & !run
    }

    /// Those of its runs that begin at one of `starts`: the ones that adding `starts` clears.
    #[inline(always)]
    pub fn runs_from(self, starts: Self, carry: &mut bool) -> Self {
        self & !self.add(starts, carry)
    }

    /// The positions, in order. One loop over all words costs one mispredicted exit, where nested loops cost eight.
    #[inline(always)]
    pub fn positions(self) -> impl Iterator<Item = usize> {
        let (words, mut later) = (self.0.to_array(), self.used_words());
        let (mut index, mut word) = (0, 0u64);
        std::iter::from_fn(
            #[inline(always)]
            move || {
                if word | later == 0 {
                    return None;
                }
                let next = later.trailing_zeros() as usize % 8;
                (index, word, later) = select_unpredictable(
                    word == 0,
                    (next, words[next], later & later.wrapping_sub(1)),
                    (index, word, later),
                );
                let at = 64 * index + word.trailing_zeros() as usize;
                word &= word.wrapping_sub(1);
                Some(at)
            },
        )
    }

    /// Adds two 512-bit numbers. A word receives a carry if the one before it overflowed, or is all ones and itself
    /// receives one; adding the two masks as numbers works that out for all eight words.
    #[inline(always)]
    fn add(self, other: Self, carry: &mut bool) -> Self {
        let sum = self.0 + other.0;
        let (overflowed, full) = (
            sum.simd_lt(self.0).to_bitmask(),
            sum.simd_eq(u64::MAX).to_bitmask(),
        );
        Self(sum - self.pass_on(((overflowed << 1 | u64::from(*carry)) + full) ^ full, carry))
    }

    /// Spreads carries: word `n` of the result is all ones (-1) if bit `n` of `bits` is set. Bit 8 goes to `carry`.
    #[inline(always)]
    fn pass_on(self, bits: u64, carry: &mut bool) -> u64x8<S> {
        *carry = bits >> 8 & 1 == 1;
        mask64x8::from_bitmask(self.0.simd, bits)
            .to_vector()
            .bitcast()
    }

    #[inline(always)]
    fn top_bits(self) -> u64 {
        self.0.cast_signed().simd_lt(0).to_bitmask()
    }

    #[inline(always)]
    fn used_words(self) -> u64 {
        self.0.simd_eq(0).to_bitmask() ^ 0xff
    }
}
