//! Short searches.

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, i8x16, mask8x16, u8x16, u8x64};

/// Runs `search` for the first position from `at` on that `test` picks. These searches are a few bytes long, so they
/// use the vectors that every processor of the target has and are inlined, where `memchr` would cost a call.
macro_rules! find {
    ($search:ident, $text:ident, $at:ident, |$bytes:ident| $test:expr) => {
        dispatch!(Level::baseline(), simd => $search(simd, $text, $at, #[inline(always)] |$bytes| $test))
    };
}

/// Gives the length if there is none.
#[inline(always)]
fn by_blocks<S: Simd>(
    simd: S,
    text: &[u8],
    mut at: usize,
    test: impl Fn(u8x16<S>) -> mask8x16<S>,
) -> usize {
    while let Some(block) = text.get(at..at + 16) {
        let found = test(u8x16::from_slice(simd, block)).to_bitmask();
        if found != 0 {
            return at + found.trailing_zeros() as usize;
        }
        at += 16;
    }
    in_tail(simd, text, at, test)
}

#[inline(never)]
fn in_tail<S: Simd>(
    simd: S,
    text: &[u8],
    at: usize,
    test: impl Fn(u8x16<S>) -> mask8x16<S>,
) -> usize {
    let found = match text.len() {
        16.. => in_one_block(simd, text, at, test),
        _ => (at..text.len()).find(|&at| test(u8x16::splat(simd, text[at])).any_true()),
    };
    found.unwrap_or(text.len())
}

/// Like [`by_blocks`], for searches that start near the end so often that a branch for that would be mispredicted.
#[inline(always)]
fn near_end<S: Simd>(
    simd: S,
    text: &[u8],
    at: usize,
    test: impl Fn(u8x16<S>) -> mask8x16<S> + Copy,
) -> usize {
    match in_one_block(simd, text, at, test) {
        Some(found) => found,
        None => by_blocks(simd, text, at, test),
    }
}

/// Looks at the block at `at`, or at the last one, which then overlaps bytes that were already passed.
#[inline(always)]
fn in_one_block<S: Simd>(
    simd: S,
    text: &[u8],
    at: usize,
    test: impl Fn(u8x16<S>) -> mask8x16<S>,
) -> Option<usize> {
    let start = at.min(text.len().checked_sub(16)?);
    let block = u8x16::from_slice(simd, &text[start..start + 16]);
    let found = test(block).to_bitmask() >> (at - start).min(16);
    (found != 0).then(|| at + found.trailing_zeros() as usize)
}

/// The next quote, backslash, control character or `also`.
#[inline(always)]
pub(crate) fn find_in_string(text: &[u8], at: usize, also: u8) -> usize {
    find!(by_blocks, text, at, |bytes| bytes.simd_eq(b'"')
        | bytes.simd_eq(b'\\')
        | bytes.simd_eq(also)
        | bytes.simd_le(0x1f))
}

/// The quotes, backslashes and control characters of a text. Where they are dense, as in JSON inside a string,
/// finding 64 bytes' worth at once is quicker than searching for each.
pub(crate) struct Specials<'a> {
    text: &'a [u8],
    /// The end of the bytes that `found` has a bit for.
    end: usize,
    found: u64,
}

impl<'a> Specials<'a> {
    #[inline(always)]
    pub fn of(text: &'a [u8]) -> Self {
        Self {
            text,
            end: 0,
            found: 0,
        }
    }

    /// The next from `at` on, or the length. `at` must not go back.
    #[inline(always)]
    pub fn next_from(&mut self, mut at: usize) -> usize {
        loop {
            if at < self.end {
                let later = self.found >> (at + 64 - self.end);
                if later != 0 {
                    return at + later.trailing_zeros() as usize;
                }
                at = self.end;
            }
            let Some(block) = self.text[at..].first_chunk() else {
                return find_in_string(self.text, at, b'"');
            };
            self.end = at + 64;
            self.found = dispatch!(Level::baseline(), simd => {
                let bytes = u8x64::load_array_ref(simd, block);
                (bytes.simd_eq(b'"') | bytes.simd_eq(b'\\') | bytes.simd_le(0x1f)).to_bitmask()
            });
        }
    }
}

/// The next quote, backslash, control character or byte that is not ASCII.
#[inline(always)]
pub(crate) fn find_unplain(text: &[u8], at: usize) -> usize {
    find!(near_end, text, at, |bytes| bytes.simd_eq(b'"')
        | bytes.simd_eq(b'\\')
        | bytes.bitcast::<i8x16<_>>().simd_lt(0x20))
}

/// The next of `wanted`, which may be more than the three that `memchr` takes.
#[inline(always)]
pub(crate) fn find_any<const N: usize>(text: &[u8], at: usize, wanted: [u8; N]) -> usize {
    find!(by_blocks, text, at, |bytes| wanted
        .iter()
        .fold(bytes.simd_eq(wanted[0]), |found, &byte| found
            | bytes.simd_eq(byte)))
}

/// The next byte that is not a plain space.
#[inline(always)]
pub(crate) fn skip_indent(text: &[u8], at: usize) -> usize {
    find!(by_blocks, text, at, |bytes| !bytes.simd_eq(b' '))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn searches_agree_with_a_plain_loop() {
        for (length, byte) in (1..40)
            .chain([64, 65, 130])
            .flat_map(|length| (0..=255u8).map(move |byte| (length, byte)))
        {
            for place in 0..length {
                let mut text = vec![b' '; length];
                text[place] = byte;
                for at in [0, place, place + 1] {
                    let expect = |found: bool| if found && at <= place { place } else { length };
                    let special = byte < 0x20 || b"\"\\".contains(&byte);
                    assert_eq!(
                        find_in_string(&text, at, b'\''),
                        expect(special || byte == b'\'')
                    );
                    assert_eq!(Specials::of(&text).next_from(at), expect(special));
                    assert_eq!(find_unplain(&text, at), expect(special || byte > 0x7f));
                    assert_eq!(
                        find_any(&text, at, *b"a\xe2"),
                        expect(b"a\xe2".contains(&byte))
                    );
                    assert_eq!(skip_indent(&text, at), expect(byte != b' '));
                }
            }
        }
    }
}
