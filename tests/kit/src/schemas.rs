//! Random schemas, and values that fit them or nearly do.

use serde_json::{Map, Value, json};

use crate::Dice;

const KEYS: [&str; 5] = ["a", "b", "result", "x y", "a-key-of-over-16-bytes"];
const WORDS: [&str; 8] = ["", "open", "Open", "done", "12", "true", "é\"\n", "[1]"];
const TYPES: [&str; 7] = [
    "string", "integer", "object", "array", "number", "boolean", "null",
];

/// A schema of draft 2020-12 that may use any keyword, and refer to itself.
pub fn schema(dice: &mut Dice) -> Value {
    let mut root = subschema(dice, 3, true);
    if let Some(keywords) = root.as_object_mut() {
        keywords.insert("$defs".into(), json!({"shared": subschema(dice, 2, true)}));
    }
    root
}

/// One that is `in_place` judges the same value as a definition does, so a `$ref` there could be an endless loop.
fn subschema(dice: &mut Dice, depth: usize, in_place: bool) -> Value {
    let mut schema = match dice.below(if depth == 0 { 5 } else { 12 }) {
        0 => json!({"type": dice.pick(&TYPES)}),
        1 => json!({"type": dice.pick(&["integer", "number", "boolean"])}),
        2 => json!({"enum": [dice.pick(&WORDS), value(dice, 1)]}),
        3 if !in_place => json!({"$ref": dice.pick(&["#", "#/$defs/shared"])}),
        3 | 4 if dice.one_in(3) => return dice.one_in(2).into(),
        3 | 4 => json!({}),
        5..=7 => object(dice, depth - 1),
        8 | 9 => json!({"type": "array", "items": subschema(dice, depth - 1, false)}),
        _ => {
            let branches = [(); 2].map(|()| subschema(dice, depth - 1, in_place));
            json!({dice.pick(&["anyOf", "oneOf", "allOf"]): branches})
        }
    };
    while dice.one_in(3) {
        let (keyword, value) = match depth {
            1.. if dice.one_in(2) => applicator(dice, depth - 1, in_place),
            _ => assertion(dice),
        };
        if keyword == "if" {
            schema["then"] = subschema(dice, depth - 1, in_place);
            schema["else"] = subschema(dice, depth - 1, in_place);
        }
        schema[keyword] = value;
    }
    schema
}

fn object(dice: &mut Dice, depth: usize) -> Value {
    let (mut properties, mut required) = (Map::new(), Vec::new());
    for _ in 0..=dice.below(3) {
        let key = dice.pick(&KEYS);
        let is_new = properties
            .insert(key.into(), subschema(dice, depth, false))
            .is_none();
        if is_new && dice.one_in(2) {
            required.push(key);
        }
    }
    let mut schema = json!({"type": "object", "properties": properties, "required": required});
    if dice.one_in(3) {
        schema["additionalProperties"] = false.into();
    }
    schema
}

fn assertion(dice: &mut Dice) -> (&'static str, Value) {
    let counts = [
        "minLength",
        "maxLength",
        "minItems",
        "maxItems",
        "minProperties",
        "maxProperties",
        "minContains",
        "maxContains",
    ];
    let bounds = ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"];
    match dice.below(9) {
        0 | 1 => (dice.pick(&counts), dice.below(4).into()),
        2 => (
            dice.pick(&bounds),
            dice.pick(&[0.0, 1.5, 12.0, -1.0]).into(),
        ),
        3 => ("multipleOf", dice.pick(&[2.0, 0.5, 3.0]).into()),
        4 => ("pattern", dice.pick(&["^o", "[0-9]+", "^(?!d).*e"]).into()),
        5 => ("uniqueItems", true.into()),
        6 => ("const", json!([value(dice, 1)])),
        7 => (
            "type",
            json!([dice.pick(&TYPES[..4]), dice.pick(&TYPES[4..])]),
        ),
        _ => (
            "dependentRequired",
            json!({dice.pick(&KEYS): [dice.pick(&KEYS)]}),
        ),
    }
}

