//! Who is let in, and where keys go.

use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;

use super::{JSON_MODE, Sidecar};
use crate::mock::{Script, Server, Step, client};

/// The secrets that a server was sent.
fn secrets(server: &Server) -> Vec<&'static str> {
    let heard = format!("{:?}", server.heard());
    ["token", "own", "header", "query", "custom"]
        .into_iter()
        .filter(|name| heard.contains(&format!("SECRET-{name}")))
        .collect()
}

/// The status for a request that no client library would normalise.
async fn raw_status(sidecar: &Sidecar, target: &str, headers: &str) -> String {
    let mut socket = TcpStream::connect(&sidecar.address).await.unwrap();
    socket
        .write_all(
            format!("GET {target} HTTP/1.1\r\n{headers}\r\nconnection: close\r\n\r\n").as_bytes(),
        )
        .await
        .unwrap();
    let mut response = String::new();
    socket.read_to_string(&mut response).await.unwrap();
    response[9..12].into()
}

#[tokio::test]
async fn each_key_goes_only_where_it_belongs_and_into_no_log() {
    let prose = || Script::says("SECRET-text").serve();
    let (a, b, c, d) = (prose().await, prose().await, prose().await, prose().await);
    let upstreams = [
        (&a, ""),
        (&b, ""),
        (&c, "key_env = 'KEY'"),
        (&d, "forward_client_key = true"),
    ];
    let sidecar = Sidecar::start("token_env = 'TOKEN'", &upstreams);
    let request = sidecar.post(
        "/v1/chat/completions?key=SECRET-query&K%65y=SECRET-query&x=SECRET-token",
        JSON_MODE,
    );
    let request = request
        .bearer_auth("SECRET-header")
        .header("x-custom", "SECRET-custom");
    let response = request
        .header("x-api-key", "SECRET-token")
        .header("user-agent", "SECRET-token")
        .send()
        .await
        .unwrap();

    assert_eq!(
        [secrets(&a), secrets(&d)],
        [["header", "query", "custom"]; 2]
    );
    assert_eq!((secrets(&b), secrets(&c)), (vec![], vec!["own"]));
    assert_eq!(c.heard()[0].1["authorization"], "Bearer SECRET-own");
    let shown =
        format!("{:?}", response.headers()) + &response.text().await.unwrap() + &sidecar.stop();
    assert!(
        shown.matches("no-json").count() >= 12 && !shown.contains("SECRET"),
        "{shown}"
    );
}

#[tokio::test]
async fn an_upstreams_key_goes_in_its_dialects_header() {
    let server = Script::sends("ok").serve().await;
    for (path, settings, header) in [
        ("/v1/messages", "", "x-api-key"),
        (
            "/v1beta/models/m:generateContent?key=SECRET-query",
            "",
            "x-goog-api-key",
        ),
        ("/v1/responses", "key_header = 'api-key'", "api-key"),
    ] {
        let sidecar = Sidecar::start("", &[(&server, &format!("key_env = 'KEY'\n{settings}"))]);
        sidecar
            .post(path, "{}")
            .bearer_auth("SECRET-header")
            .send()
            .await
            .unwrap();
        assert_eq!(server.heard().pop().unwrap().1[header], "SECRET-own");
    }
    assert_eq!(secrets(&server), ["own"]);
}

#[tokio::test]
async fn the_token_is_needed_for_all_but_health() {
    let server = Script::sends("ok").serve().await;
    let sidecar = Sidecar::start("token_env = 'TOKEN'", &[(&server, "")]);
    for (target, header, status) in [
        ("/healthz", "a: b", "200"),
        ("/metrics", "a: b", "401"),
        ("/v1/models", "authorization: Bearer SECRET-toke", "401"),
        ("/v1/models", "authorization: bearer SECRET-token", "200"),
        ("/v1/models", "x-jsonheal-token: SECRET-token", "200"),
        ("/v1/models?key=SECRET%2Dtoken", "a: b", "200"),
    ] {
        assert_eq!(
            raw_status(
                &sidecar,
                target,
                &format!("host: sidecar.internal\r\n{header}")
            )
            .await,
            status,
            "{header}"
        );
    }
    assert_eq!((server.heard().len(), secrets(&server)), (3, vec![]));
    assert_eq!(server.heard()[2].0, "/v1/models");
}

#[tokio::test]
async fn pages_and_paths_that_climb_are_refused() {
    let (server, other) = (
        Script::sends("ok").serve().await,
        Script::sends("other").serve().await,
    );
    let sidecar = Sidecar::start("", &[(&server, "")]);
    for headers in [
        "host: page.example",
        "host: localhost.page.example",
        "host: localhost\r\norigin: null",
        "host: localhost\r\nsec-fetch-site: cross-site",
    ] {
        assert_eq!(
            raw_status(&sidecar, "/v1/models", headers).await,
            "403",
            "{headers}"
        );
    }
    for target in [
        "/v1/../admin",
        "/v1/%2e%2E/admin",
        "/v1/..%2fadmin",
        "/v1/%252e%252e/admin",
        "/v1/..;/admin",
        "/v1/a\\..\\b",
        "//a/b",
    ] {
        assert_eq!(
            raw_status(&sidecar, target, "host: localhost").await,
            "400",
            "{target}"
        );
    }
    assert!(server.heard().is_empty());
    assert_eq!(
        raw_status(
            &sidecar,
            &format!("{}/models", other.url),
            "host: [::1]:8787"
        )
        .await,
        "200"
    );
    assert_eq!((server.heard().len(), other.heard().len()), (1, 0));
}

#[tokio::test]
async fn redirects_are_neither_followed_nor_passed_on() {
    let target = Script::says("[1]").serve().await;
    let server = Script::new(307, [])
        .header("location", &target.url)
        .serve()
        .await;
    let sidecar = Sidecar::start("", &[(&server, "")]);
    for request in [JSON_MODE, "{}"] {
        let response = sidecar.chat(request).await;
        assert!(response.status() == 502 && !response.headers().contains_key("location"));
    }
    assert!(target.heard().is_empty());
}

#[tokio::test]
async fn requests_and_held_memory_are_bounded() {
    let server = Script::says(&format!("[{}1]", "1, ".repeat(9000)))
        .serve()
        .await;
    let sidecar = Sidecar::start(
        "max_request_bytes = 50_000\nmax_held_bytes = 40_000",
        &[(&server, "")],
    );
    assert_eq!(sidecar.chat(&" ".repeat(45_000)).await.status(), 503);
    assert_eq!(
        sidecar.chat(JSON_MODE).await.headers()["x-jsonheal-trail"],
        "a=budget-exhausted"
    );
    // What a request took is given back.
    for _ in 0..3 {
        assert_eq!(
            sidecar
                .chat(&format!("{{}}{}", " ".repeat(15_000)))
                .await
                .status(),
            200
        );
    }
    assert_eq!(
        Sidecar::start("max_request_bytes = 10", &[(&server, "")])
            .chat(JSON_MODE)
            .await
            .status(),
        413
    );
}

#[tokio::test]
async fn connections_beyond_the_limit_wait() {
    let server = Script::sends("first").after(1, Step::Stall).serve().await;
    let sidecar = Sidecar::start("max_connections = 1", &[(&server, "")]);
    let first = sidecar.chat("{}").await;
    let mut second = tokio::spawn(client().get(sidecar.url("/healthz")).send());
    assert!(
        tokio::time::timeout(std::time::Duration::from_millis(200), &mut second)
            .await
            .is_err()
    );
    drop(first);
    assert_eq!(second.await.unwrap().unwrap().status(), 200);
}
