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

/// The same set in memory, where single positions are cheap.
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

    /// The bytes up to and including which there is an odd number of these.
    #[inline(always)]
    pub fn parity(self, carry: &mut bool) -> Self {
        let mut words = self.0;
        for shift in [1, 2, 4, 8, 16, 32] {
            words ^= words << shift;
        }
        let tops = Self(words).top_bits() << 1 | u64::from(*carry);
        Self(
            words
                ^ self.pass_on(
                    [1, 2, 4, 8]
                        .iter()
                        .fold(tops, |tops, shift| tops ^ tops << shift),
                    carry,
                ),
        )
    }

    /// The first byte after each of these that is not in `run`. The carry of an addition does the walking.
    #[inline(always)]
    pub fn next_outside(self, run: Self, carry: &mut bool) -> Self {
        self.add(self | run, carry) & !run
    }

    /// Those of its runs that begin at one of `starts`.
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

    #[inline(always)]
    fn add(self, other: Self, carry: &mut bool) -> Self {
        let sum = self.0 + other.0;
        let (overflowed, full) = (
            sum.simd_lt(self.0).to_bitmask(),
            sum.simd_eq(u64::MAX).to_bitmask(),
        );
        Self(sum - self.pass_on(((overflowed << 1 | u64::from(*carry)) + full) ^ full, carry))
    }

    /// Takes a bit for each word and a ninth for the next stripe. Each word that has its bit becomes all ones, or -1.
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
