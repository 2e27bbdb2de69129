//! What clients get.

use std::io::Write;
use std::time::Duration;

use jsonheal::Dialect;
use jsonheal_kit::{DIALECTS, Reply, reader};
use serde_json::Value;

use super::{JSON_MODE, OFFERS_TOOLS, Sidecar, request};
use crate::mock::{CHAT, Script, Step, client};

#[tokio::test]
async fn each_dialect_is_enforced_down_the_chain() {
    for (dialect, stream) in DIALECTS
        .into_iter()
        .flat_map(|dialect| [(dialect, true), (dialect, false)])
    {
        let says = |text| {
            let reply = Reply::text(text);
            let script = if stream {
                Script::streams(dialect, &reply)
            } else {
                Script::sends(reply.body(dialect))
            };
            script
                .header("x-request-id", text)
                .header("set-cookie", "a=b")
                .serve()
        };
        let (a, b, c) = (
            says("No.").await,
            says("{b: 1}").await,
            says("So: {a: 1}").await,
        );
        let (path, body) = request(dialect, stream);
        let sidecar = Sidecar::start("", &[(&a, ""), (&b, ""), (&c, "")]);
        let response = sidecar.post(path, &body).send().await.unwrap();
        let header = |name: &str| response.headers()[&format!("x-{name}")].to_str().unwrap();
        let headers = [
            "jsonheal-verdict",
            "jsonheal-fixes",
            "jsonheal-upstream",
            "jsonheal-trail",
            "request-id",
        ];
        assert_eq!(
            headers.map(header),
            [
                "healed",
                "prose, unquoted-key",
                "c",
                "a=no-json, b=schema-mismatch, c=healed",
                "So: {a: 1}"
            ]
        );
        assert!(
            !response.headers().contains_key("set-cookie")
                && response.content_length().is_some() != stream
        );
        let read = if stream { reader::stream } else { reader::body };
        assert_eq!(
            read(dialect, &response.bytes().await.unwrap())
                .unwrap()
                .texts(),
            ["{\"a\": 1}"]
        );
        assert_eq!(c.heard()[0].2, body);

        let sidecar = Sidecar::start("", &[(&a, ""), (&b, "")]);
        let response = sidecar.post(path, &body).send().await.unwrap();
        assert_eq!(
            (
                response.status().as_u16(),
                response.headers()["x-jsonheal-verdict"].as_bytes()
            ),
            (502, &b"failover"[..])
        );
        let error: Value = response.text().await.unwrap().parse().unwrap();
        assert!(
            ["a: no-json", "b: schema-mismatch"]
                .iter()
                .all(|part| error["error"]["message"].as_str().unwrap().contains(part))
        );
        assert_eq!(error["type"] == "error", dialect == Dialect::Anthropic);
    }
}

#[tokio::test]
async fn a_400_that_all_give_comes_back_as_it_was() {
    let refuses = |body: &'static str| Script::new(400, [Step::Send(body.into())]).serve();
    let (a, b) = (
        refuses("{\"error\":  \"first\"}").await,
        refuses("second").await,
    );
    let sidecar = Sidecar::with_arguments(&["--upstream", &a.url, "--upstream", &b.url]);
    let response = sidecar.chat(JSON_MODE).await;
    assert_eq!(
        (response.status().as_u16(), &*response.text().await.unwrap()),
        (400, "{\"error\":  \"first\"}")
    );
    assert!(
        sidecar
            .chat("no JSON")
            .await
            .text()
            .await
            .unwrap()
            .contains("not a JSON object")
    );
}

