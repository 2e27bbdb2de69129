//! The repair hook.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use jsonheal::{
    Candidate, Chain, Deadlines, Expect, Finish, HealExt, Healer, Policy, Reason, Rejection,
    Upstream,
};
use jsonheal_kit::{DIALECTS, End, Reply, reader, run, run_body};
use serde_json::{Value, json};

use crate::mock::{CHAT, Script, Step, answer};

type Calls = Arc<Mutex<Vec<(String, Reason)>>>;

fn hooked(value: Option<Value>) -> (Policy, Calls) {
    let calls = Calls::default();
    let told = calls.clone();
    let policy = Policy::default().with_repair(move |raw: String, error: Rejection| {
        told.lock().unwrap().push((raw, error.reason()));
        std::future::ready(value.clone())
    });
    (policy, calls)
}

#[test]
fn its_value_becomes_the_answer_of_a_well_formed_response() {
    let replies = [
        Reply::text("No \"JSON\"\nhere."),
        Reply {
            blocks: vec!["{\"a\": ".into(), "[1, ".into()],
            ..Reply::default()
        }
        .ending(End::Length),
        Reply {
            reasoning: "Hm.".into(),
            ..Reply::default()
        },
    ];
    for (dialect, reply) in DIALECTS
        .into_iter()
        .flat_map(|dialect| replies.iter().map(move |reply| (dialect, reply)))
    {
        let (policy, calls) = hooked(Some(json!({"b": "\n"})));
        let (stream, body) = (
            run(dialect, &policy, [reply.stream(dialect)]),
            run_body(dialect, &policy, reply.body(dialect)),
        );
        for seen in [
            reader::stream(dialect, &stream.bytes).unwrap(),
            reader::body(dialect, &body.bytes).unwrap(),
        ] {
            assert_eq!(
                (seen.texts(), &seen.reasoning),
                (vec![r#"{"b":"\n"}"#], &reply.reasoning),
                "{dialect}"
            );
            assert!(seen.repeats.iter().all(|repeat| repeat == r#"{"b":"\n"}"#));
            assert!(["stop", "completed", "end_turn", "STOP"].contains(&&*seen.finish));
            assert!(
                seen.texts
                    .keys()
                    .all(|&index| index <= u64::from(!reply.reasoning.is_empty()))
            );
        }
        assert!(stream.report.hook.unwrap().fits_schema);
        assert_eq!(
            Vec::from_iter(calls.lock().unwrap().iter().map(|call| call.0.clone())),
            vec![reply.blocks.concat(); 2]
        );
    }
}

#[test]
fn what_described_the_old_text_is_cleared() {
    for delta in [
        json!({"content": "Voila"}),
        json!({"tool_calls": [{"function": {"name": "f", "arguments": "Voila"}}]}),
    ] {
        let choice = json!({"delta": delta, "logprobs": {"content": [{"token": "Voila"}]}, "finish_reason": "stop"});
        let outcome = run(
            CHAT,
            &hooked(Some(json!([1]))).0,
            [format!("data: {}\n\n", json!({"choices": [choice]}))],
        );
        assert!(outcome.text().contains("\"[1]\"") && !outcome.text().contains("Voila"));
    }
}

#[test]
fn it_stands_in_for_the_first_failed_call_only() {
    for dialect in &DIALECTS[..3] {
        let (policy, calls) = hooked(Some(json!({"b": 2})));
        let outcome = run(
            *dialect,
            &policy,
            [Reply::calls(&["{a: 1}", "{\"b\": two}"]).stream(*dialect)],
        );
        assert_eq!(
            reader::stream(*dialect, &outcome.bytes).unwrap().calls(),
            ["{\"a\": 1}", "{\"b\":2}"]
        );
        let twice = run(
            *dialect,
            &policy,
            [Reply::calls(&["{\"b\": }", "{\"b\": two}"]).stream(*dialect)],
        );
        assert_eq!(twice.reason(), Some(Reason::NotAValue));
        assert_eq!(
            *calls.lock().unwrap(),
            [
                ("{\"b\": two}".into(), Reason::NotAValue),
                ("{\"b\": }".into(), Reason::MissingValue)
            ]
        );
    }
}

#[cfg(feature = "schema")]
#[test]
fn it_can_give_arguments_to_a_call_that_has_none() {
    let (policy, _) = hooked(Some(json!({"age": 3, "name": "Al"})));
    let policy = policy.with_tool("lookup", crate::schema::person());
    for dialect in DIALECTS {
        let reply = Reply::calls(&[if dialect == jsonheal::Dialect::Gemini {
            "{}"
        } else {
            ""
        }]);
        let outcome = run(dialect, &policy, [reply.stream(dialect)]);
        assert!(
            outcome
                .text()
                .replace('\\', "")
                .contains(r#"{"age":3,"name":"Al"}"#),
            "{}",
            outcome.text()
        );
        assert!(
            outcome.report.hook.unwrap().fits_schema && reader::documents(&outcome.bytes).is_some()
        );
    }
    // A call that is mentioned twice, and never with the member for its arguments, gets them once.
    let mention = json!({"choices": [{"delta": {"tool_calls": [{"index": 0, "function": {"name": "lookup"}}]}}]});
    let outcome = run(
        CHAT,
        &policy,
        [format!("data: {mention}\n\n").repeat(2) + "data: [DONE]\n\n"],
    );
    assert_eq!(
        reader::stream(CHAT, &outcome.bytes).unwrap().calls(),
        [r#"{"age":3,"name":"Al"}"#]
    );
}

#[tokio::test]
async fn it_is_not_asked_about_what_is_no_text_fault() {
    let (policy, calls) = hooked(Some(json!(1)));
    let refusal =
        "data: {\"choices\":[{\"delta\":{\"refusal\":\"No.\"},\"finish_reason\":\"stop\"}]}\n\n";
    for script in [
        Script::streams(CHAT, &Reply::text("No").ending(End::Filter)),
        Script::sends(refusal),
        Script::says("No").after(2, Step::Reset),
        Script::says(&"[".repeat(600)),
        Script::says(&" ".repeat(9000)),
    ] {
        assert!(script.body().heal(CHAT, &policy).verdict().await.is_err());
    }
    assert_eq!(
        answer(Script::says("[2,]").body().heal(CHAT, &policy)).await,
        "[2]"
    );
    assert_eq!(*calls.lock().unwrap(), []);
}

#[tokio::test]
async fn on_text_its_value_is_released_as_it_is() {
    let policy = hooked(Some(json!("```[1]```")))
        .0
        .with_expect(Expect::ObjectOrArray);
    let healed = policy.heal_async("No.", Finish::Stop).await.unwrap();
    assert_eq!(
        (healed.as_str(), healed.report().hook.unwrap().fits_schema),
        ("\"```[1]```\"", false)
    );
    assert_eq!(
        Healer::new(&policy)
            .finish_async(Finish::Stop)
            .await
            .unwrap()
            .as_str(),
        healed.as_str()
    );
    assert_eq!(
        hooked(None)
            .0
            .heal_async("No.", Finish::Stop)
            .await
            .unwrap_err()
            .reason(),
        Reason::NoJson
    );
}

#[tokio::test(start_paused = true)]
async fn a_hook_that_panics_or_never_returns_leaves_the_original_error() {
    let policy =
        Policy::default().with_deadlines(Deadlines::default().total(Duration::from_secs(5)));
    let panics = policy
        .clone()
        .with_repair(|_, _| async { panic!("in the hook") });
    for policy in [panics, policy.with_repair(|_, _| std::future::pending())] {
        assert_eq!(
            Script::says("No.")
                .body()
                .heal(CHAT, &policy)
                .verdict()
                .await
                .unwrap_err()
                .reason(),
            Reason::NoJson
        );
        assert_eq!(
            policy
                .heal_async("No.", Finish::Stop)
                .await
                .unwrap_err()
                .reason(),
            Reason::NoJson
        );
    }
}

#[tokio::test]
async fn it_is_called_once_across_a_chain_and_a_misfit_counts_only_at_the_end() {
    for (value, texts, expected) in [
        (None, &["No.", "Nor.", "Never."][..], None),
        (Some(json!([7])), &["No.", "[1]"], Some("[7]")),
        (Some(json!(7)), &["No.", "Nor.", "[1]"], Some("[1]")),
        (Some(json!(7)), &["No."], Some("7")),
    ] {
        let (policy, calls) = hooked(value);
        let policy = policy.with_expect(Expect::ObjectOrArray);
        let chain = Chain::new(
            texts
                .iter()
                .map(|text| Candidate::new(text, Script::says(text))),
        );
        match chain
            .request(CHAT, &policy)
            .stream(|script| async { Ok(Upstream::new(200, script.body())) })
            .await
        {
            Ok(stream) => assert_eq!(Some(&*answer(stream).await), expected),
            Err(failover) => assert_eq!((failover.trail().len(), expected), (3, None)),
        }
        assert_eq!(*calls.lock().unwrap(), [("No.".into(), Reason::NoJson)]);
    }
}
