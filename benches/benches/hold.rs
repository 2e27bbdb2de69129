//! What holding costs: the heap, and the wait after the last byte. It counts allocations, so it times no rival.

use std::cell::Cell;
use std::hint::black_box;
use std::task::Poll;
use std::time::Instant;

use allocation_counter::measure;
use bytes::Bytes;
use futures::executor::block_on;
use futures::{FutureExt, StreamExt, stream};
use jsonheal::{Dialect, Gate, HealExt, Policy, Release};
use jsonheal_benches::documents::{self, Layout};
use jsonheal_benches::{chunks, median, size_name, words};
use jsonheal_kit::{Reply, reader};

const DIALECT: Dialect = Dialect::OpenAiChat;

fn main() {
    if words().iter().all(|word| word == "hold") {
        heap();
        wait();
        live_wait();
    }
}

fn heap() {
    let (_, text) = documents::many(1, 16_000, Layout::Minified).remove(0);
    let mut chunks = chunks(&Reply::text(&text).events(DIALECT), None);
    // Its terminator would release it.
    chunks.pop();
    let (wire, events) = (chunks.iter().map(Bytes::len).sum::<usize>(), chunks.len());
    let in_own_buffer = |chunk: &Bytes| {
        let mut buffer = bytes::BytesMut::with_capacity(8 << 10);
        buffer.extend_from_slice(chunk);
        buffer.freeze()
    };
    let hold = |source: &dyn Fn(&Bytes) -> Bytes, policy: &Policy| {
        let never_ending = stream::iter(&chunks)
            .map(source)
            .chain(stream::poll_fn(|_| Poll::Pending));
        let mut held = None;
        measure(|| {
            let stream = held.insert(never_ending.map(Ok::<_, ()>).heal(DIALECT, policy));
            (0..events).for_each(|_| assert!(stream.next().now_or_never().is_none()));
        })
    };
    let plain = Policy::default();
    let schema = jsonheal::Schema::new(&documents::schema()).expect("a schema");
    let ours = hold(&in_own_buffer, &plain).bytes_current;
    let with_schema = hold(&in_own_buffer, &plain.clone().with_schema(schema)).bytes_current;
    let count = hold(&Bytes::clone, &plain).count_total;
    let mut kept = Vec::new();
    let theirs = measure(|| kept.extend(chunks.iter().map(in_own_buffer))).bytes_current;
    let on_valid = measure(|| assert!(jsonheal::heal(&text).is_ok())).count_total;

    println!("| Heap | Measured | Goal |\n|---|--:|--:|");
    let share = wire as f64 / ours as f64;
    println!(
        "| Holding {events} events, {wire} B on the wire | {ours} B, 1/{share:.1} of the wire | 1/12 |"
    );
    println!(
        "| The same, with a schema | {with_schema} B, 1/{:.1} of the wire | 1/12 |",
        wire as f64 / with_schema as f64
    );
    println!(
        "| Keeping their chunks instead | {theirs} B, {:.0}× the wire | |",
        theirs as f64 / wire as f64
    );
    println!("| Allocations for those events | {count} | none per event |");
    println!("| Allocations of `heal` on valid JSON | {on_valid} | 0 |\n");
}

fn wait() {
    let sizes = [4 << 10, 64 << 10, 1 << 20];
    println!(
        "| Last byte in to first byte out | {} |\n|---|--:|--:|--:|",
        sizes.map(size_name).join(" | ")
    );
    // A long stream pushes the code out of the caches, and a short one does not. Other work does that to both alike.
    let other_work = |bytes| assert!(black_box(vec![1u8; bytes]).iter().all(|&byte| byte == 1));
    for (name, is_fenced, evicted) in [
        ("Clean", false, 0),
        ("Fenced", true, 0),
        ("Clean, caches cold", false, 16 << 20),
        ("Fenced, caches cold", true, 16 << 20),
    ] {
        let wait_at = |size| {
            let waits = documents::many(9, size, Layout::Pretty)
                .into_iter()
                .map(|(_, text)| {
                    let text = if is_fenced {
                        documents::fenced(&text)
                    } else {
                        text
                    };
                    let (chunks, last_byte) = (
                        chunks(&Reply::text(&text).events(DIALECT), None),
                        Cell::new(Instant::now()),
                    );
                    let (most, last) = chunks.split_at(chunks.len() - 1);
                    let last = stream::iter(last)
                        .inspect(|_| other_work(evicted))
                        .inspect(|_| last_byte.set(Instant::now()));
                    let upstream = stream::iter(most)
                        .chain(last)
                        .map(|chunk| Ok::<_, ()>(chunk.clone()));
                    let mut healed = upstream.heal(DIALECT, &Policy::default());
                    assert!(matches!(block_on(healed.next()), Some(Ok(_))));
                    last_byte.get().elapsed()
                });
            format!("{:.1} µs", median(waits).as_secs_f64() * 1e6)
        };
        println!("| {name} | {} |", sizes.map(wait_at).join(" | "));
    }
    println!();
}

/// How many further deltas each byte of an answer waits for, in live release.
fn live_wait() {
    println!(
        "| Live, bytes that wait for | No delta | One | More: quotes, commas, spaces and closers | More: others |"
    );
    println!("|---|--:|--:|--:|--:|");
    for (name, layout, is_fenced) in [
        ("Minified", Layout::Minified, false),
        ("Pretty, fenced", Layout::Pretty, true),
    ] {
        let mut counts = [0usize; 4];
        for (_, json) in documents::many(20, 4 << 10, layout) {
            let text = if is_fenced {
                documents::fenced(&json)
            } else {
                json.clone()
            };
            let (written, sent) = lengths_after_each_event(&text);
            let start = text.find(&json).expect("the text has its value");
            for (at, byte) in json.bytes().enumerate() {
                let wait = sent.partition_point(|&length| length <= at)
                    - written.partition_point(|&length| length <= start + at);
                counts[if wait < 2 {
                    wait
                } else {
                    2 + usize::from(!b"\", \n]}".contains(&byte))
                }] += 1;
            }
        }
        let all: usize = counts.iter().sum();
        let shares = counts.map(|count| format!("{:.2}%", 100.0 * count as f64 / all as f64));
        println!("| {name} | {} |", shares.join(" | "));
    }
    println!();
}

/// How much of `text` the model has written, and how much of the answer has gone out.
fn lengths_after_each_event(text: &str) -> (Vec<usize>, Vec<usize>) {
    let length = |events: &[u8]| {
        reader::stream(DIALECT, events)
            .expect("events")
            .texts()
            .concat()
            .len()
    };
    let mut gate = Gate::stream(DIALECT, &Policy::default().with_release(Release::Live));
    let (mut written, mut sent) = (0, 0);
    let lengths = chunks(&Reply::text(text).events(DIALECT), None)
        .into_iter()
        .map(|event| {
            let _ = gate.push(&event, Instant::now());
            written += length(&event);
            sent += gate.take_output().map_or(0, |output| length(&output));
            (written, sent)
        });
    lengths.unzip()
}
