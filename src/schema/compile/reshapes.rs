//! Nodes for the wrong shapes that have one right reading. The walk tries them beside the node that they are for.

use std::collections::BTreeSet;

use super::builder::Builder;
use crate::json::quoted;
use crate::schema::error::SchemaError;
use crate::schema::table::Table;
use crate::schema::table::kind::Kind;
use crate::schema::table::names::Names;
use crate::schema::table::node::{
    ArrayRules, Bounds, Evidence, Id, NEVER, Node, ObjectRules, Reshape,
};
use crate::schema::types::Types;

/// Elements get none: two objects where lists of objects are wanted could be one list or two.
pub(super) fn add(builder: &mut Builder, root: Id) -> Result<(), SchemaError> {
    let objects = builder
        .table
        .nodes
        .iter()
        .filter_map(|it| it.object.as_ref());
    let members = objects.flat_map(|rules| rules.members.iter().chain([&rules.additional]));
    for member in BTreeSet::from_iter(members.flatten().copied()) {
        let reshapes = [list_of_one(builder, member)?, lone_object(builder, member)?];
        builder.node_mut(member).reshapes = reshapes.into_iter().flatten().collect();
    }
    let reshapes = [
        list_of_one(builder, root)?,
        bare_list(builder, root)?,
        wrapper(builder, root)?,
    ];
    let root = builder.table.root;
    builder.node_mut(root).reshapes = reshapes.into_iter().flatten().collect();
    Ok(())
}

/// `id` for these types, where an object must have a key that the schema names.
fn on_evidence(builder: &mut Builder, id: Id, types: Types) -> Result<Id, SchemaError> {
    builder.add(Node {
        evidence: Some(Evidence::SomeKey),
        ..Node::narrowing(id, types, "")
    })
}

/// Whether `id` allows `kind` and not `other`.
fn allows_only(table: &Table, id: Id, kind: Kind, other: Kind) -> bool {
    table[id].allows(kind) && !table[id].allows(other)
}

/// The one node for all the elements of `id`.
fn items(table: &Table, id: Id) -> Option<Id> {
    let rules = table[table.deciding(id, Kind::Array)].array.as_ref()?;
    rules.items.filter(|_| rules.prefix.is_empty())
}

/// `[{…}]` for an object.
fn list_of_one(builder: &mut Builder, id: Id) -> Result<Option<Id>, SchemaError> {
    if !allows_only(&builder.table, id, Kind::Object, Kind::Array) {
        return Ok(None);
    }
    let rules = ArrayRules {
        items: Some(on_evidence(builder, id, Types::OBJECT)?),
        count: Bounds::ONE,
        ..ArrayRules::default()
    };
    let node = Node {
        array: Some(rules.into()),
        reshape: Some(Reshape::Unlist),
        ..Node::new(Types::ARRAY, "")
    };
    builder.add(node).map(Some)
}

/// `{…}` for a list of such objects. With a key of its own it may be a page of the list, or its schema.
fn lone_object(builder: &mut Builder, id: Id) -> Result<Option<Id>, SchemaError> {
    let table = &builder.table;
    let Some(items) = items(table, id).filter(|&items| table[items].allows(Kind::Object)) else {
        return Ok(None);
    };
    if !allows_only(table, id, Kind::Array, Kind::Object) {
        return Ok(None);
    }
    let node = Node {
        evidence: Some(Evidence::EveryKey),
        reshape: Some(Reshape::Enlist),
        ..Node::narrowing(items, Types::OBJECT, "")
    };
    builder.add(node).map(Some)
}

/// `[…]` for an object whose only member is that list.
fn bare_list(builder: &mut Builder, root: Id) -> Result<Option<Id>, SchemaError> {
    let table = &builder.table;
    let Some(rules) = &table[table.deciding(root, Kind::Object)].object else {
        return Ok(None);
    };
    let [Some(member)] = rules.members[..] else {
        return Ok(None);
    };
    if table.root_keys.len() != 1
        || !allows_only(table, root, Kind::Object, Kind::Array)
        || !allows_only(table, member, Kind::Array, Kind::Object)
    {
        return Ok(None);
    }
    let mut node = Node {
        reshape: Some(Reshape::Enclose(quoted(rules.names.get(0)))),
        ..Node::narrowing(member, Types::ARRAY, "")
    };
    if let Some(items) = items(table, member)
        && let Some(element) = &table[table.deciding(items, Kind::Object)].object
        && !element.names.is_empty()
    {
        node.array = Some(Box::new(ArrayRules {
            items: Some(on_evidence(builder, items, Types::ALL)?),
            ..ArrayRules::default()
        }));
    }
    builder.add(node).map(Some)
}

/// `{"result": …}` for the value in it. The walk judges the name.
fn wrapper(builder: &mut Builder, root: Id) -> Result<Option<Id>, SchemaError> {
    let containers = Types::OBJECT | Types::ARRAY;
    if !builder.table[root].types.intersects(containers) {
        return Ok(None);
    }
    // A key that the schema names, for the root or for its elements, has a meaning and is no wrapper.
    let table = &builder.table;
    let elements = items(table, root).map_or(Vec::new(), |items| table.descriptions(items));
    let elements = elements.iter().filter_map(|node| node.object.as_ref());
    let names = elements.flat_map(|rules| rules.names.iter());
    let names = Names::new(table.root_keys.iter().chain(names));
    let mut members = vec![Some(NEVER); names.len()];
    // But the root's only member may have been written twice, one inside the other. Under the name of a keyword, that
    // is rather the member's schema.
    if table.root_keys.len() == 1 && !matches!(names.get(0), b"type" | b"title" | b"description") {
        members[0] = Some(builder.add(Node {
            evidence: Some(Evidence::EveryKey),
            ..Node::narrowing(root, Types::OBJECT, "")
        })?);
    }
    let rules = ObjectRules {
        names,
        members,
        additional: Some(on_evidence(builder, root, containers)?),
        count: Bounds::ONE,
        ..ObjectRules::default()
    };
    let node = Node {
        object: Some(rules.into()),
        reshape: Some(Reshape::Unwrap),
        ..Node::new(Types::OBJECT, "")
    };
    builder.add(node).map(Some)
}
