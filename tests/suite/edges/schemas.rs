//! What a schema repairs, dismisses and takes for an accident.

use jsonheal::{Policy, Schema};
use serde_json::{Value, json};

use super::assert_outcomes_under;

fn assert_outcomes(schema: Value, cases: &str) {
    assert_outcomes_under(
        &Policy::default().with_schema(Schema::new(&schema).unwrap()),
        cases,
    );
}

#[test]
fn rivals_of_another_shape() {
    assert_outcomes(
        json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}),
        r#"
        {"x": 1}⏎{"n": 1} => {"n": 1}
        ["x"]⏎{"n": 1} => {"n": 1}
        {"n": "one"}⏎{"n": 1} => refused
        {"n": 1}⏎{"x": 1} => refused
        {"n": 1}⏎It is {"x": 1} elsewhere. => {"n": 1}
        {"n": 1}⏎The result is {"x": 1} then. => refused
        Eingabe:⏎{"n": 1}⏎⏎Es ist so. Dort steht {"x": 1} noch. => refused
        Answer:⏎{"x": 1}⏎⏎{"n": 1} => refused
        Answer:⏎{"x": 1}⏎⏎Final answer:⏎{"n": 1} => {"n": 1}
        "#,
    );
}

#[test]
fn letter_case() {
    assert_outcomes(
        json!({"enum": ["abc", "yyyy mm", "summer", "shy", "-quiet", "a/bcde"]}),
        r#"
        "Abc" => "abc"
        "aBc" => refused
        "YYYY MM" => refused
        "SUMMER" => "summer"
        "SHY" => "shy"
        "-QUIET" => refused
        "A/BCDE" => refused
        "#,
    );
}

#[test]
fn quoted_literals() {
    assert_outcomes(
        json!({"type": "array", "items": {"type": "boolean"}}),
        r#"
        ["true", "false"] => [true, false]
        ["null"] => refused
        ["True"] => refused
        "#,
    );
}

#[test]
fn a_bare_list_has_one_place_only_where_neither_side_takes_the_other_shape() {
    let schema = |root: Value, member: Value| json!({"type": root, "properties": {"rows": {"type": member}}, "required": ["rows"]});
    assert_outcomes(
        schema(json!("object"), json!("array")),
        r#"["a"] => {"rows": ["a"]}"#,
    );
    assert_outcomes(
        schema(json!("object"), json!(["array", "object"])),
        r#"["a"] => refused"#,
    );
    let two = json!({"type": "object", "properties": {"rows": {"type": "array"}}, "required": ["rows", "more"]});
    assert_outcomes(two, r#"["a"] => refused"#);
}

#[test]
fn accidents() {
    assert_outcomes(
        json!({"properties": {"who": {"type": "string"}}}),
        r#"
        {"result": {"who": "Al"}} => refused
        {"owner": {"who": "Al"}} => {"owner": {"who": "Al"}}
        ["result", {"who": "Al"}] => ["result", {"who": "Al"}]
        {"type": "object", "properties": {"who": "Al"}} => refused
        "#,
    );
    assert_outcomes(
        json!({"properties": {"who": {}, "result": {}, "properties": {}}}),
        r#"
        {"result": {"who": "Al"}} => {"result": {"who": "Al"}}
        {"type": "object", "properties": {"who": "Al"}} => {"type": "object", "properties": {"who": "Al"}}
        "#,
    );
}
