//! Limits, the shared budget, and failing early.

use bytes::Bytes;
use futures::{FutureExt, StreamExt, stream};
use jsonheal::{Budget, Finish, FixKind, HealExt, Healer, Limits, Policy, Reason, heal};
use jsonheal_kit::{DIALECTS, Outcome, Reply, reader, run, run_body};

use crate::mock::{CHAT, Script, Step};

const MIB: usize = 1 << 20;

/// Judges a stream that never ends, and says how many bytes of it were read.
fn endless(limits: Limits, mut chunk: impl FnMut(usize) -> String) -> (Outcome, usize) {
    let mut read = 0;
    let chunks = (0..)
        .map(|nth| Bytes::from(chunk(nth)))
        .inspect(|chunk| read += chunk.len())
        .map(Ok::<_, ()>);
    (
        Outcome::of(stream::iter(chunks).heal(CHAT, &Policy::default().with_limits(limits))),
        read,
    )
}

fn delta(delta: &str) -> String {
    format!("data: {{\"choices\":[{{\"delta\":{{{delta}}}}}]}}\n\n")
}

fn content(text: &str) -> String {
    delta(&format!("\"content\":{}", serde_json::json!(text)))
}

#[track_caller]
fn assert_stops((outcome, read): (Outcome, usize), reason: Reason, limit: &str, most_read: usize) {
    assert_eq!(outcome.reason(), Some(reason));
    assert!(outcome.rejection.unwrap().to_string().contains(limit));
    assert!(read <= most_read, "{read} bytes were read");
}

#[test]
fn endless_streams_stop_at_a_limit_that_is_named() {
    let (default, small) = (Limits::default(), Limits::default().held_bytes(MIB));
    assert_stops(
        endless(default, |_| "x".repeat(4096)),
        Reason::EventTooLarge,
        "event_bytes",
        16 * MIB + 4096,
    );
    assert_stops(
        endless(default, |_| format!(": {}\n\n", "x".repeat(60_000))),
        Reason::TooLarge,
        "held_bytes",
        65 * MIB,
    );
    assert_stops(
        endless(small, |_| ": ping\n\n".into()),
        Reason::TooLarge,
        "held_bytes",
        MIB,
    );
    assert_stops(
        endless(small, |_| "\n".into()),
        Reason::TooLarge,
        "held_bytes",
        MIB,
    );
    assert_stops(
        endless(small, |_| content("words ")),
        Reason::TooLarge,
        "held_bytes",
        8 * MIB,
    );
    assert_stops(
        endless(small, |_| delta("\"reasoning\":\"words \"")),
        Reason::TooLarge,
        "held_bytes",
        8 * MIB,
    );
    assert_stops(
        endless(default, |_| content("[[[[")),
        Reason::TooDeep,
        "depth",
        30_000,
    );
    let unrepeating = |nth| format!(": {nth}\n{}", content("[[[["));
    assert_stops(
        endless(default, unrepeating),
        Reason::TooDeep,
        "depth",
        30_000,
    );
    let choice = |nth| format!("data: {{\"choices\":[{{\"index\":{nth},\"delta\":{{}}}}]}}\n\n");
    assert_stops(endless(default, choice), Reason::TooLarge, "4,096", MIB);
    let call = |nth| {
        delta(&format!(
            "\"tool_calls\":[{{\"index\":{nth},\"function\":{{\"name\":\"{}\"}}}}]",
            "f".repeat(9000)
        ))
    };
    assert_stops(
        endless(small, call),
        Reason::TooLarge,
        "held_bytes",
        MIB * 2 / 3,
    );
}

#[test]
fn an_event_may_be_as_large_as_its_limit_on_both_paths() {
    let stream = [
        content("["),
        content("1"),
        content(&" ".repeat(1000)),
        content("]"),
        "data: [DONE]\n\n".into(),
    ];
    let one_event = [
        content(&format!("[{}]", " ".repeat(1000))),
        stream[4].clone(),
    ];
    for stream in [&stream[..], &one_event] {
        let reason = |limit| {
            run(
                CHAT,
                &Policy::default().with_limits(Limits::default().event_bytes(limit)),
                stream,
            )
            .reason()
        };
        let largest = stream.iter().map(String::len).max().unwrap();
        assert_eq!(
            (reason(largest), reason(largest - 1)),
            (None, Some(Reason::EventTooLarge))
        );
    }
}

