//! Properties of the request reader.

use jsonheal::{Dialect, Finish, Policy, RequestError};
use serde_json::{Value, json};

use super::{is_json, mutate};
use crate::{DIALECTS, Dice, damage};

/// Only a body that is no object is called that, the same body gives the same answer, and the policy works.
pub fn requests_give_a_policy_or_an_error(dice: &mut Dice) {
    let dialect = dice.pick(&DIALECTS);
    let mut request = request(dialect);
    (0..dice.below(5)).for_each(|_| mutate::document(&mut request, dice));
    let body = if dice.one_in(8) {
        damage::noise(dice)
    } else {
        request.to_string()
    };

    let read = || Policy::default().for_request(dialect, body.as_bytes());
    let (policy, unmarked) = (read(), body.trim_prefix('\u{feff}'));
    let is_object = is_json(unmarked) && unmarked.trim_ascii_start().starts_with('{');
    // What is not read is not checked either, so a body that is no JSON may still give a policy.
    let is_refused = matches!(policy, Err(RequestError::NotJson));
    assert!(!(is_object && is_refused), "{body}");
    assert!(
        is_refused || unmarked.trim_ascii().starts_with('{'),
        "{body}"
    );
    assert_eq!(format!("{policy:?}"), format!("{:?}", read()), "{body}");

    let text = damage::damaged(&damage::value(dice), dice);
    if let Some(healed) = policy
        .ok()
        .flatten()
        .and_then(|policy| policy.heal(&text, Finish::Stop).ok())
    {
        assert!(is_json(healed.as_str()), "{text}");
    }
}

fn request(dialect: Dialect) -> Value {
    let schema = json!({
        "type": "object",
        "properties": {"id": {"type": "integer", "enum": ["1"]}, "name": {"pattern": "^a"}, "a": {"$ref": "#/$defs/a"}},
        "$defs": {"a": {"anyOf": [{"type": "array", "items": {"$ref": "#"}}], "nullable": true}},
    });
    match dialect {
        Dialect::OpenAiChat => json!({
            "response_format": {"type": "json_schema", "json_schema": {"schema": schema}}, "stop": ["x"],
            "tools": [{"function": {"name": "lookup", "parameters": schema}}], "tool_choice": "required",
        }),
        Dialect::OpenAiResponses => json!({
            "text": {"format": {"type": "json_schema", "schema": schema}},
            "tools": [{"type": "function", "name": "lookup", "parameters": schema}], "tool_choice": "auto",
        }),
        Dialect::Anthropic => json!({
            "output_config": {"format": {"type": "json_schema", "schema": schema}},
            "tools": [{"name": "lookup", "input_schema": schema}], "tool_choice": {"type": "tool", "name": "lookup"},
        }),
        _ => json!({
            "generationConfig": {"responseMimeType": "application/json", "responseSchema": schema},
            "tools": [{"functionDeclarations": [{"name": "lookup", "parameters": schema}]}],
        }),
    }
}