fn applicator(dice: &mut Dice, depth: usize, in_place: bool) -> (&'static str, Value) {
    let for_children = [
        "additionalProperties",
        "unevaluatedProperties",
        "unevaluatedItems",
        "contains",
        "propertyNames",
    ];
    let choice = dice.below(8);
    let part = subschema(dice, depth, in_place && choice < 3);
    match choice {
        0 => (dice.pick(&["not", "if"]), part),
        1 => (dice.pick(&["allOf", "anyOf"]), json!([part])),
        2 => ("dependentSchemas", json!({dice.pick(&KEYS): part})),
        3 => ("patternProperties", json!({"^a": part})),
        4 => ("prefixItems", json!([part])),
        _ => (dice.pick(&for_children), part),
    }
}

fn value(dice: &mut Dice, depth: usize) -> Value {
    match dice.below(if depth == 0 { 5 } else { 7 }) {
        0 => dice.pick(&[0, 1, 12, -3]).into(),
        1 => dice.pick(&WORDS).into(),
        2 => dice.pick(&[1.5, 12.0, -0.25]).into(),
        3 => dice.one_in(2).into(),
        4 => Value::Null,
        5 => (0..dice.below(4)).map(|_| value(dice, depth - 1)).collect(),
        _ => (0..dice.below(4))
            .map(|_| (dice.pick(&KEYS), value(dice, depth - 1)))
            .collect(),
    }
}

/// A value written after `root`, now and then with a fault of the kinds that models make.
pub fn attempt(dice: &mut Dice, root: &Value) -> Value {
    attempt_at(dice, root, root, 6)
}

fn attempt_at(dice: &mut Dice, root: &Value, schema: &Value, depth: usize) -> Value {
    if depth == 0 {
        return value(dice, 0);
    }
    let mut lists = ["anyOf", "oneOf", "allOf"].into_iter();
    let mut written = if let Some(reference) = schema["$ref"].as_str() {
        let target = root.pointer(&reference[1..]).expect("a definition");
        attempt_at(dice, root, target, depth - 1)
    } else if let Some(members) = schema["enum"].as_array() {
        members[dice.below(members.len())].clone()
    } else if let Some(properties) = schema["properties"].as_object() {
        let mut members = Map::new();
        for (key, member) in properties {
            if !dice.one_in(6) {
                members.insert(key.clone(), attempt_at(dice, root, member, depth - 1));
            }
        }
        members.into()
    } else if let Some(items) = schema.get("items") {
        (0..dice.below(4))
            .map(|_| attempt_at(dice, root, items, depth - 1))
            .collect()
    } else if let Some(branches) = lists.find_map(|keyword| schema[keyword].as_array()) {
        let branch = &branches[dice.below(branches.len())];
        attempt_at(dice, root, branch, depth - 1)
    } else {
        match schema["type"].as_str() {
            Some("integer" | "number") => dice.pick(&[12, 0, 3]).into(),
            Some("boolean") => true.into(),
            Some("string") => dice.pick(&WORDS).into(),
            _ => value(dice, 2),
        }
    };
    // Each encoding doubles the backslashes, and a fuzzer can ask for any number.
    while dice.one_in(6) && written.to_string().len() < 4096 {
        written = match (dice.below(8), written) {
            (0, Value::String(text)) => text.to_uppercase().into(),
            (0..=2, written) => written.to_string().into(),
            (3, written) => json!([written]),
            (4, written) => json!({"result": written}),
            (5, Value::Array(mut elements)) => elements.pop().unwrap_or_default(),
            (5 | 6, _) => Value::Null,
            _ => value(dice, 2),
        };
    }
    written
}

/// Whether `value` is an object in the one wrapper that [`attempt`] writes. That is refused where it fits by accident.
pub fn is_wrapped(value: &Value) -> bool {
    value["result"].is_object() && value.as_object().is_some_and(|members| members.len() == 1)
}

/// A recursive union, on which a validator that tries each branch in turn takes four times as long at each level.
pub fn expression() -> Value {
    let operation = |name| {
        json!({
            "type": "object",
            "properties": {"left": {"$ref": "#"}, "right": {"$ref": "#"}, "op": {"const": name}},
            "required": ["left", "right", "op"],
            "additionalProperties": false,
        })
    };
    let mut branches = ["add", "sub", "mul", "div"].map(operation).to_vec();
    branches.push(json!({"type": "number"}));
    json!({"anyOf": branches})
}

/// An [`expression`] with each discriminator last, whose innermost leaf is no number.
pub fn bad_expression(depth: usize) -> String {
    let (opening, closing) = (r#"{"left": "#, r#", "right": 1, "op": "div"}"#);
    format!("{}\"x\"{}", opening.repeat(depth), closing.repeat(depth))
}
