//! The table of ratios, and its chart. Words on the command line pick the rows that have them all.

use std::fmt::Write;
use std::time::{Duration, Instant};

use jsonheal_benches::{Case, cases, median, time, words};

const TIME_PER_CASE: Duration = Duration::from_millis(1200);
const CHART: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/ratios.svg");

/// The rows that the manual's chart shows, and its names for them.
const CHARTED: &[(&str, &str)] = &[
    (
        "Chat, clean, 4 KB, an event a chunk",
        "A Chat stream, clean",
    ),
    (
        "Chat, fenced, 4 KB, an event a chunk",
        "A Chat stream, fenced",
    ),
    (
        "Chat, with a schema, 4 KB, an event a chunk",
        "A Chat stream, with a schema",
    ),
    (
        "Chat, live, fenced, 4 KB, an event a chunk",
        "A Chat stream, released live",
    ),
    (
        "Chat, call in text, 4 KB, an event a chunk",
        "A Chat stream, a call in its text",
    ),
    (
        "Chat, log probabilities, 4 KB, an event a chunk",
        "A Chat stream, log probabilities",
    ),
    ("Chat body, fenced, 4 KB", "A Chat body, fenced"),
    ("Text, valid, pretty, 4 KB", "Valid JSON"),
    ("Text, fenced amid prose, 4 KB", "Fenced JSON amid prose"),
    ("Text, trailing commas, 4 KB", "Trailing commas"),
    ("Text, Python dict, 4 KB", "A Python dict"),
];

fn main() -> std::io::Result<()> {
    println!(
        "| Work | jsonheal, MB/s | Fastest right rival | Its MB/s | Ratio | Goal |\n|---|--:|---|--:|--:|--:|"
    );
    let mut rows = Vec::new();
    for case in cases(words()) {
        let times = race(&case);
        let (rival, best) = case
            .contenders
            .iter()
            .zip(&times)
            .skip(1)
            .min_by_key(|(_, time)| **time)
            .expect("a rival");
        let speed = |time: Duration| case.bytes as f64 / time.as_secs_f64() / 1e6;
        let (ours, theirs, Case { name, goal, .. }) = (speed(times[0]), speed(*best), &case);
        let (ratio, missed) = (
            ours / theirs,
            if ours / theirs < *goal {
                ", **missed**"
            } else {
                ""
            },
        );
        println!(
            "| {name} | {ours:.0} | {} | {theirs:.0} | {ratio:.2}× | {goal}×{missed} |",
            rival.name
        );
        if let Some(&(_, label)) = CHARTED.iter().find(|(row, _)| row == name) {
            rows.push((label, ratio));
        }
    }
    std::fs::write(CHART, chart(&rows))?;
    println!("\nThe chart is in {CHART}");
    Ok(())
}

/// Each contender's median time. They take turns, so that noise falls on all alike.
fn race(case: &Case) -> Vec<Duration> {
    let (start, mut rounds) = (Instant::now(), Vec::new());
    while rounds.len() < 11 || start.elapsed() < TIME_PER_CASE {
        rounds.push(Vec::from_iter(
            case.contenders.iter().map(|contender| time(&contender.run)),
        ));
    }
    (0..case.contenders.len())
        .map(|nth| median(rounds.iter().map(|round| round[nth])))
        .collect()
}

fn chart(rows: &[(&str, f64)]) -> String {
    let most = rows.iter().map(|row| row.1).fold(1.0, f64::max);
    let x = |ratio: f64| 210.0 + 380.0 * ratio / most;
    let height = 20 * rows.len() + 40;
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="640" height="{height}" font-family="sans-serif" font-size="12">
<rect width="640" height="{height}" fill="white"/>
<text x="210" y="18" font-weight="bold">Times as fast as the fastest rival, on answers of 4 KB</text>
"#
    );
    for ((name, ratio), y) in rows.iter().zip((30..).step_by(20)) {
        let (baseline, width, label) = (y + 11, x(*ratio) - x(0.0), x(*ratio) + 6.0);
        let _ = writeln!(
            svg,
            r##"<text x="202" y="{baseline}" text-anchor="end">{name}</text>
<rect x="210" y="{y}" width="{width:.0}" height="14" fill="#1b7f9e"/>
<text x="{label:.0}" y="{baseline}">{ratio:.1}×</text>"##
        );
    }
    svg + "</svg>\n"
}
