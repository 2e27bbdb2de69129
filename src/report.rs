//! What is known about a reply once it has been judged.

use serde::Serialize;
use strum::{Display, EnumIter, IntoStaticStr};

use crate::Reason;

/// The account that comes with every verdict. It holds no model text, so it is safe to log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// What became of the reply.
    #[serde(flatten)]
    pub verdict: Verdict,
    /// Every change made, in order of position within each answer or tool call.
    pub fixes: Vec<Fix>,
    /// How the reply ended. A released cut-off reply still says [`Finish::Length`] here.
    pub finish: Finish,
    /// The provider's own word for the ending, such as `end_turn`.
    pub finish_reason: Option<Box<str>>,
    /// The tokens billed, if the provider said. A failed attempt is billed too.
    pub usage: Option<Usage>,
    /// Bytes read from the provider.
    pub bytes_read: usize,
    /// The most memory that holding the response kept alive.
    pub bytes_held: usize,
    /// Set when the repair hook supplied a value.
    pub hook: Option<HookResult>,
}

/// What became of a reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Display, IntoStaticStr)]
#[serde(rename_all = "kebab-case", tag = "verdict", content = "reason")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// Not judged: the reply is still arriving, or was abandoned before its end.
    #[default]
    Pending,
    /// Released untouched.
    Clean,
    /// Released with the changes in [`Report::fixes`], or with the hook's value.
    Healed,
    /// Not released.
    Failover(Reason),
}

/// How a reply ended, as far as the provider told.
#[derive(
    Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, strum::EnumString, strum::VariantNames,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[non_exhaustive]
pub enum Finish {
    /// The model itself ended the reply, so missing final closers may be added.
    Stop,
    /// The provider cut the reply off.
    Length,
    /// Not known, or a stop sequence ended it.
    #[default]
    Unknown,
}

/// Token counts, in one form for all dialects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// All tokens of the prompt, cached ones included.
    pub input_tokens: u64,
    /// All generated tokens, reasoning included.
    pub output_tokens: u64,
    /// The part of the input that was read from a cache.
    pub cached_tokens: u64,
    /// The part of the output that was reasoning.
    pub reasoning_tokens: u64,
}

/// What is known of a value that the repair hook supplied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct HookResult {
    /// Whether it fits the policy's schema; true when there is none.
    pub fits_schema: bool,
}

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
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Display, IntoStaticStr, EnumIter)]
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
    /// An invalid escape was made valid.
    Escape,
    /// A quote inside a string was escaped.
    InnerQuote,
    /// `+1`, `.5` or `5.` was respelled.
    Number,
    /// A template's doubled braces became single ones.
    DoubledBraces,
    /// The final closers were added.
    MissingCloser,
    /// The finish reason of a cut-off reply became the normal one.
    FinishReason,
    /// **Data was lost**: the reply was cut off, and what it had from this offset on was dropped.
    Salvaged,
}
