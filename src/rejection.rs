//! Why a reply was not released.

use std::borrow::Cow;
use std::fmt;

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

    /// `offset` is where the part that failed starts in the model's text.
    pub(crate) fn of_mismatch(mismatch: Mismatch, offset: usize) -> Self {
        let mut rejection = Reason::SchemaMismatch.because(mismatch.summary.clone());
        rejection.0.offset = Some(offset);
        rejection.0.mismatch = Some(mismatch);
        rejection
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
