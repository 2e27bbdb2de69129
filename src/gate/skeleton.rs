//! Events repeat. Once one has been parsed in full, the next is nearly always the same bytes around a few holes.
//!
//! A hole is the generated text, or a value that has been seen to vary and that the dialect did not read. So an event
//! that matches means what its sample meant, with other text. On any mismatch, the event is parsed in full.

use std::ops::Range;

use smallvec::SmallVec;

use super::hold::Records;
use crate::json::{Kind, Node, append, find_unplain, number_end, string_end};
use crate::wire::{Mark, Rewritten};

const MAX_HOLES: usize = 12;
/// How many skeletons are tried, most recently matched first. Choices and tool calls can take turns.
const MAX_ACTIVE: usize = 8;
const MAX_SAMPLE: usize = 16 << 10;

/// Fixed bytes, and what to do with each hole between them.
pub(super) struct Template {
    bytes: Vec<u8>,
    parts: Vec<Part>,
    tail: usize,
}

struct Part {
    /// The fixed bytes before the hole.
    fixed: Range<usize>,
    hole: Hole,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Hole {
    String,
    Number,
    Spaces,
    /// In a rewritten template: its bytes are left out.
    Dropped,
}

impl Template {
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

    /// The template that rewrites each event as the sample was rewritten, unless that took a healed text.
    pub fn rewritten(&self, rewritten: Rewritten) -> Option<Self> {
        let mut parts: Vec<_> = self
            .parts
            .iter()
            .map(|_| Part {
                fixed: 0..0,
                hole: Hole::Dropped,
            })
            .collect();
        let mut tail = 0;
        for (at, mark) in rewritten.marks {
            let Mark::Hole(index) = mark else { return None };
            parts[index] = Part {
                fixed: std::mem::replace(&mut tail, at)..at,
                hole: self.parts[index].hole,
            };
        }
        Some(Self {
            bytes: rewritten.bytes,
            parts,
            tail,
        })
    }

    /// The event that it was learned from, and where its holes are in that.
    pub fn sample(&self) -> (&[u8], impl Iterator<Item = Range<usize>>) {
        let ends = self
            .parts
            .iter()
            .skip(1)
            .map(|part| part.fixed.start)
            .chain([self.tail]);
        (
            &self.bytes,
            self.parts
                .iter()
                .zip(ends)
                .map(|(part, end)| part.fixed.end..end),
        )
    }
}

pub(super) struct Skeleton {
    pub template: Template,
    /// The hole with the generated text, and the id of the text that it is added to.
    pub news: usize,
    pub text: Option<usize>,
    pub has_usage: bool,
    /// Each string and number of the sample, and whether it is a hole; the next sample is compared with these.
    leaves: Vec<(Range<usize>, bool)>,
}

/// Where a matching event's holes are.
#[derive(Default)]
pub(crate) struct Match {
    holes: [Range<usize>; MAX_HOLES],
    count: usize,
    /// One bit for each hole that has an escape.
    escaped: u32,
    pub length: usize,
}

impl Match {
    #[inline(always)]
    pub fn holes(&self) -> &[Range<usize>] {
        &self.holes[..self.count]
    }

    #[inline(always)]
    pub fn is_escaped(&self, hole: usize) -> bool {
        self.escaped >> hole & 1 == 1
    }
}

impl Skeleton {
    /// Whether `input` starts with a whole event of this shape.
    #[inline(always)]
    fn matches(&self, input: &[u8], found: &mut Match) -> Option<()> {
        let Template { bytes, parts, tail } = &self.template;
        let (mut at, mut escaped) = (0, 0);
        for (index, (part, span)) in parts.iter().zip(&mut found.holes).enumerate() {
            let start = skip_fixed(input, at, &bytes[part.fixed.clone()])?;
            at = match part.hole {
                Hole::String => match find_unplain(input, start) {
                    end if input.get(end) == Some(&b'"') => end,
                    stop => {
                        escaped |= 1 << index;
                        unplain_string_end(input, stop)?
                    }
                },
                Hole::Number => number_end(input, start)?,
                _ => crate::json::skip_indent(input, start),
            };
            *span = start..at;
        }
        (found.length, found.count, found.escaped) = (
            skip_fixed(input, at, &bytes[*tail..])?,
            parts.len(),
            escaped,
        );
        Some(())
    }
}

#[inline(always)]
fn skip_fixed(input: &[u8], at: usize, fixed: &[u8]) -> Option<usize> {
    (input.get(at..at + fixed.len())? == fixed).then_some(at + fixed.len())
}

/// The closing quote of a string that has an escape or is not ASCII, from the first such byte on.
#[inline(always)]
fn unplain_string_end(input: &[u8], mut at: usize) -> Option<usize> {
    while *input.get(at)? == b'\\' {
        at = find_unplain(input, crate::json::escape_end(input, at)?);
    }
    if input[at] == b'"' {
        return Some(at);
    }
    let (end, _) = string_end(input, at)?;
    simdutf8::basic::from_utf8(&input[at..end])
        .is_ok()
        .then_some(end)
}

/// A fully parsed event that only added text.
pub(super) struct Sample<'a> {
    pub event: &'a [u8],
    pub root: Node<'a>,
    /// Where the document starts in the event.
    pub base: usize,
    pub news: Node<'a>,
    pub text: Option<usize>,
    pub has_usage: bool,
}

