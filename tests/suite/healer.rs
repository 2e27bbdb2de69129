//! Endings, limits, tool arguments and prefill, whole and as deltas.

use jsonheal::{Budget, Finish, Healer, Limits, Policy, Reason, Verdict};

use crate::text::healed;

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
            .find(|fix| fix.kind == jsonheal::FixKind::QuotedScalar);
        assert_eq!(fix.map(|fix| fix.offset), text.find(value), "{text}");
        let rejection = policy
            .heal(&text.replace('5', "x"), Finish::Stop)
            .unwrap_err();
        assert_eq!(rejection.offset(), text.find(value), "{text}");
    }
}
