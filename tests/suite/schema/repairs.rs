//! The repairs that a schema makes certain, and the values that only look as if it did.

use jsonheal::{Finish, FixKind, Level, Limits, Policy, Schema};
use serde_json::{Value, json};

fn policy(schema: &Value) -> Policy {
    Policy::default().with_schema(Schema::new(schema).unwrap())
}

fn released(schema: &Value, reply: &str) -> Option<String> {
    let healed = policy(schema).heal(reply, Finish::Stop);
    healed.ok().map(|healed| healed.to_string())
}

/// What is released of `value` as the one required member of an object.
fn member(schema: &Value, value: &str) -> Option<String> {
    let schema = json!({"type": "object", "properties": {"m": schema}, "required": ["m"]});
    let released = released(&schema, &format!(r#"{{"m": {value}}}"#))?;
    Some(released[6..released.len() - 1].into())
}

fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}

/// An object that nearly anything fits.
fn loose() -> Value {
    json!({"type": "object", "properties": {"who": {"type": "string"}, "age": {"type": "integer"}}})
}

#[test]
fn the_corpus_has_no_wrong_value_and_no_missed_repair() {
    for line in include_str!("../../kit/shapes.jsonl").lines() {
        let case: Value = line.parse().unwrap();
        let policy = case.get("schema").map_or(Policy::default(), policy);
        let finish = case["finish"].as_str().unwrap().parse().unwrap();
        match policy.heal(case["input"].as_str().unwrap(), finish) {
            Ok(healed) => {
                let value = healed.as_str().parse::<Value>().unwrap();
                assert_eq!(Some(&value), case.get("value"), "{}", case["id"]);
            }
            Err(rejection) => assert_ne!(case["expect"], "value", "{}: {rejection}", case["id"]),
        }
    }
}

#[test]
fn every_example_in_the_manual_holds() {
    let manual = include_str!("../../../docs/schemas.md");
    let schema = manual.split("```").nth(1).unwrap().strip_prefix("json");
    let policy = policy(&schema.unwrap().parse().unwrap());
    let section = manual.split("\n## ").nth(1).unwrap();
    let rows = Vec::from_iter(section.lines().filter(|line| line.starts_with("| `")));
    assert!(rows.len() > 10);
    for row in rows {
        let cells = Vec::from_iter(row.split('|').map(|cell| cell.trim().trim_matches('`')));
        let (name, reply, result) = (cells[1], cells[2], cells[3]);
        match policy.heal(reply, Finish::Stop) {
            Ok(healed) => {
                assert_eq!(healed.as_str(), result);
                assert_eq!(healed.report().fixes[0].kind.to_string(), name);
            }
            Err(rejection) => assert_eq!(rejection.mismatch().unwrap().value_path, name),
        }
        let extracting = policy.clone().with_level(Level::Extract);
        assert!(extracting.heal(reply, Finish::Stop).is_err());
    }
}

#[test]
fn each_fix_has_its_place() {
    let reply = r#"[{"who": null, "age": "3"}]"#;
    let healed = policy(&loose()).heal(reply, Finish::Stop).unwrap();
    let fixes = healed
        .report()
        .fixes
        .iter()
        .map(|fix| (fix.kind, fix.offset));
    let expected = [
        (FixKind::ListShape, 0),
        (FixKind::NullMember, 2),
        (FixKind::QuotedScalar, 22),
    ];
    assert_eq!(Vec::from_iter(fixes), expected);
    assert_eq!(healed.as_str(), r#"{"age": 3}"#);
}

#[test]
fn quotes_come_off_only_an_exact_spelling_where_no_string_is_allowed() {
    let (integer, number) = (json!({"type": "integer"}), json!({"type": "number"}));
    for (schema, text) in [
        (&integer, "-5"),
        (&integer, "0"),
        (&number, "1.50"),
        (&number, "2e-3"),
    ] {
        assert_eq!(
            member(schema, &format!("\"{text}\"")).as_deref(),
            Some(text)
        );
    }
    for text in [
        "",
        " 4",
        "4 ",
        "+4",
        "4.",
        "0x10",
        "1_000",
        "1.000",
        "12e4",
        "٤",
        "null",
        "true",
        "\\\"4\\\"",
    ] {
        assert_eq!(member(&integer, &format!("\"{text}\"")), None, "{text}");
    }
    assert_eq!(member(&number, r#""1e999""#), None);
    let zip_or_id = json!({"anyOf": [integer, {"type": "string", "pattern": "^[0-9]{5}$"}]});
    assert_eq!(member(&zip_or_id, r#""2139""#), None);
}

#[test]
fn a_string_is_decoded_only_if_it_is_exactly_a_value_that_needs_no_mending() {
    let strings = list(json!({"type": "string"}));
    let decoded = |inner: &str| member(&strings, &json!(inner).to_string());
    for inner in [
        r#"["a\nb"]"#,
        r#"["if x:\n\treturn"]"#,
        r#"["\\frac{1}{2}"]"#,
        "[]",
    ] {
        assert_eq!(decoded(&format!("\n{inner} ")).as_deref(), Some(inner));
    }
    for inner in [
        r#"["a"] or so"#,
        r#"["a"]["b"]"#,
        r#"["a",]"#,
        r#"["\frac{1}{2}"]"#,
        r#"["2 \times 3"]"#,
        r#"["a \neq b"]"#,
        r#"["C:\new"]"#,
        r#"["\ud83d"]"#,
        "[\"a\nb\"]",
        "[a]",
        r#""[\"a\"]""#,
    ] {
        assert_eq!(decoded(inner), None, "{inner}");
    }
    let numbers = list(json!({"type": "integer"}));
    assert_eq!(
        member(&numbers, r#""[\"1\", 2]""#).as_deref(),
        Some("[1, 2]")
    );

    let shallow =
        policy(&json!({"items": {"type": "array"}})).with_limits(Limits::default().depth(2));
    assert!(shallow.heal(r#"["[1]"]"#, Finish::Stop).is_ok());
    assert!(shallow.heal(r#"["[[1]]"]"#, Finish::Stop).is_err());
}

#[test]
fn case_is_changed_in_words_and_never_in_symbols() {
    let cased = |members: &str, text: &str| {
        let schema = json!({"enum": Vec::from_iter(members.split(' '))});
        member(&schema, &format!("\"{text}\"")).map(|it| it.replace('"', ""))
    };
    for (members, text, meant) in [
        ("yes no", "No", "no"),
        ("USD EUR", "usd", "USD"),
        ("Low High", "LOW", "Low"),
        ("en-US de-DE", "en-us", "en-US"),
        ("A B C D", "c", "C"),
        ("été hiver", "ÉTÉ", "été"),
        ("kg lb", "KG", "kg"),
    ] {
        assert_eq!(cased(members, text).as_deref(), Some(meant));
    }
    for (members, text) in [
        ("s m h d", "M"),
        ("MB GB", "Mb"),
        ("kb mb gb", "GB"),
        ("Mbps Gbps", "MBps"),
        ("MWh kWh", "mWh"),
        ("MPa bar", "mpa"),
        ("mg kg", "Mg"),
        ("CO NO2", "Co"),
        ("Co Fe", "CO"),
        ("nm km", "Nm"),
        ("nm inch", "Nm"),
        ("cal kJ", "Cal"),
        ("-r -f", "-R"),
        ("%m %d", "%M"),
        ("yyyy-MM-dd iso", "yyyy-mm-dd"),
        ("polish Polish", "POLISH"),
        ("open done", "open "),
    ] {
        assert_eq!(cased(members, text), None, "{text} for {members}");
    }
}

#[test]
fn a_null_member_goes_with_one_comma() {
    for (reply, meant) in [
        (r#"{"who": null}"#, "{}"),
        (r#"{"who": null, "age": null}"#, "{}"),
        (r#"{"who": null, "age": null, "x": 1}"#, r#"{"x": 1}"#),
        (r#"{"x": ",", "who": null, "age": null}"#, r#"{"x": ","}"#),
        (
            "{\n  \"x\": 1,\n  \"who\": null,\n  \"y\": 2\n}",
            "{\n  \"x\": 1,\n  \"y\": 2\n}",
        ),
    ] {
        assert_eq!(released(&loose(), reply).as_deref(), Some(meant));
    }
}

#[test]
fn a_null_stays_where_absence_means_something_else() {
    let defaulted = json!({"type": "integer", "default": 20});
    for schema in [
        json!({"properties": {"age": {"$ref": "#/$defs/n"}}, "$defs": {"n": defaulted}}),
        json!({"allOf": [loose(), {"properties": {"age": {"default": 20}}}]}),
        json!({"allOf": [loose(), {"required": ["age"]}]}),
        json!({"additionalProperties": {"type": "integer"}}),
        json!({"properties": {"age": false}}),
        json!({"properties": {"age": {"type": "integer"}}, "minProperties": 1}),
    ] {
        assert_eq!(released(&schema, r#"{"age": null}"#), None, "{schema}");
    }
    assert_eq!(released(&loose(), r#"{"age": 3, "age": null}"#), None);
}

#[test]
fn a_shape_is_changed_only_on_the_evidence_of_a_key() {
    let people = list(loose());
    assert_eq!(
        member(&people, r#"{"age": "3"}"#).as_deref(),
        Some(r#"[{"age": 3}]"#)
    );
    for value in [
        "{}",
        r#"{"error": "none found"}"#,
        r#"{"0": {"who": "Al"}}"#,
        r#"{"who": "all", "rows": [{"who": "Al"}]}"#,
    ] {
        assert_eq!(member(&people, value), None, "{value}");
    }
    for value in [
        "[{}]",
        r#"[[{"who": "Al"}]]"#,
        r#"[{"who": "Al"}, {"who": "Al"}]"#,
    ] {
        assert_eq!(member(&loose(), value), None, "{value}");
    }
    let headers = json!({"type": "object", "additionalProperties": {"type": "string"}});
    assert_eq!(
        member(&headers, r#"[{"name": "Accept", "value": "*/*"}]"#),
        None
    );
    assert_eq!(
        member(&list(people.clone()), r#"[{"who": "Al"}, {"who": "Bo"}]"#),
        None
    );

    let only = json!({"type": "object", "properties": {"people": people}});
    let enclosed = r#"{"people": [{"who": "Al"}]}"#;
    assert_eq!(
        released(&only, r#"[{"who": "Al"}]"#).as_deref(),
        Some(enclosed)
    );
    assert_eq!(
        released(&only, &format!("[{enclosed}]")).as_deref(),
        Some(enclosed)
    );
    assert_eq!(released(&only, r#"[{"error": "none found"}]"#), None);
    assert_eq!(released(&only, r#"[{"people": 5}]"#), None);
    let two = json!({"type": "object", "properties": {"kept": people, "dropped": people}});
    assert_eq!(released(&two, r#"[{"who": "Al"}]"#), None);
}

#[test]
fn a_wrapper_is_a_lone_key_that_says_nothing() {
    let mut person = loose();
    person["required"] = json!(["who"]);
    for key in ["example", "error", "not", "items", "previous"] {
        let reply = format!(r#"{{"{key}": {{"who": "Al"}}}}"#);
        assert_eq!(released(&person, &reply), None, "{key}");
    }
    let twice = r#"{"data": {"who": "Al"}, "data": {"who": "Bo"}}"#;
    assert_eq!(released(&person, twice), None);
    let people = r#"[{"who": "Al"}]"#;
    let wrapped = format!(r#"{{"items": {people}}}"#);
    assert_eq!(
        released(&list(person.clone()), &wrapped).as_deref(),
        Some(people)
    );

    person["properties"]["data"] = json!({"type": "object"});
    assert_eq!(released(&person, r#"{"data": {"who": "Al"}}"#), None);
    // It fits, since every member is optional, but a reader would find no one in it.
    assert_eq!(released(&loose(), r#"{"arguments": {"who": "Al"}}"#), None);
    assert!(released(&loose(), r#"{"data": {"x": 1}}"#).is_some());
    for (key, inner, is_doubled) in [
        ("answer", json!({"answer": "yes"}), true),
        ("name", json!({"name": "Al", "type": "string"}), false),
        ("title", json!({"title": "Title", "type": "string"}), false),
        ("type", json!({"type": "string"}), false),
    ] {
        let schema = json!({"properties": {key: {"type": "string"}}});
        let meant = is_doubled.then(|| inner.to_string());
        assert_eq!(released(&schema, &json!({key: inner}).to_string()), meant);
    }
    let counts = json!({"additionalProperties": {"type": "integer"}});
    assert_eq!(released(&counts, r#"{"data": {"a": 1}}"#), None);
}

#[test]
fn a_union_is_repaired_only_if_its_branches_agree() {
    let pair = |a, b| json!({"properties": {"a": {"type": a}, "b": {"type": b}}});
    let reply = r#"{"a": "1", "b": "2"}"#;
    let crossed = json!({"anyOf": [pair("integer", "string"), pair("string", "integer")]});
    assert_eq!(released(&crossed, reply), None);
    let nested = json!({"anyOf": [crossed, pair("integer", "integer")]});
    assert_eq!(released(&nested, reply), None);
    let alike = [pair("integer", "string"), pair("number", "string")];
    let meant = r#"{"a": 1, "b": "2"}"#;
    assert_eq!(
        released(&json!({"anyOf": alike}), reply).as_deref(),
        Some(meant)
    );
    assert_eq!(
        released(&json!({"allOf": alike}), reply).as_deref(),
        Some(meant)
    );
    assert_eq!(released(&json!({"oneOf": alike}), reply), None);
    let unique = json!({"items": {"type": "integer"}, "uniqueItems": true});
    assert_eq!(member(&unique, r#"[1, "1"]"#), None);
}
