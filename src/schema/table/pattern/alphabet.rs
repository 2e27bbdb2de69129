//! One byte for each group of characters that a pattern cannot tell apart.
//!
//! An automaton over UTF-8 needs about 20 KB for each `\p{L}` or `\w`, and `{1,255}` has that 255 times. Over such
//! bytes it needs one state for each. ASCII stands for itself, so most strings need no translation.

use std::borrow::Cow;

use bstr::ByteSlice;
use regex_syntax::hir::{
    Class, ClassBytes, ClassBytesRange, ClassUnicode, ClassUnicodeRange, Hir, HirKind,
};

/// The bytes that ASCII leaves free, and the bits of a signature.
const GROUPS: usize = 128;

pub(super) struct Alphabet {
    /// The first character of each stretch outside ASCII, rising, and the byte of its group.
    stretches: Box<[(u32, u8)]>,
}

/// The sets of characters in a pattern, and the groups that they divide the characters outside ASCII into.
struct Groups {
    sets: Vec<ClassUnicode>,
    /// For each group, a bit for each set that it is in.
    signatures: Vec<u128>,
}

impl Alphabet {
    /// The alphabet of `pattern`, and the pattern over it. There is none for a pattern with too many groups, or with a
    /// Unicode word boundary, which looks at the characters themselves.
    pub fn of(pattern: &Hir) -> Option<(Self, Hir)> {
        if pattern.properties().look_set().contains_word_unicode() {
            return None;
        }
        let mut groups = Groups {
            sets: Vec::new(),
            signatures: Vec::new(),
        };
        groups.collect_sets(pattern)?;
        let ranges = groups.sets.iter().flat_map(ClassUnicode::ranges);
        let edges = ranges.flat_map(|range| [range.start().into(), u32::from(range.end()) + 1]);
        let mut edges = Vec::from_iter(edges.filter(|&edge| edge > 0x80).chain([0x80]));
        edges.sort_unstable();
        edges.dedup();
        let stretches = edges
            .into_iter()
            .map(|edge| Some((edge, groups.byte_for(edge)?)));
        let stretches = stretches.collect::<Option<_>>()?;
        Some((Self { stretches }, groups.rewrite(pattern)))
    }

    pub fn translate<'a>(&self, text: &'a [u8]) -> Cow<'a, [u8]> {
        if text.is_ascii() {
            return Cow::Borrowed(text);
        }
        let byte = |character: char| {
            if character.is_ascii() {
                return character as u8;
            }
            let after = (self.stretches).partition_point(|(first, _)| *first <= character.into());
            self.stretches[after - 1].1
        };
        text.chars().map(byte).collect()
    }

    pub fn memory(&self) -> usize {
        size_of_val(&*self.stretches)
    }
}

/// The sets that a leaf of a pattern matches, one after another.
fn sets_of(pattern: &Hir) -> Vec<ClassUnicode> {
    let single = |character| ClassUnicode::new([ClassUnicodeRange::new(character, character)]);
    match pattern.kind() {
        HirKind::Literal(literal) => literal.0.chars().map(single).collect(),
        HirKind::Class(Class::Unicode(set)) => vec![set.clone()],
        _ => Vec::new(),
    }
}

/// The parser bounds the depth of a pattern, and so of these recursions.
impl Groups {
    fn collect_sets(&mut self, pattern: &Hir) -> Option<()> {
        for set in sets_of(pattern) {
            if !set.is_ascii() && !self.sets.contains(&set) {
                if self.sets.len() == GROUPS {
                    return None;
                }
                self.sets.push(set);
            }
        }
        let mut parts = pattern.kind().subs().iter();
        parts.try_for_each(|part| self.collect_sets(part))
    }

    fn byte_for(&mut self, code: u32) -> Option<u8> {
        let mut signature = 0;
        for (bit, set) in self.sets.iter().enumerate() {
            let ranges = set.ranges();
            let range = ranges.get(ranges.partition_point(|it| u32::from(it.end()) < code));
            signature |= u128::from(range.is_some_and(|it| u32::from(it.start()) <= code)) << bit;
        }
        let known = self.signatures.iter().position(|&it| it == signature);
        let group = known.unwrap_or(self.signatures.len());
        if known.is_none() {
            self.signatures.push(signature);
        }
        u8::try_from(0x80 + group).ok()
    }

    fn rewrite(&self, pattern: &Hir) -> Hir {
        let each = |parts: &[Hir]| parts.iter().map(|part| self.rewrite(part)).collect();
        match pattern.kind() {
            HirKind::Literal(_) | HirKind::Class(Class::Unicode(_)) => {
                Hir::concat(sets_of(pattern).iter().map(|set| self.bytes(set)).collect())
            }
            HirKind::Repetition(repetition) => {
                Hir::repetition(repetition.with(self.rewrite(&repetition.sub)))
            }
            HirKind::Capture(capture) => self.rewrite(&capture.sub),
            HirKind::Concat(parts) => Hir::concat(each(parts)),
            HirKind::Alternation(parts) => Hir::alternation(each(parts)),
            HirKind::Empty | HirKind::Look(_) | HirKind::Class(Class::Bytes(_)) => pattern.clone(),
        }
    }

    fn bytes(&self, set: &ClassUnicode) -> Hir {
        let ascii = set.iter().take_while(|range| range.start().is_ascii());
        let ascii =
            ascii.map(|it| ClassBytesRange::new(it.start() as u8, it.end().min('\x7f') as u8));
        let mut ranges = Vec::from_iter(ascii);
        if let Some(bit) = self.sets.iter().position(|known| known == set) {
            let groups = (0x80..=0xff).zip(&self.signatures);
            let inside = groups.filter(|(_, signature)| *signature >> bit & 1 == 1);
            ranges.extend(inside.map(|(byte, _)| ClassBytesRange::new(byte, byte)));
        }
        Hir::class(Class::Bytes(ClassBytes::new(ranges)))
    }
}

#[cfg(test)]
mod tests {
    use regex_automata::nfa::thompson::pikevm::PikeVM;

    use crate::schema::table::pattern::Pattern;
    use crate::schema::table::work::Work;

    #[test]
    fn a_pattern_matches_over_its_alphabet_as_it_does_over_characters() {
        let atoms = [
            r"\p{L}", r"\P{Lu}", "é", "日本", "[^aé]", ".", r"\s", "(?i:k)", "(a|ß)", "[α-ω]",
        ];
        let characters =
            Vec::from_iter("aKé É日本ßλ\u{212a}\u{80}\u{a0}\u{d7ff}\u{e000}😀\u{10ffff}\n".chars());
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..200 {
            let mut source = String::from(["", "^"][rng.usize(..2)]);
            for _ in 0..rng.usize(1..4) {
                source += atoms[rng.usize(..atoms.len())];
                source += ["", "+", "?", "{2}"][rng.usize(..4)];
            }
            source += ["", "$"][rng.usize(..2)];
            let (ours, judge) = (
                Pattern::new(&source).ok().unwrap(),
                PikeVM::new(&source).unwrap(),
            );
            let cache = &mut judge.create_cache();
            for _ in 0..50 {
                let text =
                    String::from_iter((0..rng.usize(..4)).filter_map(|_| rng.choice(&characters)));
                let found = ours.matches(text.as_bytes(), &mut Work::for_text(0));
                assert_eq!(found, judge.is_match(cache, &text), "{source} on {text:?}");
            }
        }
    }
}
