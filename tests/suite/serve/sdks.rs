//! The official Python and Node SDKs read healed responses, directly and through the sidecar.

use std::io::Write;
use std::process::{Command, Stdio};

use jsonheal::{Dialect, Limits, Policy, Schema};
use jsonheal_kit::shared::{Recording, recordings};
use jsonheal_kit::{DIALECTS, End, Reply, reader};
use serde_json::{Value, json};

use super::Sidecar;
use crate::mock::{Script, Server, Step};

const SHAPES: [bool; 2] = [true, false];

fn paris() -> Value {
    json!({"city": "Paris"})
}

async fn serving(bytes: impl Into<Vec<u8>>, is_stream: bool) -> Server {
    Script::sends(bytes.into())
        .header(
            "content-type",
            if is_stream {
                "text/event-stream"
            } else {
                "application/json"
            },
        )
        .serve()
        .await
}

fn job(url: &str, dialect: Dialect, is_stream: bool, is_typed: bool) -> Value {
    json!({"url": url, "dialect": dialect.to_string(), "stream": is_stream, "typed": is_typed})
}

/// The results of each language's SDKs.
fn read(jobs: &[Value]) -> [(&'static str, Vec<Value>); 2] {
    [
        ("Python", &["python3", "read.py"][..]),
        ("Node", &["node", "--import", "tsx", "read.ts"]),
    ]
    .map(|(language, words)| {
        let mut command = Command::new(words[0]);
        command
            .args(&words[1..])
            .current_dir("tests/sdks")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut reader = command.spawn().unwrap();
        reader
            .stdin
            .take()
            .unwrap()
            .write_all(json!(jobs).to_string().as_bytes())
            .unwrap();
        let output = reader.wait_with_output().unwrap();
        let results: Vec<_> = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("{}", output.stderr.escape_ascii()));
        assert_eq!(results.len(), jobs.len());
        (language, results)
    })
}

