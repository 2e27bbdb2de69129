//! The commands `text`, `stream` and `body`.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use jsonheal_kit::{DIALECTS, Reply, reader};
use serde_json::{Value, json};

pub fn jsonheal() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_jsonheal"));
    command
        .env_clear()
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    command
}

/// Writes a file whose name no other contents have, and gives its path.
pub fn file(contents: impl AsRef<[u8]>) -> String {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{:x}", fastrand::u64(..)));
    std::fs::write(&path, contents).unwrap();
    path.to_str().unwrap().into()
}

/// The exit status, standard output and standard error.
fn run(arguments: &[&str], input: impl AsRef<[u8]>) -> (i32, String, String) {
    let mut child = jsonheal().args(arguments).spawn().unwrap();
    // A command that refuses its arguments does not read.
    let _ = child.stdin.take().unwrap().write_all(input.as_ref());
    let output = child.wait_with_output().unwrap();
    (
        output.status.code().unwrap(),
        String::from_utf8(output.stdout).unwrap(),
        String::from_utf8(output.stderr).unwrap(),
    )
}

#[test]
fn text_gives_exactly_the_value_and_a_report_on_request() {
    assert_eq!(
        run(&["text"], "So: {'a': 1}"),
        (0, "{\"a\": 1}".into(), String::new())
    );
    let (status, out, report) = run(&["text", "-", "--finish", "STOP", "--report"], "[true");
    assert_eq!((status, &*out), (0, "[true]"));
    assert_eq!(
        report.parse::<Value>().unwrap()["fixes"],
        json!([{"kind": "missing-closer", "offset": 5, "choice": 0, "call": null}])
    );

    let (status, out, report) = run(&["text", "--level", "extract", "--report"], "[1,]");
    let report: Value = report.parse().unwrap();
    assert_eq!(
        (status, &*out, &report["reason"], &report["blame"]),
        (1, "", &json!("malformed"), &json!("model"))
    );
}

#[test]
fn a_failover_points_at_the_place_and_cannot_drive_the_terminal() {
    let (status, out, message) = run(
        &["text"],
        "{\n  \"\u{1b}é\": NaN\n}".replace('\u{1b}', "\u{9b}"),
    );
    assert_eq!((status, &*out), (1, ""));
    assert!(
        message.contains("2 |   \" é\": NaN\n  |         ^")
            && !message.contains(['\u{1b}', '\u{9b}']),
        "{message}"
    );
}

#[test]
fn streams_and_bodies_of_each_dialect_are_healed() {
    for dialect in DIALECTS {
        let (reply, name) = (Reply::text("```json\n[1]\n```"), dialect.to_string());
        let (_, stream, _) = run(&["stream", "--dialect", &name], reply.stream(dialect));
        assert_eq!(
            reader::stream(dialect, stream.as_bytes()).unwrap().texts(),
            ["[1]"]
        );
        assert_eq!(
            run(
                &["body", &file(reply.body(dialect)), "--dialect", &name],
                ""
            )
            .1,
            Reply::text("[1]").body(dialect)
        );
        assert!(
            matches!(run(&["stream", "--dialect", &name], Reply::text("No.").stream(dialect)), (1, out, _) if out.is_empty())
        );
    }
}

#[test]
fn the_bundled_stream_heals() {
    let (status, stream, _) = run(&["stream", "examples/fenced.sse"], "");
    let answer = reader::stream(DIALECTS[0], stream.as_bytes())
        .unwrap()
        .texts()
        .concat();
    assert_eq!(
        (status, answer.parse::<Value>().unwrap()),
        (0, json!({"city": "Paris", "capital": true}))
    );
}

#[test]
fn files_are_read_as_people_save_them() {
    let utf16 = |text: &str| {
        Vec::from_iter(
            format!("\u{feff}{text}")
                .encode_utf16()
                .flat_map(u16::to_le_bytes),
        )
    };
    let schema = file("\u{feff}{\r\n\"type\": \"array\"\r\n}\r\n\r\n");
    assert_eq!(
        run(
            &["text", "--schema", &schema],
            utf16("```json\r\n[\"é\"]\r\n```\r\n")
        )
        .1,
        "[\"é\"]"
    );
    assert_eq!(run(&["text", "--schema", &schema], "{}").0, 1);
    let reply = Reply::text("[\"é\"]");
    for (command, saved) in [
        ("stream", reply.stream(DIALECTS[0])),
        ("body", reply.body(DIALECTS[0])),
    ] {
        assert_eq!(run(&[command], utf16(&saved)).1, saved);
    }
}

#[test]
fn wrong_usage_is_status_2_with_its_cause() {
    for (arguments, input, cause) in [
        (&["text", "absent.txt"][..], &b""[..], "absent.txt"),
        (&["stream", "."], b"", "cannot read ."),
        (&["text"], b"[\"\xe9\"]", "UTF-8"),
        (
            &["text", "--schema", &file("{\"type\": 5}")],
            b"",
            "not valid",
        ),
        (&["body", "--dialect", "other"], b"", "openai-responses"),
    ] {
        let (status, out, message) = run(arguments, input);
        assert!(
            status == 2 && out.is_empty() && message.contains(cause),
            "{message}"
        );
    }
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let mut child = jsonheal().arg("text").spawn().unwrap();
    drop(child.stdout.take());
    child.stdin.take().unwrap().write_all(b"[1]").unwrap();
    let output = child.wait_with_output().unwrap();
    assert!(output.status.success() && output.stderr.is_empty());
}

#[test]
fn completions_know_the_flags() {
    assert!(run(&["completions", "bash"], "").1.contains("--dialect"));
}

#[test]
fn a_live_stream_that_fails_ends_in_an_error_event() {
    let cut_off = Reply::text("```json\n{'rows': [1, 2, 3], 'more': 'and th")
        .ending(jsonheal_kit::End::Length);
    let (status, stream, _) = run(&["stream", "--live"], cut_off.stream(DIALECTS[0]));
    let last = reader::documents(stream.as_bytes()).unwrap().pop().unwrap();
    assert_eq!((status, last["error"].is_object()), (1, true), "{stream}");
    assert!(stream.contains("content"), "{stream}");
}
