//! Cuts the start of a healed value, which is valid JSON, into its finished parts.

use std::ops::Range;

use crate::item::Item;
use crate::json::{Unescaper, find_in_string, is_space, to_string};

#[derive(Default)]
pub(super) struct Items {
    at: usize,
    /// How many containers are open.
    depth: usize,
    in_string: bool,
    root: Container,
    /// The member of the root that is open, if it is an array.
    list: Option<Container>,
}

/// A container whose children are items.
#[derive(Default)]
struct Container {
    is_object: bool,
    /// How many of its children have ended.
    count: usize,
    /// The key of the member that is being read, with its quotes.
    key: Option<Range<usize>>,
    /// Where the key or the value that is being read starts.
    token: Option<usize>,
}

impl Items {
    /// The items that have ended in what `json` has gained.
    pub fn take(&mut self, json: &[u8]) -> Vec<Item> {
        let mut items = Vec::new();
        while self.at < json.len() {
            let ended = if self.in_string {
                self.string(json)
            } else {
                self.token(json, &mut items)
            };
            if ended {
                items.extend(self.end_token(json, self.at));
            }
        }
        items
    }

    /// Reads on in a string. Returns whether it has ended.
    fn string(&mut self, json: &[u8]) -> bool {
        self.at = find_in_string(json, self.at, b'"');
        match json.get(self.at) {
            Some(b'"') => (self.at, self.in_string) = (self.at + 1, false),
            Some(_) => self.at += 2,
            None => {}
        }
        !self.in_string
    }

    /// Reads one byte outside strings. Returns whether it closes a container.
    fn token(&mut self, json: &[u8], items: &mut Vec<Item>) -> bool {
        let (at, byte) = (self.at, json[self.at]);
        self.at += 1;
        if is_space(byte) || matches!(byte, b',' | b':' | b'}' | b']') {
            // A number or a literal ends only here.
            items.extend(self.end_token(json, at));
            if !matches!(byte, b'}' | b']') {
                return false;
            }
            self.depth -= 1;
            self.list.take_if(|_| self.depth == 1);
            return true;
        }
        if let Some(container) = self.innermost() {
            container.token.get_or_insert(at);
        }
        match (byte, self.depth) {
            (b'"', _) => self.in_string = true,
            (b'{', 0) => self.root.is_object = true,
            (b'[', 1) if self.root.is_object => self.list = Some(Container::default()),
            _ => {}
        }
        self.depth += usize::from(matches!(byte, b'{' | b'['));
        false
    }

    /// The innermost open container, if its children are items.
    fn innermost(&mut self) -> Option<&mut Container> {
        match self.depth {
            1 => Some(&mut self.root),
            2 => self.list.as_mut(),
            _ => None,
        }
    }

    /// Ends the key or the value that is being read in the innermost container, if one is.
    fn end_token(&mut self, json: &[u8], end: usize) -> Option<Item> {
        let container = self.innermost()?;
        let span = container.token.take()?..end;
        if container.is_object && container.key.is_none() {
            container.key = Some(span);
            return None;
        }
        let mut path = self.root.step(json);
        path.extend(self.list.as_ref().map(|list| list.step(json)));
        let container = self.innermost()?;
        (container.count, container.key) = (container.count + 1, None);
        Some(Item::new(path, to_string(&json[span])))
    }
}

impl Container {
    /// The step of a JSON Pointer to the child that is being read.
    fn step(&self, json: &[u8]) -> String {
        let Some(key) = &self.key else {
            return format!("/{}", self.count);
        };
        let mut name = Vec::new();
        Unescaper::default().decode(json, key.start + 1..key.end - 1, &mut name);
        format!(
            "/{}",
            to_string(&name).replace('~', "~0").replace('/', "~1")
        )
    }
}
