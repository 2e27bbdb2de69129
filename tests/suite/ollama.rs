//! What is particular to Ollama's own API.

use jsonheal::Dialect::{self, Ollama};
use jsonheal::{Blame, Expect, Policy, Reason, Request, Verdict};
use jsonheal_kit::{Outcome, reader, run};
use serde_json::{Value, json};

fn judge(lines: impl IntoIterator<Item = Value>) -> Outcome {
    run(
        Ollama,
        &Policy::default(),
        lines.into_iter().map(|line| format!("{line}\n")),
    )
}

fn generated(text: &str) -> Value {
    json!({"response": text, "done": false})
}

#[test]
fn a_request_streams_unless_it_says_otherwise() {
    assert_eq!(
        ["/api/chat", "/api/generate"].map(Dialect::of_path),
        [Some(Ollama); 2]
    );
    for (body, is_stream, expect) in [
        (json!({"format": "json"}), true, Some(Expect::ObjectOrArray)),
        (json!({"format": "", "stream": false}), false, None),
        (
            json!({"tools": [{"function": {"name": "f"}}], "tool_choice": "required"}),
            true,
            Some(Expect::Anything),
        ),
    ] {
        let request = Request::parse(Ollama, "/api/chat", body.to_string().into()).unwrap();
        let policy = request.policy(&Policy::default()).unwrap();
        assert_eq!(
            (request.is_stream(), policy.map(|policy| policy.expect())),
            (is_stream, expect)
        );
    }
}

#[test]
fn healing_a_generated_text_clears_its_context() {
    let last = json!({"response": "", "done": true, "done_reason": "stop", "context": [1, 2]});
    let outcome = judge([generated("Sure: {'a'"), generated(": 1}"), last]);
    assert_eq!(
        reader::stream(Ollama, &outcome.bytes).unwrap().texts(),
        ["{\"a\": 1}"]
    );
    assert_eq!(
        reader::documents(&outcome.bytes).unwrap()[2]["context"],
        Value::Null
    );
}

#[test]
fn each_ending_has_its_blame() {
    let blame = |outcome: Outcome| outcome.reason().map(Reason::blame);
    assert_eq!(blame(judge([generated("[1]")])), Some(Blame::Provider));
    assert_eq!(
        blame(judge([
            generated("[1]"),
            json!({"error": "the runner stopped"})
        ])),
        Some(Blame::Provider)
    );
    assert_eq!(
        blame(judge([
            json!({"error": "error parsing tool call: raw='{'"})
        ])),
        Some(Blame::Model)
    );
    assert_eq!(blame(judge(vec![generated("ha"); 31])), Some(Blame::Model));
    assert_eq!(
        judge([generated("12"), json!({"done": true})]).reason(),
        Some(Reason::CutOff)
    );
    assert_eq!(
        judge([json!({"response": "", "done": true, "done_reason": "load"})])
            .report
            .verdict,
        Verdict::Clean
    );
}

#[test]
fn an_event_stream_is_named_as_one() {
    let rejection = run(Ollama, &Policy::default(), ["data: {}\n\n"])
        .rejection
        .unwrap();
    assert!(
        rejection.to_string().contains("it is an event stream"),
        "{rejection}"
    );
}
