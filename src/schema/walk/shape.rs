//! What a value is as a whole: the schema itself, an answer that fits only by accident, or no attempt at one.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::check::unquoted;
use super::repair::wrappers::is_wrapper;
use crate::json::{Node, Tree, skip_space, string_end};
use crate::schema::table::kind::Kind;
use crate::schema::table::node::NEVER;
use crate::schema::table::{Table, canonical};

pub(super) const ECHO: &str = "the reply repeats the schema instead of fitting it";

/// The keys with which a schema starts.
const KEYWORDS: &[&str] = &[
    "$defs",
    "$id",
    "$schema",
    "additionalProperties",
    "definitions",
    "description",
    "properties",
    "required",
    "title",
    "type",
];
/// How far into a value the `"object"` of a schema is looked for.
const SCHEMA_HEAD: usize = 256;

/// What the keys of a root that is still open have shown.
#[derive(Clone, Copy, Default)]
pub(super) struct RootKeys {
    /// One is a key that the schema names.
    has_named: bool,
    /// One is a keyword that the schema does not name.
    has_keyword: bool,
    has_type: bool,
}

impl RootKeys {
    pub fn note(&mut self, key: &[u8], table: &Table) {
        let key = unquoted(key);
        let is_named = table.root_keys.find(&key).is_some();
        self.has_named |= is_named;
        self.has_keyword |= !is_named && KEYWORDS.iter().any(|it| it.as_bytes() == &*key);
        self.has_type |= *key == *b"type";
    }

    /// Whether [`is_other`] will be false of the value that starts with `json`.
    pub fn show_attempt(self, table: &Table, json: &[u8]) -> bool {
        json.first()
            .map(|&byte| Kind::of(byte))
            .is_some_and(|kind| {
                table[table.root].allows(kind)
                    && (kind != Kind::Object || table.root_keys.is_empty() || self.has_named)
            })
    }

    /// Whether the value that starts with `json` starts as a schema does.
    pub fn may_echo(self, json: &[u8]) -> bool {
        let head = &json[..json.len().min(SCHEMA_HEAD)];
        let names_object = self.has_type && memchr::memmem::find(head, b"\"object\"").is_some();
        self.has_named && (self.has_keyword || names_object)
    }
}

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

/// Why `json`, which fits, does so only by accident.
pub(super) fn accident(table: &Table, json: &[u8], tool: Option<&str>) -> Option<&'static str> {
    let rules = table[table.deciding(table.root, Kind::Object)]
        .object
        .as_ref();
    if rules.is_some_and(|rules| rules.additional == Some(NEVER)) {
        return None;
    }
    if is_echo(table, json) {
        return Some(ECHO);
    }
    let is_all_optional = rules.is_none_or(|rules| rules.required == 0);
    (is_all_optional && is_wrapped(table, json, tool))
        .then_some("the value is in a wrapper, where a reader would find none of its members")
}

/// Whether the only key of `json` is a wrapper that the schema does not name, around keys that it does.
fn is_wrapped(table: &Table, json: &[u8], tool: Option<&str>) -> bool {
    let quote = skip_space(json, 1);
    if table.root_keys.is_empty() || json[0] != b'{' || json.get(quote) != Some(&b'"') {
        return false;
    }
    let Some((end, _)) = string_end(json, quote + 1) else {
        return false;
    };
    let key = unquoted(&json[quote..=end]);
    if table.root_keys.find(&key).is_some() || !is_wrapper(&key, table, tool) {
        return false;
    }
    Tree::default().parse(json, usize::MAX).is_ok_and(|value| {
        let mut members = value.members();
        members
            .next()
            .is_some_and(|(_, inner)| has_root_key(table, inner))
            && members.next().is_none()
    })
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
