//! How a reply ended, and the words that providers have for that.

use std::convert::Infallible;
use std::str::FromStr;

use serde::Serialize;

/// How a reply ended, as far as the provider told.
///
/// ```
/// use jsonheal::Finish;
///
/// assert_eq!(Finish::from_reason("end_turn"), Finish::Stop);
/// assert_eq!(Finish::from_reason("content_filter"), Finish::Filtered);
/// assert_eq!(Finish::from_reason("a word of next year"), Finish::Length);
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Finish {
    /// The model itself ended the reply, so missing final closers may be added.
    Stop,
    /// A stop sequence ended it, which may have taken the closers' place.
    StopSequence,
    /// The provider cut it off, or gave a reason that is not recognised.
    Length,
    /// The turn is to be continued, so even a whole value is not yet its answer.
    Paused,
    /// The model refused, or a filter stopped it.
    Filtered,
    /// The provider says that the model's output was unusable.
    Failed,
    /// The provider itself failed.
    Error,
    /// The stream broke off before the provider finished it.
    Dropped,
    /// The stream ended and gave no reason, so only markup may follow the value.
    Unstated,
    /// The caller has the whole text, and was not told how it ended.
    #[default]
    Unknown,
}

/// The finish reasons of all providers, and the names of [`Finish`] itself. Any other is a cut-off.
const REASONS: &[(Finish, &[&str])] = &[
    (
        Finish::Stop,
        &[
            "stop",
            "tool_calls",
            "end_turn",
            "tool_use",
            "completed",
            "complete",
            "function_call",
            "tool_call",
            "eos",
            "eos_token",
        ],
    ),
    (
        Finish::Length,
        &[
            "length",
            "max_tokens",
            "max_output_tokens",
            "model_length",
            "model_context_window_exceeded",
            "repetition",
            "server_timeout",
            "cancelled",
        ],
    ),
    (Finish::StopSequence, &["stop_sequence"]),
    (Finish::Paused, &["paused", "pause_turn", "compaction"]),
    (
        Finish::Filtered,
        &[
            "filtered",
            "content_filter",
            "content_filtered",
            "guardrail_intervened",
            "refusal",
            "sensitive",
            "safety",
            "recitation",
            "language",
            "blocklist",
            "prohibited_content",
            "spii",
            "model_armor",
            "escalation",
            "pup_limited_disabled",
            "image_safety",
            "image_prohibited_content",
            "image_recitation",
        ],
    ),
    (
        Finish::Failed,
        &[
            "failed",
            "schema_enforcement_failed",
            "malformed_function_call",
            "malformed_response",
            "unexpected_tool_call",
            "too_many_tool_calls",
            "missing_thought_signature",
            "no_image",
            "image_other",
        ],
    ),
    (
        Finish::Error,
        &[
            "error",
            "insufficient_system_resource",
            "abort",
            "network_error",
            "other",
        ],
    ),
    (Finish::Dropped, &["dropped"]),
    (Finish::Unstated, &["unstated", ""]),
    (Finish::Unknown, &["unknown"]),
];

impl Finish {
    /// Reads any provider's finish reason, in any letter case and with `-` for `_`.
    pub fn from_reason(reason: &str) -> Self {
        Self::from_bytes(reason.as_bytes())
    }

    pub(crate) fn from_bytes(reason: &[u8]) -> Self {
        Self::recognise(reason).unwrap_or(Self::Length)
    }

    pub(crate) fn recognise(reason: &[u8]) -> Option<Self> {
        let normal = |byte: &u8| match byte {
            b'-' => b'_',
            _ => byte.to_ascii_lowercase(),
        };
        let is_reason =
            |word: &&str| word.len() == reason.len() && reason.iter().map(normal).eq(word.bytes());
        REASONS
            .iter()
            .find(|(_, words)| words.iter().any(is_reason))
            .map(|&(finish, _)| finish)
    }
}

/// The same as [`Finish::from_reason`].
impl FromStr for Finish {
    type Err = Infallible;

    fn from_str(reason: &str) -> Result<Self, Infallible> {
        Ok(Self::from_reason(reason))
    }
}
