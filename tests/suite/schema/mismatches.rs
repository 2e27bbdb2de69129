//! What a mismatch says.

use jsonheal::{Rejection, Schema};
use serde_json::json;

use super::judge;

fn rejection(reply: &str) -> Rejection {
    let item = json!({
        "type": "object",
        "properties": {"qty": {"type": "integer", "maximum": 9}, "unit": {"enum": ["kg", "l"]}},
        "required": ["qty"],
        "additionalProperties": false,
    });
    let pet = |kind, member: &str| json!({"properties": {"kind": {"const": kind}, member: {"type": "integer"}}});
    let schema = json!({"$defs": {"Item": item}, "properties": {
        "items": {"anyOf": [{"type": "array", "items": {"$ref": "#/$defs/Item"}}, {"type": "null"}]},
        "counts": {"additionalProperties": {"type": ["integer", "null"]}},
        "pet": {"oneOf": [pet("cat", "lives"), pet("dog", "tricks")]},
    }});
    judge(Schema::new(&schema).unwrap(), reply).unwrap_err()
}

#[test]
fn a_rejection_has_the_path_the_offset_and_what_was_wanted_but_no_model_text() {
    for (reply, place, line) in [
        (
            r#"{"items": [{"qty": 1}, {"qty": "secret"}]}"#,
            "\"secret",
            "`items/1/qty` must be an integer, not a string",
        ),
        (
            r#"{"items": [{"qty": 1.5}]}"#,
            "1.5",
            "`items/0/qty` must be an integer, not a fraction",
        ),
        (
            r#"{"items": [{"qty": "10"}]}"#,
            "\"10",
            "`items/0/qty` must be at most 9",
        ),
        (
            r#"{"items": [{}]}"#,
            "{}",
            r#"`items/0` lacks the required member "qty""#,
        ),
        (
            r#"{"items": true}"#,
            "true",
            "`items` must be an array or null, not a boolean",
        ),
        (
            r#"{"items": [{"qty": 1, "secret": 2}]}"#,
            "\"secret",
            "`items/0/*` is not a member that the schema allows",
        ),
        (
            r#"{"counts": {"secret": []}}"#,
            "[]",
            "`counts/*` must be an integer or null, not an array",
        ),
        (
            r#"{"pet": {"tricks": [], "kind": "dog"}}"#,
            "[]",
            "`pet/tricks` must be an integer, not an array",
        ),
        (
            r#"{"pet": {"kind": "secret"}}"#,
            "\"secret",
            "`pet/kind` fits none of the alternatives",
        ),
    ] {
        let (rejection, offset) = (rejection(reply), reply.find(place).unwrap());
        assert_eq!(
            rejection.to_string(),
            format!("schema-mismatch at byte {offset}: {line}")
        );
        assert!(!format!("{rejection:?}").contains("secret"));
    }
}

#[test]
fn the_message_for_the_model_has_every_fault_up_to_ten() {
    let rejected = rejection(r#"{"items": [{"qty": 10, "unit": "oz"}, {"a/b": 1}]}"#);
    let mismatch = rejected.mismatch().unwrap();
    let lines = [
        "`items/0/qty` must be at most 9 (found 10)",
        r#"`items/0/unit` must be one of "kg", "l" (found "oz")"#,
        "`items/1/a~1b` is not a member that the schema allows",
        r#"`items/1` lacks the required member "qty""#,
    ];
    assert_eq!(mismatch.message, lines.join("\n"));
    assert_eq!(mismatch.schema_path, "/$defs/Item/properties/qty/maximum");

    let rejected = rejection(&json!({"items": vec![true; 500]}).to_string());
    assert_eq!(rejected.mismatch().unwrap().message.lines().count(), 11);
}
