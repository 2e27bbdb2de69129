//! Real OpenAI Chat streams, an event a chunk. Most are short, so this times what a stream costs before it repeats.
//! It needs the recordings in `../shared`.

use std::hint::black_box;
use std::time::{Duration, Instant};

use bytes::Bytes;
use futures::executor::block_on;
use futures::{StreamExt, stream};
use jsonheal::{Dialect, HealExt, Policy};
use jsonheal_benches::{PLAIN, median, pipelines, time, words};
use jsonheal_kit::shared::recordings;

const DIALECT: Dialect = Dialect::OpenAiChat;
const LEAST_EVENTS: usize = 8;
const TIME_PER_RECORDING: Duration = Duration::from_millis(150);
const RUNS_PER_ROUND: usize = 10;

fn main() -> std::io::Result<()> {
    // Cargo runs a benchmark in its package's folder.
    std::env::set_current_dir("..")?;
    let policy = Policy::default();
    let mut ratios = Vec::new();
    for recording in
        recordings().filter(|recording| recording.dialect == DIALECT && recording.is_stream)
    {
        let chunks = events(&recording.bytes);
        if chunks.len() < LEAST_EVENTS || !words().iter().all(|word| recording.name.contains(word))
        {
            continue;
        }
        // A rival that stops at an event it cannot parse has not done the work.
        if !pipelines::reads_all(&recording.bytes, DIALECT) {
            println!("{}: left out, as the rival cannot read it", recording.name);
            continue;
        }
        let upstream = || stream::iter(chunks.iter().cloned());
        let ours = || {
            let mut healed = upstream().map(Ok::<_, ()>).heal(DIALECT, &policy);
            block_on(async {
                while let Some(piece) = healed.next().await {
                    drop(black_box(piece));
                }
            });
        };
        let theirs = || {
            let send = |piece| drop(black_box(piece));
            black_box(block_on(pipelines::fastest(
                upstream(),
                DIALECT,
                PLAIN.1,
                send,
            )));
        };
        let [ours, theirs] = race([&ours, &theirs]);
        let ratio = theirs.as_secs_f64() / ours.as_secs_f64();
        println!(
            "{}: {} events in {ours:.1?}, {ratio:.2}×",
            recording.name,
            chunks.len()
        );
        ratios.push(ratio);
    }
    ratios.sort_by(f64::total_cmp);
    let (worst, middle) = (ratios[0], ratios[ratios.len() / 2]);
    println!(
        "{} recordings: {middle:.2}× at the median, {worst:.2}× at worst",
        ratios.len()
    );
    Ok(())
}

fn events(stream: &[u8]) -> Vec<Bytes> {
    let text = String::from_utf8_lossy(stream);
    let blank_line = if text.contains("\r\n\r\n") {
        "\r\n\r\n"
    } else {
        "\n\n"
    };
    text.split_inclusive(blank_line)
        .map(|event| Bytes::from(event.to_owned()))
        .collect()
}

/// Each one's median time. They take turns, so that noise falls on both alike.
fn race(contenders: [&dyn Fn(); 2]) -> [Duration; 2] {
    let (start, mut rounds) = (Instant::now(), Vec::new());
    while rounds.len() < 11 || start.elapsed() < TIME_PER_RECORDING {
        rounds.push(contenders.map(|run| time(|| (0..RUNS_PER_ROUND).for_each(|_| run()))));
    }
    [0, 1].map(|nth| median(rounds.iter().map(|round| round[nth])) / RUNS_PER_ROUND as u32)
}
