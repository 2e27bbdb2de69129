//! The stream adapter, and SSE as it really comes.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use jsonheal::{Blame, Expect, HealExt, Policy, Progress, Reason, Verdict};
use jsonheal_kit::{DIALECTS, Event, Reply, reader, run};

use crate::mock::{CHAT, Script, Step, answer};

fn delta(content: &str) -> String {
    format!("data: {{\"choices\":[{{\"delta\":{{\"content\":\"{content}\"}}}}]}}\n\n")
}

const STOP: &str = "data: {\"choices\":[{\"delta\":{},\"finish_reason\":\"stop\"}]}\n\n";

#[test]
fn every_split_point_gives_the_same_verdict_and_bytes() {
    for (dialect, text) in DIALECTS.into_iter().flat_map(|dialect| {
        ["[\"é\\n🙂\"]", "So: {'é': 1}", "{\"a\": "].map(|text| (dialect, text))
    }) {
        let stream =
            "\u{feff}".to_owned() + &Reply::text(text).stream(dialect).replace('\n', "\r\n");
        let (stream, policy) = (stream.as_bytes(), Policy::default());
        let whole = run(dialect, &policy, [stream]);
        (0..stream.len()).for_each(|at| {
            whole.assert_same(
                &run(dialect, &policy, [&stream[..at], &stream[at..]]),
                stream,
            )
        });
        whole.assert_same(&run(dialect, &policy, stream.chunks(1)), stream);
    }
}

#[test]
fn a_surrogate_pair_may_be_split_between_events_but_not_left_in_half() {
    let judge = |deltas: &[&str]| {
        run(
            CHAT,
            &Policy::default(),
            deltas.iter().map(|text| delta(text)).chain([STOP.into()]),
        )
    };
    assert!(
        judge(&["So: ['", "\\ud83d", "\\ude42", "']"])
            .text()
            .contains("[\\\"🙂\\\"]")
    );
    assert_eq!(
        judge(&["[\\\"", "\\ud83d", "x", "\\\"]"]).reason(),
        Some(Reason::Framing)
    );
    assert_eq!(judge(&["[1]", "\\ud83d"]).reason(), Some(Reason::Framing));
}

#[test]
fn a_dropped_connection_is_not_a_finished_reply() {
    let reason = |ending: &str| run(CHAT, &Policy::default(), [delta("[1]") + ending]).reason();
    for ending in [
        STOP,
        STOP.trim_end(),
        "data: [DONE]\n\n",
        "data: [DONE]",
        &format!("{STOP}: bye"),
    ] {
        assert_eq!(reason(ending), None, "{ending}");
    }
    for ending in [
        "",
        &STOP[..30],
        &format!("{STOP}data: {{\"us"),
        &format!("{STOP}da"),
        &format!("{STOP}data:"),
    ] {
        assert_eq!(reason(ending), Some(Reason::Dropped), "{ending}");
    }
    assert_eq!(
        run(CHAT, &Policy::default(), [""]).reason(),
        Some(Reason::Dropped)
    );
    assert_eq!(
        reason(&format!("data: [DONE]\n\n{}", delta(" "))),
        Some(Reason::Framing)
    );
    assert_eq!(
        reason(&format!("{STOP}{}", delta(" "))),
        Some(Reason::Dropped)
    );
}

#[test]
fn a_healed_stream_gets_its_last_blank_line() {
    assert!(
        run(CHAT, &Policy::default(), [delta(" [1]") + "data: [DONE]"])
            .text()
            .ends_with("data: [DONE]\n\n")
    );
}

#[test]
fn errors_inside_a_success_are_the_providers_fault() {
    for error in [
        "data: {\"error\":{\"code\":\"overloaded\",\"message\":\"SECRET\"}}\n\n",
        "event: error\ndata: {\"error\":{\"code\":\"overloaded\",\"message\":\"SECRET\"}}\n\n",
        "data: {\"object\":\"error\",\"type\":\"overloaded\",\"message\":\"SECRET\"}\n\n",
        "event: error\ndata: {\"code\":\"overloaded\",\"message\":\"SECRET\"}\n\n",
        "error: {\"code\":\"overloaded\",\"message\":\"SECRET\"}\n\n",
        "{\n \"error\": {\"status\": \"overloaded\", \"message\": \"SECRET\"}\n}\n",
        "{\"object\":\"error\",\"type\":\"overloaded\",\"code\":\"the SECRET\"}",
    ] {
        for stream in [error.to_owned(), delta("[1]") + STOP + error] {
            let rejection = run(CHAT, &Policy::default(), [&stream]).rejection.unwrap();
            assert_eq!(
                rejection.to_string(),
                "error-event: the provider reported an error (overloaded)",
                "{stream}"
            );
        }
    }
}

