//! A parsed document that knows where each value is, so that it can be edited as bytes.

mod outline;

use std::borrow::Cow;

use std::ops::Range;

pub(crate) use outline::Outline;

use super::token::{Unescaper, number_end, skip_space, string_end};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// What looking up an absent member gives, so that lookups can be chained.
    Missing,
    Null,
    False,
    True,
    Number,
    String,
    Array,
    Object,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TreeError {
    Invalid,
    TooLarge,
}

/// The values and keys of one document, in order. Its memory is reused for the next.
#[derive(Debug, Default)]
pub(crate) struct Tree {
    entries: Vec<Entry>,
}

#[derive(Debug)]
struct Entry {
    start: u32,
    end: u32,
    /// The index after this value's last descendant. While a container is open, its parent's index.
    next: u32,
    kind: Kind,
    escaped: bool,
    is_key: bool,
}

impl Tree {
    pub fn memory(&self) -> usize {
        self.entries.capacity() * size_of::<Entry>()
    }

    /// Parses `text`, which must be UTF-8, using about `max_memory` bytes at most.
    pub fn parse<'a>(
        &'a mut self,
        text: &'a [u8],
        max_memory: usize,
    ) -> Result<Node<'a>, TreeError> {
        let max_entries = self.reset(text, max_memory)?;
        let is_whole = self.fill(text, max_entries).is_some();
        self.outcome(text, is_whole, max_entries)
    }

    /// Makes ready for `text`, and returns how many entries it may have.
    fn reset(&mut self, text: &[u8], max_memory: usize) -> Result<usize, TreeError> {
        if u32::try_from(text.len()).is_err() {
            return Err(TreeError::TooLarge);
        }
        self.entries.clear();
        self.entries.reserve(64);
        self.push(Kind::Missing, 0..0, false);
        Ok(max_memory / size_of::<Entry>())
    }

    fn outcome<'a>(
        &'a self,
        text: &'a [u8],
        is_whole: bool,
        max_entries: usize,
    ) -> Result<Node<'a>, TreeError> {
        if is_whole {
            Ok(self.root(text))
        } else if self.entries.len() > max_entries {
            Err(TreeError::TooLarge)
        } else {
            Err(TreeError::Invalid)
        }
    }

    /// Whether both texts are JSON, and [one value](Node::same_value).
    pub fn are_same_value(a: &[u8], b: &[u8]) -> bool {
        let (mut first, mut second) = (Self::default(), Self::default());
        match (first.parse(a, usize::MAX), second.parse(b, usize::MAX)) {
            (Ok(a), Ok(b)) => a.same_value(b),
            _ => false,
        }
    }

    /// The root of `text`, which must be what was parsed last.
    pub fn root<'a>(&'a self, text: &'a [u8]) -> Node<'a> {
        Node {
            text,
            entries: &self.entries,
            index: 1,
        }
    }

    #[inline(always)]
    fn push(&mut self, kind: Kind, span: Range<usize>, escaped: bool) -> usize {
        let (start, end, next) = (
            span.start as u32,
            span.end as u32,
            self.entries.len() as u32 + 1,
        );
        self.entries.push(Entry {
            start,
            end,
            next,
            kind,
            escaped,
            is_key: false,
        });
        span.end
    }

    #[inline(always)]
    fn push_string(&mut self, text: &[u8], at: usize) -> Option<usize> {
        let (quote, escaped) = string_end(text, at + 1)?;
        Some(self.push(Kind::String, at..quote + 1, escaped))
    }

    #[inline(always)]
    fn push_key(&mut self, text: &[u8], at: usize) -> Option<usize> {
        let end = self.push_string(text, at)?;
        self.entries.last_mut()?.is_key = true;
        Some(end)
    }

    fn fill(&mut self, text: &[u8], max_entries: usize) -> Option<()> {
        /// The next byte that is not white space; looking first saves a branch in minified text.
        #[inline(always)]
        fn peek(text: &[u8], at: &mut usize) -> Option<u8> {
            let byte = *text.get(*at)?;
            if byte > b' ' {
                return Some(byte);
            }
            *at = space_end(text, *at);
            text.get(*at).copied()
        }

        #[cold]
        fn space_end(text: &[u8], at: usize) -> usize {
            skip_space(text, at)
        }

        let (mut at, mut parent, mut in_object) = (0, 0, false);
        while self.entries.len() <= max_entries {
            if in_object {
                if peek(text, &mut at)? != b'"' {
                    return None;
                }
                at = self.push_key(text, at)?;
                if peek(text, &mut at)? != b':' {
                    return None;
                }
                at += 1;
            }
            at = match peek(text, &mut at)? {
                b'"' => self.push_string(text, at)?,
                opener @ (b'{' | b'[') => {
                    let index = self.entries.len();
                    in_object = opener == b'{';
                    at = self.push(
                        if in_object { Kind::Object } else { Kind::Array },
                        at..at + 1,
                        false,
                    );
                    self.entries[index].next = std::mem::replace(&mut parent, index) as u32;
                    if peek(text, &mut at)? != opener + 2 {
                        continue;
                    }
                    at
                }
                b'n' if text[at..].starts_with(b"null") => self.push(Kind::Null, at..at + 4, false),
                b't' if text[at..].starts_with(b"true") => self.push(Kind::True, at..at + 4, false),
                b'f' if text[at..].starts_with(b"false") => {
                    self.push(Kind::False, at..at + 5, false)
                }
                _ => self.push(Kind::Number, at..number_end(text, at)?, false),
            };
            loop {
                if parent == 0 {
                    return (skip_space(text, at) == text.len()).then_some(());
                }
                let byte = peek(text, &mut at)?;
                at += 1;
                if byte == b',' {
                    break;
                }
                if byte != if in_object { b'}' } else { b']' } {
                    return None;
                }
                let next = self.entries.len() as u32;
                let closed = &mut self.entries[parent];
                closed.end = at as u32;
                parent = std::mem::replace(&mut closed.next, next) as usize;
                in_object = self.entries[parent].kind == Kind::Object;
            }
        }
        None
    }
}

