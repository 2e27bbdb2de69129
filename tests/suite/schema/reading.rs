//! Schemas as people write them.

use jsonheal::{Finish, Level, Policy, Schema, SchemaError};
use serde_json::{Value, json};

fn fits(schema: &Schema, value: &Value) -> bool {
    let policy = Policy::default().with_schema(schema.clone());
    let policy = policy.with_level(Level::Extract);
    policy.heal(&value.to_string(), Finish::Stop).is_ok()
}

#[track_caller]
fn assert_tells_apart(schema: Value, good: Value, bad: Value) {
    let compiled = Schema::new(&schema).unwrap_or_else(|error| panic!("{schema}: {error}"));
    assert!(fits(&compiled, &good), "{good} under {schema}");
    assert!(!fits(&compiled, &bad), "{bad} under {schema}");
}

#[test]
fn the_forms_of_other_drafts_and_tools_mean_what_they_meant_there() {
    let draft7 = "http://json-schema.org/draft-07/schema#";
    let cases = json!([
        [{"type": "string", "enum": ["a"], "nullable": true}, null, "b"],
        [{"$schema": draft7, "$ref": "#/definitions/a", "nullable": true, "definitions": {"a": {"type": "string"}}}, null, 1],
        [{"type": "OBJECT", "description": null, "properties": null, "required": null, "const": null}, {"a": 1}, "a"],
        [{"properties": {"a": {"required": true}, "b": {"required": false}}}, {"a": 1}, {"b": 1}],
        [{"type": "dict", "properties": []}, {"a": 1}, "a"],
        [{"items": [{"type": "str"}], "additionalItems": false}, ["a"], ["a", "b"]],
        [{"minimum": 0, "exclusiveMinimum": true}, 1, 0],
        [{"maximum": 1, "exclusiveMaximum": false}, 1, 2],
        [{"maxItems": "1"}, ["a"], ["a", "b"]],
        [{"$ref": "#/$defs/Page[Tür 1]", "$defs": {"Page[Tür 1]": {"type": "null"}}}, null, 1],
        [{"$schema": "https://example.org/own", "$id": "not a uri", "type": "null"}, null, 1],
        [{"$schema": draft7, "type": "string", "format": "date"}, "soon", 1],
        [{"multipleOf": 0.01}, 19.99, 19.999],
        [{"name": "n", "strict": true, "schema": {"type": "null"}}, null, 1],
        [{"type": "json_schema", "json_schema": {"name": "n", "schema": {"type": "null"}}}, null, 1],
        [{"type": "json_schema", "name": "n", "schema": {"type": "null"}}, null, 1],
    ]);
    for case in cases.as_array().unwrap() {
        assert_tells_apart(case[0].clone(), case[1].clone(), case[2].clone());
    }
}

#[test]
fn a_pattern_matches_as_in_javascript_or_as_in_python() {
    for (pattern, good, bad) in [
        (r"^\w+$", "José", "a b"),
        (r"^\W$", "é", "e"),
        (r"^[\w-.]+$", "a-b.c", "a,b"),
        (r"^[+-\d]+$", "-1", ","),
        (r"^[a-c-e]$", "-", "d"),
        (r"^[[&&~]+$", "[&~", "a"),
        (r"^\d+\Z", "12", "12\n"),
        (r"^{\w{,2}}$", "{ab}", "{abc}"),
        (r"^\<\/\_\>$", "</_>", "/_"),
        (r"^[^]$", "\n", "ab"),
        (r"^\uD83D\uDE00\u00e9$", "😀é", "é"),
        (r"^[^\uD800-\uDFFF]+$", "é", "😀"),
        (r"^\p{L}{1,100}$", "Zoë", "R2"),
        (r"^[\p{L}\p{N} ]{1,255}$", "Zoë 2", "a,b"),
        (r"^\w{1,1000}$", "José", "a b"),
        (r"\bcat\b", "é cat", "cats"),
        (r"^(?=.*\d)(?!.*\s).{4,}$", "abc1", "ab 1"),
        (
            r"^(?!\.)(?!.*\.\.)([\w'+\-\.]*)[\w+-]@([a-z0-9][a-z0-9\-]*\.)+[a-z]{2,}$",
            "a.b@c.de",
            "a..b@c.de",
        ),
        (r"^(?P<a>.)(?P=a)$", "aa", "ab"),
        (r"(?i)^abc$", "ABC", "abd"),
    ] {
        assert_tells_apart(json!({"pattern": pattern}), json!(good), json!(bad));
    }
}

#[test]
fn formats_are_enforced_when_that_is_asked_for() {
    let schema = Schema::with_formats(&json!({"format": "date"})).unwrap();
    assert!(fits(&schema, &json!("2024-02-29")) && !fits(&schema, &json!("2023-02-29")));
}

#[test]
fn what_has_no_reading_is_an_error_that_says_where() {
    for (member, place) in [
        (json!({"type": "text"}), "/properties/a/type"),
        (json!({"pattern": "("}), "/properties/a/pattern"),
        (json!({"minLength": -1}), "/properties/a/minLength"),
        (
            json!({"allOf": [{"$ref": "#/properties/a"}]}),
            "/properties/a",
        ),
    ] {
        let error = Schema::new(&json!({"properties": {"a": member}})).unwrap_err();
        assert!(
            matches!(&error, SchemaError::Invalid(text) if text.contains(place)),
            "{error}"
        );
    }
}
