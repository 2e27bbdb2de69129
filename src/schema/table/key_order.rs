//! Which key of an object comes next. A model keeps to one order, so a guess saves finding the key's end and looking it
//! up, which is otherwise half the work of a check.

use std::sync::atomic::{AtomicU8, Ordering};

use super::names::Names;
use crate::json::quoted;

/// The bytes of text that a guess is compared with.
const WINDOW: usize = 32;
/// Only so many names are guessed.
const GUESSED: usize = 64;

#[derive(Default)]
pub(crate) struct KeyOrder {
    first: Guess,
    keys: Box<[Key]>,
}

/// The index of the name that came at some place last time. It is shared, and a stale one only costs a lookup.
#[derive(Default)]
pub(crate) struct Guess(AtomicU8);

pub(crate) struct Key {
    /// The key in its quotes, with its colon.
    spelling: [u128; 2],
    mask: [u128; 2],
    pub length: usize,
    pub next: Guess,
}

impl KeyOrder {
    pub fn new(names: &Names) -> Self {
        Self {
            first: Guess::default(),
            keys: names.iter().take(GUESSED).map(Key::new).collect(),
        }
    }

    pub fn first(&self) -> &Guess {
        &self.first
    }

    /// The name that `guess` has, and its key, if `text` starts with that.
    #[inline]
    pub fn confirm(&self, guess: &Guess, text: &[u8]) -> Option<(usize, &Key)> {
        let name = usize::from(guess.0.load(Ordering::Relaxed));
        let (key, [low, high]) = (self.keys.get(name)?, words(text.first_chunk()?));
        let differences =
            (low & key.mask[0] ^ key.spelling[0]) | (high & key.mask[1] ^ key.spelling[1]);
        (differences == 0).then_some((name, key))
    }

    /// Notes that `name` came in the place of `guess`, and gives the guess for the key after it.
    pub fn learn<'a>(&'a self, guess: &'a Guess, name: usize) -> &'a Guess {
        let Some(key) = self.keys.get(name) else {
            return guess;
        };
        // Writing only a change keeps the line in every processor's cache.
        if guess.0.load(Ordering::Relaxed) != name as u8 {
            guess.0.store(name as u8, Ordering::Relaxed);
        }
        &key.next
    }

    pub fn memory(&self) -> usize {
        size_of_val(&*self.keys)
    }
}

impl Key {
    fn new(name: &[u8]) -> Self {
        let text = quoted(name) + ":";
        let (mut spelling, mut mask) = ([0; WINDOW], [0; WINDOW]);
        if text.len() <= WINDOW {
            spelling[..text.len()].copy_from_slice(text.as_bytes());
            mask[..text.len()].fill(0xff);
        } else {
            // No text has this under an empty mask.
            spelling[0] = 1;
        }
        Self {
            spelling: words(&spelling),
            mask: words(&mask),
            length: text.len(),
            next: Guess::default(),
        }
    }
}

fn words(bytes: &[u8; WINDOW]) -> [u128; 2] {
    let (halves, _) = bytes.as_chunks();
    [halves[0], halves[1]].map(u128::from_le_bytes)
}
