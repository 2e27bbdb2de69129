//! The compact hold. A fully parsed event is kept whole; of an event that matched a skeleton, only the holes.
//!
//! A record is a tag (0, or a skeleton's id plus 1) and then one field (the event) or one for each hole. A field is a
//! length and its bytes. Records are packed into small pages, so the hold never moves and never pins a caller's buffer.

use std::collections::VecDeque;
use std::ops::Range;

use crate::json::append;

const FIRST_PAGE: usize = 4 << 10;
const PAGE: usize = 8 << 10;
/// A number below this is one byte; any other is this byte and then eight.
const LONG: u8 = u8::MAX;
/// Room that lets the last field of a page be copied as a block too.
const SLACK: usize = 32;

#[derive(Default)]
pub(super) struct Hold {
    full: VecDeque<Vec<u8>>,
    page: Vec<u8>,
    memory: usize,
}

impl Hold {
    pub fn memory(&self) -> usize {
        self.memory + self.full.capacity() * size_of::<Vec<u8>>()
    }

    pub fn push_event(&mut self, event: &[u8]) {
        self.push(0, event, std::slice::from_ref(&(0..event.len())));
    }

    /// Returns whether the hold has grown.
    #[inline(always)]
    pub fn push_holes(&mut self, skeleton: usize, event: &[u8], holes: &[Range<usize>]) -> bool {
        self.push(skeleton + 1, event, holes)
    }

    #[inline(always)]
    fn push(&mut self, tag: usize, source: &[u8], fields: &[Range<usize>]) -> bool {
        let most = fields
            .iter()
            .map(|field| field.end - field.start + 9)
            .sum::<usize>()
            + 9
            + SLACK;
        let grows = self.page.capacity() - self.page.len() < most;
        if grows {
            self.turn_page(most);
        }
        write_number(&mut self.page, tag);
        for field in fields {
            write_number(&mut self.page, field.end - field.start);
            append(&mut self.page, source, field.clone());
        }
        grows
    }

    #[cold]
    fn turn_page(&mut self, least: usize) {
        let capacity = self.memory.clamp(FIRST_PAGE, PAGE).max(least);
        let mut page = std::mem::replace(&mut self.page, Vec::with_capacity(capacity));
        self.memory = self.memory + self.page.capacity() - page.capacity();
        if page.capacity() - page.len() > PAGE / 8 {
            page.shrink_to_fit();
        }
        self.memory += page.capacity();
        if !page.is_empty() {
            self.full.push_back(page);
        }
    }

    pub fn pages(&self) -> impl Iterator<Item = &[u8]> {
        self.full.iter().chain([&self.page]).map(Vec::as_slice)
    }

    pub fn is_empty(&self) -> bool {
        self.page.is_empty() && self.full.is_empty()
    }

    /// Takes the oldest page out.
    pub fn pop_page(&mut self) -> Option<Vec<u8>> {
        let page = self
            .full
            .pop_front()
            .unwrap_or_else(|| std::mem::take(&mut self.page));
        self.memory -= page.capacity();
        (!page.is_empty()).then_some(page)
    }
}

#[inline(always)]
fn write_number(page: &mut Vec<u8>, number: usize) {
    if number < usize::from(LONG) {
        page.push(number as u8);
    } else {
        page.push(LONG);
        page.extend_from_slice(&(number as u64).to_le_bytes());
    }
}

/// What a record stands for.
pub(super) enum Record {
    /// An event, which is its one field.
    Event,
    /// An event that matched this skeleton. It has a field for each hole.
    Holes { skeleton: usize },
}

/// Reads the records of one page.
pub(super) struct Records<'a> {
    pub page: &'a [u8],
    pub at: usize,
}

impl Records<'_> {
    /// The next record. Its fields must be read before the next call.
    #[inline(always)]
    pub fn next(&mut self) -> Option<Record> {
        if self.at == self.page.len() {
            return None;
        }
        Some(match self.number() {
            0 => Record::Event,
            tag => Record::Holes { skeleton: tag - 1 },
        })
    }

    #[inline(always)]
    pub fn field(&mut self) -> Range<usize> {
        let length = self.number();
        self.at += length;
        self.at - length..self.at
    }

    #[inline(always)]
    fn number(&mut self) -> usize {
        let first = self.page[self.at];
        self.at += 1;
        if first != LONG {
            return first.into();
        }
        self.at += 8;
        u64::from_le_bytes(
            *self.page[..self.at]
                .last_chunk()
                .expect("eight bytes were written"),
        ) as usize
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn records_come_out_as_they_went_in_and_take_their_memory_along() {
        let events: Vec<_> = [0, 1, 254, 255, 256, 3000, 20_000, 5]
            .map(|length| vec![b'x'; length])
            .into();
        let mut hold = Hold::default();
        for event in &events {
            hold.push_event(event);
        }
        let mut replayed = Vec::new();
        while let Some(page) = hold.pop_page() {
            let mut records = Records { page: &page, at: 0 };
            while let Some(Record::Event) = records.next() {
                replayed.push(page[records.field()].to_vec());
            }
        }
        assert_eq!((replayed, hold.memory), (events, 0));
    }
}
