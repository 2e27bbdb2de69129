//! Values that are no attempt at an answer: the schema itself, or something that has nothing to do with it.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::repair::wrappers::is_wrapper;
use crate::json::{Node, Tree};
use crate::schema::table::kind::Kind;
use crate::schema::table::node::NEVER;
use crate::schema::table::{Table, canonical};

/// Whether `json` repeats the schema, perhaps with values filled in. That can fit by accident, where members are
/// optional or are called `title` or `type`.
pub(super) fn is_echo(table: &Table, json: &[u8]) -> bool {
    static PROPERTIES: LazyLock<Finder> = LazyLock::new(|| Finder::new("\"properties\""));
    let keys = &table.root_keys;
    if keys.is_empty() || keys.find(b"properties").is_some() || PROPERTIES.find(json).is_none() {
        return false;
    }
    Tree::default().parse(json, usize::MAX).is_ok_and(|value| {
        let properties = value.get("properties");
        let is_schema = *value.get("type").text() == *b"object" && has_root_key(table, properties);
        is_schema || table.properties == Some(canonical::of_value(properties))
    })
}

/// Whether an echo could fit as it is.
pub(super) fn admits_echo(table: &Table) -> bool {
    let rules = &table[table.deciding(table.root, Kind::Object)].object;
    rules.as_ref().is_none_or(|it| it.additional != Some(NEVER))
}

/// Whether `json` has another root type than the schema, or none of its keys.
pub(super) fn is_other(table: &Table, json: &[u8], tool: Option<&str>) -> bool {
    let mut tree = Tree::default();
    let Ok(value) = tree.parse(json, usize::MAX) else {
        return false;
    };
    // An answer in a wrong shape is an attempt, even if it has other faults too.
    let wrapped = value
        .members()
        .filter(|(key, _)| is_wrapper(&key.text(), table, tool));
    let mut inner = wrapped.map(|(_, value)| value).chain(value.elements());
    if inner.any(|inner| has_root_key(table, inner)) {
        return false;
    }
    let kind = Kind::of(value.raw()[0]);
    !table[table.root].allows(kind)
        || (kind == Kind::Object && !table.root_keys.is_empty() && !has_root_key(table, value))
}

fn has_root_key(table: &Table, value: Node<'_>) -> bool {
    let mut keys = value.members().map(|(key, _)| key.text());
    keys.any(|key| table.root_keys.find(&key).is_some())
}
