//! A set of small numbers.

use smallvec::SmallVec;

#[derive(Clone, Default)]
pub(super) struct Bits(SmallVec<u64, 2>);

impl Bits {
    pub fn insert(&mut self, index: usize) {
        self.grow(index / 64 + 1);
        self.0[index / 64] |= 1 << (index % 64);
    }

    pub fn contains(&self, index: usize) -> bool {
        let word = self.0.get(index / 64);
        word.is_some_and(|word| word >> (index % 64) & 1 == 1)
    }

    pub fn insert_all(&mut self, other: &Self) {
        self.grow(other.0.len());
        for (word, more) in self.0.iter_mut().zip(&other.0) {
            *word |= more;
        }
    }

    fn grow(&mut self, words: usize) {
        if self.0.len() < words {
            self.0.resize(words, 0);
        }
    }

    pub fn memory(&self) -> usize {
        if self.0.spilled() {
            self.0.capacity() * 8
        } else {
            0
        }
    }
}
