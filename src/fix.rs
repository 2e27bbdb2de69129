//! The changes that healing makes, each with a name.

use serde::Serialize;
use strum::{Display, IntoStaticStr};

/// One change made to a reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Fix {
    /// What was done.
    pub kind: FixKind,
    /// The byte offset in the model's text: the answer, or the arguments of the tool call.
    pub offset: usize,
    /// The choice, counted from 0 in order of index.
    pub choice: u16,
    /// The tool call within the choice, counted from 0; `None` for the answer.
    pub call: Option<u16>,
}

impl Fix {
    #[inline]
    pub(crate) fn new(kind: FixKind, offset: usize) -> Self {
        Self {
            kind,
            offset,
            choice: 0,
            call: None,
        }
    }
}

/// The name of a [`Fix`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Display, IntoStaticStr)]
#[cfg_attr(test, derive(strum::EnumIter))]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum FixKind {
    /// White space around the value was trimmed.
    Whitespace,
    /// A Markdown fence was removed.
    Fence,
    /// Text around the value was removed.
    Prose,
    /// A reasoning block was removed.
    Reasoning,
    /// A wrapper tag or a leaked end token was removed.
    Tag,
    /// A commentary message, or text before a server tool, was removed.
    Preamble,
    /// A second copy of the value was removed.
    Repeat,
    /// An empty `{}` before the arguments of a tool call was removed.
    EmptyObject,
    /// A closer after the end of the value was removed.
    SurplusCloser,
    /// An invisible character outside strings was removed.
    Invisible,
    /// A comma before a closer was removed.
    TrailingComma,
    /// A comma between two members was added.
    MissingComma,
    /// A comment was removed.
    Comment,
    /// Single, curly or full-width quotes around a string became straight ones.
    Quotes,
    /// A full-width comma, colon or bracket became its ASCII form.
    FullWidth,
    /// A bare key was quoted.
    UnquotedKey,
    /// `True`, `False`, `None` or an upper-case literal became JSON's.
    Literal,
    /// A raw control character in a string was escaped.
    ControlCharacter,
    /// A backslash that starts no escape was escaped or removed, or an escape of Python was respelled.
    Escape,
    /// A quote inside a string was escaped.
    InnerQuote,
    /// `+1`, `.5` or `5.` was respelled.
    Number,
    /// A Python tuple became an array.
    Tuple,
    /// A template's doubled braces became single ones.
    DoubledBraces,
    /// The final closers were added.
    MissingCloser,
    /// A number, a boolean or null lost its quotes, where the schema allows no string.
    QuotedScalar,
    /// An object or an array was taken out of the string that it was encoded in.
    Encoded,
    /// A wrapper object around the value was removed.
    Wrapper,
    /// A list was put around a value or taken from around it, as the schema has it.
    ListShape,
    /// A string took the letter case of the enum member that it names.
    EnumCase,
    /// An optional member that was null, and may not be, was removed.
    NullMember,
    /// A call's index was missing, shared or out of order.
    CallIndex,
    /// A call's id was missing, shared or sent again.
    CallId,
    /// A call's name was sent again or in pieces, or had a prefix or a token that is no part of it.
    CallName,
    /// Empty or null arguments became `{}`.
    EmptyArguments,
    /// A value was put into the string that the dialect has for it.
    Stringified,
    /// Each delta was all the text so far, so only the last was kept.
    Cumulative,
    /// A call that was written as text became a real one.
    LiftedCall,
    /// An answer that came in the field for reasoning was put into the content.
    AnswerInReasoning,
    /// The finish reason became the normal one: after a cut-off that lost nothing, or for a turn with calls.
    FinishReason,
    /// **Data was lost**: the reply was cut off, and what it had from this offset on was dropped.
    Salvaged,
}

#[cfg(test)]
mod tests {
    use strum::IntoEnumIterator;

    use super::FixKind;

    #[test]
    fn the_manual_names_every_fix() {
        let pages = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/docs")).unwrap();
        let manual: String = pages
            .map(|page| std::fs::read_to_string(page.unwrap().path()).unwrap())
            .collect();
        for kind in FixKind::iter() {
            assert!(manual.contains(&format!("`{kind}`")), "{kind}");
        }
    }
}