/// A policy under which no recording fits, so that the hook's value is written into each.
fn rewriting(recording: &Recording) -> Policy {
    let schema = Schema::new(&json!({"const": paris()})).unwrap();
    let policy = Policy::default()
        .with_schema(schema.clone())
        .with_repair(|_, _| async { Some(paris()) });
    let text = String::from_utf8_lossy(&recording.bytes).replace(": \"", ":\"");
    let names = text
        .split("\"name\":\"")
        .skip(1)
        .filter_map(|rest| rest.split('"').next());
    names.fold(policy, |policy, name| {
        policy.with_tool(name, schema.clone())
    })
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the SDKs and ../shared; tests/sdks/run runs it"]
async fn a_healed_recording_is_accepted_whenever_its_original_is() {
    let (mut names, mut jobs) = (Vec::new(), Vec::new());
    for recording in recordings() {
        let (
            outcome,
            Recording {
                name,
                dialect,
                is_stream,
                bytes,
            },
        ) = (recording.judge(&rewriting(&recording)), recording);
        if outcome.reason().is_none() && outcome.report.hook.is_some() {
            let seen = if is_stream {
                reader::stream(dialect, &outcome.bytes)
            } else {
                reader::body(dialect, &outcome.bytes)
            };
            // These have their value where no SDK's typed parsing looks.
            let is_unusual = [
                "content-parts",
                "legacy-function-call",
                "empty-final-output",
            ]
            .iter()
            .any(|kind| name.contains(kind));
            let is_typed = seen
                .unwrap()
                .texts()
                .concat()
                .parse::<Value>()
                .is_ok_and(|text| text == paris())
                && !name.contains("tool");
            jobs.push(job(
                &serving(bytes, is_stream).await.url,
                dialect,
                is_stream,
                false,
            ));
            jobs.push(job(
                &serving(outcome.bytes, is_stream).await.url,
                dialect,
                is_stream,
                is_typed,
            ));
            names.push((name, is_unusual));
        }
    }
    for (language, results) in read(&jobs) {
        let mut accepted = 0;
        for ((name, is_unusual), pair) in names.iter().zip(results.chunks(2)) {
            match pair[1]["values"].as_array() {
                Some(values) => assert!(
                    *is_unusual || values.contains(&paris()),
                    "{language}, {name}: {pair:?}"
                ),
                None => assert!(pair[0]["error"].is_string(), "{language}, {name}: {pair:?}"),
            }
            accepted += usize::from(pair[1]["error"].is_null());
        }
        println!(
            "{language} accepts {accepted} of {} healed recordings, and none of the others' originals",
            names.len()
        );
        assert!(accepted > 50);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the SDKs; tests/sdks/run runs it"]
async fn each_kind_of_healed_response_gives_its_typed_value() {
    let blocks = ["Sure:\n```json\n", "{'city': ", "'Paris',}\n```", " Enjoy."]
        .map(String::from)
        .into();
    let replies = [
        Reply::text("Sure: {city: 'Paris'}"),
        Reply {
            blocks,
            reasoning: "Hm.".into(),
            ..Reply::default()
        },
        Reply::text("{\"city\": \"Paris\"}\n").ending(End::Length),
        Reply::text(&format!("{{\"city\": \"Paris\"}}{}", " ".repeat(200))),
        Reply {
            reasoning: "The hook must supply this one.".into(),
            ..Reply::default()
        },
        Reply::calls(&["{city: 'Paris',}"]),
    ];
    let policy = Policy::default()
        .with_limits(Limits::default().whitespace_run(100))
        .with_repair(|_, _| async { Some(paris()) });
    let mut jobs = Vec::new();
    for (dialect, is_stream) in DIALECTS
        .into_iter()
        .flat_map(|dialect| SHAPES.map(|shape| (dialect, shape)))
    {
        let has_text_arguments =
            dialect != Dialect::Gemini && (is_stream || dialect != Dialect::Anthropic);
        for reply in replies
            .iter()
            .filter(|reply| reply.calls.is_empty() || has_text_arguments)
        {
            let bytes = if is_stream {
                reply.stream(dialect)
            } else {
                reply.body(dialect)
            }
            .into();
            let healed = Recording {
                name: String::new(),
                dialect,
                is_stream,
                bytes,
            }
            .judge(&policy)
            .bytes;
            jobs.push(job(
                &serving(healed, is_stream).await.url,
                dialect,
                is_stream,
                reply.calls.is_empty(),
            ));
        }
    }
    for (language, results) in read(&jobs) {
        jobs.iter().zip(results).for_each(|(job, result)| {
            assert_eq!(result, json!({"values": [paris()]}), "{language}: {job}")
        });
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the SDKs; tests/sdks/run runs it"]
async fn through_the_sidecar_only_the_base_url_changes() {
    let (mut sidecars, mut jobs) = (Vec::new(), Vec::new());
    for (dialect, is_stream) in DIALECTS
        .into_iter()
        .flat_map(|dialect| SHAPES.map(|shape| (dialect, shape)))
    {
        let says = async |text| {
            let reply = Reply::text(text);
            let mut script = serving(
                if is_stream {
                    reply.stream(dialect)
                } else {
                    reply.body(dialect)
                },
                is_stream,
            )
            .await
            .script;
            script
                .steps
                .insert(0, Step::Wait(std::time::Duration::from_millis(50)));
            script.serve().await
        };
        let (prose, fence) = (
            says("It is Paris.").await,
            says("```json\n{\"city\": \"Paris\"}\n```").await,
        );
        for (settings, second) in ["", "keep_alive = '10ms'"]
            .into_iter()
            .flat_map(|settings| [(settings, &fence), (settings, &prose)])
        {
            let sidecar = Sidecar::start(settings, &[(&prose, ""), (second, "")]);
            jobs.push(job(&sidecar.url("/v1"), dialect, is_stream, true));
            sidecars.push((sidecar, second.url == fence.url));
        }
    }
    for (language, results) in read(&jobs) {
        for ((job, result), (_, succeeds)) in jobs.iter().zip(results).zip(&sidecars) {
            let names_the_reason = result["error"]
                .as_str()
                .is_some_and(|error| error.contains("b: no-json"));
            assert!(
                if *succeeds {
                    result["values"] == json!([paris()])
                } else {
                    names_the_reason
                },
                "{language}: {job}: {result}"
            );
        }
    }
}
