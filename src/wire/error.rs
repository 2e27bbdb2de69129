//! The errors that providers report, which look much alike in all dialects.

use bytes::Bytes;
use memchr::memmem;

use crate::json::{Node, Tree, to_string};
use crate::reason::Reason;
use crate::rejection::Rejection;

/// An error is parsed with at most this much memory.
const MAX_MEMORY: usize = 1 << 20;
/// A longer code is taken for a message.
const MAX_CODE_LENGTH: usize = 40;

/// The codes with which a provider reports that the model wrote something unusable.
const MODEL_CODES: &[&str] = &[
    "tool_use_failed",
    "json_validate_failed",
    "output_parse_failed",
];
/// The codes with which it reports a request that no retry would help.
const REQUEST_CODES: &[&str] = &[
    "400",
    "413",
    "422",
    "INVALID_ARGUMENT",
    "BadRequestError",
    "invalid_prompt",
    "request_too_large",
    "context_length_exceeded",
    "exceed_context_size_error",
    NOT_STORED,
];
const NOT_STORED: &str = "previous_response_not_found";
/// The words of errors about a key or its account that some providers send with a 400 or a 429.
const KEY_MARKS: &[&str] = &[
    "API_KEY_INVALID",
    "invalid_api_key",
    "Incorrect API key",
    "authentication_error",
    "insufficient_quota",
    "credit balance is too low",
];

/// The rejection for an error inside a successful response. `json` is the error, or a document with one.
///
/// The provider's message may quote the prompt or a key, so only its code is shown.
pub(crate) fn error_event(json: &[u8]) -> Rejection {
    let codes = codes(json);
    let reason = reason_for(&codes).unwrap_or(Reason::ErrorEvent);
    let code = codes.first().map_or("no code given", |code| code);
    let rejection = reason.because(format!("the provider reported an error ({code})"));
    rejection.with_provider_error(Bytes::copy_from_slice(json.trim_ascii()))
}

/// The reason that an error's codes give, unless that is a fault of the provider's own.
pub(crate) fn reason_for(codes: &[Box<str>]) -> Option<Reason> {
    if codes.iter().any(|code| MODEL_CODES.contains(&&**code)) {
        return Some(Reason::GenerationFailed);
    }
    // OpenAI's `type` is the same for a bad key, so it counts only where there is no more exact code.
    let is_requests = codes.iter().any(|code| REQUEST_CODES.contains(&&**code))
        || codes
            .first()
            .is_some_and(|code| &**code == "invalid_request_error");
    is_requests.then_some(Reason::BadRequest)
}

/// The rejection for a response whose status is no success.
pub(crate) fn error_status(status: u16, body: Bytes) -> Rejection {
    let codes = codes(&body);
    let reason = match (status, reason_for(&codes)) {
        (..400 | 401..=403 | 408 | 429, _) => Reason::HttpStatus,
        (404, _) if codes.iter().any(|code| &**code == "model_not_found") => Reason::HttpStatus,
        (_, Some(reason)) => reason,
        // Any other 404 is about what the request names, such as a stored response.
        (400 | 404 | 413 | 422, None) => Reason::BadRequest,
        (_, None) => Reason::HttpStatus,
    };
    let rejection = reason.because(format!("the provider answered {status}"));
    rejection.with_provider_error(body)
}

/// Whether an error is about the key that was used, or its account.
pub(crate) fn is_about_key(status: Option<u16>, error: &[u8]) -> bool {
    let has = |mark: &&str| memmem::find(error, mark.as_bytes()).is_some();
    matches!(status, Some(401..=403 | 407)) || KEY_MARKS.iter().any(has)
}

/// Whether an error says that the provider does not hold what the request names.
pub(crate) fn is_not_found(status: Option<u16>, error: &[u8]) -> bool {
    status == Some(404) || codes(error).iter().any(|code| &**code == NOT_STORED)
}

/// The codes of an error, the most exact one first.
pub(crate) fn codes(json: &[u8]) -> Vec<Box<str>> {
    let mut tree = Tree::default();
    let Some(root) = str::from_utf8(json)
        .ok()
        .and_then(|_| tree.parse(json, MAX_MEMORY).ok())
    else {
        return Vec::new();
    };
    let error = if root.get("error").exists() {
        root.get("error")
    } else {
        root
    };
    error
        .pick(["status", "code", "type"])
        .into_iter()
        .filter_map(code)
        .collect()
}

/// A short identifier or number, which is safe to put in a log or a header.
pub(crate) fn code(node: Node<'_>) -> Option<Box<str>> {
    let code = if node.as_u64().is_some() {
        node.raw().into()
    } else {
        node.text()
    };
    let is_safe = (1..=MAX_CODE_LENGTH).contains(&code.len())
        && code
            .iter()
            .all(|byte| byte.is_ascii_alphanumeric() || *byte == b'_');
    is_safe.then(|| to_string(&code).into())
}
