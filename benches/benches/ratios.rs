//! The table of ratios, and its chart. Words on the command line pick the rows that have them all.

use std::fmt::Write;
use std::time::{Duration, Instant};

use jsonheal_benches::{Case, cases, median, time, words};

const TIME_PER_CASE: Duration = Duration::from_millis(1200);
const CHART: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/ratios.svg");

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
        rows.push((case.name.clone(), ratio, case.goal));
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

fn chart(rows: &[(String, f64, f64)]) -> String {
    let most = rows.iter().map(|row| row.1).fold(5.0, f64::max);
    let (x, height) = (
        |ratio: f64| 330.0 + 380.0 * ratio / most,
        18 * rows.len() + 40,
    );
    let mut svg = format!(
        r#"<svg xmlns="http://www.w3.org/2000/svg" width="760" height="{height}" font-family="sans-serif" font-size="12">
<rect width="760" height="{height}" fill="white"/>
<text x="330" y="18" font-weight="bold">Times faster than the fastest rival; a tick marks the goal</text>
"#
    );
    for ((name, ratio, goal), y) in rows.iter().zip((30..).step_by(18)) {
        let (colour, baseline) = (if ratio < goal { "#d95f02" } else { "#1b7f9e" }, y + 11);
        let (width, tick, label) = (x(*ratio) - x(0.0), x(*goal), x(ratio.max(*goal)) + 6.0);
        let _ = write!(
            svg,
            r#"<text x="322" y="{baseline}" text-anchor="end">{name}</text>"#
        );
        let _ = write!(
            svg,
            r#"<rect x="330" y="{y}" width="{width:.0}" height="13" fill="{colour}"/>"#
        );
        let _ = write!(
            svg,
            r#"<rect x="{tick:.0}" y="{}" width="2" height="17"/>"#,
            y - 2
        );
        let _ = writeln!(
            svg,
            r#"<text x="{label:.0}" y="{baseline}">{ratio:.1}×</text>"#
        );
    }
    svg + "</svg>\n"
}
