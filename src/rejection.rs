//! Why a reply was not released, and whose fault that was.

use std::borrow::Cow;
use std::fmt;

use serde::Serialize;
use strum::{Display, IntoStaticStr};

use crate::{Report, Verdict};

/// The kind of a [`Rejection`].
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
    /// The request forced a tool call and the reply has none.
    NoToolCall,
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
    /// The provider answered 400, 413 or 422.
    BadRequest,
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
}

impl Reason {
    /// Whose fault this is.
    pub fn blame(self) -> Blame {
        use Reason::*;
        match self {
            Transport | ErrorEvent | Dropped | Framing | WrongDialect | FirstTokenTimeout
            | IdleTimeout | TotalTimeout | HttpStatus => Blame::Provider,
            BadRequest => Blame::Request,
            Empty | NoJson | Malformed | MissingValue | Placeholder | NotAValue | CutOff
            | Ambiguous | SchemaMismatch | NoToolCall | Refused | Filtered | GenerationFailed
            | ProseBudget | TooDeep | TooLarge | EventTooLarge | BudgetExhausted => Blame::Model,
        }
    }

    pub(crate) fn broken_connection() -> Rejection {
        Self::Transport.because("the connection to the provider failed")
    }

    #[cold]
    pub(crate) fn at(self, offset: usize, detail: &'static str) -> Fault {
        Fault {
            reason: self,
            offset,
            detail,
        }
    }

    #[cold]
    pub(crate) fn because(self, detail: impl Into<Cow<'static, str>>) -> Rejection {
        let report = Report {
            verdict: Verdict::Failover(self),
            ..Report::default()
        };
        let detail = detail.into();
        Rejection(Box::new(Details {
            reason: self,
            detail,
            offset: None,
            mismatch: None,
            raw: String::new(),
            report,
        }))
    }
}

/// A place where text cannot be read: the cheap form of a [`Rejection`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Fault {
    pub reason: Reason,
    pub offset: usize,
    pub detail: &'static str,
}

/// Why a reply was not released.
///
/// `Display` and `Debug` never show the model's text; [`raw`](Self::raw) gives it when asked.
#[derive(Clone, PartialEq, Eq)]
pub struct Rejection(pub(crate) Box<Details>);

#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Details {
    reason: Reason,
    detail: Cow<'static, str>,
    pub offset: Option<usize>,
    pub mismatch: Option<Mismatch>,
    pub raw: String,
    pub report: Report,
}

/// Where and how a value breaks its schema.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// A JSON Pointer to the keyword that failed, such as `/properties/age/type`.
    pub schema_path: String,
    /// A JSON Pointer to the part of the value that failed. It can hold keys that the model wrote.
    pub value_path: String,
    /// The validator's full message. It quotes the model's text, so send it to the model, not to a log.
    pub message: String,
}

impl Rejection {
    /// The kind of rejection.
    pub fn reason(&self) -> Reason {
        self.0.reason
    }

    /// The byte offset in [`raw`](Self::raw) where the trouble is, if it is in the text.
    pub fn offset(&self) -> Option<usize> {
        self.0.offset
    }

    /// The text that failed, as the model wrote it: the answer or a tool call's arguments. Empty if there was none.
    pub fn raw(&self) -> &str {
        &self.0.raw
    }

    /// The details of a [`Reason::SchemaMismatch`].
    pub fn mismatch(&self) -> Option<&Mismatch> {
        self.0.mismatch.as_ref()
    }

    /// The finish reason, usage and sizes of the rejected reply.
    pub fn report(&self) -> &Report {
        &self.0.report
    }

    pub(crate) fn with_raw(mut self, text: &[u8]) -> Self {
        self.0.raw = crate::json::to_string(text);
        self
    }

    pub(crate) fn with_report(mut self, report: Report) -> Self {
        self.0.report = Report {
            verdict: Verdict::Failover(self.reason()),
            ..report
        };
        self
    }
}

impl From<Fault> for Rejection {
    fn from(fault: Fault) -> Self {
        let mut rejection = fault.reason.because(fault.detail);
        rejection.0.offset = Some(fault.offset);
        rejection
    }
}

impl fmt::Display for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}", self.0.reason)?;
        if let Some(offset) = self.0.offset {
            write!(f, " at byte {offset}")?;
        }
        write!(f, ": {}", self.0.detail)
    }
}

impl fmt::Debug for Rejection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details {
            reason,
            detail,
            offset,
            report,
            ..
        } = &*self.0;
        f.debug_struct("Rejection")
            .field("reason", reason)
            .field("detail", detail)
            .field("offset", offset)
            .field("report", report)
            .finish_non_exhaustive()
    }
}

impl std::error::Error for Rejection {}
