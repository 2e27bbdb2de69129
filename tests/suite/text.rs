//! `heal`, `Healer` and previews.

use std::borrow::Cow;

use jsonheal::{Finish, FixKind, Healer, Level, Policy, Reason, Verdict, heal};
use jsonheal_kit::corpus;

pub fn healed(text: &str, finish: Finish) -> Result<String, Reason> {
    Policy::default()
        .heal(text, finish)
        .map(|healed| healed.to_string())
        .map_err(|rejection| rejection.reason())
}

/// The cases with a schema need the feature.
#[test]
fn the_corpus_has_no_wrong_value_and_no_missed_repair() {
    for case in corpus::cases().filter(|case| cfg!(feature = "schema") || case.schema.is_none()) {
        let outcome = case.policy().heal(&case.input, case.finish);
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
