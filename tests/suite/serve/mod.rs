//! The sidecar, as a process between a client and scripted upstreams on loopback.

mod asking;
mod config;
mod live;
mod routing;
mod running;
mod safety;
mod sdks;
mod verdicts;

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr};

use jsonheal::Dialect;
use serde_json::{Value, json};

use crate::cli::{file, jsonheal};
use crate::mock::{Server, client};

const JSON_MODE: &str =
    r#"{"model": "m", "stream": true, "response_format": {"type": "json_object"}}"#;

const OFFERS_TOOLS: &str = r#"{"stream": true, "tools": [{"function": {"name": "lookup"}}]}"#;

/// The path and the body of a request for an object with the member `a`.
fn request(dialect: Dialect, stream: bool) -> (&'static str, String) {
    let schema = json!({"required": ["a"]});
    let format =
        json!({"type": "json_schema", "schema": schema, "json_schema": {"schema": schema}});
    let gemini = json!({"generationConfig": {"responseMimeType": "application/json", "responseJsonSchema": schema}});
    let (path, body) = match dialect {
        Dialect::OpenAiChat => (
            "/v1/chat/completions",
            json!({"stream": stream, "response_format": format}),
        ),
        Dialect::OpenAiResponses => (
            "/v1/responses",
            json!({"stream": stream, "text": {"format": format}}),
        ),
        Dialect::Anthropic => (
            "/v1/messages",
            json!({"stream": stream, "output_config": {"format": format}}),
        ),
        Dialect::Ollama => ("/api/chat", json!({"stream": stream, "format": schema})),
        _ if stream => ("/v1beta/models/m:streamGenerateContent?alt=sse", gemini),
        _ => ("/v1beta/models/m:generateContent", gemini),
    };
    (path, body.to_string())
}

/// It is empty if the header is absent.
fn header<'a>(response: &'a reqwest::Response, name: &str) -> &'a str {
    response
        .headers()
        .get(name)
        .map_or("", |value| value.to_str().unwrap())
}

async fn json_of(response: reqwest::Response) -> Value {
    response.text().await.unwrap().parse().unwrap()
}

struct Sidecar {
    address: String,
    process: Child,
    log: BufReader<ChildStderr>,
}

impl Sidecar {
    /// The upstreams are named `a`, `b` and so on, and each has its own further settings.
    fn start(settings: &str, upstreams: &[(&Server, &str)]) -> Self {
        let table = |((server, more), name): (&(&Server, &str), char)| {
            format!(
                "[[upstream]]\nname = '{name}'\nurl = '{}'\n{more}\n",
                server.url
            )
        };
        let config = file(format!(
            "{settings}\n{}",
            String::from_iter(upstreams.iter().zip('a'..).map(table))
        ));
        Self::with_arguments(&["--config", &config])
    }

    fn with_arguments(arguments: &[&str]) -> Self {
        Self::with_variables(arguments, &[])
    }

    fn with_variables(arguments: &[&str], variables: &[(&str, &str)]) -> Self {
        let mut command = jsonheal();
        command.envs(variables.iter().copied());
        command
            .args(["serve", "--listen", "127.0.0.1:0", "--log", "debug"])
            .args(arguments);
        let mut process = command
            .envs([("TOKEN", "SECRET-token"), ("KEY", "SECRET-own\n")])
            .spawn()
            .unwrap();
        let mut log = BufReader::new(process.stderr.take().unwrap());
        let mut events = (&mut log)
            .lines()
            .map(|line| line.unwrap())
            .map(|line| line.parse::<Value>().expect(&line));
        let address = events
            .find_map(|event| Some(event["address"].as_str()?.to_owned()))
            .unwrap();
        Self {
            address,
            process,
            log,
        }
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    fn post(&self, path: &str, body: &str) -> reqwest::RequestBuilder {
        client().post(self.url(path)).body(body.to_owned())
    }

    async fn chat(&self, body: &str) -> reqwest::Response {
        self.post("/v1/chat/completions", body)
            .send()
            .await
            .unwrap()
    }

    #[cfg(unix)]
    fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.process.id());
        let status = std::process::Command::new("sh")
            .args(["-c", &kill])
            .status();
        assert!(status.unwrap().success());
    }

    #[cfg(unix)]
    fn until_logged(&mut self, words: &str) {
        assert!(
            (&mut self.log)
                .lines()
                .any(|line| line.unwrap().contains(words))
        );
    }

    /// Stops it, and gives its log.
    fn stop(mut self) -> String {
        self.process.kill().unwrap();
        let mut log = String::new();
        self.log.read_to_string(&mut log).unwrap();
        log
    }
}

impl Drop for Sidecar {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
