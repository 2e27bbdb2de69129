//! The messages and blocks that the answers are spread over.

use std::collections::BTreeSet;
use std::ops::Range;

use smallvec::SmallVec;

use crate::wire::fact::{Item, Place};

#[derive(Default)]
pub(in crate::gate) struct Blocks {
    /// The messages, in order of appearance.
    pub messages: Vec<Item>,
    /// How many of those have gone out, so that they can no longer be removed.
    pub sent_messages: usize,
    /// One more than the highest item number.
    pub next_number: u64,
    commentary: BTreeSet<Item>,
    server_tools: BTreeSet<Item>,
    /// Every place that has had a field for answer text, in order.
    blocks: SmallVec<Block, 1>,
}

struct Block {
    place: Place,
    /// Where its text starts in the answer, and where it ends once another block has begun.
    start: usize,
    end: Option<usize>,
    /// How often the answer had started again when it began.
    restarts: usize,
}

impl Blocks {
    pub fn count(&self) -> usize {
        self.blocks.len().max(self.messages.len()) + self.server_tools.len()
    }

    /// The place as the stream knew it.
    #[inline]
    pub fn resolve(&self, place: Place) -> Place {
        match place.item {
            Item::NthMessage(nth) if nth < self.messages.len() => Place {
                item: self.messages[nth],
                ..place
            },
            _ => place,
        }
    }

    #[inline]
    pub fn note_number(&mut self, item: Item) {
        if let Item::Numbered(number) = item {
            self.next_number = self.next_number.max(number.saturating_add(1));
        }
    }

    /// Returns whether it is new.
    pub fn note_message(&mut self, item: Item) -> bool {
        let is_new = !self.messages.contains(&item);
        if is_new {
            self.messages.push(item);
        }
        is_new
    }

    /// Returns whether that is new.
    pub fn note_commentary(&mut self, item: Item) -> bool {
        self.commentary.insert(item)
    }

    #[inline]
    pub fn is_commentary(&self, item: Item) -> bool {
        self.commentary.contains(&item)
    }

    /// Returns whether it is new. One without a number is mentioned only once.
    pub fn note_server_tool(&mut self, item: Item) -> bool {
        self.server_tools.insert(item) || item == Item::Unnumbered
    }

    /// Notes a part that adds nothing to the answer, so that it can be removed.
    pub fn note_empty(&mut self, place: Place) {
        if let Err(position) = self.position(place) {
            self.blocks.insert(
                position,
                Block {
                    place,
                    start: 0,
                    end: Some(0),
                    restarts: 0,
                },
            );
        }
    }

    /// Ends the `previous` block and begins the one at `place`, where the answer has `length` bytes.
    pub fn begin(&mut self, place: Place, previous: Option<Place>, length: usize, restarts: usize) {
        if let Some(position) = previous.and_then(|previous| self.position(previous).ok()) {
            self.blocks[position].end = Some(length);
        }
        let block = Block {
            place,
            start: length,
            end: None,
            restarts,
        };
        match self.position(place) {
            Ok(position) => self.blocks[position] = block,
            Err(position) => self.blocks.insert(position, block),
        }
    }

    pub fn has_text(&self, place: Place) -> bool {
        self.get(place)
            .is_some_and(|block| block.end != Some(block.start))
    }

    /// Where a block's text is in an answer of `length` bytes, unless the answer has started again since.
    pub fn span(&self, place: Place, restarts: usize, length: usize) -> Option<Range<usize>> {
        let block = self.get(place).filter(|block| block.restarts == restarts)?;
        Some(block.start..block.end.unwrap_or(length))
    }

    pub fn places(&self) -> impl Iterator<Item = Place> {
        self.blocks.iter().map(|block| block.place)
    }

    fn get(&self, place: Place) -> Option<&Block> {
        Some(&self.blocks[self.position(place).ok()?])
    }

    fn position(&self, place: Place) -> Result<usize, usize> {
        self.blocks
            .binary_search_by_key(&place, |block| block.place)
    }
}
