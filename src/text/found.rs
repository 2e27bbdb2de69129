//! What the tracker finds in a reply, for `choose` to pick from.

use std::ops::Range;

use smallvec::SmallVec;

use super::answer::Answer;
use crate::fix::FixKind;
use crate::rejection::Fault;
use crate::schema::Walk;

/// What a reply holds after the last closer of reasoning that had no opener.
#[derive(Default)]
pub(super) struct Found {
    pub values: SmallVec<Value, 1>,
    /// Whether one of the values had the place of an answer when it was found.
    pub has_answer: bool,
    pub markup: SmallVec<Markup, 2>,
    pub fault: Option<Fault>,
    /// The memory that the mended values keep alive.
    pub mended_bytes: usize,
    /// The check of the latest long value, as far as it has come.
    pub check: Option<Box<Check>>,
}

/// A schema's walk over a value, begun while that was arriving.
pub(super) struct Check {
    pub start: usize,
    /// Whether it reads the mender's output, and not the text as it stands.
    pub is_mended: bool,
    pub walk: Walk,
}

impl Check {
    /// Whether what it has read is the start of `answer`.
    pub fn is_of(&self, answer: &Answer) -> bool {
        self.start == answer.span.start && (self.is_mended || answer.mended.is_none())
    }
}

/// A piece of the text that is neither prose nor the answer.
#[derive(Clone)]
pub(super) struct Markup {
    pub kind: FixKind,
    pub span: Range<usize>,
}

#[derive(Clone)]
pub(super) struct Value {
    pub answer: Answer,
    pub role: Role,
    pub label: Label,
}

/// What a value's place makes of it, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Role {
    /// A citation or an index: neither the answer nor a rival.
    Mark,
    /// Numbers in a sentence, or a literal in a program: a rival only after the answer.
    Literal,
    /// Perhaps a part of something else: never the answer, always a rival.
    Part,
    /// Amid words: the answer only if the prose is short.
    InSentence,
    /// Set apart from the prose.
    Apart,
}

impl Role {
    pub fn can_answer(self) -> bool {
        self >= Self::InSentence
    }
}

/// The words that introduce a value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Label {
    None,
    /// They are known to announce the answer.
    Answer,
    /// A short label of unknown meaning, which may as well be "Input".
    Unknown,
}
