//! Schemas and values that would cost too much if nothing bounded them.

use jsonheal::{Schema, SchemaError};
use jsonheal_kit::schemas::{bad_expression, expression};
use serde_json::{Value, json};

use super::judge;

#[test]
fn a_recursive_union_costs_the_same_at_each_level_whatever_its_keywords() {
    let rare = json!({
        "title": "", "unevaluatedProperties": false, "not": {"const": 0}, "propertyNames": {"pattern": "^[a-z]"},
        "dependentSchemas": {"op": {"properties": {"left": {"$dynamicRef": "#"}}}},
    });
    for (keyword, value) in rare.as_object().unwrap() {
        let mut schema = expression();
        for branch in schema["anyOf"].as_array_mut().unwrap() {
            branch[keyword] = value.clone();
        }
        let schema = Schema::new(&schema).unwrap();
        for depth in [40, 400] {
            let reply = bad_expression(depth);
            let heap = allocation_counter::measure(|| {
                let rejection = judge(schema.clone(), &reply).unwrap_err();
                assert_eq!(
                    rejection.mismatch().unwrap().value_path,
                    "/left".repeat(depth)
                );
            });
            assert!(
                heap.bytes_total < 16_000 * depth as u64,
                "{keyword}: {heap:?}"
            );
            assert!(judge(schema.clone(), &reply.replace("\"x\"", "1")).is_ok());
        }
    }
}

#[test]
fn definitions_that_double_at_each_step_are_judged_once_each() {
    let link = |n: usize| json!({"$ref": format!("#/$defs/{n}")});
    let links = (0..3000).map(|n| (n.to_string(), json!({"allOf": [link(n + 1), link(n + 1)]})));
    let mut schema = json!({"$ref": "#/$defs/0", "$defs": Value::from_iter(links)});
    schema["$defs"]["3000"] = json!({"required": ["a"]});
    let schema = Schema::new(&schema).unwrap();
    assert!(judge(schema.clone(), r#"{"a": 1}"#).is_ok());
    assert!(judge(schema, r#"{"b": 1}"#).is_err());
}

#[test]
fn a_long_list_under_a_wide_union_is_within_the_bound_on_work() {
    let branch = |n| json!({"properties": {"size": {"type": "integer"}, "kind": {"const": format!("k{n}")}}});
    let schema = json!({"items": {"oneOf": Vec::from_iter((0..50).map(branch))}});
    let reply = format!(
        "[{}]",
        vec![r#"{"size": 12, "kind": "k49"}"#; 3000].join(", ")
    );
    assert!(judge(Schema::new(&schema).unwrap(), &reply).is_ok());
}

#[test]
fn a_check_past_the_bound_on_work_is_refused() {
    let parts = Vec::from_iter((0..2000).map(|n| json!({"not": {"const": n}})));
    let costly_pattern = json!({"not": {"pattern": r"^(?=a)(a*)*\1$"}});
    for (items, element) in [
        (json!({"allOf": parts}), json!("a")),
        (costly_pattern, json!("a".repeat(40) + "b")),
    ] {
        let schema = Schema::new(&json!({"items": items})).unwrap();
        let rejection = judge(schema, &json!(vec![element; 2000]).to_string()).unwrap_err();
        assert!(
            rejection.to_string().contains("too much work"),
            "{rejection}"
        );
    }
}

#[test]
fn a_schema_past_a_limit_is_refused() {
    let pattern = |n| json!({"pattern": format!(r"^\p{{L}}{{1,{n}}}$")});
    assert!(Schema::new(&json!({"anyOf": vec![pattern(100); 1000]})).is_ok());
    let patterns = Vec::from_iter((1..1000).map(pattern));
    for schema in [
        json!({"anyOf": patterns}),
        json!({"pattern": "((a{999}){999}){999}"}),
        json!({"properties": {"k".repeat(100_000): {"anyOf": vec![json!({}); 1000]}}}),
    ] {
        assert!(matches!(
            Schema::new(&schema),
            Err(SchemaError::TooLarge(_))
        ));
    }
}
