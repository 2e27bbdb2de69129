//! What is not in the table of ratios, at one size and at ten times that size.

use std::hint::black_box;

use bytes::Bytes;
use futures::executor::{block_on, block_on_stream};
use futures::{StreamExt, stream};
use jsonheal::{Candidate, Chain, Dialect, Finish, HealExt, Healer, Policy, Schema, Upstream};
use jsonheal_benches::documents::{self, Layout};
use jsonheal_benches::{chunks, time, words};
use jsonheal_kit::{Dice, Reply};
use serde_json::json;

const CHAT: Dialect = Dialect::OpenAiChat;

/// Makes the work for about this many bytes of input.
type Prepare = Box<dyn Fn(usize) -> Box<dyn Fn()>>;

const SIZE: usize = 4 << 10;

fn main() {
    println!("| Work | Time at 4 KB | At ten times the size |\n|---|--:|--:|");
    for (name, prepare) in ordinary() {
        if words().iter().all(|word| name.contains(word)) {
            let best = |work: Box<dyn Fn()>| {
                (0..5)
                    .map(|_| time(&work).as_secs_f64())
                    .fold(f64::MAX, f64::min)
            };
            let (usual, large) = (best(prepare(SIZE)), best(prepare(10 * SIZE)));
            println!("| {name} | {:.1} µs | {:.1}× |", usual * 1e6, large / usual);
        }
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