#[test]
fn text_and_bodies_have_limits_too() {
    let policy = Policy::default().with_limits(Limits::default().held_bytes(20_000));
    let long = format!("[{}1]", "1,".repeat(10_000));
    assert_eq!(
        policy.heal(&long, Finish::Stop).unwrap_err().reason(),
        Reason::TooLarge
    );
    // The body and its text are both alive.
    assert_eq!(
        run_body(CHAT, &policy, Reply::text(&long[..14_000]).body(CHAT)).reason(),
        Some(Reason::TooLarge)
    );
    let body = Reply::text(&long).body(CHAT);
    let released = futures::executor::block_on(
        Script::sends(body.clone())
            .body()
            .heal_body(CHAT, &Policy::default())
            .verdict(),
    );
    assert!((2 * long.len()..3 * body.len()).contains(&released.unwrap().report().bytes_held));
    let mut healer = Healer::new(&policy);
    healer.push(&long);
    assert!(healer.has_failed() && healer.finish(Finish::Stop).is_err());
    for (text, reason) in [(&long[..], Some(Reason::TooLarge)), ("[1]", None)] {
        let body = Reply::text(text).body(CHAT);
        assert_eq!(run_body(CHAT, &policy, &body).reason(), reason);
        assert_eq!(
            policy
                .heal_body(CHAT, body.as_bytes())
                .err()
                .map(|rejection| rejection.reason()),
            reason
        );
    }
}

#[test]
fn depth_needs_no_stack() {
    let nested = |depth| "[".repeat(depth) + &"]".repeat(depth);
    assert!(heal(&nested(512)).is_ok());
    assert_eq!(heal(&nested(513)).unwrap_err().reason(), Reason::TooDeep);
    let deep = Policy::default().with_limits(Limits::default().depth(200_000));
    let twice = format!("{0}\n{0}", nested(200_000).replace("[]", "['a',]"));
    assert_eq!(
        deep.heal(&twice, Finish::Stop).unwrap().as_str(),
        nested(200_000).replace("[]", "[\"a\"]")
    );
}

#[test]
fn floods_come_to_a_verdict() {
    for (piece, reason) in [
        ("[", Reason::TooDeep),
        ("{'a':", Reason::TooDeep),
        ("]", Reason::NoJson),
        ("{\"a\":1}\n", Reason::Ambiguous),
        ("see [1] ", Reason::NoJson),
        ("```\n", Reason::NoJson),
        ("\"", Reason::NoJson),
        ("<think>", Reason::CutOff),
        ("<think></think>", Reason::NoJson),
        ("{\"a\":1 /*\n</think>", Reason::Ambiguous),
    ] {
        assert_eq!(
            heal(&piece.repeat(100_000)).unwrap_err().reason(),
            reason,
            "{piece}"
        );
    }
    let quotes = format!("[\"{}c\"]", "a \"b\" ".repeat(50_000));
    assert_eq!(heal(&quotes).unwrap().report().fixes.len(), 100_000);
}

#[test]
fn a_loop_on_white_space_is_judged_as_cut_off() {
    let looping = |start: &str| {
        endless(Limits::default(), |nth| {
            content(if nth == 0 { start } else { "\n " })
        })
    };
    assert_stops(
        looping("{\"a\":"),
        Reason::CutOff,
        "",
        4100 * content("\n ").len(),
    );
    let call = |nth| {
        delta(&format!(
            "\"tool_calls\":[{{\"index\":0,\"function\":{{\"arguments\":\"{}\"}}}}]",
            if nth == 0 { "{}" } else { "  " }
        ))
    };
    assert_stops(
        endless(Limits::default(), call),
        Reason::CutOff,
        "whitespace_run",
        MIB,
    );

    let policy = Policy::default().with_limits(Limits::default().whitespace_run(100));
    for dialect in DIALECTS {
        let with_spaces = |count| {
            run(
                dialect,
                &policy,
                [Reply::text(&format!("[1, 2]{}!", " ".repeat(count))).stream(dialect)],
            )
        };
        let outcome = with_spaces(200);
        let seen = reader::stream(dialect, &outcome.bytes).unwrap();
        assert_eq!(seen.texts(), ["[1, 2]"]);
        assert!(["stop", "completed", "end_turn", "STOP"].contains(&&*seen.finish));
        assert_eq!(
            outcome.report.finish_reason.as_deref(),
            Some("whitespace_run")
        );
        assert_eq!(
            outcome.report.fixes.last().unwrap().kind,
            FixKind::FinishReason
        );
        assert_eq!(with_spaces(99).report.finish, Finish::Stop);
    }
}

