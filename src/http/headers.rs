//! Which headers a proxy passes on, and those that say what it did.

use std::collections::BTreeSet;
use std::fmt::Write;

use http::header::{CONNECTION, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue};

use crate::attempt::Attempt;
use crate::report::Verdict;
use crate::wire::dialects::Dialect;

pub(super) const VERDICT: HeaderName = HeaderName::from_static("x-jsonheal-verdict");
const FIXES: HeaderName = HeaderName::from_static("x-jsonheal-fixes");
const TRAIL: HeaderName = HeaderName::from_static("x-jsonheal-trail");
const UPSTREAM: HeaderName = HeaderName::from_static("x-jsonheal-upstream");

/// The headers that describe a body byte for byte.
const STALE: &[&str] = &[
    "content-length",
    "etag",
    "content-md5",
    "content-digest",
    "repr-digest",
];

/// Removes the headers that a proxy passes on in neither direction: those about one connection, whatever `Connection`
/// names, cookies, CORS, and jsonheal's own.
pub fn remove_hop_headers(headers: &mut HeaderMap) {
    let mut doomed: Vec<_> = headers
        .keys()
        .filter(|name| is_hop(name))
        .cloned()
        .collect();
    for value in headers.get_all(CONNECTION) {
        let names = value.as_bytes().split(|&byte| byte == b',');
        doomed.extend(names.filter_map(|name| HeaderName::from_bytes(name.trim_ascii()).ok()));
    }
    for name in doomed {
        headers.remove(name);
    }
}

fn is_hop(name: &HeaderName) -> bool {
    let name = name.as_str();
    let is_listed = matches!(
        name,
        "accept-encoding"
            | "alt-svc"
            | "connection"
            | "content-length"
            | "cookie"
            | "expect"
            | "host"
            | "keep-alive"
            | "set-cookie"
            | "te"
            | "trailer"
            | "transfer-encoding"
            | "upgrade"
    );
    is_listed
        || ["access-control-", "proxy-", "x-jsonheal-"]
            .iter()
            .any(|start| name.starts_with(start))
}

pub(super) fn remove_stale(headers: &mut HeaderMap) {
    for &name in STALE {
        headers.remove(name);
    }
}

pub(super) fn is_stream(headers: &HeaderMap, dialect: Dialect) -> bool {
    let wanted = dialect.stream_content_type().as_bytes();
    let kind = headers
        .get(CONTENT_TYPE)
        .and_then(|kind| kind.as_bytes().get(..wanted.len()));
    kind.is_some_and(|kind| kind.eq_ignore_ascii_case(wanted))
}

/// Adds the headers that say what happened. `served` is the candidate whose response this is.
pub(super) fn describe(
    headers: &mut HeaderMap,
    verdict: Verdict,
    served: Option<&str>,
    trail: &[Attempt],
) {
    headers.insert(VERDICT, HeaderValue::from_static(word(verdict)));
    let mut set = |name, value: &str| {
        if let Ok(value) = HeaderValue::from_str(value)
            && !value.is_empty()
        {
            headers.insert(name, value);
        }
    };
    let mut steps = String::new();
    for attempt in trail {
        let outcome = match attempt.report.verdict {
            Verdict::Failover(reason) => reason.into(),
            other => word(other),
        };
        let _ = write!(steps, ", {}={outcome}", attempt.candidate);
    }
    set(TRAIL, steps.trim_start_matches(", "));
    set(UPSTREAM, served.unwrap_or_default());
    if let Some(last) = trail.last().filter(|_| verdict == Verdict::Healed) {
        let kinds: BTreeSet<&str> = last
            .report
            .fixes
            .iter()
            .map(|fix| fix.kind.into())
            .collect();
        set(FIXES, &Vec::from_iter(kinds).join(", "));
    }
}

fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Pending => "streaming",
        verdict => verdict.into(),
    }
}
