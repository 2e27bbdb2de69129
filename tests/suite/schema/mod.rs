//! JSON Schema.

mod bounds;
mod mismatches;
mod reading;
mod repairs;
#[cfg(feature = "schemars")]
mod typed;

use jsonheal::{Finish, Policy, Reason, Schema, SchemaError};
use jsonheal_kit::{DIALECTS, Dice, Reply, properties, run};
use serde_json::{Value, json};

pub fn person() -> Schema {
    let properties = json!({"name": {"type": "string"}, "age": {"type": "integer", "default": 0}});
    Schema::new(&json!({"type": "object", "properties": properties, "required": ["name", "age"]}))
        .unwrap()
}

fn judge(schema: Schema, text: &str) -> Result<String, jsonheal::Rejection> {
    Policy::default()
        .with_schema(schema)
        .heal(text, Finish::Stop)
        .map(|healed| healed.to_string())
}

#[test]
fn a_mismatch_has_its_path_and_no_default_is_filled_in() {
    let rejection = judge(person(), r#"{"name": "Al", "age": "secret"}"#).unwrap_err();
    let mismatch = rejection.mismatch().unwrap();
    assert_eq!(
        (&*mismatch.schema_path, &*mismatch.value_path),
        ("/properties/age/type", "/age")
    );
    assert!(!format!("{rejection} {rejection:?}").contains("secret"));
    assert!(
        judge(person(), r#"{"name": "Al"}"#)
            .unwrap_err()
            .to_string()
            .contains("\"age\"")
    );
}

#[test]
fn only_a_rival_of_another_shape_is_dismissed() {
    let al = r#"{"name": "Al", "age": 3}"#;
    assert_eq!(
        judge(person(), &format!("[\"x\"]\n\n{{\"q\": 1}}\n\n{al}")).unwrap(),
        al
    );
    let nearly = format!("{al}\n\n{{\"name\": \"Bo\"}}");
    assert_eq!(
        judge(person(), &nearly).unwrap_err().reason(),
        Reason::Ambiguous
    );
    // Of two that do not fit, the nearer one is explained.
    let neither = judge(person(), "{\"name\": \"Bo\"}\n\n[\"x\"]").unwrap_err();
    assert_eq!(
        (neither.reason(), neither.offset()),
        (Reason::SchemaMismatch, Some(0))
    );
}

#[test]
fn references_are_never_fetched() {
    for reference in [
        "http://127.0.0.1:9/schema.json",
        "file:///schema.json",
        "#/$defs/absent",
    ] {
        assert_eq!(
            Schema::new(&json!({"$ref": reference})).unwrap_err(),
            SchemaError::Reference
        );
    }
    assert!(matches!(
        Schema::new(&json!({"type": 5})),
        Err(SchemaError::Invalid(_))
    ));
}

#[test]
fn cycles_and_costly_patterns_come_to_a_verdict() {
    let judged =
        |schema: Value, text: &str| Schema::new(&schema).map(|schema| judge(schema, text).is_ok());
    let cycle = json!({"$ref": "#/$defs/a", "$defs": {"a": {"$ref": "#/$defs/b"}, "b": {"$ref": "#/$defs/a"}}, "type": "array"});
    assert_ne!(judged(cycle, "{\"a\": 1}"), Ok(true));
    assert_eq!(
        judged(
            json!({"items": {"$ref": "#"}}),
            &("[".repeat(100) + &"]".repeat(100))
        ),
        Ok(true)
    );
    assert_eq!(
        judged(
            json!({"items": {"$ref": "#"}}),
            &("[".repeat(500) + &"]".repeat(500))
        ),
        Ok(true)
    );
    for pattern in ["^(a+)+$", "^(?=a)(a*)*\\1$"] {
        assert_eq!(
            judged(
                json!({"pattern": pattern}),
                &format!("\"{}b\"", "a".repeat(5000))
            ),
            Ok(false)
        );
    }
}

#[test]
fn each_call_is_checked_against_its_own_tool() {
    let (good, bad) = (r#"{"name": "Al", "age": 3}"#, r#"{"name": 1}"#);
    for dialect in DIALECTS {
        let reason = |tool, calls: &[&str]| {
            run(
                dialect,
                &Policy::default().with_tool(tool, person()),
                [Reply::calls(calls).stream(dialect)],
            )
            .reason()
        };
        assert_eq!(reason("lookup", &[good, good]), None);
        assert_eq!(reason("lookup", &[good, bad]), Some(Reason::SchemaMismatch));
        assert_eq!(reason("lookup", &["{}"]), Some(Reason::SchemaMismatch));
        assert_eq!(reason("other", &[good, bad]), None);
    }
}

#[test]
fn arguments_that_are_streamed_as_pairs_are_checked_too() {
    let judge = |pairs: Value| {
        let schema = json!({"const": {"name": "Al", "tags": [{"a b": true}, 2]}});
        let call = |call| json!({"candidates": [{"content": {"parts": [{"functionCall": call}]}}]});
        let events = [
            call(json!({"name": "lookup", "willContinue": true})),
            call(
                json!({"partialArgs": [{"jsonPath": "$.name", "stringValue": "A"}], "willContinue": true}),
            ),
            call(json!({"partialArgs": pairs})),
            json!({"candidates": [{"finishReason": "STOP"}]}),
        ];
        let policy = Policy::default().with_tool("lookup", Schema::new(&schema).unwrap());
        run(
            jsonheal::Dialect::Gemini,
            &policy,
            events.map(|event| format!("data: {event}\n\n")),
        )
        .reason()
    };
    let pairs = json!([
        {"jsonPath": "$.name", "stringValue": "l"},
        {"jsonPath": "$.tags[0]['a b']", "boolValue": true},
        {"jsonPath": "$[\"tags\"][1]", "numberValue": 2},
    ]);
    assert_eq!(judge(pairs), None);
    assert_eq!(judge(json!([])), Some(Reason::SchemaMismatch));
    assert_eq!(
        judge(json!([{"jsonPath": "$.tags[7]", "numberValue": 2}])),
        Some(Reason::Framing)
    );
}

/// Set `JSONHEAL_ROUNDS` to multiply the rounds.
#[test]
fn properties_hold_on_random_schemas() {
    let factor = std::env::var("JSONHEAL_ROUNDS").map_or(1, |factor| factor.parse().unwrap());
    let seeds = 0..2000 * factor;
    let repaired =
        seeds.map(|seed| properties::schemas_are_judged_rightly(&mut Dice::seeded(seed)));
    let repaired: usize = repaired.sum();
    assert!(repaired > 200, "only {repaired} values were repaired");
}
