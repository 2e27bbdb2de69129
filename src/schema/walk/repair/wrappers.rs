//! The keys that wrap a value and say nothing about it.

use crate::schema::table::Table;
use crate::schema::table::names::folded;

/// From the formats of calls, the tools that gateways and frameworks answer through, and models' habits. Folded.
const WRAPPERS: &[&str] = &[
    "$parametername",
    "$parametervalue",
    "answer",
    "args",
    "arguments",
    "data",
    "finalanswer",
    "finalresult",
    "input",
    "json",
    "jsontoolcall",
    "kwargs",
    "output",
    "parameter",
    "parameters",
    "params",
    "properties",
    "response",
    "result",
    "structuredoutput",
    "toolinput",
    "value",
];

/// These say nothing only of a list.
const LIST_WRAPPERS: &[&str] = &["items", "list", "results"];

pub(crate) fn is_wrapper(key: &[u8], table: &Table, tool: Option<&str>) -> bool {
    let key = folded(key);
    let is_in = |names: &[&str]| names.iter().any(|name| name.as_bytes() == key);
    is_in(WRAPPERS)
        || (table.root_keys.is_empty() && is_in(LIST_WRAPPERS))
        || table.titles.contains(&key)
        || tool.is_some_and(|tool| folded(tool.as_bytes()) == key)
}
