//! A compiled schema: a node for each subschema, which refers to others by number.

pub(super) mod canonical;
pub(super) mod key_order;
pub(super) mod kind;
pub(super) mod names;
pub(super) mod node;
pub(super) mod number;
pub(super) mod pattern;

pub(super) mod work;

use std::collections::{HashMap, HashSet};
use std::ops::Index;

use kind::Kind;
use names::Names;
use node::{Id, Node};
use work::Work;

use super::types::Types;

/// Reads JSON into a Rust type, to see whether it can be.
pub(super) type Reader = fn(&[u8]) -> serde_json::Result<()>;

pub(super) struct Table {
    pub nodes: Vec<Node>,
    pub root: Id,
    /// The keys that the schema names for the root.
    pub root_keys: Names,
    /// The schema's own names, folded: each is a known wrapper.
    pub titles: Vec<Vec<u8>>,
    /// The root's `properties` in canonical form, by which an echo of the schema is known.
    pub properties: Option<Vec<u8>>,
    pub reader: Option<Reader>,
    /// The schema as JSON text.
    pub source: Box<str>,
    /// The heap that it keeps, with all that its patterns' caches may grow to.
    pub memory: usize,
}

impl Index<Id> for Table {
    type Output = Node;

    fn index(&self, id: Id) -> &Node {
        &self.nodes[id as usize]
    }
}

impl Table {
    pub fn source(&self) -> &str {
        &self.source
    }

    /// The node that decides for `id` on a value of this kind.
    pub fn deciding(&self, id: Id, kind: Kind) -> Id {
        self[id].deciding[kind as usize]
    }

    /// `id`, and every node that describes the same value through `$ref`, `allOf`, `anyOf` or `oneOf`.
    pub fn descriptions(&self, id: Id) -> Vec<&Node> {
        let (mut found, mut seen) = (vec![&self[id]], HashSet::new());
        let mut next = 0;
        while let Some(node) = found.get(next) {
            let parts = node.logic.iter().flat_map(|logic| logic.descriptions());
            found.extend(
                parts
                    .filter(|&part| seen.insert(part))
                    .map(|part| &self[part]),
            );
            next += 1;
        }
        found
    }

    /// The types that the root object's member `key` may have.
    pub fn member_types(&self, key: &[u8]) -> Types {
        let mut nodes = self.descriptions(self.root);
        nodes.sort_by_key(|node| node.rank);
        let mut work = Work::for_text(key.len());
        let mut by_rank = HashMap::new();
        for node in &nodes {
            let mut types = Types::ALL;
            if !node.types.contains(Types::OBJECT) {
                types = Types::NONE;
            }
            if let Some(rules) = &node.object {
                for id in rules.nodes_for(key, rules.names.find(key), &mut work) {
                    types = types & self[id].types;
                }
            }
            if let Some(logic) = &node.logic {
                types = types & logic.combine(|part| by_rank[&self[part].rank]);
            }
            by_rank.insert(node.rank, types);
        }
        by_rank[&self[self.root].rank]
    }
}
