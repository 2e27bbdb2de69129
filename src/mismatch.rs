//! Where and how a value breaks its schema.

/// Where and how a value breaks its schema.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Mismatch {
    /// A JSON Pointer to the keyword that failed, such as `/properties/age/type`.
    pub schema_path: String,
    /// A JSON Pointer to the part of the value that failed. It can hold keys that the model wrote.
    pub value_path: String,
    /// Every fault, up to ten, one to a line. It quotes the model's text, so send it to the model, not to a log.
    pub message: String,
    /// Where the part that failed starts in the JSON that was checked.
    pub(crate) offset: usize,
    /// The fault in one line, without the model's text.
    pub(crate) summary: String,
}
