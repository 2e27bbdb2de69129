//! A list of strings that is quick to search. Every key of a value is looked up in one.

use std::hash::BuildHasher;
use std::sync::LazyLock;

use foldhash::fast::RandomState;

/// It is random, so that no schema can be written to collide.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

/// A [`Print`] holds every byte of a string up to this long.
const PRINTED: usize = 16;

#[derive(Default)]
pub(crate) struct Names {
    names: Vec<(Print, Box<[u8]>)>,
    /// An open-addressed table, at most a quarter full, of indexes plus one.
    slots: Box<[u32]>,
    seeds: [u64; 2],
}

/// The length and both ends of a string, which compare without a call to `memcmp`.
#[derive(Clone, Copy, PartialEq)]
struct Print {
    length: usize,
    head: u64,
    tail: u64,
}

impl Print {
    #[inline]
    fn of(name: &[u8]) -> Self {
        let length = name.len();
        let (head, tail) = if let (Some(head), Some(tail)) = (name.first_chunk(), name.last_chunk())
        {
            (u64::from_le_bytes(*head), u64::from_le_bytes(*tail))
        } else if let (Some(head), Some(tail)) = (name.first_chunk(), name.last_chunk()) {
            let (head, tail) = (u32::from_le_bytes(*head), u32::from_le_bytes(*tail));
            (head.into(), tail.into())
        } else if let (Some(&first), Some(&last)) = (name.first(), name.last()) {
            let head = u16::from_le_bytes([first, name[length / 2]]);
            (head.into(), last.into())
        } else {
            (0, 0)
        };
        Self { length, head, tail }
    }
}

impl Names {
    /// Keeps the first of each name, in order.
    pub fn new<'a>(names: impl IntoIterator<Item = &'a [u8]>) -> Self {
        let names = Vec::from_iter(names);
        let mut list = Self {
            names: Vec::with_capacity(names.len()),
            slots: vec![0; (names.len() * 4).next_power_of_two()].into(),
            seeds: [HASHER.hash_one(1), HASHER.hash_one(2)],
        };
        for name in names {
            if let Err(slot) = list.search(name) {
                list.names.push((Print::of(name), name.into()));
                list.slots[slot] = list.names.len() as u32;
            }
        }
        list
    }

    #[inline]
    pub fn find(&self, name: &[u8]) -> Option<usize> {
        self.search(name).ok()
    }

    /// The index of `name`, or else the slot where it belongs.
    #[inline(always)]
    fn search(&self, name: &[u8]) -> Result<usize, usize> {
        let print = Print::of(name);
        let hash = if name.len() <= PRINTED {
            let tail = print.tail ^ self.seeds[1].wrapping_add(name.len() as u64);
            let product = u128::from(print.head ^ self.seeds[0]) * u128::from(tail);
            product as u64 ^ (product >> 64) as u64
        } else {
            HASHER.hash_one(name)
        };
        let mask = self.slots.len().wrapping_sub(1);
        let mut slot = hash as usize & mask;
        while let Some(&taken @ 1..) = self.slots.get(slot) {
            let index = taken as usize - 1;
            let (other_print, other) = &self.names[index];
            if *other_print == print && (name.len() <= PRINTED || **other == *name) {
                return Ok(index);
            }
            slot = (slot + 1) & mask;
        }
        Err(slot)
    }

    pub fn get(&self, index: usize) -> &[u8] {
        &self.names[index].1
    }

    pub fn iter(&self) -> impl Iterator<Item = &[u8]> {
        self.names.iter().map(|(_, name)| &**name)
    }

    pub fn len(&self) -> usize {
        self.names.len()
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub fn memory(&self) -> usize {
        self.names.capacity() * size_of::<(Print, Box<[u8]>)>()
            + size_of_val(&*self.slots)
            + self.iter().map(<[u8]>::len).sum::<usize>()
    }
}

/// A name without its letter case and its separators.
pub(crate) fn folded(name: &[u8]) -> Vec<u8> {
    let kept = name.iter().filter(|byte| !b" _-".contains(byte));
    kept.map(u8::to_ascii_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_differ_in_any_one_byte_are_told_apart() {
        for length in 0..40 {
            let name = vec![b'a'; length];
            let names = Names::new([&name[..], &name[..]]);
            assert_eq!((names.len(), names.find(&name)), (1, Some(0)));
            assert_eq!(names.find(&vec![b'a'; length + 1]), None);
            for place in 0..length {
                let mut other = name.clone();
                other[place] = b'b';
                assert_eq!(Names::new([&name[..], &other[..]]).find(&other), Some(1));
            }
        }
        assert_eq!(Names::default().find(b""), None);
    }
}
