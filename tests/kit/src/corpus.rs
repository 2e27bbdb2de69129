//! Replies written after the faults in public bug reports, and traps for careless rules. They are model-labelled.

use jsonheal::{Finish, Policy, Schema};
use serde_json::Value;

use crate::{End, Reply};

pub struct Case {
    pub input: String,
    pub finish: Finish,
    pub schema: Option<Value>,
    pub must_heal: bool,
    /// The one value that may be released, if any may.
    value: Option<Value>,
}

impl Case {
    pub fn policy(&self) -> Policy {
        let schema = self
            .schema
            .iter()
            .map(|schema| Schema::new(schema).expect("a valid schema"));
        schema.fold(Policy::default(), Policy::with_schema)
    }

    /// The case as a model's reply.
    pub fn reply(&self) -> Reply {
        let end = if self.finish == Finish::Length {
            End::Length
        } else {
            End::Stop
        };
        Reply::text(&self.input).ending(end)
    }

    pub fn allows(&self, json: &str) -> bool {
        json.parse()
            .is_ok_and(|released| Some(plain(released)) == self.value)
    }
}

pub fn cases() -> impl Iterator<Item = Case> {
    let files = [
        include_str!("../cases.jsonl"),
        include_str!("../traps.jsonl"),
    ];
    files.into_iter().flat_map(parse)
}

/// A case for each line.
pub fn parse(lines: &str) -> impl Iterator<Item = Case> {
    lines.lines().map(|line| {
        let case: Value = line.parse().expect("a line is JSON");
        let text = |key| case[key].as_str().expect("a case has this member");
        Case {
            input: text("input").into(),
            finish: case["finish"]
                .as_str()
                .map_or(Finish::Stop, Finish::from_reason),
            schema: case.get("schema").cloned(),
            must_heal: text("expect") == "value",
            value: (text("expect") != "failover").then(|| plain(case["value"].clone())),
        }
    })
}

/// The value with `3.0` as `3`.
fn plain(value: Value) -> Value {
    match value {
        Value::Array(elements) => elements.into_iter().map(plain).collect(),
        Value::Object(members) => members
            .into_iter()
            .map(|(key, value)| (key, plain(value)))
            .collect(),
        Value::Number(number) => number
            .to_string()
            .trim_end_matches(".0")
            .parse()
            .expect("still a number"),
        other => other,
    }
}
