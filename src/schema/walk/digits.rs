//! Short runs of digits, eight bytes at a time. A loop over them would end where no branch predictor can tell.

const EACH: u64 = 0x0101_0101_0101_0101;

/// The one to seven digits at some place in a text.
#[derive(Clone, Copy)]
pub(super) struct Digits {
    /// Their values, the first lowest, and then other bytes.
    word: u64,
    pub count: usize,
}

impl Digits {
    /// There are none to give for a longer run, or near the end of the text.
    #[inline]
    pub fn at(text: &[u8], at: usize) -> Option<Self> {
        let word = u64::from_le_bytes(*text.get(at..)?.first_chunk()?) ^ (EACH * u64::from(b'0'));
        // The top bit of each byte above 9. A carry only reaches the bytes after such a one.
        let others = (word.wrapping_add(EACH * 0x76) | word) & (EACH * 0x80);
        let count = others.trailing_zeros() as usize / 8;
        (1..8).contains(&count).then_some(Self { word, count })
    }

    #[inline]
    pub fn value(self) -> u32 {
        // Neighbours are joined into pairs, the pairs into fours, and those into one.
        let digits = self.word << (64 - 8 * self.count);
        let pairs = (digits * 10 + (digits >> 8)) & 0x00ff_00ff_00ff_00ff;
        let fours = (pairs * 100 + (pairs >> 16)) & 0x0000_ffff_0000_ffff;
        (fours.wrapping_mul(10_000) + (fours >> 32)) as u32
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_ends_at_any_other_byte() {
        for number in [0, 7, 42, 900, 1234, 99_999, 100_001, 9_999_999] {
            for byte in (0..=255u8).filter(|byte| !byte.is_ascii_digit()) {
                let spelled = number.to_string();
                let text = [spelled.as_bytes(), &[byte], b"12345678"].concat();
                let digits = Digits::at(&text, 0).unwrap();
                assert_eq!((digits.count, digits.value()), (spelled.len(), number));
            }
        }
        assert!(Digits::at(b"12345678,", 0).is_none() && Digits::at(b"-1234567", 0).is_none());
    }
}
