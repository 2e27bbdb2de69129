//! The official Python and Node SDKs read responses that the library has rewritten.
//!
//! These need the repair hook. What the sidecar can show is in `tests/sdks`.

use std::io::Write;
use std::process::{Command, Stdio};

use jsonheal::{Dialect, Limits, Policy, Schema};
use jsonheal_kit::shared::{Recording, recordings};
use jsonheal_kit::{End, Reply, reader};
use serde_json::{Value, json};

use crate::mock::Script;

const DIALECTS_WITH_SDKS: [Dialect; 4] = [
    Dialect::OpenAiChat,
    Dialect::OpenAiResponses,
    Dialect::Anthropic,
    Dialect::Gemini,
];
const READERS: [(&str, &[&str]); 2] = [("python3", &["clients.py"]), ("node", &["clients.ts"])];
/// Recordings that have their value where no SDK's typed parsing looks.
const UNUSUAL: [&str; 3] = [
    "content-parts",
    "legacy-function-call",
    "empty-final-output",
];

fn paris() -> Value {
    json!({"city": "Paris"})
}

/// Serves `bytes` as a response of the same form as `like`, and gives the job of reading it.
async fn job(bytes: impl Into<Vec<u8>>, like: &Recording, is_typed: bool) -> Value {
    let content_type = if like.is_stream {
        "text/event-stream"
    } else {
        "application/json"
    };
    let script = Script::sends(bytes.into()).header("content-type", content_type);
    let server = script.serve().await;
    json!({
        "client": like.dialect.to_string(),
        "url": server.url.trim_end_matches("/v1"),
        "stream": like.is_stream,
        "typed": is_typed,
    })
}

fn read(program: &str, arguments: &[&str], jobs: &[Value]) -> Vec<Value> {
    let mut reader = Command::new(program)
        .args(arguments)
        .current_dir("tests/sdks")
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut input = reader.stdin.take().unwrap();
    let lines: String = jobs.iter().map(|job| format!("{job}\n")).collect();
    std::thread::spawn(move || input.write_all(lines.as_bytes()));
    let output = reader.wait_with_output().unwrap();
    let results: Vec<Value> = serde_json::Deserializer::from_slice(&output.stdout)
        .into_iter()
        .map(Result::unwrap)
        .collect();
    let errors = String::from_utf8_lossy(&output.stderr);
    assert_eq!(results.len(), jobs.len(), "{errors}");
    results
}

/// The typed answer and the arguments of each call.
fn values(result: &Value) -> Vec<Value> {
    let calls = result["calls"].as_array().into_iter().flatten();
    std::iter::once(&result["answer"])
        .chain(calls.map(|call| &call["arguments"]))
        .filter(|value| !value.is_null())
        .cloned()
        .collect()
}

/// A policy under which no recording fits, so that the hook's value is written into each.
fn rewriting(recording: &Recording) -> Policy {
    let schema = Schema::new(&json!({"const": paris()})).unwrap();
    let mut policy = Policy::default()
        .with_schema(schema.clone())
        .with_repair(|_, _| async { Some(paris()) });
    let text = String::from_utf8_lossy(&recording.bytes).replace(": \"", ":\"");
    for rest in text.split("\"name\":\"").skip(1) {
        let name = rest.split('"').next().unwrap();
        policy = policy.with_tool(name, schema.clone());
    }
    policy
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the SDKs and ../shared; tests/sdks/run runs it"]
async fn a_healed_recording_is_accepted_whenever_its_original_is() {
    let (mut names, mut jobs) = (Vec::new(), Vec::new());
    for recording in recordings() {
        if !DIALECTS_WITH_SDKS.contains(&recording.dialect) {
            continue;
        }
        let outcome = recording.judge(&rewriting(&recording));
        if outcome.reason().is_some() || outcome.report.hook.is_none() {
            continue;
        }
        let seen = if recording.is_stream {
            reader::stream(recording.dialect, &outcome.bytes)
        } else {
            reader::body(recording.dialect, &outcome.bytes)
        };
        let answer = seen.unwrap().texts().concat().parse::<Value>();
        let is_typed =
            answer.is_ok_and(|answer| answer == paris()) && !recording.name.contains("tool");
        jobs.push(job(recording.bytes.clone(), &recording, false).await);
        jobs.push(job(outcome.bytes, &recording, is_typed).await);
        names.push(recording.name);
    }
    for (program, arguments) in READERS {
        let mut accepted = 0;
        for (name, pair) in names.iter().zip(read(program, arguments, &jobs).chunks(2)) {
            let (original, healed) = (&pair[0], &pair[1]);
            let is_right = if healed["error"].is_string() {
                original["error"].is_string()
            } else {
                accepted += 1;
                values(healed).contains(&paris()) || UNUSUAL.iter().any(|kind| name.contains(kind))
            };
            assert!(is_right, "{program}, {name}: {pair:?}");
        }
        println!(
            "{program} accepts {accepted} of {} healed recordings, and none of the others' originals",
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
    ];
    let policy = Policy::default()
        .with_limits(Limits::default().whitespace_run(100))
        .with_repair(|_, _| async { Some(paris()) });
    let mut jobs = Vec::new();
    for dialect in DIALECTS_WITH_SDKS {
        for reply in &replies {
            for (is_stream, text) in [(true, reply.stream(dialect)), (false, reply.body(dialect))] {
                let recording = Recording {
                    name: String::new(),
                    dialect,
                    is_stream,
                    bytes: text.into(),
                };
                jobs.push(job(recording.judge(&policy).bytes, &recording, true).await);
            }
        }
    }
    for (program, arguments) in READERS {
        for (job, result) in jobs.iter().zip(read(program, arguments, &jobs)) {
            assert_eq!(values(&result), [paris()], "{program}: {job}: {result}");
        }
    }
}
