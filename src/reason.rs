//! The kinds of failure, and whose fault each is.

use serde::Serialize;
use strum::{Display, IntoStaticStr};

/// The kind of a [`Rejection`](crate::Rejection).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Display, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Reason {
    /// The reply has no text.
    Empty,
    /// The reply has text, but no value.
    NoJson,
    /// The value is broken in a way that has no single reading.
    Malformed,
    /// A key or a comma has no value after it.
    MissingValue,
    /// An ellipsis, a comment or a template slot stands where data should be.
    Placeholder,
    /// Code, a bare word, `NaN` or the like stands where a value should be.
    NotAValue,
    /// The reply or its value ends before it is complete.
    CutOff,
    /// The reply holds more than one value.
    Ambiguous,
    /// The value does not fit the schema.
    SchemaMismatch,
    /// The request forced a tool call, or the finish reason claims one, and the reply has none.
    NoToolCall,
    /// A call has no name, or names a tool that the request did not offer or allow.
    UnknownTool,
    /// The model refused.
    Refused,
    /// The provider's filter stopped the prompt or the reply.
    Filtered,
    /// The provider says that the model's output was unusable.
    GenerationFailed,
    /// The model used up the prose budget without starting a value.
    ProseBudget,
    /// The value is nested deeper than [`Limits::depth`](crate::Limits::depth).
    TooDeep,
    /// The reply needs more memory than [`Limits::held_bytes`](crate::Limits::held_bytes).
    TooLarge,
    /// One event is larger than [`Limits::event_bytes`](crate::Limits::event_bytes).
    EventTooLarge,
    /// The shared [`Budget`](crate::Budget) is used up.
    BudgetExhausted,
    /// The upstream could not be opened, or yielded an error.
    Transport,
    /// The provider reported an error inside a successful response.
    ErrorEvent,
    /// The response ended before the provider finished it.
    Dropped,
    /// The response is not well formed, or contradicts itself.
    Framing,
    /// The response is of another dialect, or is no model response at all.
    WrongDialect,
    /// No token came within [`Deadlines::first_token`](crate::Deadlines::first_token).
    FirstTokenTimeout,
    /// No token came for [`Deadlines::idle`](crate::Deadlines::idle).
    IdleTimeout,
    /// There was no verdict within [`Deadlines::total`](crate::Deadlines::total).
    TotalTimeout,
    /// The provider would not take the request, as with a 400 or a context that is too long.
    BadRequest,
    /// The schema of the tool that was called cannot be enforced.
    BadSchema,
    /// The provider answered with another status that is not a success.
    HttpStatus,
}

/// Whose fault a failover is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Display, IntoStaticStr)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Blame {
    /// The provider is healthy and the model wrote something unusable.
    Model,
    /// The provider, or the way to it, failed.
    Provider,
    /// The provider would not take this request.
    Request,
    /// jsonheal's own budget is used up, so another attempt would fail too.
    Ours,
}

impl Reason {
    /// Whose fault this is.
    pub fn blame(self) -> Blame {
        use Reason::*;
        match self {
            Transport | ErrorEvent | Dropped | Framing | WrongDialect | FirstTokenTimeout
            | IdleTimeout | TotalTimeout | HttpStatus => Blame::Provider,
            BadRequest | BadSchema => Blame::Request,
            BudgetExhausted => Blame::Ours,
            Empty | NoJson | Malformed | MissingValue | Placeholder | NotAValue | CutOff
            | Ambiguous | SchemaMismatch | NoToolCall | Refused | Filtered | GenerationFailed
            | ProseBudget | TooDeep | TooLarge | EventTooLarge | UnknownTool => Blame::Model,
        }
    }
}
