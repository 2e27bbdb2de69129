//! Fixed bytes with holes between them, from which events are matched and written again.

use std::ops::Range;

use super::hold::Records;
use crate::json::{
    append, escape_end, escape_into, find_unplain, number_end, skip_indent, string_end,
};
use crate::wire::edit::{Edited, Gap};

pub(super) const MAX_HOLES: usize = 12;

pub(super) struct Template {
    bytes: Vec<u8>,
    parts: Vec<Part>,
    /// Where the fixed bytes after the last hole start.
    tail: usize,
}

struct Part {
    /// The fixed bytes before the hole.
    fixed: Range<usize>,
    hole: Hole,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Hole {
    /// The contents of a string.
    String,
    Number,
    Spaces,
    /// In an edited template: its bytes are left out.
    Dropped,
}

/// Where a matching event's holes are.
#[derive(Default)]
pub(super) struct Match {
    holes: [Range<usize>; MAX_HOLES],
    count: usize,
    /// One bit for each hole that has an escape.
    escaped: u32,
    pub length: usize,
}

impl Match {
    #[inline]
    pub fn holes(&self) -> &[Range<usize>] {
        &self.holes[..self.count]
    }

    #[inline]
    pub fn is_escaped(&self, hole: usize) -> bool {
        self.escaped >> hole & 1 == 1
    }
}

impl Template {
    /// The template of `event` with these holes, which are in order.
    pub fn new(event: &[u8], holes: &[(Range<usize>, Hole)]) -> Self {
        let (mut parts, mut tail) = (Vec::with_capacity(holes.len()), 0);
        for (span, hole) in holes {
            parts.push(Part {
                fixed: tail..span.start,
                hole: *hole,
            });
            tail = span.end;
        }
        Self {
            bytes: event.to_vec(),
            parts,
            tail,
        }
    }

    pub fn memory(&self) -> usize {
        self.bytes.capacity() + self.parts.capacity() * size_of::<Part>()
    }

    /// The event that it was made from.
    pub fn sample(&self) -> &[u8] {
        &self.bytes
    }

    /// Where the holes are in the sample.
    pub fn holes(&self) -> impl Iterator<Item = Range<usize>> {
        let ends = self
            .parts
            .iter()
            .skip(1)
            .map(|part| part.fixed.start)
            .chain([self.tail]);
        self.parts
            .iter()
            .zip(ends)
            .map(|(part, end)| part.fixed.end..end)
    }

    /// Matches a whole event at the start of `input`. This and [`fill`](Self::fill) run for each event.
    #[inline(always)]
    pub fn find(&self, input: &[u8], found: &mut Match) -> Option<()> {
        let (mut at, mut escaped) = (0, 0);
        for (index, (part, span)) in self.parts.iter().zip(&mut found.holes).enumerate() {
            let start = skip_fixed(input, at, &self.bytes[part.fixed.clone()])?;
            at = match part.hole {
                Hole::String => match find_unplain(input, start) {
                    end if input.get(end) == Some(&b'"') => end,
                    stop => {
                        escaped |= 1 << index;
                        unplain_string_end(input, stop)?
                    }
                },
                Hole::Number => number_end(input, start)?,
                Hole::Spaces | Hole::Dropped => skip_indent(input, start),
            };
            *span = start..at;
        }
        found.length = skip_fixed(input, at, &self.bytes[self.tail..])?;
        found.count = self.parts.len();
        found.escaped = escaped;
        Some(())
    }

    /// Writes the event whose holes are the next fields of `records`.
    #[inline(always)]
    pub fn fill(&self, records: &mut Records<'_>, out: &mut Vec<u8>) {
        for part in &self.parts {
            let field = records.field();
            if part.hole != Hole::Dropped {
                append(out, &self.bytes, part.fixed.clone());
                append(out, records.page, field);
            }
        }
        append(out, &self.bytes, self.tail..self.bytes.len());
    }

    /// Writes the event that `found` is of, with `text` in the hole `text_hole`.
    #[inline]
    pub fn fill_with_text(
        &self,
        source: &[u8],
        found: &Match,
        text_hole: usize,
        text: &[u8],
        out: &mut Vec<u8>,
    ) {
        for (index, (part, hole)) in self.parts.iter().zip(found.holes()).enumerate() {
            if part.hole == Hole::Dropped {
                continue;
            }
            append(out, &self.bytes, part.fixed.clone());
            if index == text_hole {
                escape_into(text, out);
            } else {
                append(out, source, hole.clone());
            }
        }
        append(out, &self.bytes, self.tail..self.bytes.len());
    }

    /// The template that edits each event as the sample was edited. There is none if a text was put into that, unless
    /// it is just one, and `text_hole` says which hole it is for.
    pub fn edited(&self, sample: Edited, mut text_hole: Option<usize>) -> Option<Self> {
        let mut parts: Vec<_> = self
            .parts
            .iter()
            .map(|_| Part {
                fixed: 0..0,
                hole: Hole::Dropped,
            })
            .collect();
        let mut tail = 0;
        for (at, gap) in sample.gaps {
            let index = match gap {
                Gap::Hole(index) => index,
                Gap::Text(_) => text_hole.take()?,
            };
            parts[index] = Part {
                fixed: tail..at,
                hole: self.parts[index].hole,
            };
            tail = at;
        }
        Some(Self {
            bytes: sample.bytes,
            parts,
            tail,
        })
    }
}

#[inline]
fn skip_fixed(input: &[u8], at: usize, fixed: &[u8]) -> Option<usize> {
    let bytes = input.get(at..at + fixed.len())?;
    // What ends an event is this short, and not worth a call to `memcmp`.
    let is_equal = match fixed.len() {
        4..=8 => {
            bytes.first_chunk::<4>() == fixed.first_chunk()
                && bytes.last_chunk::<4>() == fixed.last_chunk()
        }
        _ => bytes == fixed,
    };
    is_equal.then_some(at + fixed.len())
}

/// The closing quote of a string that has an escape or is not ASCII, from the first such byte on.
#[inline]
fn unplain_string_end(input: &[u8], mut at: usize) -> Option<usize> {
    while *input.get(at)? == b'\\' {
        at = find_unplain(input, escape_end(input, at)?);
    }
    if input[at] == b'"' {
        return Some(at);
    }
    let (end, _) = string_end(input, at)?;
    simdutf8::basic::from_utf8(&input[at..end])
        .is_ok()
        .then_some(end)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_hole_takes_only_a_valid_value_of_its_kind() {
        let template = Template::new(
            br#"{"a":"x","n":1}"#,
            &[(6..7, Hole::String), (13..14, Hole::Number)],
        );
        let matches = |event: &[u8]| template.find(event, &mut Match::default()).is_some();
        assert!(matches(r#"{"a":"é\"\n","n":-2.5}"#.as_bytes()));
        for event in [
            &br#"{"a":"x","b":"y","n":1}"#[..],
            br#"{"a":"\q","n":1}"#,
            br#"{"a":"x","n":null}"#,
            b"{\"a\":\"\xff\",\"n\":1}",
        ] {
            assert!(!matches(event), "{}", event.escape_ascii());
        }
    }
}
