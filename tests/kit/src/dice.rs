//! The source of a generator's choices: a seed in the tests, and the fuzzer's bytes in the fuzzers.

pub enum Dice<'a> {
    Seeded(fastrand::Rng),
    /// Once these are used up every choice is 0, which generators take as the plainest.
    Bytes(&'a [u8]),
}

impl Dice<'_> {
    pub fn seeded(seed: u64) -> Self {
        Self::Seeded(fastrand::Rng::with_seed(seed))
    }

    pub fn below(&mut self, bound: usize) -> usize {
        match self {
            Self::Seeded(rng) => rng.usize(..bound.max(1)),
            Self::Bytes(bytes) => {
                let taken = bytes
                    .split_off(..bytes.len().min(if bound > 256 { 2 } else { 1 }))
                    .unwrap_or_default();
                taken
                    .iter()
                    .fold(0, |number, &byte| number << 8 | usize::from(byte))
                    % bound.max(1)
            }
        }
    }

    pub fn one_in(&mut self, odds: usize) -> bool {
        self.below(odds) == odds - 1
    }

    pub fn pick<T: Copy>(&mut self, options: &[T]) -> T {
        options[self.below(options.len())]
    }

    /// Cuts `bytes` into chunks, all of them small or all of any size.
    pub fn chunks<'b>(&mut self, mut bytes: &'b [u8]) -> Vec<&'b [u8]> {
        let (most, mut rng) = (
            self.pick(&[700, 40, 3]),
            fastrand::Rng::with_seed(self.below(256) as u64),
        );
        std::iter::from_fn(|| {
            bytes
                .split_off(..rng.usize(1..=most).min(bytes.len()))
                .filter(|chunk| !chunk.is_empty())
        })
        .collect()
    }

    /// Cuts `text` into deltas of 1 to `most` characters.
    pub fn deltas<'b>(&mut self, mut text: &'b str, most: usize) -> Vec<&'b str> {
        let mut rng = fastrand::Rng::with_seed(self.below(1 << 16) as u64);
        std::iter::from_fn(|| {
            let delta;
            (delta, text) = text.split_at(
                text.char_indices()
                    .nth(rng.usize(1..=most))
                    .map_or(text.len(), |(at, _)| at),
            );
            (!delta.is_empty()).then_some(delta)
        })
        .collect()
    }
}
