//! The vocabulary in which a dialect describes an event or a body. The gate takes it twice: once to judge the reply,
//! and again to rewrite it.

use super::field::Field;
use crate::finish::Finish;
use crate::json::Kind;

pub(crate) type Emit<'e, 'a> = &'e mut dyn FnMut(Fact<'a>);

/// Where a text belongs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Place {
    pub choice: u64,
    pub item: Item,
    /// The part of a message; `None` for the item as a whole.
    pub part: Option<u64>,
}

/// A message, content block or tool call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Item {
    /// The choice's only text, or its latest call.
    Unnumbered,
    Numbered(u64),
    /// In a closing summary, whose positions need not match the stream's numbers.
    NthMessage(usize),
    NthCall(usize),
}

impl Place {
    pub fn of_choice(choice: u64) -> Self {
        Self {
            choice,
            item: Item::Unnumbered,
            part: None,
        }
    }

    pub fn of_item(item: Item) -> Self {
        Self {
            choice: 0,
            item,
            part: None,
        }
    }
}

/// How a field relates to its text. Some servers put the value itself where a string with its JSON should be.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Form {
    /// A string with the next piece.
    Delta,
    /// A string with all of it: a repeat of the deltas, or the only copy.
    Whole,
    /// A string that repeats the delta beside it.
    Mirror,
    /// A string that repeats either the delta beside it or all the text so far.
    Echo,
    /// A JSON value, where the dialect has one.
    Value,
    /// An empty object, which stands unless deltas follow.
    Placeholder,
    /// JSON in the dialect's own notation, which only [`Format::assemble`](super::format::Format::assemble) reads.
    Notation,
}

/// A call that the client must run, or a later mention of one.
#[derive(Clone, Copy)]
pub(crate) struct Mention<'a> {
    pub place: Place,
    /// The object that describes the call.
    pub object: Field<'a>,
    /// `None` where the dialect needs no id.
    pub id: Option<Field<'a>>,
    pub name: Field<'a>,
    pub namespace: Option<Field<'a>>,
    pub input: Input,
    pub grouping: Grouping<'a>,
}

/// What a call takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Input {
    #[default]
    Json,
    /// Free text, or the action of a built-in tool. It is not judged.
    Other,
}

/// How a mention is matched with its call.
#[derive(Clone, Copy)]
pub(crate) enum Grouping<'a> {
    /// The place says which call it is.
    ByPlace,
    /// Each mention is a new call.
    Whole,
    /// Each mention with a name is a new call.
    ByName,
    /// Clients join what shares an index, and servers get that wrong. These are the arguments that come with it.
    ByIndex(Field<'a>),
}

#[derive(Clone, Copy)]
pub(crate) enum Fact<'a> {
    /// A message, which is the answer or commentary on the way to it.
    Message {
        place: Place,
        commentary: bool,
    },
    Answer {
        place: Place,
        field: Field<'a>,
        form: Form,
    },
    /// The next piece of a choice's reasoning.
    Reasoning {
        choice: u64,
        field: Field<'a>,
    },
    /// Other generated text, which is not judged.
    Progress(Field<'a>),
    Call(Mention<'a>),
    Arguments {
        place: Place,
        field: Field<'a>,
        form: Form,
    },
    /// Whether more of a call's arguments is still to come.
    Continues {
        place: Place,
        continues: bool,
    },
    /// A tool that the provider ran. Text before it is a preamble.
    ServerTool {
        place: Place,
    },
    /// Another model starts the turn again.
    Restart {
        place: Place,
    },
    Refusal {
        choice: u64,
    },
    Finish {
        choice: u64,
        finish: Finish,
        reason: Field<'a>,
    },
    /// The finish reason says that the turn has calls.
    ClaimsCalls {
        choice: u64,
    },
    /// A body about a response that has not run yet.
    Queued,
    /// The client is to send the turn back, so that the provider can go on with it.
    Paused,
    Usage(Field<'a>),
    Error(Field<'a>),
    /// The stream's terminator.
    End,

    /// The event is about this item or part, and goes if that goes.
    About(Place),
    /// An array element that goes if its item or part goes.
    Listed {
        place: Place,
        field: Field<'a>,
    },
    /// A finished item other than a message, which a closing summary repeats.
    Summarised(Field<'a>),
    /// The number of an item, or of a part if the place has one.
    Number {
        place: Place,
        field: Field<'a>,
    },
    /// What no longer fits once the choice is healed, and what it becomes. With `None`, the event goes.
    Stale {
        choice: u64,
        field: Field<'a>,
        with: Option<&'static str>,
    },
    /// A member that shows how the choice ended, and its JSON for a normal ending without and with calls.
    FinishMark {
        choice: u64,
        object: Field<'a>,
        key: &'static str,
        normal: &'static str,
        with_calls: &'static str,
    },
    /// Where an answer or calls could be added to the choice.
    Vacancy {
        choice: u64,
        field: Field<'a>,
    },
}

#[inline]
pub(super) fn emit_stale<'a>(
    choice: u64,
    field: Field<'a>,
    with: &'static str,
    emit: Emit<'_, 'a>,
) {
    if field.exists() {
        emit(Fact::Stale {
            choice,
            field,
            with: Some(with),
        });
    }
}

/// Emits an `error` member, unless it is one of the ways to say that there is none.
#[inline]
pub(super) fn emit_error<'a>(error: Field<'a>, emit: Emit<'_, 'a>) {
    if error.has_text() || error.has_members() || error.kind() == Kind::True {
        emit(Fact::Error(error));
    }
}

#[inline]
pub(super) fn emit_usage<'a>(usage: Field<'a>, emit: Emit<'_, 'a>) {
    if usage.exists() {
        emit(Fact::Usage(usage));
    }
}
