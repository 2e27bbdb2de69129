//! What a `Healer` gives before its verdict: committed text, items, an early mismatch and previews.

use jsonheal::{Finish, Healer, Level, Policy};
use jsonheal_kit::properties::{Live, read_live};
use jsonheal_kit::{Dice, corpus};

/// A healer that has been given `text` a character at a time.
fn healer(text: &str, policy: &Policy) -> Healer {
    let mut healer = Healer::new(policy);
    for character in text.chars() {
        healer.push(character.encode_utf8(&mut [0; 4]));
        healer.committed();
    }
    healer
}

fn committed(text: &str, policy: &Policy) -> String {
    String::from_utf8(healer(text, policy).committed().to_vec()).unwrap()
}

fn items(text: &str, policy: &Policy) -> Vec<String> {
    let items = healer(text, policy).take_items();
    Vec::from_iter(
        items
            .iter()
            .map(|it| format!("{} {}", it.path(), it.json())),
    )
}

#[test]
fn only_what_is_undecided_waits() {
    for (text, expected) in [
        (r#"{"na"#, r#"{"na"#),
        (r#"{"a": 123"#, r#"{"a": 123"#),
        (r#"{"a": [tr"#, r#"{"a": [tr"#),
        (r#"{"a": 1, "#, r#"{"a": 1"#),
        (r#"{"a": "b""#, r#"{"a": "b"#),
        (r#"{ "a": "b" }"#, r#"{ "a": "b" "#),
        (r#"["a", 1"#, r#"["a", 1"#),
        ("```json\n[1", "[1"),
        ("[1, 2", "[1, 2"),
        ("```python\n{'a': Tru", r#"{"a": "#),
        (
            "```python\n{'a': 'b', 'c': None, 'it",
            r#"{"a": "b", "c": null, "it"#,
        ),
        (r#"{"a": "say "hi" to B"#, r#"{"a": "say \"hi\" to B"#),
        ("<think>{\"a\": 0}</think>Sure! {a: 'é", r#"{"a": "é"#),
    ] {
        assert_eq!(committed(text, &Policy::default()), expected, "{text}");
    }
}

#[test]
fn a_string_waits_only_at_a_backslash_that_its_readings_differ_on() {
    for (string, expected) in [
        (r#"a\nthen \"b\" \u00e9 \t1 c"#, None),
        (r"if x {\n\treturn y \\ z", None),
        (r"C:\\Users\\me and \\d+ x", None),
        (r"so \frac{1}{2} \to x", Some(r"so \\frac{1}{2} \\to x")),
        (r"a \\ b c", Some("a ")),
        (r"$x \to y$ and", Some("$x ")),
        (r"a \_ b c", Some("a ")),
        (r"D:\temp x y", Some("D:")),
    ] {
        let actual = committed(&format!("[\"{string}"), &Policy::default());
        assert_eq!(actual, format!("[\"{}", expected.unwrap_or(string)));
    }
}

#[test]
fn what_cannot_be_the_answer_is_not_committed() {
    for text in [
        "<think>{\"a\": 1",
        "Input: {\"a\": 1",
        "As shown in [1",
        "[1",
        "f({\"a\": 1",
        "<function=f>{\"a\": 1",
        "\"a long string",
        "12345",
    ] {
        assert_eq!(committed(text, &Policy::default()), "", "{text}");
    }
}

#[test]
fn levels_and_prefills_bound_what_is_committed() {
    let at = |level| Policy::default().with_level(level);
    let text = r#"{"a": [{"b": 1}, {"b": None, "c"#;
    assert_eq!(committed(text, &at(Level::Salvage)), r#"{"a": [{"b": 1}"#);
    assert_eq!(
        committed(text, &at(Level::Extract)),
        r#"{"a": [{"b": 1}, {"b": "#
    );
    let prefilled = Policy::default().with_prefill("{\"a\":");
    assert_eq!(committed(" True, \"b", &prefilled), " true, \"b");
}

#[test]
fn items_are_the_roots_children_and_the_elements_of_its_lists() {
    let policy = Policy::default();
    assert_eq!(
        items(
            "{'a/b': 1, 'rows': [{'x': [2]}, 'y]'], 'o': {'p': [3]}, 'z': 4}",
            &policy
        ),
        [
            "/a~1b 1",
            r#"/rows/0 {"x": [2]}"#,
            r#"/rows/1 "y]""#,
            r#"/rows [{"x": [2]}, "y]"]"#,
            r#"/o {"p": [3]}"#,
            "/z 4"
        ]
    );
    assert_eq!(
        items("```json\n[[1, 2], [], 3", &policy),
        ["/0 [1, 2]", "/1 []"]
    );
}

#[test]
fn a_preview_neither_flashes_a_citation_nor_sticks_on_a_draft() {
    let draft = format!("{{'a': '{}'}}", "x".repeat(2000));
    let text = format!("{draft}\nAs in [1], I should fix that:\n{{\"b\": \"c");
    let (mut healer, mut last) = (Healer::new(&Policy::default()), String::new());
    for character in text.chars() {
        healer.push(character.encode_utf8(&mut [0; 4]));
        if let Some(preview) = healer.preview() {
            last = preview.unverified().to_owned();
            assert!(last.starts_with('{'), "{last}");
        }
    }
    assert_eq!(last, r#"{"b": "c"}"#);
}

#[test]
fn a_draft_that_is_unmasked_later_disagrees_with_the_verdict() {
    let text = "I could say:\n{\"a\": 1}\nNo.\n</think>\n{\"a\": 2}";
    let live = read_live(
        text,
        &Policy::default(),
        Finish::Stop,
        &mut Dice::Bytes(&[]),
    );
    assert_eq!(live, Live::Disagreed);
}

#[test]
fn a_path_may_start_with_what_looks_like_a_line_break() {
    let text = r#"{"a": "C:\t\nu\times"}"#;
    let live = read_live(
        text,
        &Policy::default(),
        Finish::Stop,
        &mut Dice::Bytes(&[]),
    );
    assert_eq!(live, Live::Flowed);
}

#[test]
fn few_cases_of_the_corpus_disagree_with_what_was_committed() {
    let mut outcomes = Vec::new();
    for case in corpus::cases().filter(|case| cfg!(feature = "schema") || case.schema.is_none()) {
        let schema = case
            .schema
            .iter()
            .map(|it| jsonheal::Schema::new(it).unwrap());
        let policy = schema.fold(Policy::default(), Policy::with_schema);
        outcomes.push(read_live(
            &case.input,
            &policy,
            case.finish,
            &mut Dice::Bytes(&[]),
        ));
    }
    let count = |outcome| outcomes.iter().filter(|&&it| it == outcome).count();
    assert!(count(Live::Disagreed) * 20 < count(Live::Flowed));
    assert_eq!(count(Live::LostInVain), 0);
}

#[cfg(feature = "schema")]
mod with_a_schema {
    use serde_json::json;

    use super::*;

    fn policy(schema: serde_json::Value) -> Policy {
        Policy::default().with_schema(jsonheal::Schema::new(&schema).unwrap())
    }

    fn row() -> serde_json::Value {
        json!({"type": "object", "required": ["id"], "properties": {
            "id": {"type": "integer"}, "state": {"enum": ["open", "shut"]}, "note": {"type": "string"},
        }})
    }

    fn rows() -> Policy {
        let rows = json!({"type": "array", "items": row()});
        policy(json!({"type": "object", "required": ["rows"], "properties": {"rows": rows}}))
    }

    #[test]
    fn repairs_are_made_before_a_member_is_committed() {
        for (text, expected) in [
            (r#"{"id": "4"#, r#"{"id": "#),
            (r#"{"id": "4", "note": "so"#, r#"{"id": 4, "note": "so"#),
            (r#"{"id": 4, "state": "Op"#, r#"{"id": 4, "state": "#),
            (r#"{"id": 4, "note": nu"#, r#"{"id": 4"#),
            (
                r#"{"note": null, "state": "Open", "id": 1"#,
                r#"{"state": "open", "id": 1"#,
            ),
            (r#"{"data": {"id": 1"#, ""),
            ("{\"q\": 1}\n\n{\"id\": 1", r#"{"id": 1"#),
        ] {
            assert_eq!(committed(text, &policy(row())), expected, "{text}");
        }
    }

    #[test]
    fn a_root_is_reshaped_once_nothing_else_can_fit() {
        let text = r#"[{"id": 1}, {"id": 2"#;
        assert_eq!(committed(text, &rows()), format!("{{\"rows\": {text}"));
        let list = policy(json!({"type": "array", "items": row()}));
        assert_eq!(
            committed(&format!("{{\"items\": {text}}}]"), &list),
            format!("{text}}}")
        );
    }

    #[test]
    fn an_item_fits_its_part_of_the_schema() {
        let text = r#"{"rows": [{"id": "1"}, {"note": "no id"}, {"id": 3}]}"#;
        assert_eq!(items(text, &rows()), [r#"/rows/0 {"id": 1}"#]);
    }

    /// The path and offset of the early mismatch, and how much had been read.
    fn lost(text: &str, mut healer: Healer) -> Option<(String, usize, usize)> {
        (0..text.len()).step_by(4).find_map(|at| {
            healer.push(&text[at..text.len().min(at + 4)]);
            let rejection = healer.mismatch()?;
            let path = rejection.mismatch()?.value_path.clone();
            Some((path, rejection.offset()?, at))
        })
    }

    #[test]
    fn a_wrong_first_member_is_lost_within_a_kilobyte() {
        let note = "word ".repeat(1000);
        for start in [
            r#"{"id": ["#,
            "Here you are:\n```json\n{\n  \"id\": [",
            "```python\n{\n  'id': [",
            "{id: [",
            &format!("<think>{note}{{\"id\": []}}</think>{{\"id\": ["),
        ] {
            let text = format!("{start}], \"note\": \"{note}");
            let (path, offset, read) = lost(&text, Healer::new(&policy(row()))).expect(start);
            assert_eq!((&*path, offset), ("/id", start.len() - 1));
            assert!(read < offset + 1024, "{start}: {read}");
        }
        let tools = Policy::default().with_tool("f", jsonheal::Schema::new(&row()).unwrap());
        assert!(
            lost(
                &format!("{{\"id\": \"{note}"),
                Healer::for_tool(&tools, "f")
            )
            .is_some()
        );
    }

    #[test]
    fn what_may_not_be_the_answer_or_may_be_repaired_is_not_lost() {
        let note = "word ".repeat(1000);
        let closed = policy(
            json!({"properties": {"id": {"type": "integer"}, "title": {"maxLength": 9}}, "additionalProperties": false}),
        );
        for start in [
            r#"<think>{"id": [], "note": ""#,
            &format!("{note}\n{{\"id\": [], \"note\": \""),
            r#"{"query": ""#,
            r#"{"title": "Row", "type": "object", "description": ""#,
        ] {
            assert_eq!(
                lost(&format!("{start}{note}"), Healer::new(&closed)),
                None,
                "{start}"
            );
        }
        let text = format!("{{\"id\": \"7\", \"note\": \"a\", b\" {note}");
        assert_eq!(lost(&text, Healer::new(&policy(row()))), None);
    }

    #[test]
    fn a_walk_that_began_early_gives_the_verdict_of_one_that_did_not() {
        let dice = &mut Dice::seeded(0);
        let many = r#"{"id": 1, "note": "a\nB"}, "#.repeat(150);
        for odd in [
            r#"{"id": 2}"#,
            r#"{"id": "2"}"#,
            r#"{"id": 2,}"#,
            "{'id': 2}",
            r#"{"id": 2, "note": "\frac"}"#,
            "{}",
        ] {
            for text in [
                format!(r#"{{"rows": [{odd}, {many}{odd}]}}"#),
                format!(r#"{{"rows": [{many}{odd}, {many}]}}"#),
                format!("```json\n[{many}{odd}]\n```"),
            ] {
                let live = read_live(&text, &rows(), Finish::Stop, dice);
                assert!(
                    matches!(live, Live::Flowed | Live::Waited) != (odd == "{}"),
                    "{odd}: {live:?}"
                );
            }
        }
    }

    #[test]
    fn latex_is_found_in_valid_json_that_fits() {
        let healed = policy(row()).heal(r#"{"id": 1, "note": "\frac{1}{2}"}"#, Finish::Stop);
        assert_eq!(
            healed.unwrap().as_str(),
            r#"{"id": 1, "note": "\\frac{1}{2}"}"#
        );
    }
}
