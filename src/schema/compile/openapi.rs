//! Gemini's OpenAPI-style schema, as JSON Schema.

use serde_json::{Map, Value};

/// Keywords as the API also spells them, and as JSON Schema does.
const SPELLINGS: &[(&str, &str)] = &[
    ("any_of", "anyOf"),
    ("one_of", "oneOf"),
    ("min_items", "minItems"),
    ("max_items", "maxItems"),
    ("min_length", "minLength"),
    ("max_length", "maxLength"),
    ("min_properties", "minProperties"),
    ("max_properties", "maxProperties"),
    ("additional_properties", "additionalProperties"),
    ("defs", "$defs"),
    ("ref", "$ref"),
];

/// The recursion is bounded by `serde_json`, which parses 128 levels at most.
pub(crate) fn convert(schema: &mut Value) {
    let Some(keywords) = schema.as_object_mut() else {
        return;
    };
    for (theirs, ours) in SPELLINGS {
        if let Some(value) = keywords.remove(*theirs) {
            keywords.insert((*ours).into(), value);
        }
    }
    // To protobuf, a null is an absent member.
    keywords.retain(|keyword, value| {
        !value.is_null() && *value != "TYPE_UNSPECIFIED" || keyword == "const"
    });
    for (keyword, value) in keywords.iter_mut() {
        match (keyword.as_str(), &mut *value) {
            ("$ref", Value::String(pointer)) => {
                *pointer = pointer.replacen("#/defs/", "#/$defs/", 1)
            }
            ("properties" | "$defs", Value::Object(schemas)) => {
                schemas.values_mut().for_each(convert)
            }
            ("anyOf" | "oneOf", Value::Array(schemas)) => schemas.iter_mut().for_each(convert),
            ("items" | "additionalProperties", schema) => convert(schema),
            _ => {}
        }
    }
    unquote_enum(keywords);
}

/// An `enum` is always a list of strings there, whatever the type.
fn unquote_enum(keywords: &mut Map<String, Value>) {
    let name = keywords.get("type").and_then(Value::as_str);
    if matches!(
        name.map(str::to_ascii_lowercase).as_deref(),
        Some("integer" | "number" | "boolean")
    ) && let Some(Value::Array(members)) = keywords.get_mut("enum")
    {
        members.iter_mut().for_each(unquote);
    }
}

fn unquote(value: &mut Value) {
    if let Some(parsed) = value.as_str().and_then(|text| text.parse().ok()) {
        *value = parsed;
    }
}
