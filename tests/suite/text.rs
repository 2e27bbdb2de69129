//! `heal`, `Healer` and previews.

use std::borrow::Cow;

use jsonheal::{Budget, Finish, FixKind, Healer, Level, Limits, Policy, Reason, Verdict, heal};
use jsonheal_kit::corpus;

fn healed(text: &str, finish: Finish) -> Result<String, Reason> {
    Policy::default()
        .heal(text, finish)
        .map(|healed| healed.to_string())
        .map_err(|rejection| rejection.reason())
}

/// The cases with a schema need the feature.
#[test]
fn the_corpus_has_no_wrong_value_and_no_missed_repair() {
    for case in corpus::cases().filter(|case| cfg!(feature = "schema") || case.schema.is_none()) {
        let schema = case
            .schema
            .iter()
            .map(|schema| jsonheal::Schema::new(schema).unwrap());
        let outcome = schema
            .fold(Policy::default(), Policy::with_schema)
            .heal(&case.input, case.finish);
        let is_right = outcome
            .as_ref()
            .map_or(!case.must_heal, |healed| case.allows(healed.as_str()));
        assert!(is_right, "{}: {outcome:?}", case.input);
    }
}

/// Each row of the tables is a name, a reply, and what it is released as, with `⏎` for a line break.
#[test]
fn every_example_in_the_manual_holds() {
    for row in include_str!("../../docs/repairs.md")
        .lines()
        .filter(|line| line.starts_with("| `"))
    {
        let plain = |cell: &str| {
            let code = cell.trim().trim_matches('`');
            let code = code
                .strip_prefix(' ')
                .and_then(|code| code.strip_suffix(' '))
                .unwrap_or(code);
            code.replace('⏎', "\n")
                .replace('␣', " ")
                .replace('∅', "\u{200b}")
                .replace("\\|", "|")
        };
        let cells: Vec<_> = row.trim_matches('|').split(" | ").map(plain).collect();
        let (name, reply) = (&cells[0], &cells[1]);
        let (level, finish) = if name == "salvaged" {
            (Level::Salvage, Finish::Length)
        } else {
            (Level::Repair, Finish::Stop)
        };
        match Policy::default().with_level(level).heal(reply, finish) {
            Ok(healed) => {
                assert_eq!(healed.as_str(), cells[2], "{row}");
                assert!(
                    healed
                        .report()
                        .fixes
                        .iter()
                        .any(|fix| fix.kind.to_string() == *name),
                    "{row}: {healed:?}"
                );
            }
            Err(rejection) => assert_eq!(rejection.reason().to_string(), *name, "{row}"),
        }
    }
}

#[test]
fn a_value_that_needs_no_repair_is_borrowed() {
    for (text, json, verdict) in [
        ("[1, 2]", "[1, 2]", Verdict::Clean),
        ("12.50", "12.50", Verdict::Clean),
        (" null\n", "null", Verdict::Healed),
        (
            r#"According to [1], here is the JSON: {"city":"Paris"}"#,
            r#"{"city":"Paris"}"#,
            Verdict::Healed,
        ),
    ] {
        let healed = heal(text).unwrap();
        assert_eq!(healed.report().verdict, verdict);
        assert!(matches!(healed.into_json(), Cow::Borrowed(borrowed) if borrowed == json));
    }
}

#[test]
fn fixes_have_offsets_and_the_bytes_between_them_stay() {
    let healed =
        heal("Here:\n```json\n{'b':  1.50,\t\"b\": 12345678901234567890123,}\n```\nBye").unwrap();
    assert_eq!(
        healed.as_str(),
        "{\"b\":  1.50,\t\"b\": 12345678901234567890123}"
    );
    let fixes: Vec<_> = healed
        .report()
        .fixes
        .iter()
        .map(|fix| (fix.kind, fix.offset))
        .collect();
    use FixKind::*;
    assert_eq!(
        fixes,
        [
            (Prose, 0),
            (Fence, 6),
            (Quotes, 15),
            (TrailingComma, 55),
            (Fence, 58),
            (Prose, 62)
        ]
    );
}

#[test]
fn what_surrounds_a_value_is_reported_by_kind() {
    use FixKind::*;
    for (text, expected) in [
        (" [1]\n", &[(Whitespace, 0), (Whitespace, 4)][..]),
        ("\u{feff}[1]", &[(Invisible, 0)]),
        ("```json\n[1]\n```", &[(Fence, 0), (Fence, 12)]),
        ("{\"a\":1}\n{\"a\": 1}", &[(Repeat, 8)]),
        ("{'a':1}\n{\"a\": 1}", &[(Repeat, 0)]),
    ] {
        let fixes: Vec<_> = heal(text)
            .unwrap()
            .report()
            .fixes
            .iter()
            .map(|fix| (fix.kind, fix.offset))
            .collect();
        assert_eq!(fixes, expected, "{text}");
    }
}

