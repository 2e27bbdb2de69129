//! Strict JSON as bytes: what every layer needs, knowing nothing of models or providers.

mod latex;
mod scan;
mod simd;
mod token;
mod tree;

pub(crate) use latex::{Command, command_at, may_start_command};
pub(crate) use scan::{Scan, Scanner};
pub(crate) use simd::{find_any, find_in_string, find_unplain, skip_indent};
pub(crate) use token::{
    Unescaper, escape_end, escape_into, into_string, is_space, number_end, quoted, scalar_end,
    skip_space, string_end, to_string, unicode_escape_end,
};
pub(crate) use tree::{Kind, Node, Outline, Tree, TreeError};

/// Appends `source[range]`. A short run is copied as one fixed block, which is several times cheaper than a call to
/// `memcpy`; most runs here are a token long.
#[inline(always)]
pub(crate) fn append(out: &mut Vec<u8>, source: &[u8], range: std::ops::Range<usize>) {
    const BLOCK: usize = 32;
    let length = range.end - range.start;
    match source[range.start..].first_chunk::<BLOCK>() {
        Some(block) if length <= BLOCK && out.capacity() - out.len() >= BLOCK => {
            let end = out.len() + length;
            out.extend_from_slice(block);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&source[range]),
    }
}