#[test]
fn input_that_is_no_stream_of_the_dialect_says_so() {
    let message = |input: &[u8]| {
        run(CHAT, &Policy::default(), [input])
            .rejection
            .unwrap()
            .to_string()
    };
    assert!(message(b"<html><body>502</body></html>").contains("HTML"));
    assert!(message(Reply::text("[1]").body(CHAT).as_bytes()).contains("plain JSON body"));
    assert!(message(b"HTTP/1.1 200 OK\r\nvary: *\r\n\r\n").contains("curl -i"));
    assert!(message(b"hello\n\n").starts_with("wrong-dialect"));
    assert!(message(b"data: hello\n\n").starts_with("wrong-dialect"));
    let after_a_delta =
        |rest: &[u8]| message(&[delta("[1]").as_bytes(), rest, STOP.as_bytes()].concat());
    assert!(after_a_delta(b"data: {\"a\":\"\xff\"}\n\n").contains("not UTF-8"));
    assert!(after_a_delta(b"data: {\"a\":\"\0\"}\n\n").contains("not JSON"));
    assert!(after_a_delta(b"event: x\ndata: {oops\n\n").contains("not JSON"));
    assert!(after_a_delta(b"<html>\n\n").contains("outside its events"));
}

#[test]
fn unknown_events_and_members_pass_through() {
    let unknown = "event: tick\ndata: tock\n\n: ping\n\ndata: {\"new\": [1.0, {}]}\n\ndata:\n\nretry: 5\nwhat\n\n";
    let released = run(CHAT, &Policy::default(), [delta(" [1]") + unknown + STOP]);
    assert_eq!(released.text(), delta("[1]") + unknown + STOP);
}

#[tokio::test]
async fn a_failover_keeps_the_callers_error_out_of_sight() {
    let mut stream = Script::says("[1]")
        .after(2, Step::Reset)
        .body()
        .heal(CHAT, &Policy::default());
    let failover = stream.next().await.unwrap().unwrap_err();
    assert_eq!(
        (failover.reason(), failover.blame()),
        (Reason::Transport, Blame::Provider)
    );
    assert!(failover.should_retry() && failover.should_cool_down());
    assert!(!format!("{failover} {failover:?}").contains("SECRET"));
    assert_eq!(
        failover.into_upstream_error().unwrap().kind(),
        std::io::ErrorKind::ConnectionReset
    );
    assert!(stream.next().await.is_none() && stream.next().await.is_none());

    let failover = Script::says("No.")
        .body()
        .heal(CHAT, &Policy::default())
        .verdict()
        .await
        .unwrap_err();
    assert!(failover.should_retry() && !failover.should_cool_down());
    assert_eq!(
        (
            failover.rejection().raw(),
            failover.report().usage.unwrap().output_tokens
        ),
        ("No.", 20)
    );
    assert_eq!(failover.report().finish_reason.as_deref(), Some("stop"));
}

#[tokio::test]
async fn a_reset_after_the_terminator_loses_nothing() {
    let script = Script::says("[1]").after(usize::MAX, Step::Reset);
    assert_eq!(
        answer(script.body().heal(CHAT, &Policy::default())).await,
        "[1]"
    );
}

#[test]
fn nothing_is_released_while_held_and_dropping_drops_the_upstream() {
    let (script, progress) = (Script::says("[1, 2, 3, 4, 5, 6, 7]"), Progress::default());
    let terminator = script.steps.len() - 1;
    let script = script.after(terminator, Step::Stall);
    let mut stream = script
        .body()
        .heal(CHAT, &Policy::default())
        .with_progress(&progress);
    assert!(stream.next().now_or_never().is_none());
    assert_eq!(
        (stream.report().verdict, script.still_open()),
        (Verdict::Pending, 1)
    );
    assert_eq!(progress.bytes_generated(), 21);
    assert_eq!(
        progress.bytes_read(),
        Reply::text("[1, 2, 3, 4, 5, 6, 7]").stream(CHAT).len() - "data: [DONE]\n\n".len()
    );
    drop(stream);
    assert_eq!(script.still_open(), 0);
}