#[test]
fn extract_changes_no_byte_of_a_value() {
    let policy = Policy::default().with_level(Level::Extract);
    assert_eq!(
        policy
            .heal("```json\n[1]\n```", Finish::Stop)
            .unwrap()
            .as_str(),
        "[1]"
    );
    let rejection = policy.heal("{\"a\": 1,}", Finish::Stop).unwrap_err();
    assert_eq!(
        (rejection.reason(), rejection.offset()),
        (Reason::Malformed, Some(7))
    );
}

#[test]
fn closers_are_added_only_when_the_model_itself_ended() {
    let text = r#"{"a": [1, 2]"#;
    assert_eq!(healed(text, Finish::Stop).unwrap(), r#"{"a": [1, 2]}"#);
    assert_eq!(
        healed(&format!("```json\n{text}\n```"), Finish::Unknown).unwrap(),
        r#"{"a": [1, 2]}"#
    );
    assert_eq!(healed(text, Finish::Unknown), Err(Reason::CutOff));
    assert_eq!(healed("[1, 12", Finish::Stop), Err(Reason::CutOff));
    assert!(
        Policy::default()
            .with_stop_sequences()
            .heal(text, Finish::Stop)
            .is_err()
    );
}

#[test]
fn a_cut_off_reply_is_released_only_if_it_is_nothing_but_its_value() {
    for text in ["[1, 2]", "```json\n[1, 2]\n```\n ", "```json\n[1, 2]"] {
        assert_eq!(healed(text, Finish::Length).unwrap(), "[1, 2]");
    }
    for text in [
        "12",
        "",
        "Sure",
        "Here:\n[1, 2]",
        "[1, 2]\nWait, no",
        "```json\n[1, 2]\n```\n```",
    ] {
        assert_eq!(healed(text, Finish::Length), Err(Reason::CutOff), "{text}");
    }
}

#[test]
fn salvage_reports_its_loss_once() {
    let policy = Policy::default().with_level(Level::Salvage);
    for (text, json, losses) in [
        ("So: [1, 2, 3", "[1, 2]", 1),
        ("[\"a\"]\nIt has", "[\"a\"]", 1),
        (
            r#"{"rows": [{"a": 1}, {"a": 2, "b": 3, "c"#,
            r#"{"rows": [{"a": 1}]}"#,
            1,
        ),
        (r#"{"a": {"b": 1, "c": [[1, 2"#, r#"{"a": {"b": 1}}"#, 1),
        ("[1, 2]", "[1, 2]", 0),
    ] {
        let healed = policy.heal(text, Finish::Length).unwrap();
        assert_eq!(healed.as_str(), json);
        assert_eq!(
            healed
                .report()
                .fixes
                .iter()
                .filter(|fix| fix.kind == FixKind::Salvaged)
                .count(),
            losses
        );
    }
    assert!(policy.heal(r#"{"name": "Al"#, Finish::Length).is_err());
}

#[test]
fn a_quote_inside_a_string_never_ends_the_value_early() {
    for text in [
        "[\"a 5\" \n ```\", \"\",]",
        "[\"a 5\" ] 12\", 1]",
        "{\"a\": \"5\" }\", \"b\": 1",
        "{＂a＂: ＂5\" } wide＂}",
        "[＂5\" # tag＂,\n \"x\"]",
        "['5' # tag',\n 'x']",
        "[\"a day,\" \"the night\"]",
    ] {
        assert!(healed(text, Finish::Stop).is_err(), "{text}");
    }
}

#[test]
fn nothing_inside_a_broken_value_is_released() {
    for text in [
        r#"{"ids":[1,2],"name":"Al"#,
        "Here:\n[5, ‘}’, {\"a\": 1}",
        "Here:\n[5, f(2), {\"a\": 1}",
    ] {
        assert!(heal(text).is_err(), "{text}");
    }
}

#[test]
fn a_scalar_is_an_answer_only_alone_or_in_a_fence() {
    assert_eq!(heal("It is:\n```json\n4\n```").unwrap().as_str(), "4");
    assert_eq!(heal("<think>2 + 2</think>\n4").unwrap().as_str(), "4");
    for text in [
        "It is 4",
        "<think>2 + 2</think>\n4 or so",
        "I cannot help, see [1].",
    ] {
        assert_eq!(heal(text).unwrap_err().reason(), Reason::NoJson);
    }
}

#[test]
fn numbers_that_end_a_sentence_count_only_when_announced() {
    for text in ["The answer is [1, 2].", "Here is the array: [1, 2].\nBye"] {
        assert_eq!(heal(text).unwrap().as_str(), "[1, 2]");
    }
    for text in [
        "The answer is in [1, 2].",
        "The answer is [1].",
        "The best source is [1, 2].",
        "The result is [1, 2]. Or not",
    ] {
        assert!(heal(text).is_err(), "{text}");
    }
}

#[test]
fn a_rejection_shows_no_model_text_unless_asked() {
    let rejection = heal("{\"secret\": NaN}").unwrap_err();
    assert_eq!(
        (rejection.offset(), rejection.raw()),
        (Some(11), "{\"secret\": NaN}")
    );
    assert!(!format!("{rejection} {rejection:?}").contains("secret"));
    assert_eq!(heal("[\"a\"]\n\n[\"b\"]").unwrap_err().offset(), Some(7));
}

#[test]
fn an_offset_is_never_inside_a_character() {
    let rejection = heal("{\"a\": “b”: 1}").unwrap_err();
    assert_eq!(
        (rejection.reason(), rejection.offset()),
        (Reason::MissingValue, Some(10))
    );
}

#[test]
fn a_scalar_has_no_preview_and_a_fault_ends_one() {
    for (text, expected) in [("null", None), ("[1, b, 2, 3", Some("[1]"))] {
        let mut healer = Healer::new(&Policy::default());
        healer.push(text);
        assert_eq!(
            healer.preview().map(|preview| preview.unverified()),
            expected
        );
    }
}

#[test]
fn previews_follow_the_latest_value_and_skip_reasoning() {
    let mut healer = Healer::new(&Policy::default());
    let mut preview = |delta| {
        healer.push(delta);
        healer
            .preview()
            .map(|preview| preview.unverified().to_owned())
    };
    assert_eq!(preview("<think>{\"draft\": 1}</think> Sure: "), None);
    assert_eq!(preview("{'na").unwrap(), "{}");
    assert_eq!(preview("me': 'Al").unwrap(), r#"{"name": "Al"}"#);
    assert_eq!(
        preview("ice', 'ids': [1, 2").unwrap(),
        r#"{"name": "Alice", "ids": [1]}"#
    );
    assert_eq!(
        preview("3]}").unwrap(),
        r#"{"name": "Alice", "ids": [1, 23]}"#
    );
}

fn pushed(mut healer: Healer, text: &str, finish: Finish) -> Result<String, Reason> {
    for character in text.chars() {
        healer.push(character.encode_utf8(&mut [0; 4]));
    }
    healer
        .finish(finish)
        .map(|healed| healed.to_string())
        .map_err(|rejection| rejection.reason())
}

#[test]
fn a_bad_ending_refuses_even_valid_json() {
    for (finish, reason) in [
        (Finish::Filtered, Reason::Filtered),
        (Finish::Failed, Reason::GenerationFailed),
        (Finish::Error, Reason::ErrorEvent),
        (Finish::Dropped, Reason::Dropped),
        (Finish::Paused, Reason::CutOff),
    ] {
        for text in [r#"{"a": 1}"#, "```json\n[1]\n```", ""] {
            assert_eq!(healed(text, finish), Err(reason));
            assert_eq!(pushed(Healer::default(), text, finish), Err(reason));
        }
    }
    assert!(healed("```json\n{\"a\": [1]\n```", Finish::StopSequence).is_err());
}

#[test]
fn a_stream_without_a_finish_reason_may_have_broken_off() {
    for text in ["{\"a\": 1}\nLet me check", "12", "```json\n[1]\n```\n```"] {
        assert!(healed(text, Finish::Unknown).is_ok(), "{text}");
        assert_eq!(healed(text, Finish::Unstated), Err(Reason::CutOff));
        assert_eq!(
            pushed(Healer::default(), text, Finish::Unknown),
            Err(Reason::CutOff)
        );
    }
    let text = "Here:\n```json\n[1]\n```<|im_end|>";
    assert_eq!(
        pushed(Healer::default(), text, Finish::Unknown).unwrap(),
        "[1]"
    );
}

#[test]
fn a_healer_honours_every_limit() {
    let limited = |limits| Healer::new(&Policy::default().with_limits(limits));
    let looping = format!("{{\"a\": [1]{}", " ".repeat(50));
    for (limits, text, reason) in [
        (Limits::default().held_bytes(4), "[1, 2]", Reason::TooLarge),
        (Limits::default().depth(1), "[[1], 2]", Reason::TooDeep),
        (
            Limits::default().whitespace_run(50),
            &looping,
            Reason::CutOff,
        ),
        (
            Limits::default().prose_bytes(9),
            "Well, let me see: {}",
            Reason::ProseBudget,
        ),
    ] {
        assert_eq!(pushed(limited(limits), text, Finish::Stop), Err(reason));
    }

    let budget = Budget::new(4000);
    let policy = Policy::default().with_budget(budget.clone());
    let mut healer = Healer::new(&policy);
    healer.push("[\"");
    assert!(budget.used() > 0 && !healer.has_failed());
    assert_eq!(
        pushed(healer, &"a".repeat(4000), Finish::Stop),
        Err(Reason::BudgetExhausted)
    );
    assert_eq!(budget.used(), 0);
}

#[test]
fn nothing_beside_a_tool_s_arguments_is_prose() {
    let arguments = |text| {
        pushed(
            Healer::for_tool(&Policy::default(), "save"),
            text,
            Finish::Stop,
        )
    };
    for text in [
        r#"{"a": 1}"#,
        " {'a': 1,}\n",
        "```json\n{\"a\": 1}\n```",
        r#"{}{"a": 1}"#,
        r#"{"a": 1}{"a":1}"#,
        "{\"a\": 1}\n</tool_call><|im_end|>",
        r#"{"a": 1}<|call|>"#,
        r#""{\"a\": 1}""#,
    ] {
        assert_eq!(arguments(text).as_deref(), Ok(r#"{"a": 1}"#), "{text}");
    }
    for text in [
        r#"{"a": [1]"#,
        r#"{"a": 1}{"b": 2}"#,
        r#"{"a": 1}{}"#,
        r#"{"a": 1} and more"#,
        r#"Sure: {"a": 1}"#,
        "{\"a\": 1}\n<parameter=dry_run>true</parameter>",
        r#"{"a": 1}[TOOL_CALLS]"#,
        r#"<think>x</think>{"a": 1}"#,
        r#"[{"a": 1}]"#,
        r#""{\"a\": 1} x""#,
        "5",
    ] {
        assert!(arguments(text).is_err(), "{text}");
    }
}

#[test]
fn a_prefill_is_judged_with_its_continuation() {
    for (prefill, reply, expected) in [
        (r#"{"a":"#, r#" {"b": 1}}"#, Some(r#" {"b": 1}}"#)),
        ("{", "\"a\": 1,}\nDone.", Some(r#""a": 1}"#)),
        ("Here:\n```json\n", "[1]\n```", Some("[1]")),
        ("Here: {\"a\": \"x", "y\"}", Some("y\"}")),
        (r#"{"a": 1,"#, "}", None),
        ("{'a':", " 1}", None),
        ("{", r#"{"a": 1}"#, None),
        ("[", "[1]", None),
    ] {
        let policy = Policy::default().with_prefill(prefill);
        let whole = policy
            .heal(reply, Finish::Stop)
            .ok()
            .map(|healed| healed.to_string());
        assert_eq!(whole.as_deref(), expected, "{prefill}{reply}");
        assert_eq!(
            pushed(Healer::new(&policy), reply, Finish::Stop).ok(),
            whole
        );
    }

    let policy = Policy::default().with_prefill("Here: {");
    let report = |reply| policy.heal(reply, Finish::Stop).unwrap().report().clone();
    assert_eq!(report(r#""a": 1}"#).verdict, Verdict::Clean);
    assert_eq!(report(r#""a": 1,}"#).fixes[0].offset, 6);
    let rejection = policy.heal(r#""a": NaN}"#, Finish::Stop).unwrap_err();
    assert_eq!(
        (rejection.offset(), rejection.raw()),
        (Some(5), r#""a": NaN}"#)
    );
}

#[cfg(feature = "schema")]
#[test]
fn a_schema_s_offsets_are_those_of_the_reply() {
    let schema = serde_json::json!({"properties": {"n": {"type": "integer"}}});
    let policy = Policy::default().with_schema(jsonheal::Schema::new(&schema).unwrap());
    for (text, value) in [
        ("Sure: {note: 'a\nb', “n”: '5'}", "'5'"),
        (r#"{\"note\": \"a\", \"n\": \"5\"}"#, r#"\"5"#),
    ] {
        let healed = policy.heal(text, Finish::Stop).unwrap();
        let fix = healed
            .report()
            .fixes
            .iter()
            .find(|fix| fix.kind == FixKind::QuotedScalar);
        assert_eq!(fix.map(|fix| fix.offset), text.find(value), "{text}");
        let rejection = policy
            .heal(&text.replace('5', "x"), Finish::Stop)
            .unwrap_err();
        assert_eq!(rejection.offset(), text.find(value), "{text}");
    }
}