#[tokio::test]
async fn prose_is_not_held_and_a_late_failure_is_an_error_event() {
    let stalled = Script::says("Some prose, which stalls.").after(3, Step::Stall);
    let sidecar = Sidecar::start("", &[(&stalled.clone().serve().await, "")]);
    for (request, verdict) in [
        (OFFERS_TOOLS, "streaming"),
        (r#"{"stream": true}"#, "passed"),
    ] {
        let mut response = sidecar.chat(request).await;
        assert_eq!(response.headers()["x-jsonheal-verdict"], verdict);
        assert!(
            response
                .chunk()
                .await
                .unwrap()
                .unwrap()
                .starts_with(b"data: ")
        );
        drop(response);
        stalled.until_open(0).await;
    }
    for (call, calls, ending) in [
        ("{a: 1}", &["{\"a\": 1}"][..], "[DONE]"),
        ("{\"a\": ", &[], "cut-off"),
    ] {
        let reply = Reply {
            calls: vec![call.into()],
            ..Reply::text("Let me look.")
        };
        let sidecar = Sidecar::start("", &[(&Script::streams(CHAT, &reply).serve().await, "")]);
        let sent = sidecar.chat(OFFERS_TOOLS).await.text().await.unwrap();
        let seen = reader::stream(CHAT, sent.as_bytes()).unwrap();
        assert_eq!(
            (seen.texts(), &seen.calls()[..]),
            (vec!["Let me look."], calls)
        );
        assert!(sent.trim_end().lines().last().unwrap().contains(ending));
    }
}

#[tokio::test]
async fn a_compressed_response_is_healed() {
    let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    gzip.write_all(Reply::text("[1,]").stream(CHAT).as_bytes())
        .unwrap();
    let server = Script::sends(gzip.finish().unwrap())
        .header("content-encoding", "gzip")
        .serve()
        .await;
    let sidecar = Sidecar::start("", &[(&server, "")]);
    let response = sidecar.chat(JSON_MODE).await;
    assert_eq!(
        reader::stream(CHAT, &response.bytes().await.unwrap())
            .unwrap()
            .texts(),
        ["[1]"]
    );
}

#[tokio::test]
async fn keep_alives_cover_a_stall_and_its_failover() {
    let (a, b) = (
        Script::says("[1]").after(1, Step::Stall).serve().await,
        Script::says("[2]").serve().await,
    );
    let sidecar = Sidecar::start(
        "keep_alive = '10ms'",
        &[(&a, "first_token = '500ms'"), (&b, "")],
    );
    let sent = sidecar.chat(JSON_MODE).await.bytes().await.unwrap();
    assert!(sent.starts_with(b": keep-alive\n\n"));
    assert_eq!(reader::stream(CHAT, &sent).unwrap().texts(), ["[2]"]);
}

#[tokio::test]
async fn metrics_count_each_attempt() {
    let (a, b) = (
        Script::says("No.").serve().await,
        Script::says("[[1,],]").serve().await,
    );
    let sidecar = Sidecar::start("", &[(&a, ""), (&b, "")]);
    sidecar.chat(JSON_MODE).await.bytes().await.unwrap();
    let metrics = client()
        .get(sidecar.url("/metrics"))
        .send()
        .await
        .unwrap()
        .text()
        .await
        .unwrap();
    for line in [
        r#"jsonheal_verdicts_total{upstream="b",verdict="healed"} 1"#,
        r#"jsonheal_fixes_total{upstream="b",kind="trailing-comma"} 2"#,
        r#"jsonheal_rejections_total{upstream="a",reason="no-json",blame="model"} 1"#,
        r#"jsonheal_failed_tokens_total{upstream="a",direction="output"} 20"#,
        r#"jsonheal_hold_seconds_count{upstream="a"} 1"#,
    ] {
        assert!(
            metrics.lines().any(|known| known == line),
            "{line} is not in {metrics}"
        );
    }
}

#[cfg(unix)]
#[tokio::test]
async fn a_shutdown_finishes_the_streams_in_flight() {
    let script = Script::says("[1,]").after(1, Step::Wait(Duration::from_millis(500)));
    let mut sidecar = Sidecar::start("", &[(&script.clone().serve().await, "")]);
    let response = tokio::spawn(sidecar.post("/v1/chat/completions", JSON_MODE).send());
    script.until_open(1).await;
    sidecar.signal("TERM");
    let sent = response.await.unwrap().unwrap().bytes().await.unwrap();
    assert_eq!(reader::stream(CHAT, &sent).unwrap().texts(), ["[1]"]);
    assert!(sidecar.process.wait().unwrap().success());
}
