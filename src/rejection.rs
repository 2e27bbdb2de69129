//! Why a reply was not released.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use bytes::Bytes;

use crate::json::to_string;
use crate::mismatch::Mismatch;
use crate::reason::Reason;
use crate::report::{Report, Verdict};

impl Reason {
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
        Rejection(Box::new(Details {
            reason: self,
            detail: detail.into(),
            offset: None,
            mismatch: None,
            raw: String::new(),
            report: Report {
                verdict: Verdict::Failover(self),
                ..Report::default()
            },
            candidate: None,
            turn: None,
            failed_call: None,
            provider_error: None,
            response: None,
            notice: None,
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
pub struct Rejection(Box<Details>);

#[derive(Clone, PartialEq, Eq)]
struct Details {
    reason: Reason,
    detail: Cow<'static, str>,
    offset: Option<usize>,
    mismatch: Option<Mismatch>,
    raw: String,
    report: Report,
    candidate: Option<Arc<str>>,
    turn: Option<Turn>,
    failed_call: Option<FailedCall>,
    provider_error: Option<Bytes>,
    response: Option<Bytes>,
    notice: Option<Bytes>,
}

/// What the model said in the choice that failed.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Turn {
    /// Its text, without the reasoning that came in a field of its own.
    pub text: String,
    /// Its tool calls, in order.
    pub calls: Vec<ToolCall>,
}

/// A tool call as the model wrote it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolCall {
    /// Its id, which is empty if it had none.
    pub id: String,
    /// The name that it gives its tool.
    pub name: String,
    /// Its arguments, which need not be JSON.
    pub arguments: String,
}

/// Which tool call a [`Rejection`] is about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FailedCall {
    /// Its position in [`Turn::calls`]; `None` if it was written as text, or is missing.
    pub position: Option<usize>,
    /// Its tool. After [`Reason::UnknownTool`] this is the model's text, so keep it out of logs.
    pub tool: String,
    /// That tool's schema, as JSON.
    pub schema: Option<String>,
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

    /// What was wrong, in words for the model. It may quote the reply, so keep it out of logs.
    pub fn feedback(&self) -> String {
        if let Some(mismatch) = self.mismatch() {
            return mismatch.message.clone();
        }
        const EXCERPT: usize = 40;
        let rest = self
            .offset()
            .and_then(|offset| self.raw().get(offset..))
            .unwrap_or_default();
        let excerpt: String = rest.chars().take(EXCERPT).collect();
        if excerpt.trim().is_empty() {
            return self.0.detail.to_string();
        }
        format!("{}, at: {excerpt}", self.0.detail)
    }

    /// The name of the candidate whose reply this was, in a [`Chain`](crate::Chain).
    pub fn candidate(&self) -> Option<&str> {
        self.0.candidate.as_deref()
    }

    /// The tool call that failed, if one did.
    pub fn failed_call(&self) -> Option<&FailedCall> {
        self.0.failed_call.as_ref()
    }

    /// All that the model said in the choice that failed, if a stream or a body was judged.
    pub fn turn(&self) -> Option<&Turn> {
        self.0.turn.as_ref()
    }

    /// The error that the provider reported, in an event or with a status, as it wrote it. It may quote the prompt or a key.
    pub fn provider_error(&self) -> Option<&Bytes> {
        self.0.provider_error.as_ref()
    }

    /// The response as it came, up to where it was dropped, under
    /// [`Policy::keep_rejected`](crate::Policy::keep_rejected). It is `None` if a part of it has gone out, or if it is
    /// longer than [`Limits::held_bytes`](crate::Limits::held_bytes).
    pub fn response(&self) -> Option<&Bytes> {
        self.0.response.as_ref()
    }

    /// After a refusal or a filter, the response without any part of an answer, under
    /// [`Policy::keep_rejected`](crate::Policy::keep_rejected). A client reads the provider's own notice in it.
    pub fn notice(&self) -> Option<&Bytes> {
        self.0.notice.as_ref()
    }

    /// The finish reason, usage and sizes of the rejected reply.
    pub fn report(&self) -> &Report {
        &self.0.report
    }

    /// `offset` is where the part that failed starts in the model's text.
    pub(crate) fn of_mismatch(mismatch: Mismatch, offset: usize) -> Self {
        let mut rejection = Reason::SchemaMismatch.because(mismatch.summary.clone());
        rejection.0.offset = Some(offset);
        rejection.0.mismatch = Some(mismatch);
        rejection
    }

    pub(crate) fn with_raw(mut self, text: &[u8]) -> Self {
        self.0.raw = to_string(text);
        self
    }

    pub(crate) fn with_report(mut self, report: Report) -> Self {
        self.0.report = Report {
            verdict: Verdict::Failover(self.reason()),
            ..report
        };
        self
    }

    pub(crate) fn set_candidate(&mut self, name: Option<Arc<str>>) {
        self.0.candidate = name;
    }

    pub(crate) fn with_turn(mut self, turn: Turn) -> Self {
        self.0.turn = Some(turn);
        self
    }

    pub(crate) fn with_failed_call(mut self, call: FailedCall) -> Self {
        self.0.failed_call = Some(call);
        self
    }

    pub(crate) fn with_provider_error(mut self, error: Bytes) -> Self {
        self.0.provider_error = Some(error);
        self
    }

    pub(crate) fn with_response(mut self, response: Option<Bytes>, notice: Option<Bytes>) -> Self {
        self.0.response = response;
        self.0.notice = notice;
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
        if let Some(call) = self.failed_call() {
            if let Some(position) = call.position {
                write!(f, " in call {position}")?;
            }
            // Only a tool with a schema is sure to have been named by the request, and not by the model.
            if call.schema.is_some() {
                write!(f, " of `{}`", call.tool.escape_debug())?;
            }
        }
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
