//! What a chain does with an owned request: corrections, retries, blame, and what it tells a gateway.

use std::future::ready;
use std::io;
use std::time::Duration;

use futures::StreamExt;
use jsonheal::{
    Blame, Call, Candidate, Chain, Deadlines, Dialect, Expect, Failover, HealStream, Policy,
    Reason, Request, Upstream,
};
use jsonheal_kit::Reply;
#[cfg(feature = "schema")]
use serde_json::Value;
use serde_json::json;
use tokio::time::Instant;

use crate::mock::{CHAT, Chunks, Script, Step};

const SECOND: Duration = Duration::from_secs(1);

fn chain_of(scripts: impl IntoIterator<Item = Script>) -> Chain<Script> {
    let named = scripts.into_iter().zip(["a", "b", "c"]);
    Chain::new(named.map(|(script, name)| Candidate::new(name, script)))
}

fn upstream(script: &Script) -> Upstream<Chunks> {
    let wait = script
        .headers
        .iter()
        .find(|(name, _)| *name == "retry-after");
    Upstream::new(script.status, script.body()).with_retry_after(wait.map_or("", |(_, wait)| wait))
}

fn request() -> Request {
    Request::parse(CHAT, "", r#"{"stream": true, "messages": []}"#.into()).unwrap()
}

async fn send(
    chain: &Chain<Script>,
    policy: &Policy,
) -> Result<HealStream<Chunks>, Failover<io::Error>> {
    let open = |call: Call<Script>| ready(Ok(upstream(call.target())));
    chain
        .request(CHAT, policy)
        .into_owned(request())
        .send(open)
        .await
}

/// The body that asks again after `reply`, which the request's own policy rejects.
#[cfg(feature = "schema")]
fn corrected(dialect: Dialect, body: Value, reply: &Reply) -> Value {
    let request = Request::parse(dialect, "", body.to_string().into()).unwrap();
    let policy = request.policy(&Policy::default()).unwrap().unwrap();
    let rejection = policy
        .heal_body(dialect, reply.body(dialect).as_bytes())
        .unwrap_err();
    serde_json::from_slice(request.corrected(&rejection).unwrap().body()).unwrap()
}

#[cfg(feature = "schema")]
#[test]
fn each_call_of_a_failed_turn_gets_a_result_in_the_dialects_form() {
    let schema = json!({"required": ["a"]});
    let tool =
        json!({"type": "function", "name": "lookup", "parameters": schema, "input_schema": schema});
    let reply = Reply::calls(&[r#"{"a": 1}"#, r#"{"b": 2}"#]);
    for (dialect, body, call, results) in [
        (
            CHAT,
            json!({"messages": [], "tools": [{"function": tool}]}),
            "/messages/0/tool_calls/1/function/name",
            ["/messages/1/content", "/messages/2/content"],
        ),
        (
            Dialect::OpenAiResponses,
            json!({"input": "Look.", "tools": [tool]}),
            "/input/2/name",
            ["/input/3/output", "/input/4/output"],
        ),
        (
            Dialect::Anthropic,
            json!({"messages": [], "tools": [tool]}),
            "/messages/0/content/1/name",
            [
                "/messages/1/content/0/content",
                "/messages/1/content/1/content",
            ],
        ),
        (
            Dialect::Gemini,
            json!({"contents": {"parts": []}, "tools": [{"functionDeclarations": [tool]}]}),
            "/contents/1/parts/1/functionCall/name",
            [
                "/contents/2/parts/0/functionResponse/response/error",
                "/contents/2/parts/1/functionResponse/response/error",
            ],
        ),
    ] {
        let again = corrected(dialect, body, &reply);
        let text = |pointer| {
            again
                .pointer(pointer)
                .and_then(Value::as_str)
                .unwrap_or_default()
        };
        assert_eq!(text(call), "lookup", "{again}");
        assert!(
            text(results[0]).starts_with("Not run")
                && text(results[1]).contains("could not be used"),
            "{again}"
        );
    }
}

#[cfg(feature = "schema")]
#[test]
fn a_turn_that_a_provider_would_refuse_is_shown_as_text() {
    let tool = json!({"name": "lookup", "input_schema": {"required": ["a"]}});
    let thinking = json!({"messages": [], "tools": [tool], "thinking": {"type": "enabled"}});
    let tools = |name| json!({"messages": [], "tools": [{"function": {"name": name}}]});
    for (dialect, body, arguments) in [
        (Dialect::Anthropic, thinking, "{}"),
        (CHAT, tools("lookup"), r#"{"a": two}"#),
        (CHAT, tools("something_else"), "{}"),
    ] {
        let again = corrected(dialect, body, &Reply::calls(&[arguments]));
        assert!(
            again["messages"][0]["content"]
                .as_str()
                .unwrap()
                .contains(arguments),
            "{again}"
        );
        assert_eq!(again["messages"][1]["role"], "user");
    }
}

#[cfg(feature = "schema")]
#[test]
fn a_prefill_is_shown_with_the_reply_and_starts_the_new_turn_too() {
    let prefill = json!({"role": "assistant", "content": "{"});
    let format = json!({"type": "json_schema", "schema": {"required": ["a"]}});
    let body = json!({"messages": [{"role": "user"}, prefill], "output_format": format});
    let again = corrected(Dialect::Anthropic, body, &Reply::text(r#""b": 1}"#));
    let messages = again["messages"].as_array().unwrap();
    assert_eq!(
        Vec::from_iter(messages.iter().map(|message| &message["role"])),
        ["user", "assistant", "user", "assistant"]
    );
    assert_eq!(
        [&messages[1]["content"], &messages[3]],
        [&json!(r#"{"b": 1}"#), &prefill]
    );
}

#[tokio::test]
async fn the_model_that_failed_is_asked_again_once_the_others_are_tried() {
    let chain = chain_of([Script::says("No."), Script::fails(503, "")]).with_reasks(1);
    let failover = send(&chain, &Policy::default()).await.unwrap_err();
    let tries = failover
        .trail()
        .iter()
        .map(|attempt| (&*attempt.candidate, attempt.is_reask));
    assert_eq!(
        Vec::from_iter(tries),
        [("a", false), ("b", false), ("a", true)]
    );
    assert_eq!(failover.reason(), Reason::NoJson);
}

#[tokio::test(start_paused = true)]
async fn retries_wait_as_asked_or_back_off_within_the_chains_deadline() {
    let limited = |wait| Script::fails(429, "").header("retry-after", wait);
    for (script, attempts, seconds) in [
        (limited("7"), 4, 21.0..22.0),
        (limited("20"), 2, 20.0..21.0),
        (limited("90"), 1, 0.0..1.0),
        (Script::fails(503, ""), 4, 2.6..3.6),
        (Script::fails(401, ""), 1, 0.0..1.0),
        (Script::new(200, [Step::Stall]), 1, 30.0..31.0),
    ] {
        let chain = chain_of([script])
            .with_retries(3)
            .with_deadline(30 * SECOND);
        let start = Instant::now();
        let failover = send(&chain, &Policy::default()).await.unwrap_err();
        assert_eq!(failover.trail().len(), attempts);
        assert!(
            seconds.contains(&start.elapsed().as_secs_f64()),
            "{:?}",
            start.elapsed()
        );
    }
}

#[tokio::test]
async fn an_error_status_is_blamed_by_its_code() {
    for (status, error, blame) in [
        (
            400,
            r#"{"error": {"code": "tool_use_failed"}}"#,
            Blame::Model,
        ),
        (
            500,
            r#"{"error": {"code": 500, "type": "exceed_context_size_error"}}"#,
            Blame::Request,
        ),
        (
            404,
            r#"{"error": {"message": "No such response."}}"#,
            Blame::Request,
        ),
        (
            404,
            r#"{"error": {"code": "model_not_found"}}"#,
            Blame::Provider,
        ),
        (
            401,
            r#"{"error": {"type": "invalid_request_error"}}"#,
            Blame::Provider,
        ),
    ] {
        let chain = chain_of([Script::fails(status, error), Script::says("[1]")]);
        assert_eq!(
            send(&chain, &Policy::default()).await.unwrap().trail()[0].status,
            Some(status)
        );
        let is_cooling = send(&chain, &Policy::default())
            .await
            .unwrap()
            .trail()
            .len()
            == 1;
        assert_eq!(is_cooling, blame == Blame::Provider, "{error}");
        let alone = send(
            &chain_of([Script::fails(status, error)]),
            &Policy::default(),
        )
        .await;
        assert_eq!(alone.unwrap_err().blame(), blame);
    }
}

#[tokio::test(start_paused = true)]
async fn an_upstream_that_dies_after_its_first_token_is_cooled() {
    let dies = Script::says("Some prose, and then no more.")
        .after(3, Step::Wait(SECOND))
        .after(4, Step::Reset);
    let chain = chain_of([dies, Script::says("Fine.")]);
    let policy = Policy::default().with_expect(Expect::Anything);
    let first = send(&chain, &policy).await.unwrap();
    assert_eq!(first.candidate(), Some("a"));
    assert!(first.collect::<Vec<_>>().await.last().unwrap().is_err());
    assert_eq!(send(&chain, &policy).await.unwrap().candidate(), Some("b"));
}

#[tokio::test(start_paused = true)]
async fn the_body_of_an_error_cannot_stall_a_chain_with_deadlines() {
    let chain = chain_of([Script::new(503, [Step::Stall]), Script::says("[1]")]);
    let policy = Policy::default().with_deadlines(Deadlines::default().idle(600 * SECOND));
    let start = Instant::now();
    assert_eq!(send(&chain, &policy).await.unwrap().candidate(), Some("b"));
    assert_eq!(start.elapsed().as_secs(), 2);
}

#[tokio::test]
async fn the_outcome_has_the_winners_dialect_and_head() {
    let other = Script::streams(Dialect::Anthropic, &Reply::text("[1,]"));
    let chain = Chain::new([
        Candidate::new("a", Script::says("No.")),
        Candidate::new("b", other).with_dialect(Dialect::Anthropic),
    ]);
    let stream = send(&chain, &Policy::default()).await.unwrap();
    assert_eq!(
        (stream.candidate(), stream.dialect()),
        (Some("b"), Dialect::Anthropic)
    );
    assert_eq!(stream.head().unwrap().status(), 200);
}

#[tokio::test]
async fn a_failover_has_each_attempts_status_error_and_cause_in_the_openers_own_type() {
    let chain = chain_of([
        Script::says("[1]"),
        Script::fails(500, "SECRET"),
        Script::new(200, [Step::Reset]),
    ]);
    let open = |call: Call<Script>| async move {
        if call.candidate() == "a" {
            return Err(Box::<dyn std::error::Error + Send + Sync>::from("no key"));
        }
        Ok(upstream(call.target()))
    };
    let sending = chain
        .request(CHAT, &Policy::default())
        .into_owned(request())
        .send(open);
    drop(chain);
    let failover = tokio::spawn(sending).await.unwrap().unwrap_err();
    let all: Vec<_> = failover.attempts().collect();
    assert_eq!(all[0].upstream_error().unwrap().to_string(), "no key");
    assert_eq!(
        (all[1].status(), all[1].provider_error()),
        (Some(500), Some(&"SECRET".into()))
    );
    assert!(all[2].upstream_error().unwrap().is::<io::Error>());
    assert_eq!(failover.candidate(), Some("b"));
    assert!(!format!("{failover} {failover:?}").contains("SECRET"));
}

#[tokio::test]
async fn a_plain_closure_is_told_the_candidate_and_its_text_goes_out_as_written() {
    let chain = chain_of([Script::fails(500, ""), Script::says("No.")]);
    let policy = Policy::default().with_repair_fn(|raw, rejection| async move {
        Some(format!(
            r#"{{"z": "{}", "a": {}.10}}"#,
            rejection.candidate()?,
            raw.len()
        ))
    });
    let stream = send(&chain, &policy).await.unwrap();
    assert_eq!(
        crate::mock::answer(stream).await,
        r#"{"z": "b", "a": 3.10}"#
    );

    let broken = Policy::default().with_repair_fn(|_, _| ready(Some("{".into())));
    assert!(
        broken
            .heal_async("No.", jsonheal::Finish::Stop)
            .await
            .is_err()
    );
    let boxed: Box<dyn jsonheal::DynRepairStrategy> = Box::new(|_, _| ready(Some(json!([1]))));
    let policy = Policy::default().with_dyn_repair(boxed.into());
    assert_eq!(
        policy
            .heal_async("No.", jsonheal::Finish::Stop)
            .await
            .unwrap()
            .as_str(),
        "[1]"
    );
}

#[cfg(feature = "http")]
#[tokio::test(start_paused = true)]
async fn a_response_has_a_real_status_if_the_verdict_is_quick_and_keep_alives_if_not() {
    use http_body_util::BodyExt;

    for (seconds, status, comments) in [(29, 502, 0), (320, 200, 10)] {
        let chain = chain_of([Script::says("No.").after(1, Step::Wait(seconds * SECOND))]);
        let open = |call: Call<Script>| ready(Ok::<_, io::Error>(upstream(call.target())));
        let response = chain
            .request(CHAT, &Policy::default())
            .into_owned(request())
            .respond(open)
            .await;
        assert_eq!(response.status(), status);
        let sent = String::from_utf8(response.collect().await.unwrap().to_bytes().into()).unwrap();
        assert_eq!(sent.matches(": keep-alive").count(), comments);
        assert!(sent.contains(r#""code":"no-json""#), "{sent}");
    }
}
