//! Asking again, and what a client gets when nothing is left.

use std::time::Duration;

use jsonheal::Dialect;
use jsonheal_kit::{End, Reply, reader};
use serde_json::{Value, json};

use super::{JSON_MODE, OFFERS_TOOLS, Sidecar, header, json_of, request};
use crate::mock::{CHAT, Script, Server, Step};

const SLOW: Step = Step::Wait(Duration::from_millis(100));

fn script(dialect: Dialect, is_stream: bool, reply: &Reply) -> Script {
    if is_stream {
        Script::sends(reply.stream(dialect))
    } else {
        Script::sends(reply.body(dialect))
    }
}

fn shapes() -> impl Iterator<Item = (Dialect, bool)> {
    Dialect::ALL
        .iter()
        .flat_map(|&dialect| [(dialect, true), (dialect, false)])
}

#[tokio::test]
async fn the_last_model_is_shown_its_reply_in_each_dialect() {
    for (dialect, is_stream) in shapes() {
        let says = |text| script(dialect, is_stream, &Reply::text(text));
        let server = Server::in_turn([says(r#"{"wrong": 1}"#), says("{a: 1}")]).await;
        let sidecar = Sidecar::start("", &[(&server, "")]);
        let (path, body) = request(dialect, is_stream);
        let response = sidecar.post(path, &body).send().await.unwrap();
        assert_eq!(
            header(&response, "x-jsonheal-trail"),
            "a=schema-mismatch, a=healed"
        );
        let read = if is_stream {
            reader::stream
        } else {
            reader::body
        };
        assert_eq!(
            read(dialect, &response.bytes().await.unwrap())
                .unwrap()
                .texts(),
            [r#"{"a": 1}"#]
        );
        let again = &server.heard()[1].2;
        assert!(
            again.contains(r#"{\"wrong\": 1}"#) && again.contains("could not be used"),
            "{again}"
        );
    }
}

#[tokio::test]
async fn a_bad_reply_is_paid_for_at_most_one_generation_more() {
    for (settings, generations) in [("", 2), ("reasks = 0", 1), ("reasks = 2", 3)] {
        let server = Script::says("No.")
            .header("x-request-id", "r1")
            .serve()
            .await;
        let response = Sidecar::start(settings, &[(&server, "")])
            .chat(JSON_MODE)
            .await;
        assert_eq!(response.status(), 502);
        assert_eq!(header(&response, "x-should-retry"), "false");
        assert_eq!(header(&response, "x-request-id"), "r1");
        assert_eq!(json_of(response).await["error"]["code"], "no-json");
        assert_eq!(server.heard().len(), generations);
    }
}

#[tokio::test]
async fn a_tool_result_that_is_refused_gives_way_to_plain_text() {
    let calls = |arguments| Script::streams(CHAT, &Reply::calls(&[arguments]));
    let server =
        Server::in_turn([calls("{}"), Script::fails(400, "{}"), calls(r#"{"a": 1}"#)]).await;
    let tool = json!({"function": {"name": "lookup", "parameters": {"required": ["a"]}}});
    let body = json!({"stream": true, "tools": [tool], "messages": []});
    let response = Sidecar::start("", &[(&server, "")])
        .chat(&body.to_string())
        .await;
    assert_eq!(header(&response, "x-jsonheal-verdict"), "clean");
    let last_role =
        |nth: usize| server.heard()[nth].2.parse::<Value>().unwrap()["messages"][1]["role"].clone();
    assert_eq!([last_role(1), last_role(2)], ["tool", "user"]);
}

#[tokio::test]
async fn a_request_that_changes_a_conversation_is_sent_once() {
    let server = Script::sends(Reply::text("No.").body(Dialect::OpenAiResponses))
        .serve()
        .await;
    let sidecar = Sidecar::start("retries = 2", &[(&server, ""), (&server, "")]);
    let body = r#"{"conversation": "c", "text": {"format": {"type": "json_object"}}}"#;
    let response = sidecar.post("/v1/responses", body).send().await.unwrap();
    assert_eq!((response.status().as_u16(), server.heard().len()), (502, 1));
}

#[tokio::test]
async fn a_filters_notice_comes_back_without_the_partial_answer() {
    let filtered = Reply::text(r#"{"a": "partial"#).ending(End::Filter);
    for (dialect, is_stream) in shapes().filter(|(dialect, _)| *dialect != Dialect::Ollama) {
        let server = script(dialect, is_stream, &filtered).serve().await;
        let (path, body) = request(dialect, is_stream);
        let sidecar = Sidecar::start("on_failure = 'return'", &[(&server, "")]);
        let response = sidecar.post(path, &body).send().await.unwrap();
        assert_eq!((response.status().as_u16(), server.heard().len()), (200, 1));
        let sent = response.bytes().await.unwrap();
        let (seen, direct) = if is_stream {
            (
                reader::stream(dialect, &sent),
                reader::stream(dialect, filtered.stream(dialect).as_bytes()),
            )
        } else {
            (
                reader::body(dialect, &sent),
                reader::body(dialect, filtered.body(dialect).as_bytes()),
            )
        };
        let (seen, direct) = (seen.unwrap(), direct.unwrap());
        assert_eq!(
            (seen.texts().concat(), seen.finish),
            (String::new(), direct.finish)
        );
        assert!(!String::from_utf8_lossy(&sent).contains("partial"));
    }
}

#[tokio::test]
async fn a_filter_after_text_has_flowed_ends_the_stream_as_the_provider_did() {
    let filtered = Reply::text("Some prose that is stopped").ending(End::Filter);
    let server = Script::streams(CHAT, &filtered)
        .after(3, SLOW)
        .serve()
        .await;
    let sidecar = Sidecar::start("", &[(&server, "")]);
    let sent = sidecar.chat(OFFERS_TOOLS).await.text().await.unwrap();
    assert!(
        sent.contains(r#""finish_reason":"content_filter""#) && !sent.contains(r#""error""#),
        "{sent}"
    );
}

#[tokio::test]
async fn the_most_useful_error_comes_back_as_the_provider_wrote_it() {
    let limited = |name, wait| Script::fails(429, name).header("retry-after", wait);
    let cut = Script::says("[1]").after(1, Step::Reset);
    for (first, second, status, body) in [
        (Script::fails(400, "a"), Script::fails(503, "b"), 400, "a"),
        (Script::fails(401, "a"), Script::fails(500, "b"), 401, "a"),
        (limited("a", "9"), limited("b", "4"), 429, "b"),
        (Script::fails(503, "a"), Script::fails(401, "b"), 503, "a"),
        (cut, Script::fails(529, "b"), 529, "b"),
    ] {
        let a = first.header("x-ratelimit-limit", "a").serve().await;
        let b = second.header("x-ratelimit-limit", "b").serve().await;
        let response = Sidecar::start("", &[(&a, ""), (&b, "")])
            .chat(JSON_MODE)
            .await;
        assert_eq!(
            (
                response.status().as_u16(),
                header(&response, "x-ratelimit-limit")
            ),
            (status, body)
        );
        assert_eq!(response.text().await.unwrap(), body);
    }
}

#[tokio::test]
async fn an_error_about_the_sidecars_own_key_is_not_relayed() {
    for (status, body) in [
        (401, "SECRET-o**"),
        (400, "API_KEY_INVALID SECRET"),
        (500, "Bearer SECRET-own"),
    ] {
        let server = Script::fails(status, body).serve().await;
        let sidecar = Sidecar::start("", &[(&server, "key_env = 'KEY'")]);
        for (path, request) in [
            ("/v1/chat/completions", JSON_MODE),
            ("/v1/chat/completions", "{}"),
            ("/v1/embeddings", "{}"),
        ] {
            let response = sidecar.post(path, request).send().await.unwrap();
            assert_eq!(response.status(), 502);
            assert!(!response.text().await.unwrap().contains("SECRET"));
        }
    }
}

#[tokio::test]
async fn a_providers_error_stays_its_own_in_an_event_and_behind_keep_alives() {
    let error = r#"{"error":{"code":"busy","message":"Later."}}"#;
    let in_event = Script::sends(format!("data: {error}\n\n")).serve().await;
    let response = Sidecar::start("", &[(&in_event, "")]).chat(JSON_MODE).await;
    assert_eq!(
        (response.status().as_u16(), &*response.text().await.unwrap()),
        (502, error)
    );

    let late = Script::fails(429, error).after(0, SLOW).serve().await;
    let sidecar = Sidecar::start("keep_alive = '10ms'", &[(&late, "")]);
    let sent = sidecar.chat(JSON_MODE).await.text().await.unwrap();
    assert!(
        sent.starts_with(": keep-alive") && sent.ends_with(&format!("data: {error}\n\n")),
        "{sent}"
    );
}

#[tokio::test]
async fn the_last_whole_reply_can_be_handed_back() {
    for keep_alive in ["off", "10ms"] {
        let server =
            Server::in_turn([Script::says("One.").after(0, SLOW), Script::says("Two.")]).await;
        let settings = format!("on_failure = 'return'\nkeep_alive = '{keep_alive}'");
        let sidecar = Sidecar::start(&settings, &[(&server, "")]);
        let sent = sidecar.chat(JSON_MODE).await.text().await.unwrap();
        assert_eq!(
            sent.replace(": keep-alive\n\n", ""),
            Reply::text("Two.").stream(CHAT)
        );
    }
}

#[tokio::test]
async fn a_transient_fault_is_retried_on_request() {
    let limited = Script::fails(429, "{}")
        .header("retry-after-ms", "20")
        .header("retry-after", "600");
    let server = Server::in_turn([limited, Script::says("[1]")]).await;
    let response = Sidecar::start("retries = 1", &[(&server, "")])
        .chat(JSON_MODE)
        .await;
    assert_eq!(
        header(&response, "x-jsonheal-trail"),
        "a=http-status, a=clean"
    );
}

#[tokio::test]
async fn a_refusal_that_streams_slowly_comes_back_whole() {
    let delta = |delta: Value, finish: Value| {
        format!(
            "data: {}\n\n",
            json!({"choices": [{"delta": delta, "finish_reason": finish}]})
        )
    };
    let refusal = vec![
        delta(json!({"refusal": "I can"}), Value::Null),
        delta(json!({"refusal": "not."}), Value::Null),
        delta(json!({}), "stop".into()),
        "data: [DONE]\n\n".into(),
    ];
    let filtered = |dialect| {
        let events = Reply::default().ending(End::Filter).events(dialect);
        (
            dialect,
            Vec::from_iter(events.iter().map(ToString::to_string)),
        )
    };
    for (dialect, events) in [
        (CHAT, refusal),
        filtered(CHAT),
        filtered(Dialect::Anthropic),
    ] {
        let steps = events.iter().flat_map(|event| {
            [
                Step::Wait(Duration::from_millis(20)),
                Step::Send(event.clone().into()),
            ]
        });
        let server = Script::new(200, steps).serve().await;
        let (path, body) = request(dialect, true);
        let sidecar = Sidecar::start("", &[(&server, "")]);
        let response = sidecar.post(path, &body).send().await.unwrap();
        assert_eq!(response.text().await.unwrap(), events.concat());
        assert_eq!(server.heard().len(), 1);
    }
}
