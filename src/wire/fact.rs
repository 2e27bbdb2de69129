//! The vocabulary in which a dialect describes an event or a body. The gate hears it twice: once to judge the reply,
//! and again to rewrite it.

use crate::json::Node;

pub(crate) type Tell<'t, 'a> = &'t mut dyn FnMut(Fact<'a>);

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

/// How a node relates to its text.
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
    /// Tool arguments as a JSON value, not inside a string.
    Value,
}

/// The member of an object in which a call's arguments are, or would be.
#[derive(Clone, Copy)]
pub(crate) struct Holder<'a> {
    pub object: Node<'a>,
    pub key: &'static str,
    pub form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Ending {
    /// The model itself ended.
    Stop,
    /// A stop sequence, or a reason that is not known.
    Unclear,
    Cut,
    /// The turn is to be continued, so even a whole value is not yet its answer.
    Paused,
    /// A body about a response that has not run yet.
    Queued,
    Filtered,
    ModelFailed,
    ProviderFailed,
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
        node: Node<'a>,
        form: Form,
    },
    /// A call that the client must run, or a later mention of one. Without a holder, its input is not JSON.
    Call {
        place: Place,
        id: Option<Node<'a>>,
        name: Node<'a>,
        holder: Option<Holder<'a>>,
    },
    Arguments {
        place: Place,
        node: Node<'a>,
        form: Form,
    },
    /// Arguments as path and value pairs, and whether more will come.
    ArgumentPairs {
        place: Place,
        pairs: Node<'a>,
        continues: bool,
    },
    /// A tool that the provider ran. Text before it is a preamble.
    ServerTool {
        place: Place,
    },
    /// Generated text that is not judged, such as reasoning.
    Progress(Node<'a>),
    Refusal {
        choice: u64,
    },
    Finish {
        choice: u64,
        ending: Ending,
        reason: Node<'a>,
    },
    Usage(Node<'a>),
    Error(Node<'a>),
    /// The stream's terminator.
    End,

    /// The event is about this item or part, and goes if that goes.
    About(Place),
    /// An array element that goes if its item or part goes.
    Listed {
        place: Place,
        node: Node<'a>,
    },
    /// The number of an item, or of a part if the place has one.
    Number {
        place: Place,
        node: Node<'a>,
    },
    /// What no longer fits once the choice is healed, and what it becomes. With `None`, the event goes.
    Stale {
        choice: u64,
        node: Node<'a>,
        with: Option<&'static str>,
    },
    /// What shows that the choice was cut off, and what it becomes when that is released.
    CutMark {
        choice: u64,
        node: Node<'a>,
        with: &'static str,
    },
    /// Where an answer could be put if the choice has no text at all.
    Vacancy {
        choice: u64,
        node: Node<'a>,
    },
}

impl<'a> Fact<'a> {
    #[inline]
    pub fn stale(choice: u64, node: Node<'a>, with: &'static str, tell: Tell<'_, 'a>) {
        if node.exists() {
            tell(Self::Stale {
                choice,
                node,
                with: Some(with),
            });
        }
    }

    /// Tells of a finish reason, which becomes `normal` if a cut-off reply is released.
    pub fn finish(
        choice: u64,
        ending: Ending,
        reason: Node<'a>,
        normal: &'static str,
        tell: Tell<'_, 'a>,
    ) {
        tell(Self::Finish {
            choice,
            ending,
            reason,
        });
        if ending == Ending::Cut {
            tell(Self::CutMark {
                choice,
                node: reason,
                with: normal,
            });
        }
    }
}
