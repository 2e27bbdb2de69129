//! The errors that providers report, which look much alike in all dialects.

use bytes::Bytes;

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
    "previous_response_not_found",
    "invalid_request_error",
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
    // OpenAI's `type` is the same for a bad key, so only the most exact code counts.
    let is_requests = codes
        .first()
        .is_some_and(|code| REQUEST_CODES.contains(&&**code));
    is_requests.then_some(Reason::BadRequest)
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
