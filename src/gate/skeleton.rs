//! Events repeat. Once one has been parsed in full, the next is nearly always the same bytes around a few holes.
//!
//! A hole is the generated text, or a value that is known or has been seen to vary and that the dialect did not read. So an event
//! that matches means what its sample meant, with other text. On any mismatch, the event is parsed in full.

use std::ops::Range;

use smallvec::SmallVec;

use super::reply::Generated;
use super::template::{Hole, MAX_HOLES, Match, Template};
use crate::json::{Kind, Node};
use crate::wire::field::Document;

/// How many skeletons are tried, most recently matched first. Choices and tool calls can take turns.
const MAX_ACTIVE: usize = 8;
const MAX_SAMPLE_BYTES: usize = 16 << 10;
/// A stream may have this many skeletons, and one more for each so many hits or misses. One whose events never repeat
/// then does not fill the memory with them.
const FREE_SKELETONS: usize = 2 * MAX_ACTIVE;
const HITS_PER_SKELETON: usize = 4;
const MISSES_PER_SKELETON: usize = 128;
/// Once the misses outnumber the hits by this much, only the latest skeleton is tried.
const FREE_MISSES: usize = 32;
const MISSES_PER_HIT: usize = 4;

pub(super) struct Skeleton {
    pub template: Template,
    /// The hole with the generated text, and the id of the text that it is added to.
    pub text_hole: usize,
    pub text: Option<usize>,
    pub has_usage: bool,
    /// Each string and number of the sample, which the next sample is compared with.
    leaves: Vec<Leaf>,
}

struct Leaf {
    span: Range<usize>,
    is_hole: bool,
}

/// A fully parsed event that only added text.
pub(super) struct Sample<'a> {
    pub event: &'a [u8],
    pub document: &'a Document<'a>,
    /// Where the document starts in the event.
    pub base: usize,
    pub generated: Generated<'a>,
    /// The keys of the members that are known to vary.
    pub varying: &'a [&'a str],
    /// Where the document has spaces that vary.
    pub padding: Option<Range<usize>>,
    pub has_usage: bool,
}

#[derive(Default)]
pub(super) struct Skeletons {
    pub all: Vec<Skeleton>,
    active: SmallVec<usize, MAX_ACTIVE>,
    hits: usize,
    misses: usize,
    /// Whether its events go out as they come. More skeletons would then save no memory, so it earns none.
    pub is_flowing: bool,
    pub memory: usize,
}

impl Skeletons {
    /// The id of a skeleton that the event at the start of `input` matches.
    #[inline(always)]
    pub fn find(&mut self, input: &[u8], found: &mut Match) -> Option<usize> {
        let &latest = self.active.first()?;
        let id = match self.all[latest].template.find(input, found) {
            Some(()) => latest,
            None => self.find_older(input, found)?,
        };
        self.hits += 1;
        Some(id)
    }

    #[inline(never)]
    fn find_older(&mut self, input: &[u8], found: &mut Match) -> Option<usize> {
        if self.misses > FREE_MISSES + MISSES_PER_HIT * self.hits {
            return None;
        }
        let matches = |&rank: &usize| {
            self.all[self.active[rank]]
                .template
                .find(input, found)
                .is_some()
        };
        let rank = (1..self.active.len()).find(matches)?;
        self.active[..=rank].rotate_right(1);
        Some(self.active[0])
    }

    /// Stops matching what was learned so far, because text now goes elsewhere.
    pub fn retire(&mut self) {
        self.active.clear();
    }

    /// Learns from an event that no skeleton matched, as long as skeletons pay for themselves in this stream.
    pub fn learn(&mut self, sample: &Sample<'_>) {
        self.misses += 1;
        let earned = self.hits / HITS_PER_SKELETON + self.misses / MISSES_PER_SKELETON;
        let allowed = FREE_SKELETONS + if self.is_flowing { MAX_ACTIVE } else { earned };
        if sample.event.len() > MAX_SAMPLE_BYTES || self.all.len() >= allowed {
            return;
        }
        let Some(skeleton) = self.generalise(sample) else {
            return;
        };
        self.memory += 2 * size_of::<Skeleton>()
            + skeleton.template.memory()
            + skeleton.leaves.capacity() * size_of::<Leaf>();
        self.active.truncate(MAX_ACTIVE - 1);
        self.active.insert(0, self.all.len());
        self.all.push(skeleton);
    }

    fn generalise(&self, sample: &Sample<'_>) -> Option<Skeleton> {
        let Sample {
            event,
            document,
            base,
            generated,
            ..
        } = *sample;
        let text = generated.field.node();
        if document.was_read(text) {
            return None;
        }
        let in_event = |span: Range<usize>| base + span.start..base + span.end;
        let root = document.root().node();
        let nodes: SmallVec<Node<'_>, 16> = root.leaves().collect();
        let varying: SmallVec<usize, 2> = sample
            .varying
            .iter()
            .map(|key| root.get(key).index())
            .collect();
        // Retired skeletons know what varies too.
        let similar = self
            .all
            .iter()
            .rev()
            .take(MAX_ACTIVE)
            .find(|known| known.leaves.len() == nodes.len());

        let mut holes = SmallVec::<_, MAX_HOLES>::new();
        let (mut leaves, mut text_hole) = (Vec::with_capacity(nodes.len()), 0);
        for (index, &node) in nodes.iter().enumerate() {
            let span = in_event(node.contents());
            let varies = varying.contains(&node.index())
                || similar.is_some_and(|known| {
                    let leaf = &known.leaves[index];
                    leaf.is_hole
                        || known.template.sample()[leaf.span.clone()] != event[span.clone()]
                });
            let is_text = node.index() == text.index();
            if is_text {
                text_hole = holes.len();
            }
            let is_hole = is_text || (varies && !document.was_read(node));
            if is_hole {
                holes.push((
                    span.clone(),
                    if node.kind() == Kind::String {
                        Hole::String
                    } else {
                        Hole::Number
                    },
                ));
            }
            leaves.push(Leaf { span, is_hole });
        }
        if let Some(padding) = sample.padding.clone() {
            holes.push((in_event(padding), Hole::Spaces));
        }
        (holes.len() <= MAX_HOLES).then(|| Skeleton {
            template: Template::new(event, &holes),
            text_hole,
            text: generated.text,
            has_usage: sample.has_usage,
            leaves,
        })
    }
}
