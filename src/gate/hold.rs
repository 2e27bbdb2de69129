//! The compact hold. A fully parsed event is kept whole; of an event that matched a skeleton, only the holes.
//!
//! A record is a tag (0, or a skeleton's id plus 1) and then one field (the event) or one for each hole. A field is a
//! length and its bytes. Records are packed into small pages, so the hold never moves and never pins a caller's buffer.

use std::collections::VecDeque;
use std::ops::Range;

use crate::json::append;

const FIRST_PAGE: usize = 2 << 10;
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
        self.full.extend((!page.is_empty()).then_some(page));
    }

    pub fn pages(&self) -> impl Iterator<Item = &[u8]> {
        self.full.iter().chain([&self.page]).map(Vec::as_slice)
    }

    /// Takes the oldest page out.
    pub fn pop_page(&mut self) -> Option<Vec<u8>> {
        self.full
            .pop_front()
            .or_else(|| (!self.page.is_empty()).then(|| std::mem::take(&mut self.page)))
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

/// Reads the records of one page.
pub(super) struct Records<'a> {
    pub page: &'a [u8],
    pub at: usize,
}

impl Records<'_> {
    /// The next record's skeleton, if it has one. Its fields must be read before the next call.
    #[inline(always)]
    pub fn next(&mut self) -> Option<Option<usize>> {
        (self.at < self.page.len()).then(|| self.number().checked_sub(1))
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