#[test]
fn it_yields_under_an_upstream_that_is_always_ready() {
    for chunk in ["", ": ping\n\n"] {
        let endless = stream::repeat(Ok::<_, ()>(Bytes::from(chunk)));
        assert!(
            endless
                .heal(CHAT, &Policy::default())
                .next()
                .now_or_never()
                .is_none()
        );
    }
}

#[tokio::test]
async fn a_reader_is_a_source_and_long_answers_go_out_in_bounded_pieces() {
    let json = format!("[\"{}\"]", "é🙂東\\n".repeat(10_000));
    let split = &mut |text: &str| {
        text.split_inclusive("\\né")
            .map(|delta| serde_json::json!(delta).to_string())
            .collect()
    };
    for text in [json.clone(), format!("```json\n{json}\n```")] {
        let saved: String = Reply::text(&text)
            .events_split(CHAT, split)
            .iter()
            .map(Event::to_string)
            .collect();
        let stream = jsonheal::from_reader(saved.as_bytes()).heal(CHAT, &Policy::default());
        let pieces: Vec<_> = stream.try_collect().await.unwrap();
        assert!(
            pieces
                .iter()
                .all(|piece| piece.len() < 40_000 && str::from_utf8(piece).is_ok())
        );
        assert_eq!(
            reader::stream(CHAT, &pieces.concat()).unwrap().texts(),
            [&json]
        );
    }
}

#[test]
fn with_tools_on_offer_prose_flows_and_calls_are_held() {
    let policy = Policy::default().with_expect(Expect::Anything);
    for dialect in &DIALECTS[..3] {
        let reply = |call: &str| Reply {
            calls: vec![call.into()],
            ..Reply::text("Let me look that up.")
        };
        let script = Script::streams(*dialect, &reply("{'a': 1,}"));
        let mut stalled = script
            .clone()
            .after(script.steps.len() - 1, Step::Stall)
            .body()
            .heal(*dialect, &policy);
        let early: Vec<_> = std::iter::from_fn(|| stalled.next().now_or_never()??.ok()).collect();
        let seen = reader::stream(*dialect, &early.concat()).unwrap();
        assert_eq!(
            (seen.texts(), seen.calls()),
            (vec!["Let me look that up."], vec![])
        );

        let healed = run(*dialect, &policy, [reply("{'a': 1,}").stream(*dialect)]);
        assert_eq!(
            reader::stream(*dialect, &healed.bytes).unwrap().calls(),
            ["{\"a\": 1}"]
        );
        let broken = run(*dialect, &policy, [reply("{'a': ").stream(*dialect)]);
        assert!(
            broken.rejection.is_some()
                && reader::stream(*dialect, &broken.bytes)
                    .unwrap()
                    .calls
                    .is_empty()
        );
        let prose = Reply::text("Just prose.").stream(*dialect);
        assert_eq!(
            run(*dialect, &policy, prose.as_bytes().chunks(50)).text(),
            prose
        );
    }
    // Until a token has come, another provider can still take over.
    assert_eq!(
        run(
            CHAT,
            &policy,
            [delta(""), "data: {\"error\":\"x\"}\n\n".into()]
        )
        .reason(),
        Some(Reason::ErrorEvent)
    );
}

#[test]
fn observing_changes_nothing_and_tells_the_verdict() {
    let verdicts = Arc::new(Mutex::new(Vec::new()));
    let told = verdicts.clone();
    let policy =
        Policy::default().observe_only(move |report| told.lock().unwrap().push(report.verdict));
    for text in ["[1]", "So: {'a': 1}", "No."] {
        let stream = Reply::text(text).stream(CHAT);
        assert_eq!(
            run(CHAT, &policy, stream.as_bytes().chunks(99)).text(),
            stream
        );
    }
    assert_eq!(
        *verdicts.lock().unwrap(),
        [
            Verdict::Clean,
            Verdict::Healed,
            Verdict::Failover(Reason::NoJson)
        ]
    );
    assert!(
        Script::says("[1]")
            .after(1, Step::Stall)
            .body()
            .heal(CHAT, &policy)
            .next()
            .now_or_never()
            .is_some()
    );
}
