//! What is counted for each attempt.

use std::fmt;
use std::sync::Arc;

use jsonheal::{Attempt, Budget, Verdict};
use prometheus_client::encoding::{EncodeLabelValue, LabelValueEncoder};
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::log::verdict;

/// Every label is an upstream's name or a word of this crate, so their number is bounded.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
enum Label {
    Upstream(Arc<str>),
    Word(&'static str),
}

impl EncodeLabelValue for Label {
    fn encode(&self, encoder: &mut LabelValueEncoder<'_>) -> fmt::Result {
        match self {
            Self::Upstream(name) => EncodeLabelValue::encode(&&**name, encoder),
            Self::Word(word) => EncodeLabelValue::encode(word, encoder),
        }
    }
}

type Labels = Vec<(&'static str, Label)>;

pub struct Metrics {
    registry: Registry,
    verdicts: Family<Labels, Counter>,
    fixes: Family<Labels, Counter>,
    rejections: Family<Labels, Counter>,
    failed_tokens: Family<Labels, Counter>,
    hold_seconds: Family<Labels, Histogram>,
    held_bytes: Gauge,
    budget: Budget,
}

impl Metrics {
    pub fn new(budget: Budget) -> Self {
        let mut registry = Registry::with_prefix("jsonheal");
        let mut counter = |name: &str, help: &str| {
            let family = Family::default();
            registry.register(name, help, family.clone());
            family
        };
        let verdicts = counter("verdicts", "Attempts, by upstream and verdict");
        let fixes = counter("fixes", "Fixes made, by upstream and kind");
        let rejections = counter("rejections", "Failovers, by upstream, reason and blame");
        let failed_tokens = counter(
            "failed_tokens",
            "Tokens billed for attempts that were not released",
        );
        let hold_seconds = Family::new_with_constructor(
            (|| Histogram::new(exponential_buckets(0.05, 2.0, 14))) as _,
        );
        registry.register(
            "hold_seconds",
            "The time from opening an upstream to its verdict",
            hold_seconds.clone(),
        );
        let held_bytes = Gauge::default();
        registry.register(
            "held_bytes",
            "The memory that held responses keep alive",
            held_bytes.clone(),
        );
        Self {
            registry,
            verdicts,
            fixes,
            rejections,
            failed_tokens,
            hold_seconds,
            held_bytes,
            budget,
        }
    }

    pub fn record(&self, attempt: &Attempt) {
        let Attempt {
            candidate: upstream,
            report,
            elapsed,
            ..
        } = attempt;
        self.count(upstream, verdict(attempt));
        if report.verdict == Verdict::Passed {
            return;
        }
        self.hold_seconds
            .get_or_create(&labels(upstream, []))
            .observe(elapsed.as_secs_f64());
        for same in report.fixes.chunk_by(|a, b| a.kind == b.kind) {
            self.fixes
                .get_or_create(&labels(upstream, [("kind", same[0].kind.into())]))
                .inc_by(same.len() as u64);
        }
        if let Verdict::Failover(reason) = report.verdict {
            let labels = labels(
                upstream,
                [("reason", reason.into()), ("blame", reason.blame().into())],
            );
            self.rejections.get_or_create(&labels).inc();
        }
        if let Some(usage) = report
            .usage
            .filter(|_| !matches!(report.verdict, Verdict::Clean | Verdict::Healed))
        {
            for (direction, tokens) in [
                ("input", usage.input_tokens),
                ("output", usage.output_tokens),
            ] {
                self.failed_tokens
                    .get_or_create(&labels(upstream, [("direction", direction)]))
                    .inc_by(tokens);
            }
        }
    }

    pub fn count(&self, upstream: &Arc<str>, verdict: &'static str) {
        self.verdicts
            .get_or_create(&labels(upstream, [("verdict", verdict)]))
            .inc();
    }

    pub fn encode(&self) -> String {
        self.held_bytes.set(self.budget.used() as i64);
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &self.registry)
            .expect("a string can be written to");
        text
    }
}

fn labels<const N: usize>(upstream: &Arc<str>, words: [(&'static str, &'static str); N]) -> Labels {
    let words = words.map(|(name, word)| (name, Label::Word(word)));
    [("upstream", Label::Upstream(upstream.clone()))]
        .into_iter()
        .chain(words)
        .collect()
}
