//! Copying short runs of bytes. Most here are a token long, and `memcpy` mispredicts on lengths that vary so.

use std::ops::Range;

const BLOCK: usize = 32;

/// Appends `source[range]`. A short run is copied as one fixed block, of which the surplus is then dropped.
#[inline(always)]
pub(crate) fn append(out: &mut Vec<u8>, source: &[u8], range: Range<usize>) {
    let length = range.end - range.start;
    if length > BLOCK || out.capacity() - out.len() < BLOCK {
        return out.extend_from_slice(&source[range]);
    }
    let end = out.len() + length;
    match source[range.start..].first_chunk::<BLOCK>() {
        Some(block) => out.extend_from_slice(block),
        None => append_near_end(out, source, range),
    }
    out.truncate(end);
}

/// Where no block follows the run's start, the nearest half block is shifted into place, if the run fits in that.
#[inline(always)]
fn append_near_end(out: &mut Vec<u8>, source: &[u8], range: Range<usize>) {
    let start = range.start.min(source.len().saturating_sub(BLOCK / 2));
    match source[start..].first_chunk() {
        Some(&half) if range.end - range.start <= BLOCK / 2 => {
            let bits = 8 * (range.start - start) as u32;
            let shifted = u128::from_le_bytes(half).unbounded_shr(bits);
            out.extend_from_slice(&shifted.to_le_bytes());
        }
        _ => out.extend_from_slice(&source[range]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_range_is_copied_exactly() {
        let bytes = Vec::from_iter(1..=80);
        for length in [0, 5, 16, 17, 31, 32, 33, 80] {
            for (start, end) in
                (0..=length).flat_map(|end| (0..=end).map(move |start| (start, end)))
            {
                for room in [0, 200] {
                    let mut out = Vec::with_capacity(room);
                    out.push(0xff);
                    append(&mut out, &bytes[..length], start..end);
                    assert_eq!(out, [&[0xff], &bytes[start..end]].concat());
                }
            }
        }
    }
}
