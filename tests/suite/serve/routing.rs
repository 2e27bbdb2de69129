//! Where a request goes, and what is enforced for it.

use std::io::Write;

use jsonheal_kit::reader;
use serde_json::{Value, json};

use super::{JSON_MODE, Sidecar, header, json_of};
use crate::mock::{CHAT, Script, Server, Step, client};

/// The same server under another base path.
fn at(server: &Server, base: &str) -> Server {
    let mut moved = server.clone();
    moved.url = format!("{}{base}", server.url.trim_end_matches("/v1"));
    moved
}

#[tokio::test]
async fn json_that_only_the_prompt_asks_for_is_enforced_on_request() {
    let server = Script::says("So: {a: 1}").serve().await;
    for (settings, wish, verdict) in [
        ("", None, "passed"),
        ("", Some("JSON"), "healed"),
        ("expect = 'json'", None, "healed"),
        ("expect = 'json'", Some("auto"), "passed"),
        ("", Some("yaml"), ""),
    ] {
        let sidecar = Sidecar::start(settings, &[(&server, "")]);
        let mut request = sidecar.post("/v1/chat/completions", r#"{"stream": true}"#);
        if let Some(wish) = wish {
            request = request.header("x-jsonheal-expect", wish);
        }
        let response = request.send().await.unwrap();
        assert_eq!(header(&response, "x-jsonheal-verdict"), verdict);
        assert_eq!(response.status() == 400, verdict.is_empty());
    }
}

#[tokio::test]
async fn plain_chat_fails_over_until_its_first_byte() {
    let (a, b) = (
        Script::fails(503, "").serve().await,
        Script::new(200, [Step::Stall]).serve().await,
    );
    let c = Script::sends("Anything at all.").serve().await;
    let sidecar = Sidecar::start("", &[(&a, ""), (&b, "first_token = '200ms'"), (&c, "")]);
    let response = sidecar.chat("{}").await;
    assert_eq!(
        header(&response, "x-jsonheal-trail"),
        "a=http-status, b=first-token-timeout, c=passed"
    );
    assert_eq!(response.text().await.unwrap(), "Anything at all.");
}

#[tokio::test]
async fn a_model_goes_to_those_that_serve_it_and_all_are_listed() {
    let lists = Script::sends(r#"{"data": [{"id": "own"}, {"id": "small"}]}"#)
        .serve()
        .await;
    let named = [
        (&lists, "models = ['small']"),
        (&lists, "models = ['large', 'gpt-*']"),
    ];
    let sidecar = Sidecar::start("", &named);
    for (path, model, upstream) in [
        ("/v1/chat/completions", "small", "a"),
        ("/v1/chat/completions", "gpt-5", "b"),
        ("/v1/chat/completions", "other", ""),
        ("/v1/embeddings", "large", "b"),
        ("/v1/embeddings", "other", "a"),
    ] {
        let response = sidecar
            .post(path, &json!({"model": model}).to_string())
            .send()
            .await
            .unwrap();
        assert_eq!(header(&response, "x-jsonheal-upstream"), upstream);
        assert_eq!(response.status() == 404, upstream.is_empty());
    }

    let sidecar = Sidecar::start("", &[named[0], named[1], (&lists, "")]);
    let list = json_of(
        client()
            .get(sidecar.url("/v1/models"))
            .send()
            .await
            .unwrap(),
    )
    .await;
    let ids: Vec<_> = list["data"]
        .as_array()
        .unwrap()
        .iter()
        .map(|model| &model["id"])
        .collect();
    assert_eq!(ids, ["small", "large", "own"]);
}

#[tokio::test]
async fn azures_and_vertexs_paths_work_across_upstreams() {
    let server = Script::fails(503, "").serve().await;
    let project = "/v1/projects/p/locations/l/publishers/anthropic";
    let on_vertex = format!("{project}/models/m:rawPredict");
    let vertex_body = json!({"anthropic_version": "vertex-2023-10-16"});
    let azure = "/openai/deployments/m/chat/completions?api-version=1";
    let model = json!({"model": "m"});
    for (path, body, base, expected_path, expected_body) in [
        (azure, &json!({}), "/v1", "/v1/chat/completions", &model),
        (azure, &model, "", azure, &model),
        (
            "/v1/chat/completions",
            &model,
            "/openai/deployments/m?api-version=1",
            azure,
            &model,
        ),
        (&on_vertex, &vertex_body, "/v1", "/v1/messages", &model),
        ("/v1/messages", &model, project, &on_vertex, &vertex_body),
    ] {
        let sidecar = Sidecar::start("", &[(&at(&server, base), "")]);
        sidecar.post(path, &body.to_string()).send().await.unwrap();
        let (path, headers, body) = server.heard().pop().unwrap();
        assert_eq!(
            (&*path, &body.parse::<Value>().unwrap()),
            (expected_path, expected_body)
        );
        assert_eq!(
            headers.contains_key("anthropic-version"),
            path == "/v1/messages"
        );
    }
}

#[tokio::test]
async fn a_stored_response_is_found_where_it_is_held_and_cools_no_one() {
    let absent = Script::fails(404, r#"{"error": {"message": "No such response."}}"#);
    let a = absent.serve().await;
    let b = Server::in_turn([
        Script::sends("held"),
        Script::sends("held"),
        Script::fails(429, "busy"),
    ])
    .await;
    let sidecar = Sidecar::start("", &[(&a, ""), (&b, "")]);
    let get = || client().get(sidecar.url("/v1/responses/resp_1"));
    let go_on = || sidecar.post("/v1/responses", r#"{"previous_response_id": "resp_1"}"#);
    for (request, body) in [
        (get(), "held"),
        (go_on(), "held"),
        (get(), "busy"),
        (go_on(), "busy"),
    ] {
        assert_eq!(request.send().await.unwrap().text().await.unwrap(), body);
    }
    assert_eq!(a.heard().len(), 4);
}

#[tokio::test]
async fn a_compressed_request_is_read_within_the_limit() {
    let server = Script::says("[1,]").serve().await;
    let sidecar = Sidecar::start("max_request_bytes = 1000", &[(&server, "")]);
    let send = |text: &str, encoding| {
        let mut gzip = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::best());
        gzip.write_all(text.as_bytes()).unwrap();
        let request = sidecar
            .post("/v1/chat/completions", "")
            .body(gzip.finish().unwrap());
        request.header("content-encoding", encoding).send()
    };
    let sent = send(JSON_MODE, "gzip")
        .await
        .unwrap()
        .bytes()
        .await
        .unwrap();
    assert_eq!(reader::stream(CHAT, &sent).unwrap().texts(), ["[1]"]);
    let (_, headers, body) = &server.heard()[0];
    assert!(body == JSON_MODE && !headers.contains_key("content-encoding"));
    assert_eq!(send(&" ".repeat(5000), "gzip").await.unwrap().status(), 413);
    assert_eq!(send(JSON_MODE, "lzma").await.unwrap().status(), 415);
}

#[tokio::test]
async fn the_headers_that_connection_names_go_neither_way() {
    let script = Script::says("[1]")
        .header("connection", "x-hop")
        .header("x-hop", "1");
    let server = script.serve().await;
    let sidecar = Sidecar::start("", &[(&server, "")]);
    let request = sidecar
        .post("/v1/chat/completions", JSON_MODE)
        .header("connection", "keep-alive, X-Hop");
    let response = request
        .header("x-hop", "1")
        .header("x-end", "1")
        .send()
        .await
        .unwrap();
    let heard = &server.heard()[0].1;
    assert!(heard.contains_key("x-end") && !heard.contains_key("x-hop"));
    assert!(!response.headers().contains_key("x-hop"));
}

#[tokio::test]
async fn the_proxy_variables_are_honoured() {
    let (upstream, proxy) = (
        Script::sends("direct").serve().await,
        Script::sends("proxied").serve().await,
    );
    let proxy_url = at(&proxy, "").url.replace("://", "://me:word@");
    for (exempt, expected) in [("", "proxied"), ("127.0.0.1", "direct")] {
        let variables = [("HTTP_PROXY", &*proxy_url), ("NO_PROXY", exempt)];
        let sidecar = Sidecar::with_variables(&["--upstream", &upstream.url], &variables);
        assert_eq!(sidecar.chat("{}").await.text().await.unwrap(), expected);
    }
    let (target, headers, _) = &proxy.heard()[0];
    assert_eq!(*target, format!("{}/chat/completions", upstream.url));
    assert!(headers.contains_key("proxy-authorization"));
    assert!(!upstream.heard()[0].1.contains_key("proxy-authorization"));

    let secure = upstream.url.replace("http:", "https:");
    let sidecar = Sidecar::with_variables(&["--upstream", &secure], &[("HTTPS_PROXY", &proxy_url)]);
    assert_eq!(sidecar.chat("{}").await.status(), 502);
    assert_eq!(format!("https://{}/v1", proxy.heard()[1].0), secure);
}
