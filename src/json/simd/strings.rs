//! Which bytes of a text are inside strings, a stripe at a time.

use fearless_simd::Simd;

use super::Bits;

/// The state at the end of a stripe, with which the next one starts.
#[derive(Clone, Copy, Debug, Default)]
pub(in crate::json) struct Strings {
    backslash: bool,
    even_backslashes: bool,
    escaped: bool,
    in_string: bool,
}

pub(in crate::json) struct StringBits<S: Simd> {
    /// The bytes that a backslash escapes.
    pub escaped: Bits<S>,
    /// The quotes that open or close a string.
    pub quote: Bits<S>,
    /// Each string's opening quote and contents.
    pub in_string: Bits<S>,
}

impl Strings {
    /// Takes the next stripe's quotes and backslashes.
    #[inline(always)]
    pub fn next<S: Simd>(&mut self, quote: Bits<S>, backslash: Bits<S>) -> StringBits<S> {
        let escaped = self.escaping(backslash).next_byte(&mut self.escaped);
        let quote = quote & !escaped;
        StringBits {
            escaped,
            quote,
            in_string: quote.parity(&mut self.in_string),
        }
    }

    /// The backslashes that escape the next byte: every other one of each run.
    #[inline(always)]
    fn escaping<S: Simd>(&mut self, backslash: Bits<S>) -> Bits<S> {
        let repeated = backslash & backslash.next_byte(&mut self.backslash);
        if repeated.is_empty() {
            self.even_backslashes = false;
            return backslash;
        }
        let even_runs =
            backslash.runs_from((backslash ^ repeated).even(), &mut self.even_backslashes);
        backslash ^ backslash.even() ^ even_runs
    }
}
