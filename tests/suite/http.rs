//! The body adapter and the tower layer.

use std::convert::Infallible;
use std::time::Duration;

use axum::body::Body;
use http::{Request, Response};
use http_body_util::BodyExt;
use jsonheal::http::{HealBody, HealLayer};
use jsonheal::{Deadlines, Policy, Reason, Rejection, Report, Verdict};
use jsonheal_kit::{Reply, reader};
use tower::{Layer, ServiceExt, service_fn};

use crate::mock::{CHAT, Script, Step};

const JSON_MODE: &str = r#"{"response_format": {"type": "json_object"}}"#;

async fn through(layer: HealLayer, script: Script, path: &str, request: &str) -> Response<String> {
    let service = layer.layer(service_fn(move |_: Request<Body>| {
        std::future::ready(Ok::<_, Infallible>(script.response()))
    }));
    let (head, body) = service
        .oneshot(Request::post(path).body(request.to_owned().into()).unwrap())
        .await
        .unwrap()
        .into_parts();
    Response::from_parts(
        head,
        String::from_utf8(body.collect().await.unwrap().to_bytes().into()).unwrap(),
    )
}

async fn chat(script: Script, request: &str) -> Response<String> {
    through(
        HealLayer::new(Policy::default()).with_request_bytes(200),
        script,
        "/v1/chat/completions",
        request,
    )
    .await
}

#[tokio::test]
async fn the_body_adapter_heals_or_fails() {
    let collect = |text| {
        HealBody::new(
            Script::says(text).response().into_body(),
            CHAT,
            &Policy::default(),
        )
        .collect()
    };
    assert_eq!(
        reader::stream(CHAT, &collect("[1,]").await.unwrap().to_bytes())
            .unwrap()
            .texts(),
        ["[1]"]
    );
    assert_eq!(collect("No.").await.unwrap_err().reason(), Reason::NoJson);
}

#[tokio::test]
async fn the_layer_mends_the_length() {
    let body = Reply::text("So: {'a': 1}").body(CHAT);
    let script = Script::sends(body.clone())
        .header("content-length", &body.len().to_string())
        .header("etag", "x");
    let response = chat(script, JSON_MODE).await;
    assert_eq!(*response.body(), Reply::text("{\"a\": 1}").body(CHAT));
    assert_eq!(
        response.headers()["content-length"],
        response.body().len().to_string()
    );
    assert!(!response.headers().contains_key("etag"));
    assert_eq!(
        response.extensions().get::<Report>().unwrap().verdict,
        Verdict::Healed
    );

    let response = chat(
        Script::says("So: {'a': 1}").header("content-length", "9999"),
        JSON_MODE,
    )
    .await;
    assert_eq!(
        reader::stream(CHAT, response.body().as_bytes())
            .unwrap()
            .texts(),
        ["{\"a\": 1}"]
    );
    assert!(!response.headers().contains_key("content-length"));
}

#[tokio::test]
async fn failures_come_in_the_dialects_shape() {
    let response = chat(Script::says("No."), JSON_MODE).await;
    assert_eq!(
        response.extensions().get::<Rejection>().unwrap().raw(),
        "No."
    );
    let remote = r#"{"response_format": {"type": "json_schema", "json_schema": {"schema": {"$ref": "https://a.b"}}}}"#;
    for (response, status, cause) in [
        (response, 502, "no-json"),
        (
            chat(
                Script::says("[1]").header("content-encoding", "gzip"),
                JSON_MODE,
            )
            .await,
            502,
            "compressed",
        ),
        (chat(Script::says("[1]"), remote).await, 400, "$ref"),
        (
            chat(Script::says("[1]"), &" ".repeat(201)).await,
            413,
            "200 bytes",
        ),
    ] {
        let error: serde_json::Value = response.body().parse().unwrap();
        assert!(
            response.status() == status
                && error["error"]["message"].as_str().unwrap().contains(cause),
            "{error}"
        );
    }
}

#[tokio::test]
async fn everything_else_is_untouched() {
    let (prose, layer) = (|| Script::sends("prose"), HealLayer::new(Policy::default()));
    let observing = HealLayer::new(Policy::default().observe_only(|_| {}));
    let mut failed = prose();
    failed.status = 500;
    for response in [
        chat(prose(), "{}").await,
        chat(failed, JSON_MODE).await,
        through(layer, prose(), "/v1/embeddings", JSON_MODE).await,
        through(observing.clone(), prose(), "/chat/completions", JSON_MODE).await,
        through(observing, prose(), "/chat/completions", "no JSON").await,
    ] {
        assert_eq!(response.body(), "prose");
    }
}

#[tokio::test]
async fn the_layer_can_be_told_its_dialect() {
    let layer = HealLayer::new(Policy::default()).with_dialect(CHAT);
    let response = through(layer, Script::says("[1,]"), "/ask", JSON_MODE).await;
    assert_eq!(
        reader::stream(CHAT, response.body().as_bytes())
            .unwrap()
            .texts(),
        ["[1]"]
    );
}

#[cfg(feature = "axum")]
#[tokio::test]
async fn the_layer_works_under_a_nested_router() {
    let answer = axum::routing::post(async || Script::says("No.").response());
    let inner = axum::Router::new()
        .route("/completions", answer)
        .layer(HealLayer::new(Policy::default()));
    let request = Request::post("/v1/chat/completions")
        .body(Body::from(JSON_MODE))
        .unwrap();
    let response = axum::Router::new()
        .nest("/v1/chat", inner)
        .oneshot(request)
        .await
        .unwrap();
    assert_eq!(response.status(), 502);
}

#[tokio::test(start_paused = true)]
async fn the_layers_deadlines_include_the_wait_for_headers() {
    let seconds = Duration::from_secs;
    for head_after in [4, 60] {
        let policy = Policy::default().with_deadlines(Deadlines::default().first_token(seconds(5)));
        let service =
            HealLayer::new(policy).layer(service_fn(move |_: Request<Body>| async move {
                tokio::time::sleep(seconds(head_after)).await;
                Ok::<_, Infallible>(Script::says("[1]").after(0, Step::Stall).response())
            }));
        let start = tokio::time::Instant::now();
        let request = Request::post("/chat/completions")
            .body(JSON_MODE.into())
            .unwrap();
        let response = service.oneshot(request).await.unwrap();
        let reason = response.extensions().get::<Rejection>().unwrap().reason();
        assert_eq!(
            (reason, start.elapsed().as_secs()),
            (Reason::FirstTokenTimeout, 5)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_layer_ends_a_late_failure_with_the_error_event() {
    let script =
        Script::says("Some prose, and then no more.").after(3, Step::Wait(Duration::from_secs(1)));
    let response = chat(
        script.after(4, Step::Reset),
        r#"{"tools": [{"function": {"name": "f"}}]}"#,
    )
    .await;
    let last = response.body().trim_end().lines().last().unwrap();
    assert!(
        response.status() == 200 && last.contains(r#""code":"transport""#),
        "{last}"
    );
}
