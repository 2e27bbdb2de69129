//! The response to a request for which nothing was released.

use bytes::Bytes;
use http::header::{CONTENT_TYPE, RETRY_AFTER};
use http::{HeaderValue, Response, StatusCode};

use super::headers::{describe, remove_hop_headers, remove_stale};
use crate::failover::Failover;
use crate::reason::Blame;
use crate::wire::dialects::Dialect;
use crate::wire::format::Shape;

/// The headers with which providers name a request.
const REQUEST_IDS: &[&str] = &["x-request-id", "request-id"];

/// An error in a dialect's shape, which its SDKs turn into their own exceptions.
pub fn error_response(dialect: Dialect, status: StatusCode, message: &str) -> Response<Bytes> {
    json(
        status.as_u16(),
        dialect.error_body(status.as_u16(), message),
    )
}

/// Whether a provider's error is about the key that was used, or its account. If that key is a gateway's own, the error
/// is not for its clients.
pub fn is_about_key(status: StatusCode, body: &[u8]) -> bool {
    crate::wire::error::is_about_key(Some(status.as_u16()), body)
}

/// What a client would act on: the provider's own words where it may see them, and otherwise jsonheal's.
pub(super) fn failed<E>(dialect: Dialect, failover: &Failover<E>) -> Response<Bytes> {
    let relayed = relayed(dialect, failover);
    let served = failover.candidate().filter(|_| relayed.is_some());
    let mut response = relayed.unwrap_or_else(|| own(dialect, failover));
    describe(
        response.headers_mut(),
        failover.report().verdict,
        served,
        failover.trail(),
    );
    response
        .extensions_mut()
        .insert(failover.rejection().clone());
    response
}

fn relayed<E>(dialect: Dialect, failover: &Failover<E>) -> Option<Response<Bytes>> {
    let failure = failover.failure();
    let head = failure.head.as_ref()?;
    let mut headers = head.headers.clone();
    remove_hop_headers(&mut headers);
    remove_stale(&mut headers);
    let mut response = match &failure.substitute {
        Some(body) => json(head.status, body.clone()),
        None if !head.is_success() => json(head.status, failure.public_error()?.clone()),
        None if failover.blame() == Blame::Model => return None,
        // The error came inside a success, beside a part of an answer that must not go out.
        None => {
            headers.remove(CONTENT_TYPE);
            let status = failure.own_status();
            json(
                status,
                dialect.relayed_error(status, failure.public_error()?, Shape::Body),
            )
        }
    };
    if let Some(wait) = head
        .retry_after
        .filter(|_| !headers.contains_key(RETRY_AFTER))
    {
        headers.insert(RETRY_AFTER, (wait.as_secs_f64().ceil() as u64).into());
    }
    response.headers_mut().extend(headers);
    Some(response)
}

fn own<E>(dialect: Dialect, failover: &Failover<E>) -> Response<Bytes> {
    let (reason, failure) = (failover.reason(), failover.failure());
    let status = failure.own_status();
    let body = dialect.error(status, reason.into(), &failover.to_string(), Shape::Body);
    let mut response = json(status, body);
    let headers = response.headers_mut();
    if failover.blame() == Blame::Ours {
        headers.insert(RETRY_AFTER, 1.into());
    }
    // The SDKs would retry a 502 twice, and each try would be paid for or refused.
    if failover.blame() == Blame::Model || failure.is_private {
        headers.insert("x-should-retry", HeaderValue::from_static("false"));
    }
    for &name in REQUEST_IDS {
        if let Some(id) = failover.head().and_then(|head| head.headers.get(name)) {
            headers.insert(name, id.clone());
        }
    }
    response
}

fn json(status: u16, body: Bytes) -> Response<Bytes> {
    let mut response = Response::new(body);
    *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
    let kind = HeaderValue::from_static("application/json");
    response.headers_mut().insert(CONTENT_TYPE, kind);
    response
}
