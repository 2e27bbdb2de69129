//! What is known of each node before any value is seen.

use std::ops::Range;

use crate::schema::error::SchemaError;
use crate::schema::table::Table;
use crate::schema::table::kind::Kind;
use crate::schema::table::node::{Id, Node};
use crate::schema::table::number::Number;
use crate::schema::types::Types;

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    New,
    /// Its parts are being outlined.
    Open,
    Done,
}

/// Outlines the nodes from `first` on, each after the parts of its logic.
pub(super) fn draw(table: &mut Table, first: usize) -> Result<(), SchemaError> {
    let mut marks = vec![Mark::Done; first];
    marks.resize(table.nodes.len(), Mark::New);
    let mut pending = Vec::from_iter((first..table.nodes.len()).rev());
    let mut rank = first as u32;
    while let Some(&index) = pending.last() {
        match marks[index] {
            Mark::New => {
                marks[index] = Mark::Open;
                let node = &table.nodes[index];
                for part in node.logic.iter().flat_map(|logic| logic.parts()) {
                    if marks[part as usize] == Mark::Open {
                        let path = node.path.escape_debug();
                        let cycle = format!("`{path}` refers to itself for the same value");
                        return Err(SchemaError::Invalid(cycle));
                    }
                    pending.push(part as usize);
                }
            }
            Mark::Open => {
                marks[index] = Mark::Done;
                outline(table, index as Id, rank);
                rank += 1;
            }
            Mark::Done => {
                pending.pop();
            }
        }
    }
    Ok(())
}

fn outline(table: &mut Table, id: Id, rank: u32) {
    let node = &table[id];
    let (mut types, mut has_default) = (node.own_types, node.has_default);
    if let Some(logic) = &node.logic {
        types = types & logic.combine(|part| table[part].types);
        has_default |= logic.descriptions().any(|part| table[part].has_default);
    }
    let longest_string = longest_string(table, node);
    let node = &mut table.nodes[id as usize];
    node.rank = rank;
    node.types = types;
    node.has_default = has_default;
    node.longest_string = longest_string;

    for kind in Kind::ALL {
        let deciding = match sole_part(table, &table[id], kind) {
            Some(part) => table.deciding(part, kind),
            None => id,
        };
        let is_free = table[deciding].logic.is_none() && !table[deciding].has_rules_for(kind);
        let node = &mut table.nodes[id as usize];
        node.deciding[kind as usize] = deciding;
        if is_free {
            node.free_types = node.free_types | (types & kind.types());
        }
    }
    table.nodes[id as usize].free_integers =
        free_integers(&table[table.deciding(id, Kind::Number)]);
}

fn free_integers(node: &Node) -> Range<u32> {
    let is_plain =
        node.types.contains(Types::INTEGER) && node.logic.is_none() && node.choices.is_none();
    let rules = node
        .number
        .as_ref()
        .filter(|rules| rules.multiple_of.is_none());
    let Some(rules) = rules.filter(|_| is_plain) else {
        return 0..0;
    };
    // The casts saturate.
    let at_or_above = |bound: Number| bound.to_f64().ceil() as u32;
    let above = |bound: Number| (bound.to_f64().floor() + 1.0) as u32;
    let start = rules
        .minimum
        .map(at_or_above)
        .max(rules.exclusive_minimum.map(above));
    let ends = [
        rules.maximum.map(above),
        rules.exclusive_maximum.map(at_or_above),
    ];
    start.unwrap_or(0)..ends.into_iter().flatten().min().unwrap_or(u32::MAX)
}

/// The one part that `node` leaves values of this kind to, as a `$ref` does, or an `anyOf` of different types.
fn sole_part(table: &Table, node: &Node, kind: Kind) -> Option<Id> {
    let logic = node.logic.as_ref()?;
    let is_conditional = logic.not.is_some() || !logic.conditions.is_empty();
    if !node.allows(kind) || node.has_rules_for(kind) || is_conditional {
        return None;
    }
    let branches = logic.unions().flatten();
    let branches = branches.filter(|&&branch| table[branch].allows(kind));
    let mut parts = logic.all_of.iter().chain(branches);
    let part = *parts.next()?;
    let is_no_wider = node.types.contains(table[part].types & kind.types());
    (parts.next().is_none() && is_no_wider).then_some(part)
}

fn longest_string(table: &Table, node: &Node) -> usize {
    if !node.own_types.contains(Types::STRING) {
        return 0;
    }
    let mut longest = node.string.as_ref().map_or(usize::MAX, |it| it.length.max);
    if let Some(choices) = &node.choices {
        longest = longest.min(choices.strings.iter().map(<[u8]>::len).max().unwrap_or(0));
    }
    if let Some(logic) = &node.logic {
        let of = |&part: &Id| table[part].longest_string;
        let unions = logic.unions().filter_map(|it| it.iter().map(of).max());
        longest = (logic.all_of.iter().map(of).chain(unions)).fold(longest, usize::min);
    }
    longest
}
