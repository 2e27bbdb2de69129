//! All the vector code, written once for every instruction set. Nothing else knows about lanes.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, i8x16, mask8x16, u8x16, u8x64};

/// Which of 64 bytes belong to each class, as one bit a byte.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Classes {
    pub quote: u64,
    pub backslash: u64,
    pub control: u64,
    pub space: u64,
    pub open: u64,
    pub close: u64,
    /// Tells `{` and `}` from `[` and `]`; meaningless elsewhere.
    pub curly: u64,
    pub colon: u64,
    pub comma: u64,
    pub digit: u64,
    pub zero: u64,
    pub minus: u64,
    pub dot: u64,
}

#[inline(always)]
pub(super) fn classify<S: Simd>(simd: S, block: &[u8; 64]) -> Classes {
    let bytes = u8x64::load_array_ref(simd, block);
    let folded = bytes | 0x20;
    Classes {
        quote: bytes.simd_eq(b'"').to_bitmask(),
        backslash: bytes.simd_eq(b'\\').to_bitmask(),
        control: bytes.simd_lt(0x20).to_bitmask(),
        space: (bytes.simd_eq(b' ') | bytes.simd_eq(b'\n') | bytes.simd_eq(b'\r') | bytes.simd_eq(b'\t')).to_bitmask(),
        open: folded.simd_eq(b'{').to_bitmask(),
        close: folded.simd_eq(b'}').to_bitmask(),
        curly: folded.simd_eq(bytes).to_bitmask(),
        colon: bytes.simd_eq(b':').to_bitmask(),
        comma: bytes.simd_eq(b',').to_bitmask(),
        digit: (bytes - b'0').simd_lt(10).to_bitmask(),
        zero: bytes.simd_eq(b'0').to_bitmask(),
        minus: bytes.simd_eq(b'-').to_bitmask(),
        dot: bytes.simd_eq(b'.').to_bitmask(),
    }
}

/// Where one of the rarer bytes is.
#[inline(always)]
pub(super) fn positions<S: Simd>(simd: S, block: &[u8; 64], byte: u8) -> u64 {
    u8x64::load_array_ref(simd, block).simd_eq(byte).to_bitmask()
}

/// The first position from `at` on that `test` picks, or the length. These searches are a few bytes long, so they
/// use the vectors that every processor of the target has and are inlined, where `memchr` would cost a call.
macro_rules! find {
    ($text:ident, $at:ident, |$bytes:ident| $test:expr) => {
        dispatch!(Level::baseline(), simd => find_with(simd, $text, $at, #[inline(always)] |$bytes| $test))
    };
}

#[inline(always)]
fn find_with<S: Simd>(simd: S, text: &[u8], mut at: usize, test: impl Fn(u8x16<S>) -> mask8x16<S>) -> usize {
    while let Some(block) = text.get(at..at + 16) {
        let found = test(u8x16::from_slice(simd, block)).to_bitmask();
        if found != 0 {
            return at + found.trailing_zeros() as usize;
        }
        at += 16;
    }
    let Some(last) = text.len().checked_sub(16) else {
        return (at..text.len()).find(|&at| test(u8x16::splat(simd, text[at])).any_true()).unwrap_or(text.len());
    };
    // The last block overlaps bytes that were already passed.
    let found = test(u8x16::from_slice(simd, &text[last..])).to_bitmask() >> (at - last).min(16);
    if found == 0 { text.len() } else { at + found.trailing_zeros() as usize }
}

/// The next quote, backslash, control character or `also`.
#[inline(always)]
pub(crate) fn find_in_string(text: &[u8], at: usize, also: u8) -> usize {
    find!(text, at, |bytes| bytes.simd_eq(b'"') | bytes.simd_eq(b'\\') | bytes.simd_eq(also) | bytes.simd_le(0x1f))
}

/// The next quote, backslash, control character or byte that is not ASCII.
#[inline(always)]
pub(crate) fn find_unplain(text: &[u8], at: usize) -> usize {
    find!(text, at, |bytes| bytes.simd_eq(b'"') | bytes.simd_eq(b'\\') | bytes.bitcast::<i8x16<_>>().simd_lt(0x20))
}

/// The next of `wanted`, which may be more than the three that `memchr` takes.
#[inline(always)]
pub(crate) fn find_any<const N: usize>(text: &[u8], at: usize, wanted: [u8; N]) -> usize {
    find!(text, at, |bytes| wanted.iter().fold(bytes.simd_eq(wanted[0]), |found, &byte| found | bytes.simd_eq(byte)))
}

/// The next byte that is not a plain space.
#[inline(always)]
pub(crate) fn skip_indent(text: &[u8], at: usize) -> usize {
    find!(text, at, |bytes| !bytes.simd_eq(b' '))
}

/// Every level that this machine can run.
#[cfg(test)]
pub(super) fn levels() -> Vec<Level> {
    let best = Level::new();
    #[cfg(target_arch = "x86_64")]
    let lower = [best.as_avx2().map(Level::Avx2), best.as_sse4_2().map(Level::Sse4_2), best.as_sse2().map(Level::Sse2)];
    #[cfg(not(target_arch = "x86_64"))]
    let lower = [None];
    [best, Level::fallback()].into_iter().chain(lower.into_iter().flatten()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn classify_plainly(block: &[u8; 64]) -> Classes {
        let of = |test: &dyn Fn(u8) -> bool| (0..64).map(|lane| u64::from(test(block[lane])) << lane).sum();
        let any = |set: &[u8]| of(&|byte| set.contains(&byte));
        Classes {
            quote: any(b"\""),
            backslash: any(b"\\"),
            control: of(&|byte| byte < 0x20),
            space: any(b" \n\r\t"),
            open: any(b"[{"),
            close: any(b"]}"),
            curly: of(&|byte| byte & 0x20 != 0),
            colon: any(b":"),
            comma: any(b","),
            digit: any(b"0123456789"),
            zero: any(b"0"),
            minus: any(b"-"),
            dot: any(b"."),
        }
    }

    #[test]
    fn every_byte_at_every_lane_is_classified_alike_at_every_level() {
        for level in levels() {
            for first in 0..=255u8 {
                let block = std::array::from_fn(|lane| first.wrapping_add(lane as u8));
                assert_eq!(dispatch!(level, simd => classify(simd, &block)), classify_plainly(&block), "{level:?}");
            }
        }
    }

    #[test]
    fn searches_agree_with_a_plain_loop() {
        for (length, byte) in (1..40).flat_map(|length| (0..=255u8).map(move |byte| (length, byte))) {
            for place in 0..length {
                let mut text = vec![b' '; length];
                text[place] = byte;
                for at in [0, place, place + 1] {
                    let expect = |found: bool| if found && at <= place { place } else { length };
                    let special = byte < 0x20 || b"\"\\".contains(&byte);
                    assert_eq!(find_in_string(&text, at, b'\''), expect(special || byte == b'\''));
                    assert_eq!(find_unplain(&text, at), expect(special || byte > 0x7f));
                    assert_eq!(find_any(&text, at, *b"a\xe2"), expect(b"a\xe2".contains(&byte)));
                    assert_eq!(skip_indent(&text, at), expect(byte != b' '));
                }
            }
        }
    }
}
