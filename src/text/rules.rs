//! What a text is judged by.

use crate::level::Level;
use crate::schema::{Repairs, Schema};

/// The part of a policy that bears on one text.
#[derive(Clone, Copy)]
pub(crate) struct Rules<'a> {
    pub level: Level,
    pub max_depth: usize,
    pub schema: Option<&'a Schema>,
    pub subject: Subject<'a>,
    /// The body of the request, if it is known, or else empty.
    pub request: &'a [u8],
    /// The text starts with this many bytes that the request put in the model's mouth.
    pub prefill: usize,
}

/// What a text is meant to be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Subject<'a> {
    AnyValue,
    /// An answer in a JSON mode without a schema.
    ObjectOrArray,
    Arguments {
        tool: &'a str,
    },
}

impl<'a> Rules<'a> {
    /// What a schema may do to a value that does not fit it.
    pub(super) fn repairs(&self) -> Repairs<'a> {
        Repairs {
            allowed: self.level != Level::Extract,
            tool: self.tool(),
            max_depth: self.max_depth,
        }
    }

    /// The tool whose arguments the text is.
    pub(super) fn tool(&self) -> Option<&'a str> {
        match self.subject {
            Subject::Arguments { tool } => Some(tool),
            Subject::AnyValue | Subject::ObjectOrArray => None,
        }
    }
}
