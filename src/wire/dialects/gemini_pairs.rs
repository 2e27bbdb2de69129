//! Tool arguments that Vertex streams as path and value pairs. They cannot be malformed, but they can break a schema.

use serde_json::{Value, json};

/// Paths are followed this deep, which is as deep as a schema is checked.
const MAX_DEPTH: usize = 128;

/// The object that `pairs`, which is a run of JSON arrays of pairs, describes.
pub(super) fn assemble(pairs: &[u8]) -> Option<Vec<u8>> {
    let mut arguments = json!({});
    for batch in serde_json::Deserializer::from_slice(pairs).into_iter::<Vec<Value>>() {
        for pair in batch.ok()? {
            let slot = follow(
                &mut arguments,
                pair["jsonPath"].as_str()?.strip_prefix('$')?,
            )?;
            match (slot, &pair["stringValue"]) {
                (Value::String(so_far), Value::String(more)) => so_far.push_str(more),
                (slot, _) => {
                    let given = ["stringValue", "numberValue", "boolValue"]
                        .iter()
                        .find_map(|key| pair.get(key));
                    *slot = given.cloned().unwrap_or_default();
                }
            }
        }
    }
    serde_json::to_vec(&arguments).ok()
}

/// The place that a path such as `.a[0]['b c']` names, made if need be.
fn follow<'a>(mut value: &'a mut Value, mut path: &str) -> Option<&'a mut Value> {
    for _ in 0..MAX_DEPTH {
        let (step, rest) = match path.as_bytes() {
            [] => return Some(value),
            [b'.', ..] => path[1..].split_at(path[1..].find(['.', '[']).unwrap_or(path.len() - 1)),
            [b'[', b'\'', ..] => path[2..].split_once("']")?,
            [b'[', b'"', ..] => path[2..].split_once("\"]")?,
            [b'[', ..] => path[1..].split_once(']')?,
            _ => return None,
        };
        let index = step
            .parse::<usize>()
            .ok()
            .filter(|_| matches!(path.as_bytes(), [b'[', b'0'..=b'9', ..]));
        if value.is_null() {
            *value = if index.is_some() {
                json!([])
            } else {
                json!({})
            };
        }
        value = match (value, index) {
            (Value::Array(elements), Some(index)) => {
                if index == elements.len() {
                    elements.push(Value::Null);
                }
                elements.get_mut(index)?
            }
            (Value::Object(members), None) => members.entry(step).or_insert(Value::Null),
            _ => return None,
        };
        path = rest;
    }
    None
}
