//! The work that is timed, and who does it. `docs/performance.md` has the method.

pub mod documents;
pub mod pipelines;
pub mod requests;
mod streams;
mod texts;

use std::hint::black_box;
use std::rc::Rc;
use std::time::{Duration, Instant};

pub use streams::chunks;
pub use texts::{PLAIN, REPAIRERS};

/// One row of the table. Every contender's output has been checked.
pub struct Case {
    pub name: String,
    /// How many times faster than the fastest rival jsonheal should be.
    pub goal: f64,
    /// The bytes of input in one run.
    pub bytes: usize,
    /// jsonheal comes first.
    pub contenders: Vec<Contender>,
}

pub struct Contender {
    pub name: &'static str,
    /// Does the work once for each of many distinct inputs.
    pub run: Box<dyn Fn()>,
}

impl Contender {
    fn new<T: 'static>(
        name: &'static str,
        inputs: &Rc<Vec<T>>,
        work: impl Fn(&T) + 'static,
    ) -> Self {
        let inputs = inputs.clone();
        Self {
            name,
            run: Box::new(move || inputs.iter().for_each(|input| work(black_box(input)))),
        }
    }
}

/// A case's name, and what builds it. Inputs are made only for the cases that are run.
pub type Plan = (String, Box<dyn FnOnce(String) -> Case>);

/// The cases whose names have all of `words`.
pub fn cases(words: Vec<String>) -> impl Iterator<Item = Case> {
    let plans = streams::plans()
        .into_iter()
        .chain([requests::plan()])
        .chain(texts::plans());
    plans
        .filter(move |(name, _)| words.iter().all(|word| name.contains(word)))
        .map(|(name, build)| build(name))
}

/// The command line, less the flags that Cargo adds.
pub fn words() -> Vec<String> {
    std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect()
}

pub fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

pub fn median<T: Ord + Copy>(samples: impl IntoIterator<Item = T>) -> T {
    let mut samples = Vec::from_iter(samples);
    samples.sort();
    samples[samples.len() / 2]
}

pub fn size_name(bytes: usize) -> String {
    match bytes {
        ..1024 => format!("{bytes} B"),
        1024..0x10_0000 => format!("{} KB", bytes >> 10),
        _ => format!("{} MB", bytes >> 20),
    }
}
