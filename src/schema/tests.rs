//! What the public interface does not show: the walk in pieces, and the types of members.

use jsonheal_kit::{Dice, schemas};
use serde_json::{Value, json};

use super::{Fit, Language, Prospect, Repairs, Schema, SchemaError, Types, Walk};

const REPAIRS: Repairs = Repairs {
    allowed: true,
    tool: Some("save_order"),
    max_depth: 512,
};

fn order() -> Schema {
    let line =
        json!({"type": "object", "properties": {"qty": {"type": "integer"}}, "required": ["qty"]});
    let properties = json!({
        "id": {"type": "integer"},
        "note": {"anyOf": [{"type": "string"}, {"type": "null"}]},
        "state": {"enum": ["open", "done"]},
        "first": line,
        "lines": {"type": "array", "items": line},
        "tags": {"type": "array", "items": {"type": "string"}, "maxItems": 2},
        "pet": {"oneOf": [
            {"properties": {"kind": {"const": "cat"}, "lives": {"type": "integer"}}},
            {"properties": {"kind": {"const": "dog"}}},
        ]},
    });
    Schema::new(&json!({"type": "object", "properties": properties, "required": ["id"]})).unwrap()
}

#[test]
fn a_walk_in_pieces_ends_as_one_in_one_go() {
    let (mut lost, mut repaired) = (0, 0);
    for seed in 0..2000 {
        let dice = &mut Dice::seeded(seed);
        let source = schemas::schema(dice);
        let (schema, judge) = (
            Schema::new(&source).unwrap(),
            jsonschema::validator_for(&source).unwrap(),
        );
        for _ in 0..6 {
            let value = schemas::attempt(dice, &source);
            let json = format!("{value:#}").into_bytes();
            let (mut walk, mut was_lost) = (
                dice.pick(&[Walk::new as fn(&Schema) -> Walk, Walk::live])(&schema),
                false,
            );
            for end in (0..=json.len()).step_by(dice.pick(&[1, 3, 40])) {
                let prospect = walk.advance(&json[..end], false, REPAIRS);
                assert_ne!(prospect, Prospect::NotJson, "{value}");
                was_lost |= prospect != Prospect::Open;
            }
            let fit = walk.finish(&json, REPAIRS);
            assert_eq!(fit, schema.fit(&json, REPAIRS), "{value} under {source}");
            if fit == Fit::Fits || !schemas::is_wrapped(&value) {
                assert_eq!(
                    fit == Fit::Fits,
                    judge.is_valid(&value),
                    "{value} under {source}"
                );
            }
            if let Fit::Repaired { json, .. } = &fit {
                assert!(judge.is_valid(&serde_json::from_slice(json).unwrap()));
                repaired += 1;
            }
            let is_released = matches!(fit, Fit::Fits | Fit::Repaired { .. });
            assert!(!(was_lost && is_released), "{value} under {source}");
            lost += usize::from(was_lost);
        }
    }
    assert!(
        lost > 1000 && repaired > 250,
        "{lost} lost, {repaired} repaired"
    );
}

