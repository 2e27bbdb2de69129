//! Time grows in line with the input, whatever floods it. It is run optimised, and only when it is named.
//!
//! This measures no speed. Sixteen times the input costs about 256 times as much if the work is quadratic, so a
//! margin of four over the linear cost, on the best of several runs, is out of the reach of noise.

use std::hint::black_box;
use std::time::{Duration, Instant};

use jsonheal::{Dialect, Expect, Finish, Healer, Level, Policy, Release, Schema};
use jsonheal_kit::{Dice, Event, Reply, run, run_body};
use serde_json::json;

const CHAT: Dialect = Dialect::OpenAiChat;
const SMALL: usize = 32 << 10;
const GROWTH: u32 = 16;
const MARGIN: u32 = 4;
/// What is done sooner than this was refused at once, or is too quick to be quadratic.
const FLOOR: Duration = Duration::from_millis(20);

/// Each is what comes before, what is repeated, and what comes after.
const TEXTS: &[[&str; 3]] = &[
    ["", "[", ""],
    ["[1]", "]", ""],
    ["", "a {b [c ", ""],
    ["", "see [1] ", ""],
    ["", "{'a':1}\n", ""],
    ["", "```\n", ""],
    ["", "```\n\"a\\", ""],
    ["", "`", ""],
    ["[", "\"", "]"],
    ["[\"", "a \"b\" ", "c\"]"],
    ["[“", "5\" by ", "c”]"],
    ["[\"", "a \"b, ", "c\"]"],
    ["[\"", "C:\\d ", "\"]"],
    ["[\"", "$\\frac{1}{2}$ \\n", "\"]"],
    ["[\"", "words ", "\"]"],
    ["[", "[1,],", "]"],
    ["[", "{\"a\": 1}, ", "2]"],
    ["[1,", "/* a */", "2]"],
    ["[\"a", "\" /* ", "]"],
    ["[1,", " ", "]"],
    ["[", "1", "]"],
    ["", "<think>", ""],
    ["", "{'a':1}</think>", ""],
    ["", "{\"a\":\"\n</think>", ""],
    ["", "{\"a\":1 /*\n</think>", ""],
    ["1", "<|end|>", ""],
];

const CALLS: &[[&str; 3]] = &[
    ["", "<tool_call>", ""],
    ["", "<tool_call> a ", ""],
    ["", "a <tool_call>{\"name\": \"f\"}</tool_call> b ", ""],
    ["", "<tool_call>{\"name\": \"f\"}</tool_call>", ""],
    ["<function=f>", "<parameter=a>1</parameter>", "</function>"],
    ["<function=f><parameter=a>", "</parameter <parameter=", ""],
    ["<think>", "<a ", ""],
    ["", "<", ""],
    ["", " ", "a"],
    ["[", "f(),", "]"],
    ["", "f{", ""],
];

fn flood([before, piece, after]: [&str; 3], size: usize) -> String {
    format!("{before}{}{after}", piece.repeat(size / piece.len()))
}

#[track_caller]
fn assert_linear<T>(name: &str, input: impl Fn(usize) -> T, work: impl Fn(&T)) {
    let best = |size, runs| {
        let input = input(size);
        let time = |_| {
            let start = Instant::now();
            work(black_box(&input));
            start.elapsed()
        };
        (0..runs).map(time).min().unwrap()
    };
    let allowed = FLOOR.max(best(SMALL, 3) * GROWTH * MARGIN);
    let is_linear = (0..5).any(|_| best(SMALL * GROWTH as usize, 1) < allowed);
    assert!(is_linear, "{name:?} takes more than {allowed:?}");
}

fn events(reply: &Reply, dialect: Dialect) -> Vec<String> {
    reply.events(dialect).iter().map(Event::to_string).collect()
}

#[test]
fn the_check_fails_on_quadratic_work() {
    let quadratic = |text: &String| {
        for end in (0..text.len()).step_by(512) {
            black_box(
                text[..end]
                    .bytes()
                    .fold(0u8, |sum, byte| black_box(sum ^ byte)),
            );
        }
    };
    assert!(
        std::panic::catch_unwind(|| assert_linear("quadratic", |size| "a".repeat(size), quadratic))
            .is_err()
    );
}

#[test]
fn texts_whole_and_previewed() {
    let salvage = Policy::default().with_level(Level::Salvage);
    for &text in TEXTS {
        assert_linear(
            text[1],
            |size| flood(text, size),
            |text| drop(black_box(salvage.heal(text, Finish::Stop))),
        );
        assert_linear(
            text[1],
            |size| flood(text, size),
            |text| {
                let mut healer = Healer::new(&Policy::default());
                for delta in Dice::seeded(0).deltas(text, 7) {
                    healer.push(delta);
                    black_box(healer.preview());
                }
                drop(black_box(healer.finish(Finish::Stop)));
            },
        );
    }
}

#[test]
fn texts_released_live() {
    let live = Policy::default().with_release(Release::Live);
    for &text in TEXTS {
        let stream = |size| events(&Reply::text(&flood(text, size / 4)), CHAT);
        assert_linear(text[1], stream, |stream| drop(run(CHAT, &live, stream)));
    }
}

#[test]
fn calls_written_as_text() {
    let policy = Policy::default()
        .with_expect(Expect::Anything)
        .with_tool("f", Schema::new(&json!({})).unwrap());
    for &text in CALLS {
        let reply = |size| Reply::text(&flood(text, size / 4));
        assert_linear(
            text[1],
            |size| events(&reply(size), CHAT),
            |stream| drop(run(CHAT, &policy, stream)),
        );
        assert_linear(
            text[1],
            |size| reply(size).body(CHAT),
            |body| drop(run_body(CHAT, &policy, body)),
        );
    }
}

#[test]
fn streams() {
    let policy = Policy::default();
    let numbers = |size| Reply::text(&flood(["[", "1, ", "1]"], size));
    let one_event = |size| {
        format!(
            "data: {}\n\n",
            numbers(size).body(CHAT).replace("message", "delta")
        )
    };
    assert_linear("one event", one_event, |event| {
        drop(run(CHAT, &policy, event.as_bytes().chunks(16)))
    });

    let whole = |stream: &String| drop(run(CHAT, &policy, [stream]));
    assert_linear(
        "events in one chunk",
        |size| numbers(size / 70).stream(CHAT),
        whole,
    );
    assert_linear(
        "comments",
        |size| flood(["", ": ping\n\n", ""], size),
        whole,
    );
    assert_linear(
        "data lines",
        |size| flood(["", "data:\n", "\n"], size),
        whole,
    );
    assert_linear(
        "calls",
        |size| Reply::calls(&vec!["{a: 1}"; size / 300]).stream(CHAT),
        whole,
    );

    let blocks = |size: usize| {
        let mut blocks = vec!["Some prose.\n".to_owned(); size / 300];
        blocks.push("{'a': 1}".into());
        events(
            &Reply {
                blocks,
                ..Reply::default()
            },
            Dialect::Anthropic,
        )
    };
    assert_linear("blocks", blocks, |stream| {
        drop(run(Dialect::Anthropic, &policy, stream))
    });
}