#[test]
fn the_prose_budget_spares_reasoning_and_values() {
    let limits = Limits::default().prose_bytes(100);
    assert_stops(
        endless(limits, |_| content("word ")),
        Reason::ProseBudget,
        "prose_bytes",
        20 * content("word ").len(),
    );
    let long = "word ".repeat(500);
    for text in [
        format!("<think>{long}</think>[1, 2]"),
        format!("So:\n[\"{long}\"]\n{long}"),
    ] {
        assert_eq!(
            run(
                CHAT,
                &Policy::default().with_limits(limits),
                [Reply::text(&text).stream(CHAT)]
            )
            .reason(),
            None
        );
    }
    let call = Reply::calls(&[&format!("{}{{\"a\": 1}}", " ".repeat(2500))]).stream(CHAT);
    assert_eq!(
        run(CHAT, &Policy::default().with_limits(limits), [call]).reason(),
        None
    );
}

#[test]
fn the_hold_is_a_small_part_of_the_wire_in_each_dialect() {
    let json = serde_json::json!(vec!["some words"; 1500]).to_string();
    for (dialect, share) in DIALECTS.into_iter().zip([8, 2, 4, 8]) {
        let calls = if dialect == jsonheal::Dialect::Gemini {
            Reply::text(&json)
        } else {
            Reply::calls(&[&format!("{{\"a\":{json}}}")])
        };
        for reply in [
            Reply::text(&json),
            calls,
            Reply {
                reasoning: json.clone(),
                ..Reply::text("[1]")
            },
        ] {
            let wire = reply.stream(dialect);
            let stream = Script::sends(wire.clone())
                .body()
                .heal(dialect, &Policy::default());
            let held = futures::executor::block_on(stream.verdict())
                .unwrap()
                .report()
                .bytes_held;
            assert!(
                (json.len()..wire.len() / share).contains(&held),
                "{dialect}: {held} of {}",
                wire.len()
            );
        }
    }
}

#[test]
fn the_budget_is_shared_and_is_returned_on_every_exit() {
    let budget = Budget::new(100_000);
    let policy = Policy::default().with_budget(budget.clone());
    let script = Script::says(&format!("[{}1]", "1, ".repeat(3500)));
    let stalled = script.clone().after(script.steps.len() - 1, Step::Stall);
    let start = |script: &Script| {
        let mut stream = script.body().heal(CHAT, &policy);
        let first = (0..100)
            .find_map(|_| stream.next().now_or_never())
            .flatten();
        (
            stream,
            first.map(|first| first.map(drop).map_err(|failover| failover.reason())),
        )
    };

    let (held, None) = start(&stalled) else {
        panic!("it is not held")
    };
    let used = budget.used();
    assert!(used > 50_000, "{used}");
    assert_eq!(start(&stalled).1, Some(Err(Reason::BudgetExhausted)));
    assert_eq!(
        run(CHAT, &policy, ["x".repeat(60_000)]).reason(),
        Some(Reason::BudgetExhausted)
    );
    assert_eq!(
        run_body(CHAT, &policy, "x".repeat(60_000)).reason(),
        Some(Reason::BudgetExhausted)
    );
    assert_eq!((budget.used(), stalled.still_open()), (used, 1));
    drop(held);
    assert_eq!(budget.used(), 0);

    // A consumer that stops reading keeps its share until it lets go.
    let (unread, first) = start(&script);
    assert!(first == Some(Ok(())) && budget.used() > 0);
    drop(unread);
    let (_failed, first) = start(&Script::says("No."));
    assert_eq!((first, budget.used()), (Some(Err(Reason::NoJson)), 0));
}
