//! The sidecar, as a process between a client and scripted upstreams on loopback.

mod config;
mod safety;
mod sdks;
mod verdicts;

use std::io::{BufRead, BufReader, Read};
use std::process::{Child, ChildStderr};

use serde_json::Value;

use crate::cli::{file, jsonheal};
use crate::mock::{Server, client};

const JSON_MODE: &str =
    r#"{"model": "m", "stream": true, "response_format": {"type": "json_object"}}"#;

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
        let mut command = jsonheal();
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
