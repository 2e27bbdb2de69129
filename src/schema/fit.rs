//! What a check may do, and what it finds.

use crate::fix::Fix;
use crate::mismatch::Mismatch;

/// What may be done to a value that does not fit.
#[derive(Clone, Copy, Default)]
pub(crate) struct Repairs<'a> {
    pub allowed: bool,
    /// The tool whose arguments the value is. Its name is a known wrapper.
    pub tool: Option<&'a str>,
    /// How deep a repaired value may nest.
    pub max_depth: usize,
}

/// The verdict on a whole value.
#[derive(Debug, PartialEq)]
pub(crate) enum Fit {
    Fits,
    /// It fits once it is changed to `json`. The fixes' offsets are in the JSON that was checked.
    Repaired {
        json: Vec<u8>,
        fixes: Vec<Fix>,
    },
    /// It breaks the schema, but may be the model's attempt at it.
    Nearly(Mismatch),
    /// It is something else: another root type, none of the keys, or the schema itself.
    OtherShape(Mismatch),
}

/// What is known of a value that is still arriving.
#[derive(Debug, PartialEq)]
pub(crate) enum Prospect {
    /// It may yet fit.
    Open,
    /// It cannot fit, whatever follows and whatever repair is made.
    Lost,
    /// It is not strict JSON, so nothing can be said until it is mended.
    NotJson,
}