#[derive(Default)]
pub(super) struct Skeletons {
    pub all: Vec<Skeleton>,
    active: SmallVec<[usize; MAX_ACTIVE]>,
    hits: usize,
    misses: usize,
    pub memory: usize,
}

impl Skeletons {
    /// The id of a skeleton that the event at the start of `input` matches.
    #[inline(always)]
    pub fn find(&mut self, input: &[u8], found: &mut Match) -> Option<usize> {
        let &latest = self.active.first()?;
        let id = self.all[latest]
            .matches(input, found)
            .map(|()| latest)
            .or_else(|| self.find_older(input, found))?;
        self.hits += 1;
        Some(id)
    }

    #[inline(never)]
    fn find_older(&mut self, input: &[u8], found: &mut Match) -> Option<usize> {
        if self.misses > 32 + 4 * self.hits {
            return None;
        }
        let rank = (1..self.active.len())
            .find(|&rank| self.all[self.active[rank]].matches(input, found).is_some())?;
        self.active[..=rank].rotate_right(1);
        Some(self.active[0])
    }

    /// Stops matching what was learned so far, because text now goes elsewhere.
    pub fn retire(&mut self) {
        self.active.clear();
    }

    /// Learns from an event that no skeleton matched, as long as skeletons pay for themselves in this stream.
    pub fn learn(&mut self, sample: Sample<'_>) {
        self.misses += 1;
        // After a lone CR, the next byte may still belong to the event.
        let is_usable = sample.event.len() <= MAX_SAMPLE && sample.event.ends_with(b"\n");
        if !is_usable || self.all.len() >= 2 * MAX_ACTIVE + self.hits / 4 + self.misses / 128 {
            return;
        }
        let Some(skeleton) = self.generalise(&sample) else {
            return;
        };
        self.memory += 2 * size_of::<Skeleton>()
            + sample.event.len()
            + skeleton.template.parts.capacity() * size_of::<Part>()
            + skeleton.leaves.capacity() * size_of::<(Range<usize>, bool)>();
        self.active.truncate(MAX_ACTIVE - 1);
        self.active.insert(0, self.all.len());
        self.all.push(skeleton);
    }

    fn generalise(&self, sample: &Sample<'_>) -> Option<Skeleton> {
        let Sample {
            event, root, base, ..
        } = *sample;
        let count = root.leaves().count();
        // Retired skeletons know what varies too.
        let similar = self
            .all
            .iter()
            .rev()
            .take(MAX_ACTIVE)
            .find(|known| known.leaves.len() == count);
        let (mut parts, mut leaves, mut tail, mut news) =
            (Vec::with_capacity(4), Vec::with_capacity(count), 0, 0);
        let mut add_hole = |span: Range<usize>, hole| {
            parts.push(Part {
                fixed: std::mem::replace(&mut tail, span.end)..span.start,
                hole,
            });
            parts.len() - 1
        };
        for (index, leaf) in root.leaves().enumerate() {
            let span = base + leaf.contents().start..base + leaf.contents().end;
            let varies = similar.is_some_and(|known| {
                let (known_span, was_hole) = known.leaves[index].clone();
                was_hole || known.template.bytes[known_span] != event[span.clone()]
            });
            let is_news = leaf.span() == sample.news.span();
            let is_hole = is_news || (varies && !leaf.was_read());
            if is_hole {
                let hole = add_hole(
                    span.clone(),
                    if leaf.kind() == Kind::String {
                        Hole::String
                    } else {
                        Hole::Number
                    },
                );
                news = if is_news { hole } else { news };
            }
            leaves.push((span, is_hole));
        }
        // Anthropic pads each event with spaces before its last brace.
        let closer = base + root.span().end - 1;
        let spaces = event[..closer]
            .iter()
            .rev()
            .take_while(|&&byte| byte == b' ')
            .count();
        if spaces > 0
            || similar.is_some_and(|known| {
                known
                    .template
                    .parts
                    .last()
                    .is_some_and(|last| last.hole == Hole::Spaces)
            })
        {
            add_hole(closer - spaces..closer, Hole::Spaces);
        }
        (parts.len() <= MAX_HOLES && !sample.news.was_read()).then(|| Skeleton {
            template: Template {
                bytes: event.to_vec(),
                parts,
                tail,
            },
            news,
            text: sample.text,
            has_usage: sample.has_usage,
            leaves,
        })
    }
}