#[test]
fn a_value_is_lost_at_the_first_byte_that_no_repair_survives() {
    let schema = order();
    for (prefix, path) in [
        (r#"{"id": "T"#, "/id"),
        (r#"{"id": "12 "#, "/id"),
        (r#"{"id": ["#, "/id"),
        (r#"{"note": {"#, "/note"),
        (r#"{"tags": {"#, "/tags"),
        (r#"{"tags": "r"#, "/tags"),
        (r#"{"tags": ["a", "b", ""#, "/tags"),
        (r#"{"first": ["x"#, "/first"),
        (r#"{"first": [{"qty": 1}, {"#, "/first"),
        (r#"{"lines": {"qty": ["#, "/lines"),
        (r#"{"lines": [{"qty": 1}, {}"#, "/lines/1"),
        (r#"{"pet": {"kind": "cow","#, "/pet/kind"),
        (r#"{"pet": {"kind": "cat", "lives": "m"#, "/pet/lives"),
        (r#"{"result": {"id": 1}, "id": "x"#, "/id"),
        (r#"[{"id": 1}, {"#, ""),
        (&format!(r#"{{"state": "{}"#, "x".repeat(60)), "/state"),
    ] {
        let (prefix, mut walk) = (prefix.as_bytes(), Walk::live(&schema));
        for end in 0..prefix.len() {
            assert_eq!(
                walk.advance(&prefix[..end], false, REPAIRS),
                Prospect::Open,
                "{path} at {end}"
            );
        }
        assert_eq!(
            walk.advance(prefix, false, REPAIRS),
            Prospect::Lost,
            "{path}"
        );
        assert_eq!(walk.mismatch(prefix, REPAIRS).unwrap().value_path, path);
    }
}

#[test]
fn text_that_needs_mending_is_not_called_lost() {
    for text in [
        r#"{'id': []}"#,
        r#"{"state": "op"en", "#,
        r#"{"tags": ["a", "b",]"#,
    ] {
        let prospect = Walk::live(&order()).advance(text.as_bytes(), false, REPAIRS);
        assert_eq!(prospect, Prospect::NotJson, "{text}");
    }
}

#[test]
fn the_memory_of_a_walk_does_not_grow_with_what_it_has_passed() {
    let json = format!(r#"{{"lines": [{}"#, r#"{"qty": 1}, "#.repeat(5000));
    let mut walk = Walk::live(&order());
    let heap = allocation_counter::measure(|| {
        for end in (0..json.len()).step_by(7) {
            assert_eq!(
                walk.advance(&json.as_bytes()[..end], false, REPAIRS),
                Prospect::Open
            );
        }
    });
    let counted = walk.memory();
    assert!(
        (heap.bytes_current as usize..8 << 10).contains(&counted),
        "{counted}"
    );
}

#[test]
fn the_name_of_the_tool_is_a_wrapper() {
    let fit = order().fit(br#"{"saveOrder": {"id": 1}}"#, REPAIRS);
    assert!(matches!(fit, Fit::Repaired { json, .. } if json == br#"{"id": 1}"#));
    let fit = order().fit(br#"{"drop_order": {"id": 1}}"#, REPAIRS);
    assert!(matches!(fit, Fit::OtherShape(_)));
}

#[test]
fn members_have_the_types_that_any_branch_gives_them() {
    assert_eq!(order().member_types(b"id"), Types::INTEGER);
    assert_eq!(order().member_types(b"note"), Types::STRING | Types::NULL);
    assert_eq!(order().member_types(b"other"), Types::ALL);
    let branch = |kind| json!({"properties": {"a": {"type": kind}}, "additionalProperties": false});
    let union = json!({"anyOf": [branch("array"), branch("number"), {"type": "null"}]});
    let union = Schema::new(&union).unwrap();
    assert_eq!(union.member_types(b"a"), Types::ARRAY | Types::NUMBER);
    assert_eq!(union.member_types(b"b"), Types::NONE);
}

#[test]
fn gemini_reads_one_of_as_any_of() {
    let source = br#"{"oneOf": [{"type": "number"}, {"type": "integer"}]}"#;
    let fits = |language| Schema::cached(source, language).unwrap().fit(b"1", REPAIRS) == Fit::Fits;
    let languages = [
        Language::JsonSchema,
        Language::GeminiJsonSchema,
        Language::OpenApi,
    ];
    assert_eq!(languages.map(fits), [false, true, true]);
}

#[test]
fn a_table_counts_all_the_memory_that_it_keeps() {
    let letters = String::from_iter(('À'..'ӿ').filter(|it| it.is_alphabetic()));
    let members = Value::from_iter((0..500).map(|n| (format!("m{n}"), json!({"enum": [n, "x"]}))));
    // The first use of some tables allocates for good.
    drop(Schema::new(&json!({"pattern": "(?=a)", "enum": ["a"]})));
    for source in [
        json!({"properties": members}),
        json!({"pattern": r"^\p{L}{1,100}$"}),
        json!({"pattern": r"^[\w-.]{1,64}$"}),
        json!({"pattern": r"^(?=.*\d)(?!.*\s)\w{8,20}$"}),
    ] {
        let mut kept = None;
        let heap = allocation_counter::measure(|| {
            let schema = Schema::new(&source).unwrap();
            for (start, _) in letters.char_indices() {
                let text = String::from_iter(letters[start..].chars().take(60)) + "1";
                schema.fit(json!(text).to_string().as_bytes(), REPAIRS);
            }
            kept = Some(schema);
        });
        let (real, counted) = (heap.bytes_current as usize, kept.unwrap().0.memory);
        assert!(
            real <= counted && counted < 16 * real,
            "{real} as {counted}: {}",
            source["pattern"]
        );
    }
}

#[test]
fn the_cache_keeps_no_more_than_its_bound() {
    let heap = allocation_counter::measure(|| {
        for n in 0..100 {
            let source = json!({"description": n.to_string() + &" ".repeat(900 << 10)});
            Schema::cached(source.to_string().as_bytes(), Language::JsonSchema).unwrap();
        }
    });
    assert!(heap.bytes_current <= 64 << 20, "{}", heap.bytes_current);

    let source = br#"{"type": "object", "title": "A hit"}"#;
    Schema::cached(source, Language::JsonSchema).unwrap();
    let hit = allocation_counter::measure(|| drop(Schema::cached(source, Language::JsonSchema)));
    assert_eq!(hit.count_total, 0);
    let too_long = Schema::cached(&vec![b' '; 2 << 20], Language::JsonSchema);
    assert!(matches!(too_long, Err(SchemaError::TooLarge(_))));
}

#[test]
fn the_shortcut_takes_no_text_that_the_scanner_would_not() {
    let (schema, mut accepted) = (order(), 0);
    for seed in 0..40_000 {
        let dice = &mut Dice::seeded(seed);
        let mut text = br#"{"id": 120, "x": [1.25, -0, 3e2, true, false, null, {}], "note": "a\n\u00e9", "lines": [{"qty": 7}], "y": {"a": []}, "end": "of the text, past any look-ahead"}"#.to_vec();
        for _ in 0..dice.below(3) {
            let at = dice.below(text.len());
            let other = dice.pick(b"{}[],:\"\\ \n\x0001.e-tfu");
            match dice.below(3) {
                0 => text[at] = other,
                1 => text.insert(at, other),
                _ => drop(text.remove(at)),
            }
        }
        if schema.plainly_fits(&text, REPAIRS) {
            let parsed = serde_json::from_slice::<serde::de::IgnoredAny>(&text);
            assert!(parsed.is_ok(), "{}", text.escape_ascii());
            accepted += 1;
        }
    }
    assert!(accepted > 15_000, "{accepted}");
    assert!(!schema.plainly_fits(br#"{"id": 1, "note": "\frac{1}{2}"}"#, REPAIRS));
    assert!(!schema.plainly_fits(br#"{"id": 1, "note": "\ud83d"}"#, REPAIRS));
    let shallow = Repairs {
        max_depth: 2,
        ..REPAIRS
    };
    assert!(schema.plainly_fits(br#"{"id": 1, "x": []}"#, shallow));
    assert!(!schema.plainly_fits(br#"{"id": 1, "x": [[]]}"#, shallow));
}
