//! The responses that clients get.

use std::collections::BTreeSet;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, StatusCode};
use jsonheal::{Attempt, Dialect, Failover, Verdict};

use super::forward::is_end_to_end;
use super::refusal::Refusal;

/// What an upstream's response said before its body, less what is not the client's business.
#[derive(Default)]
pub struct Head(StatusCode, HeaderMap);

impl Head {
    pub fn of(response: &reqwest::Response) -> Self {
        let kept = response
            .headers()
            .iter()
            .filter(|(name, _)| is_end_to_end(name));
        // Copying the values lets go of the connection's read buffer.
        let copy = |(name, value): (&http::HeaderName, &HeaderValue)| {
            Some((
                name.clone(),
                HeaderValue::from_bytes(value.as_bytes()).ok()?,
            ))
        };
        Self(response.status(), kept.filter_map(copy).collect())
    }

    pub fn with_body(self, body: Body) -> Response {
        let mut response = Response::new(body);
        (*response.status_mut(), *response.headers_mut()) = (self.0, self.1);
        response
    }
}

/// The response to a request for which no candidate was released.
pub fn failure<E>(dialect: Dialect, failover: &Failover<E>) -> Response {
    let mut response = match failover.bad_request() {
        Some((status, body)) => {
            let status = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_REQUEST);
            (status, [(CONTENT_TYPE, "application/json")], body.clone()).into_response()
        }
        None => Refusal::new(StatusCode::BAD_GATEWAY, failover.to_string()).into_response(dialect),
    };
    if let Some(wait) = failover.retry_after() {
        set(
            &mut response,
            "retry-after",
            &wait.as_secs_f64().ceil().to_string(),
        );
    }
    with_trail(response, failover.trail())
}

/// Adds the headers that say what happened. The last attempt is the one that counts.
pub fn with_trail(mut response: Response, trail: &[Attempt]) -> Response {
    let Some(Attempt {
        candidate, report, ..
    }) = trail.last()
    else {
        return response;
    };
    let steps: Vec<_> = trail
        .iter()
        .map(|attempt| format!("{}={}", attempt.candidate, outcome(attempt)))
        .collect();
    let fixes: BTreeSet<&str> = report.fixes.iter().map(|fix| fix.kind.into()).collect();
    set(&mut response, "x-jsonheal-verdict", verdict(report.verdict));
    set(
        &mut response,
        "x-jsonheal-fixes",
        &Vec::from_iter(fixes).join(", "),
    );
    set(&mut response, "x-jsonheal-trail", &steps.join(", "));
    if !matches!(report.verdict, Verdict::Failover(_)) {
        set(&mut response, "x-jsonheal-upstream", candidate);
    }
    if report.verdict != Verdict::Clean {
        for stale in ["etag", "content-md5", "content-digest", "repr-digest"] {
            response.headers_mut().remove(stale);
        }
    }
    response
}

pub fn set(response: &mut Response, name: &'static str, value: &str) {
    if let Some(value) = HeaderValue::from_str(value)
        .ok()
        .filter(|value| !value.is_empty())
    {
        response.headers_mut().insert(name, value);
    }
}

fn verdict(verdict: Verdict) -> &'static str {
    if verdict == Verdict::Pending {
        "streaming"
    } else {
        verdict.into()
    }
}

fn outcome(attempt: &Attempt) -> &'static str {
    match attempt.report.verdict {
        Verdict::Failover(reason) => reason.into(),
        other => verdict(other),
    }
}
