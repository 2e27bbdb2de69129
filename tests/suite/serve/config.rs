//! Settings, and mistakes in them.

use super::Sidecar;
use crate::cli::{file, jsonheal};
use crate::mock::Script;

fn refusal(arguments: &[&str]) -> String {
    let output = jsonheal().arg("serve").args(arguments).output().unwrap();
    assert_eq!(output.status.code(), Some(2));
    String::from_utf8(output.stderr).unwrap()
}

#[test]
fn a_mistake_stops_the_start_with_its_key_and_line_but_never_its_value() {
    for (mistake, place, cause) in [
        ("key = 'SECRET'", "line 4, key `key`", "unknown field"),
        ("key_env = 'sk-SECRET'", "line 4, key `key_env`", "not set"),
        ("key_env = 'ABSENT'", "line 4, key `key_env`", "ABSENT"),
        ("dialect = 'SECRET'", "line 4, key `dialect`", "openai-chat"),
        ("idle = 'SECRET'", "line 4, key `idle`", "duration"),
        (
            "omit = 'SECRET'",
            "line 4, key `omit`",
            "expected a sequence",
        ),
        ("name = \"a\\nb\"", "line 4, key `name`", "ASCII"),
        ("model = SECRET", "line 4, key `model`", "quoted"),
        (
            "[[upstream]]\nurl = 'http://me:SECRET@127.0.0.1:9'",
            "line 5, key `url`",
            "password",
        ),
        ("[[upstream]]", "line 4", "missing field `url`"),
    ] {
        let message = refusal(&[
            "--config",
            &file(format!(
                "\r\n[[upstream]]\r\nurl = 'http://127.0.0.1:9'\r\n{mistake}"
            )),
        ]);
        assert!(
            message.contains(place) && message.contains(cause) && !message.contains("SECRET"),
            "{message}"
        );
    }
    assert!(refusal(&["--config", &file("")]).contains("no upstream"));
    assert!(refusal(&["--upstream", "127.0.0.1:9"]).contains("expected a URL"));
    assert!(
        refusal(&["--upstream", "http://127.0.0.1:9", "--listen", "0.0.0.0:0"])
            .contains("JSONHEAL_TOKEN")
    );
}

#[tokio::test]
async fn an_upstream_gets_its_model_and_not_what_it_omits() {
    let server = Script::says("[1]").serve().await;
    let sidecar = Sidecar::start(
        "",
        &[(
            &server,
            "model = 'own'\nomit = ['response_format', 'a.b', 'absent.c']",
        )],
    );
    let request = r#"{"model":"m","stream":true,"response_format":{"type":"json_object"},"a":{"b":1,"c":{"z":1.0,"y":2}}}"#;
    assert_eq!(
        sidecar.chat(request).await.headers()["x-jsonheal-verdict"],
        "clean"
    );
    sidecar
        .post("/v1beta/models/m:generateContent", "{}")
        .send()
        .await
        .unwrap();
    sidecar
        .post("/v1/embeddings", r#"{"model": "m"}"#)
        .send()
        .await
        .unwrap();
    let heard = server.heard();
    assert_eq!(
        heard[0].2,
        r#"{"model":"own","stream":true,"a":{"c":{"z":1.0,"y":2}}}"#
    );
    assert_eq!(
        (&*heard[1].0, &*heard[2].2),
        ("/v1/models/own:generateContent", r#"{"model": "m"}"#)
    );
}

#[tokio::test]
async fn a_base_path_replaces_the_clients_version() {
    let server = Script::sends("ok").serve().await;
    let origin = server.url.trim_end_matches("/v1");
    for (base, path, expected) in [
        ("/api/v2/", "/v1/models?limit=2", "/api/v2/models?limit=2"),
        ("/v1", "/v1/v1/messages", "/v1/messages"),
        ("/v1", "/chat/completions", "/v1/chat/completions"),
        ("", "/v1beta/models", "/v1beta/models"),
        (
            "/x?api-version=1",
            "/v1/files?api-version=2&a=%20",
            "/x/files?api-version=1&a=%20",
        ),
    ] {
        let sidecar = Sidecar::with_arguments(&["--upstream", &format!("{origin}{base}")]);
        sidecar.post(path, "{}").send().await.unwrap();
        assert_eq!(server.heard().pop().unwrap().0, expected);
    }
}

#[tokio::test]
async fn a_request_goes_only_to_upstreams_of_its_dialect() {
    let (a, b) = (
        Script::sends("a").serve().await,
        Script::sends("b").serve().await,
    );
    let sidecar = Sidecar::start(
        "",
        &[
            (&a, "dialect = 'OpenAI-Responses'"),
            (&b, "dialect = 'anthropic'"),
        ],
    );
    let served_by = async |request: reqwest::RequestBuilder| {
        request.send().await.unwrap().text().await.unwrap()
    };
    assert_eq!(served_by(sidecar.post("/v1/messages", "{}")).await, "b");
    assert_eq!(
        served_by(
            sidecar
                .post("/v1/models", "")
                .header("anthropic-version", "1")
        )
        .await,
        "b"
    );
    assert_eq!(served_by(sidecar.post("/v1/models", "")).await, "a");
    assert_eq!(sidecar.chat("{}").await.status(), 404);
}

#[tokio::test]
async fn the_file_in_the_manual_starts() {
    let manual = include_str!("../../../docs/sidecar.md");
    let config = manual
        .split("```toml\n")
        .nth(1)
        .unwrap()
        .split("```")
        .next()
        .unwrap();
    let config = config
        .replace("OPENAI_API_KEY", "KEY")
        .replace("ANTHROPIC_API_KEY", "KEY");
    let sidecar = Sidecar::with_arguments(&["--config", &file(format!("\u{feff}{config}"))]);
    assert_eq!(
        crate::mock::client()
            .get(sidecar.url("/healthz"))
            .send()
            .await
            .unwrap()
            .status(),
        200
    );
}
