//! Damage to the structure of a document, and to a list of events.

use serde_json::{Value, json};

use crate::{Dice, Event};

const KEYS: &[&str] = &[
    "index",
    "text",
    "content",
    "delta",
    "message",
    "type",
    "error",
    "usage",
    "arguments",
    "name",
    "id",
    "logprobs",
    "finish_reason",
    "output_index",
    "content_index",
    "refusal",
    "phase",
    "thought",
    "input",
    "args",
    "annotations",
    "$ref",
    "pattern",
    "items",
    "nullable",
    "enum",
    "anyOf",
    "required",
];

fn odd_value(dice: &mut Dice) -> Value {
    let words = [
        "",
        "x",
        "[1]",
        "{'a': 1}",
        " ",
        "length",
        "stop",
        "text",
        "message",
        "commentary",
        "#",
        "(",
        "OBJECT",
    ];
    match dice.below(6) {
        0 => Value::Null,
        1 => json!(dice.pick(&[0, 1, 2, 5000, u64::MAX])),
        2 => [
            json!([]),
            json!({}),
            json!(true),
            json!(-1),
            json!(0.5),
            json!([{}]),
        ][dice.below(6)]
        .clone(),
        3 => json!({dice.pick(KEYS): dice.pick(&words)}),
        _ => json!(dice.pick(&words)),
    }
}

/// Changes, adds or removes one value somewhere in `value`.
pub fn document(value: &mut Value, dice: &mut Dice) {
    match (value, dice.below(12)) {
        (Value::Object(members), 0..9) if !members.is_empty() => {
            let nth = dice.below(members.len());
            members
                .values_mut()
                .nth(nth)
                .into_iter()
                .for_each(|member| document(member, dice));
        }
        (Value::Object(members), 9) => {
            drop(members.insert(dice.pick(KEYS).into(), odd_value(dice)))
        }
        (Value::Object(members), 10) => {
            let key = members.keys().nth(dice.below(members.len())).cloned();
            members.remove(&key.unwrap_or_default());
        }
        (Value::Array(elements), 0..10) if !elements.is_empty() => {
            let nth = dice.below(elements.len());
            document(&mut elements[nth], dice);
        }
        (Value::Array(elements), 10) => elements.extend(elements.first().cloned()),
        (value, _) => *value = odd_value(dice),
    }
}

/// Drops, repeats, moves or changes one event.
pub fn events(events: &mut Vec<Event>, dice: &mut Dice) {
    // The events at each end are the ones that differ most.
    let mut any = |length: usize| match dice.below(3) {
        0 => dice.below(length),
        1 => dice.below(length.min(5)),
        _ => length - 1 - dice.below(length.min(6)),
    };
    let (at, other) = (any(events.len()), any(events.len()));
    match dice.below(8) {
        0 if events.len() > 1 => drop(events.remove(at)),
        1 => events.insert(other, events[at].clone()),
        2 => events.swap(at, other),
        3 => {
            // This keeps the layout, so that a skeleton can still match.
            let digits: Vec<_> = events[at]
                .data
                .match_indices(|digit: char| digit.is_ascii_digit())
                .collect();
            if let Some(&(place, _)) = digits.get(dice.below(digits.len())) {
                events[at].data.replace_range(
                    place..=place,
                    dice.pick(&["1", "0", "2", "77", "-", "\"", ""]),
                );
            }
        }
        _ => {
            if let Ok(mut value) = events[at].data.parse() {
                document(&mut value, dice);
                events[at].data = value.to_string();
            }
        }
    }
}
