//! The log lines of one request. None holds a key, a URL or model text.

use std::error::Error;
use std::sync::OnceLock;

use http::{HeaderMap, HeaderValue, StatusCode};
use jsonheal::Attempt;

/// A client chooses the model's name and may choose the id, so both are bounded.
const MAX_LENGTH: usize = 128;

pub struct RequestLog {
    id: String,
    trace: Option<String>,
    /// It is known once the body has been read.
    model: OnceLock<String>,
}

/// An event with the fields that every line of a request has.
macro_rules! log {
    ($level:ident, $log:expr, $($fields:tt)*) => {
        tracing::$level!(
            request_id = $log.id.as_str(),
            model = $log.model.get().map(String::as_str),
            trace_id = $log.trace.as_deref(),
            $($fields)*
        )
    };
}

impl RequestLog {
    pub fn new(headers: &HeaderMap) -> Self {
        let header = |name| headers.get(name)?.to_str().ok();
        let is_plain = |id: &&str| {
            (1..=MAX_LENGTH).contains(&id.len())
                && id
                    .bytes()
                    .all(|byte| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte))
        };
        let id = header("x-request-id").filter(is_plain);
        let trace = header("traceparent").and_then(|parent| parent.split('-').nth(1));
        Self {
            id: id.map_or_else(|| format!("{:016x}", fastrand::u64(..)), str::to_owned),
            trace: trace.filter(is_plain).map(str::to_owned),
            model: OnceLock::new(),
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn set_model(&self, model: Option<&str>) {
        if let Some(model) = model {
            self.model
                .get_or_init(|| model.chars().take(MAX_LENGTH).collect());
        }
    }

    pub fn add_id_to(&self, headers: &mut HeaderMap) {
        if let Ok(id) = HeaderValue::from_str(&self.id) {
            headers.insert("x-jsonheal-request-id", id);
        }
    }

    pub fn attempt(&self, attempt: &Attempt) {
        let (upstream, verdict) = (&*attempt.candidate, verdict(attempt));
        let (status, reask) = (attempt.status, attempt.is_reask);
        let (fixes, elapsed_ms) = (
            attempt.report.fixes.len(),
            attempt.elapsed.as_millis() as u64,
        );
        if let jsonheal::Verdict::Failover(reason) = attempt.report.verdict {
            let (blame, error) = (reason.blame(), attempt.error.as_deref());
            log!(warn, self, upstream, verdict, status, reask, elapsed_ms, %reason, %blame, error, "attempt");
        } else {
            log!(
                info, self, upstream, verdict, status, reask, elapsed_ms, fixes, "attempt"
            );
        }
    }

    pub fn passed(&self, upstream: &str, status: StatusCode) {
        log!(
            info,
            self,
            upstream,
            verdict = "passed",
            status = status.as_u16(),
            "attempt"
        );
    }

    /// The HTTP client's errors name at most a host.
    pub fn unreachable(&self, upstream: &str, error: &(dyn Error + 'static)) {
        let causes = std::iter::successors(Some(error), |&error| error.source());
        let cause = Vec::from_iter(causes.map(ToString::to_string)).join(": ");
        log!(
            warn,
            self,
            upstream,
            cause,
            "the upstream could not be reached"
        );
    }

    pub fn refused(&self, status: StatusCode) {
        log!(warn, self, status = status.as_u16(), "refused");
    }

    pub fn warn(&self, message: &str) {
        log!(warn, self, "{message}");
    }
}

/// An attempt's verdict in logs and metrics.
pub fn verdict(attempt: &Attempt) -> &'static str {
    if attempt.cancelled {
        "cancelled"
    } else {
        attempt.report.verdict.into()
    }
}
