//! All the vector code, written once for every instruction set. Nothing else knows about lanes.
//!
//! Functions on vectors are `inline(always)`, since only inlined code is compiled for the dispatched instruction set.

mod bits;
mod classes;
mod find;
mod strings;

pub(super) use bits::{Bits, Marks, STRIPE};
pub(super) use classes::{Classes, Stripe};
pub(crate) use find::{Specials, find_any, find_in_string, find_unplain, skip_indent};
pub(super) use strings::{StringBits, Strings};

/// Every level that this machine can run.
#[cfg(test)]
pub(super) fn levels() -> Vec<fearless_simd::Level> {
    use fearless_simd::Level;
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let lower = [
        best.as_avx2().map(Level::Avx2),
        best.as_sse4_2().map(Level::Sse4_2),
        best.as_sse2().map(Level::Sse2),
    ];
    #[cfg(not(target_arch = "x86_64"))]
    let lower = [None];
    [best, Level::fallback()]
        .into_iter()
        .chain(lower.into_iter().flatten())
        .collect()
}
