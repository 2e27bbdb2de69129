//! Documents like those that models write: records with short keys, sentences, numbers and some nesting.

use fastrand::Rng;
use serde_json::{Value, json};

const KEYS: &str = "id name title description status score price tags author created_at summary url enabled count \
                    category location notes items reason confidence email type value source";
const WORDS: &str = "the of and a to in is that for with customer order report value system request model data result \
                     error user time product service quarterly revenue increased because shipping address Paris \
                     delivery estimated analysis suggests, however, café 2024 (approx.) it's";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Layout {
    Minified,
    Pretty,
    TrailingCommas,
    Python,
    RawNewlines,
}

/// An object of about `bytes` bytes when it is minified. Each seed gives another shape.
pub fn value(seed: u64, bytes: usize) -> Value {
    let mut rng = Rng::with_seed(seed);
    let note = format!("{}\n{}", sentence(&mut rng, 4), sentence(&mut rng, 4));
    let (mut size, mut records) = (note.len() + 40, Vec::new());
    while size < bytes {
        let record = record(&mut rng, if bytes - size < 400 { 2 } else { 0 });
        size += record.to_string().len() + 1;
        records.push(record);
    }
    json!({"note": note, "complete": true, "records": records})
}

/// A schema that every [`value`] fits, and that has something to check in each of its parts.
pub fn schema() -> Value {
    let member = json!({"$ref": "#/$defs/member"});
    let members: serde_json::Map<_, _> = KEYS
        .split(' ')
        .map(|key| (key.to_owned(), member.clone()))
        .collect();
    let record = json!({"$ref": "#/$defs/record"});
    json!({
        "type": "object",
        "properties": {
            "note": {"type": "string"},
            "complete": {"type": "boolean"},
            "records": {"type": "array", "items": record},
        },
        "required": ["note", "complete", "records"],
        "$defs": {
            "record": {"type": "object", "properties": members, "additionalProperties": false},
            "member": {"anyOf": [
                {"type": ["string", "number", "boolean", "null"]},
                {"type": "array", "items": {"type": ["string", "integer"]}},
                record,
            ]},
        },
    })
}

pub fn sentence(rng: &mut Rng, words: usize) -> String {
    let known: Vec<_> = WORDS.split(' ').collect();
    (0..words)
        .map(|_| known[rng.usize(..known.len())])
        .collect::<Vec<_>>()
        .join(" ")
}

fn record(rng: &mut Rng, depth: usize) -> Value {
    let keys: Vec<_> = KEYS.split(' ').collect();
    (0..rng.usize(2..9 - 2 * depth))
        .map(|_| (keys[rng.usize(..keys.len())], member(rng, depth)))
        .collect()
}

fn member(rng: &mut Rng, depth: usize) -> Value {
    let (few, many) = (rng.usize(1..4), rng.usize(5..20));
    match rng.usize(..if depth < 2 { 20 } else { 16 }) {
        0..6 => json!(sentence(rng, few)),
        6..9 => json!(sentence(rng, many)),
        9 if rng.bool() => json!(format!("{}\n{}", sentence(rng, many), sentence(rng, few))),
        9 => json!(format!(
            "{} \"{}\" again",
            sentence(rng, few),
            sentence(rng, 1).replace(['(', ')', ',', '.'], "")
        )),
        10..13 => json!(rng.u32(..100_000) >> rng.u32(..16)),
        13 => json!(f64::from(rng.i32(-1000..100_000)) / 100.0),
        14 | 15 => json!([Some(true), Some(false), None][rng.usize(..3)]),
        16 => (0..few + 1).map(|_| sentence(rng, 1)).collect(),
        17 => (0..many / 2).map(|_| rng.u32(..1000)).collect(),
        _ => record(rng, depth + 1),
    }
}

pub fn write(value: &Value, layout: Layout) -> String {
    match layout {
        Layout::Minified => value.to_string(),
        Layout::Pretty => format!("{value:#}"),
        Layout::RawNewlines => format!("{value:#}").replace("\\n", "\n"),
        Layout::TrailingCommas => {
            let pretty = format!("{value:#}");
            let lines: Vec<_> = pretty.lines().collect();
            let with_comma = |pair: &[&str]| {
                format!(
                    "{}{}\n",
                    pair[0],
                    if pair[1].trim_start().starts_with(['}', ']']) {
                        ","
                    } else {
                        ""
                    }
                )
            };
            lines.windows(2).map(with_comma).collect::<String>() + "}"
        }
        Layout::Python => python(value),
    }
}

/// What Python's `repr` gives.
fn python(value: &Value) -> String {
    let join = |members: Vec<String>| members.join(", ");
    match value {
        Value::Null => "None".into(),
        Value::Bool(truth) => if *truth { "True" } else { "False" }.into(),
        Value::Number(number) => number.to_string(),
        Value::String(text) if text.contains('\'') && !text.contains('"') => value.to_string(),
        Value::String(text) => format!("'{}'", text.replace('\'', "\\'").replace('\n', "\\n")),
        Value::Array(elements) => format!("[{}]", join(elements.iter().map(python).collect())),
        Value::Object(members) => {
            format!(
                "{{{}}}",
                join(
                    members
                        .iter()
                        .map(|(key, value)| format!("'{key}': {}", python(value)))
                        .collect()
                )
            )
        }
    }
}

pub fn fenced(json: &str) -> String {
    format!(
        "Sure! Here is the data that you asked for:\n\n```json\n{json}\n```\n\nLet me know if you need anything else."
    )
}

/// `count` distinct values, each with its text of about `bytes` bytes.
pub fn many(count: usize, bytes: usize, layout: Layout) -> Vec<(Value, String)> {
    let minified = if matches!(layout, Layout::Minified | Layout::Python) {
        bytes
    } else {
        bytes * 2 / 3
    };
    let first_seed = std::env::var("JSONHEAL_SEED")
        .map_or(0, |seed| seed.parse::<u64>().expect("a number") << 32);
    let values = (first_seed..).take(count).map(|seed| value(seed, minified));
    values
        .map(|value| (value.clone(), write(&value, layout)))
        .collect()
}
