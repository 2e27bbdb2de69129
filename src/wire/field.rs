//! The values of an event as a dialect sees them, with a record of which ones it has read.
//!
//! The gate skips the parse of an event that differs from an earlier one only in values that were not read. So a
//! dialect can get at a value's contents only through the `read_` methods here, each of which records that.

use std::borrow::Cow;
use std::cell::Cell;

use crate::json::{Kind, Node};

/// The record has a bit for this many values and keys. Any later one counts as read.
const RECORDED: usize = 256;

/// An event or a body.
pub(crate) struct Document<'a> {
    root: Node<'a>,
    read: [Cell<u64>; RECORDED / 64],
}

impl<'a> Document<'a> {
    pub fn new(root: Node<'a>) -> Self {
        Self {
            root,
            read: Default::default(),
        }
    }

    pub fn root(&self) -> Field<'_> {
        Field {
            document: self,
            index: self.root.index(),
        }
    }

    pub fn was_read(&self, node: Node<'_>) -> bool {
        let bit = 1 << (node.index() % 64);
        self.read
            .get(node.index() / 64)
            .is_none_or(|word| word.get() & bit != 0)
    }
}

/// One value of a [`Document`]. Looking up a member that is not there gives a missing one, so lookups can be chained.
#[derive(Clone, Copy)]
pub(crate) struct Field<'a> {
    document: &'a Document<'a>,
    index: usize,
}

impl<'a> Field<'a> {
    /// The value, without a record. This is for its place and for the generated text, which decide nothing.
    #[inline]
    pub fn node(self) -> Node<'a> {
        self.document.root.at(self.index)
    }

    #[inline]
    fn beside(self, node: Node<'_>) -> Self {
        Self {
            index: node.index(),
            ..self
        }
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.node().kind()
    }

    /// Whether it is there and not null.
    #[inline]
    pub fn exists(self) -> bool {
        self.node().exists()
    }

    #[inline]
    pub fn is_string(self) -> bool {
        self.node().is_string()
    }

    #[inline]
    pub fn get(self, key: &str) -> Self {
        self.beside(self.node().get(key))
    }

    /// Several members in one pass. Inlining it lets the keys be compared as constants.
    #[inline(always)]
    pub fn pick<const N: usize>(self, keys: [&str; N]) -> [Self; N] {
        self.node().pick(keys).map(|node| self.beside(node))
    }

    #[inline]
    pub fn elements(self) -> impl Iterator<Item = Self> {
        self.node().elements().map(move |node| self.beside(node))
    }

    pub fn has_members(self) -> bool {
        self.node().members().next().is_some()
    }

    /// Records that its contents bear on what the event means.
    #[inline]
    pub fn mark_read(self) {
        if let Some(word) = self.document.read.get(self.index / 64) {
            word.set(word.get() | 1 << (self.index % 64));
        }
    }

    /// The text of a string; empty for anything else.
    #[inline]
    pub fn read_text(self) -> Cow<'a, [u8]> {
        self.mark_read();
        self.node().text()
    }

    #[inline]
    pub fn read_u64(self) -> Option<u64> {
        self.mark_read();
        self.node().as_u64()
    }

    /// Whether it is a string with exactly this text.
    #[inline]
    pub fn reads_as(self, text: &str) -> bool {
        *self.read_text() == *text.as_bytes()
    }

    /// Whether it is a string with something in it. An empty one is recorded as read, since text in its place would
    /// change the answer. One with text is not, so the caller must treat later empty text as adding nothing.
    #[inline]
    pub fn has_text(self) -> bool {
        let has_text = self.node().has_text();
        if !has_text {
            self.mark_read();
        }
        has_text
    }
}

impl<'a> From<Field<'a>> for Node<'a> {
    fn from(field: Field<'a>) -> Self {
        field.node()
    }
}
