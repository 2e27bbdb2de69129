//! A schema, read as its writer meant it, into a table.

mod builder;
mod keywords;
pub(super) mod openapi;
mod outline;
mod reader;
mod references;
mod reshapes;

use serde_json::Value;

pub(super) use self::reader::Formats;
use self::reader::Reader;
use super::error::SchemaError;
use super::language::Language;
use super::table::names::{Names, folded};
use super::table::node::Node;
use super::table::{Table, canonical};
use super::types::Types;

pub(super) fn table(
    source: &Value,
    language: Language,
    formats: Formats,
) -> Result<Table, SchemaError> {
    let (schema, name) = out_of_envelope(source);
    let (mut builder, root) = Reader::new(schema, language, formats).read()?;
    // The root has reshapes of its own, which a member that refers back to it must not have.
    builder.table.root = builder.add(Node::narrowing(root, Types::ALL, ""))?;
    outline::draw(&mut builder.table, 0)?;

    let table = &mut builder.table;
    let described = table.descriptions(root);
    let objects = described.iter().filter_map(|node| node.object.as_ref());
    table.root_keys = Names::new(objects.flat_map(|rules| rules.names.iter()));
    let reference = schema["$ref"].as_str();
    let referred = reference.and_then(|reference| reference.rsplit('/').next());
    let titles = [name, schema["title"].as_str(), referred];
    table.titles = Vec::from_iter(titles.iter().flatten().map(|it| folded(it.as_bytes())));
    if schema["properties"].is_object() {
        table.properties = canonical::of_text(schema["properties"].to_string().as_bytes());
    }
    table.source = schema.to_string().into();
    let texts = table.titles.iter().chain(&table.properties);
    let bytes =
        table.source.len() + table.root_keys.memory() + texts.map(Vec::capacity).sum::<usize>();
    builder.count(bytes)?;

    let outlined = builder.table.nodes.len();
    reshapes::add(&mut builder, root)?;
    outline::draw(&mut builder.table, outlined)?;
    note_droppable_nulls(&mut builder.table);
    builder.table.nodes.shrink_to_fit();
    Ok(builder.table)
}

fn note_droppable_nulls(table: &mut Table) {
    for index in 0..table.nodes.len() {
        let Some(mut rules) = table.nodes[index].object.take() else {
            continue;
        };
        let optional = rules.members[rules.required..].iter().flatten().copied();
        let patterned = rules.patterns.iter().map(|&(_, node)| node);
        rules.may_drop_null = optional
            .chain(patterned)
            .any(|id| table[id].may_drop_null());
        table.nodes[index].object = Some(rules);
    }
}

/// The schema in OpenAI's `{"type": "json_schema", "json_schema": {"name": …, "schema": …}}`, or in a part of that,
/// and its name. Read as a schema, the envelope would enforce nothing.
fn out_of_envelope(source: &Value) -> (&Value, Option<&str>) {
    let is_envelope = |value: &Value, content: &str| {
        let is_its_own = |(key, value): (&String, &Value)| match &**key {
            "name" | "description" | "strict" => true,
            "type" => value == "json_schema" || value == "json_object",
            key => key == content,
        };
        let members = value.as_object();
        members.is_some_and(|it| it.contains_key(content) && it.iter().all(is_its_own))
    };
    let mut value = source;
    if is_envelope(value, "json_schema") {
        value = &value["json_schema"];
    }
    if is_envelope(value, "schema") {
        return (&value["schema"], value["name"].as_str());
    }
    (value, None)
}
