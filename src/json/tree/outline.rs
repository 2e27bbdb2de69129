//! Parsing only the parts of a large document that will be looked at.

use super::{Kind, Node, Tree, TreeError};
use crate::json::skip::container_end;
use crate::json::token::{scalar_end, skip_space};

/// An outline goes no deeper than this, which bounds the recursion.
const MAX_DEPTH: usize = 12;

/// Which members are parsed, at any depth. Any other container is one node without children: only its end is found,
/// and nothing in it is checked.
#[derive(Clone, Copy)]
pub(crate) struct Outline {
    /// The keys of the objects whose members are wanted, and of arrays of such objects.
    pub members_of: &'static [&'static str],
    /// The keys of the arrays of which only the elements' places are wanted.
    pub elements_of: &'static [&'static str],
}

/// How much of a container is parsed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Detail {
    Members,
    Elements,
    Nothing,
}

impl Tree {
    /// Like [`parse`](Self::parse), for the root and what `outline` names.
    pub fn parse_outline<'a>(
        &'a mut self,
        text: &'a [u8],
        outline: Outline,
        max_memory: usize,
    ) -> Result<Node<'a>, TreeError> {
        let max_entries = self.reset(text, max_memory)?;
        let mut parser = Parser {
            tree: self,
            text,
            outline,
            max_entries,
        };
        let end = parser.value(skip_space(text, 0), Detail::Members, 0);
        let is_whole = end.is_some_and(|end| skip_space(text, end) == text.len());
        self.outcome(text, is_whole, max_entries)
    }
}

struct Parser<'a> {
    tree: &'a mut Tree,
    text: &'a [u8],
    outline: Outline,
    max_entries: usize,
}

impl Parser<'_> {
    /// Adds the value at `at`, and returns its end.
    fn value(&mut self, at: usize, detail: Detail, depth: usize) -> Option<usize> {
        if self.tree.entries.len() > self.max_entries {
            return None;
        }
        let kind = match self.text.get(at)? {
            b'"' => return self.tree.push_string(self.text, at),
            b'{' => Kind::Object,
            b'[' => Kind::Array,
            b'n' => Kind::Null,
            b't' => Kind::True,
            b'f' => Kind::False,
            _ => Kind::Number,
        };
        if !matches!(kind, Kind::Object | Kind::Array) {
            return Some(self.tree.push(kind, at..scalar_end(self.text, at)?, false));
        }
        if detail == Detail::Nothing || depth == MAX_DEPTH {
            return Some(
                self.tree
                    .push(kind, at..container_end(self.text, at)?, false),
            );
        }
        let index = self.tree.entries.len();
        self.tree.push(kind, at..at, false);
        let end = self.children(at, detail, depth + 1)?;
        self.tree.entries[index].end = end as u32;
        self.tree.entries[index].next = self.tree.entries.len() as u32;
        Some(end)
    }

    /// Adds the children of the container that opens at `start`, and returns its end.
    fn children(&mut self, start: usize, detail: Detail, depth: usize) -> Option<usize> {
        let text = self.text;
        let closer = if text[start] == b'{' { b'}' } else { b']' };
        let mut at = skip_space(text, start + 1);
        if *text.get(at)? == closer {
            return Some(at + 1);
        }
        loop {
            at = match (closer, detail) {
                (b'}', _) => self.member(at, depth)?,
                (_, Detail::Elements) => self.value(at, Detail::Nothing, depth)?,
                _ => self.value(at, detail, depth)?,
            };
            at = skip_space(text, at);
            match *text.get(at)? {
                b',' => at = skip_space(text, at + 1),
                byte if byte == closer => return Some(at + 1),
                _ => return None,
            }
        }
    }

    fn member(&mut self, at: usize, depth: usize) -> Option<usize> {
        if *self.text.get(at)? != b'"' {
            return None;
        }
        let key_end = self.tree.push_key(self.text, at)?;
        let colon = skip_space(self.text, key_end);
        if *self.text.get(colon)? != b':' {
            return None;
        }
        let at = skip_space(self.text, colon + 1);
        let detail = if matches!(self.text.get(at)?, b'{' | b'[') {
            self.detail_for_last_key()
        } else {
            Detail::Nothing
        };
        self.value(at, detail, depth)
    }

    fn detail_for_last_key(&self) -> Detail {
        let key = self
            .tree
            .root(self.text)
            .at(self.tree.entries.len() - 1)
            .text();
        let is_among = |keys: &[&str]| keys.iter().any(|known| known.as_bytes() == &*key);
        if is_among(self.outline.members_of) {
            Detail::Members
        } else if is_among(self.outline.elements_of) {
            Detail::Elements
        } else {
            Detail::Nothing
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const OUTLINE: Outline = Outline {
        members_of: &["tools"],
        elements_of: &["messages"],
    };

    #[test]
    fn only_what_is_named_has_children() {
        let text = br#"{"messages": [{"a": "]\"}"}, {"b": []}], "tools": [{"name": "f", "schema": {"c": 1}}], "x": [1]}"#;
        let mut tree = Tree::default();
        let [messages, tools, other] = tree
            .parse_outline(text, OUTLINE, usize::MAX)
            .unwrap()
            .pick(["messages", "tools", "x"]);
        let last = messages.elements().last().unwrap();
        assert_eq!(
            (last.raw(), last.members().count()),
            (&br#"{"b": []}"#[..], 0)
        );
        let tool = tools.elements().next().unwrap();
        assert!(tool.get("name").is("f"));
        assert_eq!(tool.get("schema").raw(), br#"{"c": 1}"#);
        assert_eq!((other.raw(), other.elements().count()), (&b"[1]"[..], 0));
    }

    #[test]
    fn a_text_that_breaks_off_is_invalid() {
        let text = br#"{"tools": [{"a": {"b": "c"}}], "d": [true]}"#;
        for end in 0..text.len() {
            let outcome = Tree::default()
                .parse_outline(&text[..end], OUTLINE, usize::MAX)
                .map(drop);
            assert_eq!(outcome, Err(TreeError::Invalid));
        }
    }
}