/// One value of a [`Tree`].
#[derive(Clone, Copy)]
pub(crate) struct Node<'a> {
    text: &'a [u8],
    entries: &'a [Entry],
    index: usize,
}

impl<'a> Node<'a> {
    #[inline]
    fn entry(self) -> &'a Entry {
        &self.entries[self.index]
    }

    /// Its position among all the values and keys of the document.
    #[inline]
    pub fn index(self) -> usize {
        self.index
    }

    /// The value with that [`index`](Self::index) in the same document.
    #[inline]
    pub fn at(self, index: usize) -> Self {
        Self { index, ..self }
    }

    #[inline]
    pub fn kind(self) -> Kind {
        self.entry().kind
    }

    /// Whether it is there and not null.
    #[inline]
    pub fn exists(self) -> bool {
        !matches!(self.kind(), Kind::Missing | Kind::Null)
    }

    #[inline]
    pub fn is_string(self) -> bool {
        self.kind() == Kind::String
    }

    #[inline]
    pub fn span(self) -> Range<usize> {
        self.entry().start as usize..self.entry().end as usize
    }

    /// The span without a string's quotes.
    #[inline]
    pub fn contents(self) -> Range<usize> {
        let quotes = usize::from(self.is_string());
        self.span().start + quotes..self.span().end - quotes
    }

    /// The whole document.
    pub fn source(self) -> &'a [u8] {
        self.text
    }

    #[inline]
    pub fn raw(self) -> &'a [u8] {
        &self.text[self.span()]
    }

    /// The text of a string; empty for anything else.
    #[inline(always)]
    pub fn text(self) -> Cow<'a, [u8]> {
        match self.entry() {
            Entry {
                kind: Kind::String,
                escaped: false,
                ..
            } => Cow::Borrowed(&self.text[self.contents()]),
            Entry {
                kind: Kind::String, ..
            } => Cow::Owned(self.unescaped()),
            _ => Cow::Borrowed(&[]),
        }
    }

    #[cold]
    fn unescaped(self) -> Vec<u8> {
        let mut text = Vec::new();
        Unescaper::default().decode(self.text, self.contents(), &mut text);
        text
    }

    /// Whether it is a string with something in it.
    #[inline]
    pub fn has_text(self) -> bool {
        self.is_string() && self.span().len() > 2
    }

    /// Whether it is a string with exactly this text.
    #[inline]
    pub fn is(self, text: &str) -> bool {
        *self.text() == *text.as_bytes()
    }

    #[inline]
    pub fn as_u64(self) -> Option<u64> {
        let digit = |number: u64, &byte: &u8| {
            number
                .checked_mul(10)?
                .checked_add(char::from(byte).to_digit(10)?.into())
        };
        if self.kind() != Kind::Number {
            return None;
        }
        self.raw().iter().try_fold(0, digit)
    }

    /// The elements of an array; none for anything else.
    #[inline]
    pub fn elements(self) -> impl Iterator<Item = Node<'a>> {
        self.children(Kind::Array, 0)
            .map(move |index| self.at(index))
    }

    /// The keys and values of an object; none for anything else.
    #[inline]
    pub fn members(self) -> impl Iterator<Item = (Node<'a>, Node<'a>)> {
        self.children(Kind::Object, 1)
            .map(move |index| (self.at(index), self.at(index + 1)))
    }

    #[inline]
    fn children(self, kind: Kind, keys: usize) -> impl Iterator<Item = usize> {
        let end = if self.kind() == kind {
            self.entry().next as usize
        } else {
            0
        };
        let mut next = self.index + 1;
        std::iter::from_fn(move || {
            let index = next;
            if index >= end {
                return None;
            }
            next = self.entries[index + keys].next as usize;
            Some(index)
        })
    }

    /// Several members in one pass. Of duplicate keys the last counts, as it does in the SDKs.
    #[inline(always)]
    pub fn pick<const N: usize>(self, keys: [&str; N]) -> [Node<'a>; N] {
        let mut found = [0; N];
        for (key, value) in self.members() {
            let Entry {
                start,
                end,
                escaped,
                ..
            } = *key.entry();
            let nth = if escaped {
                key.position_among(&keys)
            } else {
                let key = &self.text[start as usize + 1..end as usize - 1];
                keys.iter().position(|wanted| key == wanted.as_bytes())
            };
            if let Some(nth) = nth {
                found[nth] = value.index;
            }
        }
        found.map(|index| self.at(index))
    }

    #[cold]
    fn position_among(self, texts: &[&str]) -> Option<usize> {
        texts.iter().position(|text| self.is(text))
    }

    #[inline]
    pub fn get(self, key: &str) -> Node<'a> {
        self.pick([key])[0]
    }

    /// Every string and number in it that is not a key, in order.
    pub fn leaves(self) -> impl Iterator<Item = Node<'a>> {
        let entries = &self.entries[self.index..self.entry().next as usize];
        (self.index..)
            .zip(entries)
            .filter(|(_, entry)| matches!(entry.kind, Kind::String | Kind::Number) && !entry.is_key)
            .map(move |(index, _)| self.at(index))
    }

    /// Whether both are one value, apart from layout, escapes and the order of keys. Numbers must be spelled alike.
    pub fn same_value(self, other: Node<'_>) -> bool {
        fn sorted(object: Node<'_>) -> Vec<(Cow<'_, [u8]>, Node<'_>)> {
            let mut members: Vec<_> = object
                .members()
                .map(|(key, value)| (key.text(), value))
                .collect();
            members.sort_by(|a, b| a.0.cmp(&b.0));
            members
        }
        let mut pairs = vec![(self, other)];
        while let Some((a, b)) = pairs.pop() {
            let same = match (a.kind(), b.kind()) {
                (Kind::Array, Kind::Array) => {
                    pairs.extend(a.elements().zip(b.elements()));
                    a.elements().count() == b.elements().count()
                }
                (Kind::Object, Kind::Object) => {
                    let (a, b) = (sorted(a), sorted(b));
                    pairs.extend(a.iter().zip(&b).map(|(a, b)| (a.1, b.1)));
                    a.iter()
                        .map(|member| &member.0)
                        .eq(b.iter().map(|member| &member.0))
                }
                (Kind::String, Kind::String) => a.text() == b.text(),
                _ => a.raw() == b.raw(),
            };
            if !same {
                return false;
            }
        }
        true
    }
}
