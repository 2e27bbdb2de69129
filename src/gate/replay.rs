//! Rebuilding held events as they came.

use super::hold::{Hold, Record, Records};
use super::skeleton::Skeleton;

/// Writes events until `out` has `size` bytes or the page ends.
#[inline]
pub(super) fn replay(
    records: &mut Records<'_>,
    skeletons: &[Skeleton],
    out: &mut Vec<u8>,
    size: usize,
) {
    while out.len() < size {
        match records.next() {
            Some(Record::Holes { skeleton }) => skeletons[skeleton].template.fill(records, out),
            Some(Record::Event) => out.extend_from_slice(&records.page[records.field()]),
            None => return,
        }
    }
}

pub(super) fn replay_all(hold: &Hold, skeletons: &[Skeleton], out: &mut Vec<u8>) {
    for page in hold.pages() {
        replay(&mut Records { page, at: 0 }, skeletons, out, usize::MAX);
    }
}
