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
        None => append_rest(out, source, range.start),
    }
    out.truncate(end);
}

/// Appends all from `start` on, which is less than a block, and perhaps some zeros.
#[inline]
fn append_rest(out: &mut Vec<u8>, source: &[u8], start: usize) {
    let Some(last) = source.last_chunk::<BLOCK>() else {
        return out.extend_from_slice(&source[start..]);
    };
    let padded = [*last, [0; BLOCK]];
    let offset = start + BLOCK - source.len();
    out.extend_from_slice(&padded.as_flattened()[offset..offset + BLOCK]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_range_is_copied_exactly() {
        let bytes = Vec::from_iter(1..=80);
        for length in [0, 5, 31, 32, 33, 80] {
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
