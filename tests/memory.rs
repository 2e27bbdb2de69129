//! What the limits count is what is really alive. This binary has an allocator that counts, so it stands apart.

use bytes::Bytes;
use futures::{FutureExt, StreamExt, stream};
use jsonheal::{Budget, Dialect, Expect, HealExt, Policy};
use jsonheal_kit::{DIALECTS, Event, Reply};

/// A response's own state, and scratch memory, are not counted.
const UNCOUNTED: usize = 8 << 10;

/// The memory counted, the memory alive and the allocations made, while `chunks` are held.
fn hold(
    dialect: Dialect,
    expect: Expect,
    chunks: impl IntoIterator<Item = String>,
) -> (usize, usize, usize) {
    let (budget, chunks) = (
        Budget::new(usize::MAX),
        Vec::from_iter(chunks.into_iter().map(|chunk| &*chunk.leak())),
    );
    let policy = Policy::default()
        .with_budget(budget.clone())
        .with_expect(expect);
    let upstream = stream::iter(&chunks)
        .map(|&chunk| Ok::<_, ()>(Bytes::from(chunk)))
        .chain(stream::pending());
    let mut held = None;
    let heap = allocation_counter::measure(|| {
        let stream = held.insert(upstream.heal(dialect, &policy));
        (0..chunks.len()).for_each(|_| assert!(stream.next().now_or_never().is_none()));
    });
    (
        budget.used(),
        heap.bytes_current as usize,
        heap.count_total as usize,
    )
}

#[track_caller]
fn assert_counted((counted, alive, _): (usize, usize, usize)) {
    assert!(
        alive <= counted + UNCOUNTED && counted <= alive + alive / 8,
        "{counted} counted, {alive} alive"
    );
}

fn long_json() -> String {
    serde_json::json!(vec!["some words"; 8000]).to_string()
}

#[test]
fn a_held_stream_is_counted_and_allocates_nothing_per_event() {
    for dialect in DIALECTS {
        let reply = Reply {
            reasoning: "Let me think. ".repeat(2000),
            ..Reply::text(&long_json())
        };
        let mut events = reply.events(dialect);
        events.truncate(events.len() - 6);
        let (counted, alive, allocations) =
            hold(dialect, Expect::Json, events.iter().map(Event::to_string));
        assert_counted((counted, alive, allocations));
        assert!(
            allocations < events.len() / 50,
            "{dialect}: {allocations} allocations"
        );
    }
}

#[test]
fn whatever_else_is_held_is_counted() {
    let chat = |reply: Reply| {
        let mut events = reply.events(Dialect::OpenAiChat);
        // Its terminator would release it.
        events.pop();
        Vec::from_iter(events.iter().map(Event::to_string))
    };
    let unrepeating = |(event, nth)| format!(": {nth}\n{event}");
    for (expect, chunks) in [
        (
            Expect::Json,
            chat(Reply::text(&long_json()[..20_000]))
                .into_iter()
                .zip(0..)
                .map(unrepeating)
                .collect(),
        ),
        (
            Expect::Json,
            chat(Reply::text(&format!("[{}", "[1,],".repeat(9000)))),
        ),
        (Expect::Json, chat(Reply::text(&"{\"a\": 1}\n".repeat(900)))),
        (
            Expect::Json,
            chat(Reply::calls(&["{\"a\": \"some words\"}"; 300])),
        ),
        (Expect::Json, vec!["an event that never ends".into(); 9000]),
        (
            Expect::Anything,
            vec![": pings before the first token\n\n".into(); 9000],
        ),
    ] {
        assert_counted(hold(Dialect::OpenAiChat, expect, chunks));
    }
}

#[test]
fn valid_json_is_judged_without_allocating() {
    let json = long_json();
    assert_eq!(
        allocation_counter::measure(|| assert!(jsonheal::heal(&json).is_ok())).count_total,
        0
    );
}

#[test]
fn reading_a_request_takes_bounded_memory() {
    let zeros = "0,".repeat(4 << 20);
    for (member, is_read) in [("input", true), ("messages", false), ("tools", false)] {
        let body = Bytes::from(format!("{{\"{member}\": [{zeros}0]}}"));
        let heap = allocation_counter::measure(|| {
            assert_eq!(
                jsonheal::Request::parse(Dialect::OpenAiChat, "", body.clone()).is_ok(),
                is_read
            );
        });
        assert!(heap.bytes_max <= 16 << 20, "{member}: {}", heap.bytes_max);
    }
}
