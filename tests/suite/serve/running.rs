//! What an operator sees, and that one client cannot hurt the others.

use std::path::Path;
use std::time::Duration;

use jsonheal_kit::Reply;
use serde_json::Value;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{JSON_MODE, Sidecar, header};
use crate::cli::{file, jsonheal};
use crate::mock::{CHAT, Script, Step, client};

const TRACE: &str = "4bf92f3577b34da6a3ce929d0e0e4736";

async fn post_raw(sidecar: &Sidecar, body: &[u8]) -> TcpStream {
    let mut socket = TcpStream::connect(&sidecar.address).await.unwrap();
    let head = format!(
        "POST /v1/chat/completions HTTP/1.1\r\nhost: localhost\r\ncontent-length: {}\r\n\r\n",
        body.len()
    );
    socket
        .write_all(&[head.as_bytes(), body].concat())
        .await
        .unwrap();
    socket
}

#[tokio::test]
async fn observing_changes_no_byte_and_logs_the_verdict() {
    let server = Script::says("No.").serve().await;
    let sidecar = Sidecar::start("observe_only = true", &[(&server, "")]);
    let remote =
        r#"{"response_format": {"type": "json_object", "schema": {"$ref": "other.json"}}}"#;
    for request in [JSON_MODE, remote, "no JSON"] {
        let response = sidecar.chat(request).await;
        assert_eq!(header(&response, "x-jsonheal-verdict"), "passed");
        assert_eq!(
            response.text().await.unwrap(),
            Reply::text("No.").stream(CHAT)
        );
    }
    assert_eq!(server.heard().len(), 3);
    assert!(sidecar.stop().contains(r#""reason":"no-json""#));
}

#[tokio::test]
async fn each_line_of_a_request_has_its_id_model_and_trace() {
    let server = Script::says("No.").serve().await;
    let sidecar = Sidecar::start("", &[(&server, "")]);
    let request = sidecar.post("/v1/chat/completions", JSON_MODE);
    let request = request.header("traceparent", format!("00-{TRACE}-00f067aa0ba902b7-01"));
    let response = request.send().await.unwrap();
    let log = sidecar.stop();
    assert_eq!(log.lines().count(), 2, "{log}");
    for line in log.lines() {
        let line: Value = line.parse().unwrap();
        let id = header(&response, "x-jsonheal-request-id");
        assert_eq!(
            [&line["request_id"], &line["model"], &line["trace_id"]],
            [id, "m", TRACE]
        );
    }
}

#[tokio::test]
async fn rejected_exchanges_are_saved_without_keys_within_a_bound_and_replay() {
    let folder = format!("{}.saved", file(""));
    let server = Script::says("No.").serve().await;
    let room = 5 * (Reply::text("No.").stream(CHAT).len() + 200) / 2;
    let settings = format!("save_rejected = '{folder}'\nmax_saved_bytes = {room}\nreasks = 0");
    let sidecar = Sidecar::start(&settings, &[(&server, "key_env = 'KEY'")]);
    let body = JSON_MODE.replace(
        r#""m""#,
        r#""SECRET-own SECRET-header", "x": {"Authorization": "SECRET-tool"}"#,
    );
    for id in ["one", "two", "three", "last"] {
        let request = sidecar
            .post("/v1/chat/completions", &body)
            .bearer_auth("SECRET-header");
        request.header("x-request-id", id).send().await.unwrap();
    }
    let files = || {
        Vec::from_iter(
            std::fs::read_dir(&folder)
                .unwrap()
                .map(|entry| entry.unwrap().path()),
        )
    };
    let is_last = |path: &Path| {
        path.to_string_lossy().ends_with("-last.openai-chat.stream")
            && path.metadata().unwrap().len() > 0
    };
    let saved = tokio::time::timeout(Duration::from_secs(60), async {
        loop {
            if let Some(path) = files().into_iter().find(|path| is_last(path)) {
                return path;
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    });
    let saved = saved.await.unwrap();
    assert_eq!(files().len(), 4);
    for path in files() {
        assert!(!std::fs::read_to_string(path).unwrap().contains("SECRET"));
    }
    let mut replay = jsonheal();
    replay
        .arg("stream")
        .arg(&saved)
        .arg("--request")
        .arg(saved.with_extension("request"));
    assert!(
        String::from_utf8(replay.output().unwrap().stderr)
            .unwrap()
            .contains("no-json")
    );
}

#[cfg(unix)]
#[tokio::test]
async fn a_hangup_reloads_the_settings_and_a_bad_file_keeps_the_old_ones() {
    let (old, new) = (
        Script::sends("old").serve().await,
        Script::sends("new").serve().await,
    );
    let settings = |url: &str| format!("[[upstream]]\nurl = '{url}'");
    let path = file(settings(&old.url));
    let mut sidecar = Sidecar::with_arguments(&["--config", &path]);
    for (text, logged, expected) in [
        (settings("nowhere"), "old settings stay", "old"),
        (settings(&new.url), "reloaded", "new"),
    ] {
        std::fs::write(&path, text).unwrap();
        sidecar.signal("HUP");
        sidecar.until_logged(logged);
        assert_eq!(sidecar.chat("{}").await.text().await.unwrap(), expected);
    }
}

#[tokio::test]
async fn a_client_that_stops_reading_is_dropped() {
    let endless =
        Script::new(200, vec![Step::Send(vec![b' '; 1 << 20].into()); 256]).after(256, Step::Stall);
    let sidecar = Sidecar::start(
        "write_timeout = '200ms'",
        &[(&endless.clone().serve().await, "")],
    );
    let _socket = post_raw(&sidecar, b"{}").await;
    endless.until_open(1).await;
    endless.until_open(0).await;
}

#[tokio::test]
async fn our_own_overload_is_a_503_that_tries_no_further_upstream() {
    let server = Script::says(&format!("[{}1]", "1, ".repeat(9000)))
        .serve()
        .await;
    let sidecar = Sidecar::start("max_held_bytes = 10_000", &[(&server, ""), (&server, "")]);
    for request in [JSON_MODE, &" ".repeat(20_000)] {
        let response = sidecar.chat(request).await;
        assert_eq!(
            (response.status().as_u16(), header(&response, "retry-after")),
            (503, "1")
        );
    }
    assert_eq!(server.heard().len(), 1);
}

#[tokio::test]
async fn idle_connections_give_way() {
    let server = Script::sends("ok").serve().await;
    let sidecar = Sidecar::start("max_connections = 2", &[(&server, "")]);
    let _silent = TcpStream::connect(&sidecar.address).await.unwrap();
    let _kept_alive = post_raw(&sidecar, b"{}").await;
    let _waiting = TcpStream::connect(&sidecar.address).await.unwrap();
    // Without that, it would wait the 75 seconds that a request's head may take.
    let health = client()
        .get(sidecar.url("/healthz"))
        .timeout(Duration::from_secs(30));
    assert_eq!(health.send().await.unwrap().status(), 200);
}

#[tokio::test]
async fn a_client_that_writes_all_before_it_reads_gets_its_413() {
    let server = Script::sends("ok").serve().await;
    let sidecar = Sidecar::start("max_request_bytes = 1000", &[(&server, "")]);
    let mut socket = post_raw(&sidecar, &vec![b' '; 24 << 20]).await;
    let mut status = [0; 12];
    socket.read_exact(&mut status).await.unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
}
