//! A table in the making, and the limits on its size.

use crate::schema::error::SchemaError;
use crate::schema::table::Table;
use crate::schema::table::names::Names;
use crate::schema::table::node::{ANY, Id, Node};
use crate::schema::types::Types;

const MAX_TABLE_BYTES: usize = 24 << 20;

pub(super) struct Builder {
    pub table: Table,
}

impl Builder {
    /// A table of the nodes `ANY` and `NEVER`.
    pub fn new() -> Self {
        let table = Table {
            nodes: vec![Node::new(Types::ALL, ""), Node::new(Types::NONE, "")],
            root: ANY,
            root_keys: Names::default(),
            titles: Vec::new(),
            properties: None,
            reader: None,
            source: Box::default(),
            memory: size_of::<Table>() + 2 * size_of::<Node>(),
        };
        Self { table }
    }

    /// Counts `bytes` more as the table's.
    pub fn count(&mut self, bytes: usize) -> Result<(), SchemaError> {
        self.table.memory += bytes;
        if self.table.memory > MAX_TABLE_BYTES {
            return Err(SchemaError::TooLarge("24 MiB once compiled"));
        }
        Ok(())
    }

    pub fn add(&mut self, node: Node) -> Result<Id, SchemaError> {
        self.count(size_of::<Node>() + node.memory())?;
        self.table.nodes.push(node);
        Ok(self.table.nodes.len() as Id - 1)
    }

    /// Puts `node` in the place of the one that stood in for it.
    pub fn replace(&mut self, id: Id, node: Node) -> Result<(), SchemaError> {
        self.table.memory -= self.table[id].memory();
        self.count(node.memory())?;
        *self.node_mut(id) = node;
        Ok(())
    }

    pub fn node_mut(&mut self, id: Id) -> &mut Node {
        &mut self.table.nodes[id as usize]
    }
}
