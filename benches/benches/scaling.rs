//! What is not in the table of ratios, and floods of each kind, at one size and at ten times that size.
//! It fails if ten times the input costs over thirty times as much, and more than 2 ms.

use std::hint::black_box;
use std::process::ExitCode;

use bytes::Bytes;
use futures::executor::{block_on, block_on_stream};
use futures::{StreamExt, stream};
use jsonheal::{
    Candidate, Chain, Dialect, Finish, HealExt, Healer, Level, Policy, Schema, Upstream,
};
use jsonheal_benches::documents::{self, Layout};
use jsonheal_benches::{chunks, time, words};
use jsonheal_kit::{Dice, Reply};
use serde_json::json;

const CHAT: Dialect = Dialect::OpenAiChat;

/// Makes the work for about this many bytes of input.
type Prepare = Box<dyn Fn(usize) -> Box<dyn Fn()>>;

fn main() -> ExitCode {
    println!("| Work | Size | Time | At ten times the size |\n|---|--:|--:|--:|");
    let mut is_linear = true;
    let sized = [(4 << 10, ordinary()), (100 << 10, floods())];
    for (size, (name, prepare)) in sized
        .iter()
        .flat_map(|(size, rows)| rows.iter().map(move |row| (size, row)))
    {
        if words().iter().all(|word| name.contains(word)) {
            let best = |work: Box<dyn Fn()>| {
                (0..5)
                    .map(|_| time(&work).as_secs_f64())
                    .fold(f64::MAX, f64::min)
            };
            let (usual, large) = (best(prepare(*size)), best(prepare(10 * size)));
            println!(
                "| {name} | {} KB | {:.1} µs | {:.1}× |",
                size >> 10,
                usual * 1e6,
                large / usual
            );
            is_linear &= large < (30.0 * usual).max(0.002);
        }
    }
    if is_linear {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

fn row<T: 'static>(
    name: &str,
    input: impl Fn(usize) -> T + 'static,
    work: impl Fn(&T) + Clone + 'static,
) -> (String, Prepare) {
    let prepare = move |size| {
        let (input, work) = (input(size), work.clone());
        Box::new(move || work(black_box(&input))) as _
    };
    (name.into(), Box::new(prepare))
}

fn document(size: usize) -> String {
    documents::value(1, size).to_string()
}

fn repeated(before: &str, piece: &str, after: &str, size: usize) -> String {
    format!("{before}{}{after}", piece.repeat(size / piece.len()))
}

fn judge(policy: Policy) -> impl Fn(&String) + Clone {
    move |text| drop(black_box(policy.heal(text, Finish::Stop)))
}

fn previews(text: &(impl AsRef<str> + ?Sized)) {
    let mut healer = Healer::new(&Policy::default());
    for delta in Dice::seeded(0).deltas(text.as_ref(), 7) {
        healer.push(delta);
        black_box(healer.preview());
    }
    drop(black_box(healer.finish(Finish::Stop)));
}

fn upstream(chunks: &[Bytes]) -> impl futures::Stream<Item = Result<Bytes, ()>> {
    stream::iter(chunks.iter().cloned()).map(Ok)
}

fn drain(dialect: Dialect) -> impl Fn(&Vec<Bytes>) + Clone {
    move |chunks| {
        block_on_stream(upstream(chunks).heal(dialect, &Policy::default()))
            .for_each(|piece| drop(black_box(piece)))
    }
}

fn ordinary() -> Vec<(String, Prepare)> {
    let record = json!({"type": "object", "properties": {"id": {"not": {"const": "none"}}}, "maxProperties": 9});
    let schema = json!({"required": ["records"], "properties": {"records": {"type": "array", "items": record}}});
    let request = move |size, schema: &serde_json::Value| {
        let format = json!({"type": "json_schema", "json_schema": {"schema": schema}});
        json!({"messages": [{"content": document(size)}], "response_format": format}).to_string()
    };
    let with_schema = Policy::default().with_schema(Schema::new(&schema).expect("a schema"));
    let prose = |size| documents::sentence(&mut fastrand::Rng::with_seed(1), size / 7);
    let cjk = |size| repeated("[", "\"東京は日本の首都です。\", ", "1]", size);
    let events = |text: String| chunks(&Reply::text(&text).events(CHAT), None);
    let fail_over = |replies: &[Vec<Bytes>; 2]| {
        let (chain, policy) = (
            Chain::new(replies.iter().map(|reply| Candidate::new("any", reply))),
            Policy::default(),
        );
        let stream = block_on(
            chain
                .request(CHAT, &policy)
                .stream(|chunks| async { Ok(Upstream::new(200, upstream(chunks))) }),
        );
        block_on_stream(stream.expect("the second is released"))
            .for_each(|piece| drop(black_box(piece)));
    };
    let plain = judge(Policy::default());
    vec![
        row("Valid text", document, plain.clone()),
        row("The same, with a schema", document, judge(with_schema)),
        row("Prose only", prose, plain.clone()),
        row("CJK text", cjk, plain.clone()),
        row(
            "CJK text in curly quotes",
            move |size| cjk(size).replace("\"東", "“東").replace("。\"", "。”"),
            plain.clone(),
        ),
        row(
            "Numbers",
            |size| repeated("[", "-12.5, 300, 1e-7, ", "1]", size),
            plain,
        ),
        row("A preview after each delta", document, previews),
        row(
            "The same, on a Python dict",
            |size| documents::write(&documents::value(1, size), Layout::Python),
            previews,
        ),
        row("The same, on prose", prose, previews),
        row(
            "A policy from a request",
            move |size| request(size, &schema),
            |body| {
                black_box(Policy::default().for_request(CHAT, body.as_bytes())).expect("a policy");
            },
        ),
        row("A stream", move |size| events(document(size)), drain(CHAT)),
        row(
            "A stream of CJK text",
            move |size| events(cjk(size)),
            drain(CHAT),
        ),
        row(
            "A chain: prose, then JSON",
            move |size| [events(prose(size)), events(document(size))],
            fail_over,
        ),
    ]
}

fn floods() -> Vec<(String, Prepare)> {
    let mut rows = Vec::new();
    for (name, before, piece, after) in [
        ("brackets", "", "[", ""),
        ("closers", "[1]", "]", ""),
        ("brackets in prose", "", "a {b [c ", ""),
        ("citations", "", "see [1] ", ""),
        ("values", "", "{'a':1}\n", ""),
        ("fences", "", "```\n", ""),
        ("fenced quotes", "", "```\n\"a\\", ""),
        ("backticks", "", "`", ""),
        ("quotes", "[", "\"", "]"),
        ("inner quotes", "[\"", "a \"b\" ", "c\"]"),
        ("inches", "[“", "5\" by ", "c”]"),
        ("quotations that never close", "[\"", "a \"b, ", "c\"]"),
        ("backslashes", "[\"", "C:\\d ", "\"]"),
        ("trailing commas", "[", "[1,],", "]"),
        ("comments", "[1,", "/* a */", "2]"),
        ("open comments", "[\"a", "\" /* ", "]"),
        ("white space", "[1,", " ", "]"),
        ("digits", "[", "1", "]"),
        ("think tags", "", "<think>", ""),
        ("think blocks", "", "{'a':1}</think>", ""),
        ("broken think blocks", "", "{\"a\":\"\n</think>", ""),
        ("comments in think blocks", "", "{\"a\":1 /*\n</think>", ""),
        ("end tokens", "1", "<|end|>", ""),
    ] {
        let input = move |size| repeated(before, piece, after, size);
        rows.push(row(
            &format!("Flood of {name}"),
            input,
            judge(Policy::default().with_level(Level::Salvage)),
        ));
        rows.push(row(&format!("Flood of {name}, previewed"), input, previews));
    }

    let in_small_chunks = |stream: String| {
        stream
            .as_bytes()
            .chunks(16)
            .map(Bytes::copy_from_slice)
            .collect()
    };
    let one_event = |size| {
        format!(
            "data: {}\n\n",
            Reply::text(&document(size))
                .body(CHAT)
                .replace("message", "delta")
        )
    };
    let blocks = |size: usize| Reply {
        blocks: vec!["Some prose. ".into(); size / 300],
        ..Reply::default()
    };
    let answered = move |size| Reply {
        blocks: [blocks(size).blocks, vec!["{'a': 1}".into()]].concat(),
        ..Reply::default()
    };
    rows.extend([
        row(
            "One event in small chunks",
            move |size| in_small_chunks(one_event(size)),
            drain(CHAT),
        ),
        row(
            "Events in one chunk",
            |size| vec![Reply::text(&document(size / 70)).stream(CHAT).into()],
            drain(CHAT),
        ),
        row(
            "Flood of SSE comments",
            |size| vec![repeated("", ": ping\n\n", "", size).into()],
            drain(CHAT),
        ),
        row(
            "Flood of data lines",
            |size| vec![repeated("", "data:\n", "\n", size).into()],
            drain(CHAT),
        ),
        row(
            "Flood of tool calls",
            |size| {
                chunks(
                    &Reply::calls(&vec!["{a: 1}"; size / 300]).events(CHAT),
                    None,
                )
            },
            drain(CHAT),
        ),
        row(
            "Flood of blocks",
            move |size| chunks(&answered(size).events(Dialect::Anthropic), None),
            drain(Dialect::Anthropic),
        ),
    ]);
    rows
}
