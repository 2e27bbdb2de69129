//! Which tool call a fragment belongs to.

use std::collections::BTreeMap;

use crate::json::Node;
use crate::wire::{Item, Place};

/// Numbers calls in order of appearance. Hearing the same facts again gives the same numbers.
#[derive(Default)]
pub(super) struct CallIndex {
    ids: Vec<Vec<u8>>,
    latest: BTreeMap<Place, usize>,
}

impl CallIndex {
    pub fn find(&self, place: Place) -> Option<usize> {
        match place.item {
            Item::NthCall(nth) if nth < self.ids.len() => Some(nth),
            _ => self.latest.get(&place).copied(),
        }
    }

    /// The call that a mention is of, and whether it is new. Some servers give every call the same index, or none.
    pub fn mention(&mut self, place: Place, id: Option<Node<'_>>, name: Node<'_>) -> (usize, bool) {
        let id = id.map(Node::text).unwrap_or_default();
        let is_another = |call: &usize| match &self.ids[*call] {
            _ if name.text().is_empty() => false,
            known if id.is_empty() || known.is_empty() => place.item == Item::Unnumbered,
            known => **known != *id,
        };
        if let Some(call) = self.find(place).filter(|call| !is_another(call)) {
            return (call, false);
        }
        self.ids.push(id.into_owned());
        self.latest.insert(place, self.ids.len() - 1);
        (self.ids.len() - 1, true)
    }
}
