//! Which requests are let in.

use std::net::IpAddr;

use http::header::{HOST, ORIGIN};
use http::request::Parts;
use http::uri::Authority;
use http::{HeaderValue, StatusCode};
use percent_encoding::percent_decode_str;
use subtle::ConstantTimeEq;

use super::refusal::Refusal;
use super::values::Secret;

/// Where the SDKs put a key, and the header for a token that is sent beside a provider's key.
const KEY_HEADERS: &[&str] = &[
    "authorization",
    "x-api-key",
    "x-goog-api-key",
    "api-key",
    "x-jsonheal-token",
];
const KEY_PARAMETERS: &[&str] = &["key", "api_key", "api-key", "apikey", "access_token"];

/// `keys` are the request's [`keys`].
pub fn admit(request: &Parts, keys: &[Vec<u8>], token: Option<&Secret>) -> Result<(), Refusal> {
    let header = |name: &str| request.headers.get(name).map(HeaderValue::as_bytes);
    if header(ORIGIN.as_str()).is_some()
        || header("sec-fetch-site").is_some_and(|site| site != b"none")
    {
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "requests from web pages are not served",
        ));
    }
    match token {
        Some(token)
            if !keys
                .iter()
                .any(|key| key.ct_eq(token.expose().as_bytes()).into()) =>
        {
            Err(Refusal::new(
                StatusCode::UNAUTHORIZED,
                "send the sidecar's token as the API key",
            ))
        }
        // A page can reach loopback under a name of its own, and then sends no `Origin` with a GET.
        None if !header(HOST.as_str()).is_some_and(is_loopback) => Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "without a token, `Host` must be localhost or a loopback address",
        )),
        _ if !stays_below_base(request.uri.path()) => Err(Refusal::new(
            StatusCode::BAD_REQUEST,
            "the path has a dot segment, a backslash or a doubled slash",
        )),
        _ => Ok(()),
    }
}

/// Every key that a request carries.
pub fn keys(request: &Parts) -> impl Iterator<Item = Vec<u8>> {
    let in_headers = KEY_HEADERS
        .iter()
        .flat_map(|&name| request.headers.get_all(name))
        .map(|value| {
            let is_bearer = value
                .as_bytes()
                .get(..7)
                .is_some_and(|scheme| scheme.eq_ignore_ascii_case(b"bearer "));
            value.as_bytes()[if is_bearer { 7 } else { 0 }..]
                .trim_ascii()
                .to_vec()
        });
    let query = url::form_urlencoded::parse(request.uri.query().unwrap_or_default().as_bytes());
    in_headers.chain(
        query
            .filter(|(name, _)| is_key_parameter(name))
            .map(|(_, key)| key.as_bytes().to_vec()),
    )
}

pub fn is_key_parameter(name: &str) -> bool {
    KEY_PARAMETERS
        .iter()
        .any(|key| name.eq_ignore_ascii_case(key))
}

fn is_loopback(host: &[u8]) -> bool {
    let Ok(authority) = Authority::try_from(host) else {
        return false;
    };
    let address = authority.host().trim_matches(['[', ']']).parse::<IpAddr>();
    authority.host().eq_ignore_ascii_case("localhost")
        || address.is_ok_and(|ip| ip.to_canonical().is_loopback())
}

/// Servers differ in how they normalise a path, so any that one of them could shorten is refused.
fn stays_below_base(path: &str) -> bool {
    let decoded = percent_decode_str(path).decode_utf8_lossy();
    let is_dots =
        |segment: &str| matches!(segment.split(';').next().map(str::trim), Some("." | ".."));
    decoded.starts_with('/')
        && !decoded.contains(['\\', '%'])
        && !decoded.contains(char::is_control)
        && !decoded.contains("//")
        && !decoded.split('/').any(is_dots)
}
