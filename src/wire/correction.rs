//! The turns that show a model its failed reply, before a dialect writes them.

use std::fmt::Write;

use serde_json::{Value, json};

use super::edit::Edits;
use crate::json::{Kind, Node, Tree};
use crate::reason::Reason;
use crate::rejection::{Rejection, ToolCall};

/// No more of a reply is shown, so that one that ran away does not fill the context.
const MAX_SHOWN: usize = 32 << 10;
/// Providers refuse an empty turn, and some refuse two of the user's in a row.
const NO_REPLY: &str = "(no reply)";
const NOT_RUN: &str =
    "Not run, because another call of this turn was invalid. Make this call again.";

/// A failed turn and the answer to it. The plain form, `reply` and `feedback`, is one that every provider takes.
pub(crate) struct Correction<'a> {
    /// All that the model said, with the prefill before it and its calls written out. It is never empty.
    pub reply: String,
    pub feedback: String,
    /// The text beside `calls`, which may be empty.
    pub text: &'a str,
    /// The calls with their results. It is empty unless each has a sound name, and an object for its arguments.
    pub calls: Vec<AnsweredCall<'a>>,
    /// Whether the model is known to have reasoned. Some providers want that back beside its calls, and it is not kept.
    pub has_reasoning: bool,
    has_prefill: bool,
}

pub(crate) struct AnsweredCall<'a> {
    /// It may be empty: see [`Correction::has_calls_with_ids`].
    pub id: &'a str,
    pub name: &'a str,
    /// A JSON object.
    pub arguments: &'a str,
    pub result: String,
}

impl<'a> Correction<'a> {
    pub fn new(rejection: &'a Rejection, prefill: &str) -> Self {
        let (text, calls) = match rejection.turn() {
            Some(turn) => (turn.text.as_str(), &turn.calls[..]),
            None => (rejection.raw(), &[][..]),
        };
        let feedback = feedback(rejection);
        let failed = rejection.failed_call().and_then(|call| call.position);
        let mut answered = Vec::new();
        if failed.is_some()
            && prefill.is_empty()
            && rejection.reason() != Reason::UnknownTool
            && calls.iter().all(can_be_resent)
        {
            for (position, call) in calls.iter().enumerate() {
                let is_failed = failed == Some(position);
                answered.push(AnsweredCall {
                    id: &call.id,
                    name: &call.name,
                    arguments: arguments(call),
                    result: if is_failed { &feedback } else { NOT_RUN }.into(),
                });
            }
        }
        let usage = rejection.report().usage.unwrap_or_default();
        Self {
            reply: written_out(prefill, text, calls),
            feedback,
            text: shortened(text),
            calls: answered,
            has_reasoning: usage.reasoning_tokens > 0,
            has_prefill: !prefill.is_empty(),
        }
    }

    /// Whether there are calls, and a result can name each by an id of its own.
    pub fn has_calls_with_ids(&self) -> bool {
        let is_sound = |(position, call): (usize, &AnsweredCall<'_>)| {
            is_identifier(call.id)
                && self.calls[..position]
                    .iter()
                    .all(|other| other.id != call.id)
        };
        !self.calls.is_empty() && self.calls.iter().enumerate().all(is_sound)
    }

    /// The plain form, as the messages that most dialects share.
    pub fn plain_messages(&self) -> Vec<String> {
        let message = |role, content| json!({"role": role, "content": content}).to_string();
        vec![
            message("assistant", &self.reply),
            message("user", &self.feedback),
        ]
    }

    /// Adds `messages` to the conversation at `key`. They go before a prefill, since the client will put that before
    /// whatever it gets.
    pub fn add_to(&self, body: Node<'_>, key: &str, messages: &[String], edits: &mut Edits) {
        let last = body.get(key).elements().last();
        match last.filter(|_| self.has_prefill) {
            Some(prefill) => {
                let prefill_json = String::from_utf8_lossy(prefill.raw());
                edits.replace(prefill, format!("{},{prefill_json}", messages.join(",")));
            }
            None => edits.extend(body, key, messages),
        }
    }
}

/// Each value as JSON text.
pub(crate) fn texts(values: &[Value]) -> Vec<String> {
    values.iter().map(Value::to_string).collect()
}

fn feedback(rejection: &Rejection) -> String {
    let fault = rejection.feedback();
    let has_calls = rejection.turn().is_some_and(|turn| !turn.calls.is_empty());
    let advice = match rejection.reason() {
        Reason::NoToolCall => "Call the tool now.",
        Reason::UnknownTool => "Call only the tools that are offered.",
        Reason::GenerationFailed => "Try again, in exactly the form that was asked for.",
        _ if has_calls || rejection.failed_call().is_some() => {
            "Call the tool again, with complete and correct JSON arguments."
        }
        Reason::CutOff => "Send the whole JSON again, compactly, and nothing else.",
        _ => "Send the whole corrected JSON, and nothing else.",
    };
    format!("That could not be used: {fault}\n{advice}")
}

fn written_out(prefill: &str, text: &str, calls: &[ToolCall]) -> String {
    let mut reply = format!("{prefill}{text}");
    for call in calls {
        let _ = write!(reply, "\n(I called {} with {})", call.name, arguments(call));
    }
    match shortened(&reply) {
        "" => NO_REPLY.into(),
        reply => reply.into(),
    }
}

/// A call without arguments has an empty object.
fn arguments(call: &ToolCall) -> &str {
    match call.arguments.trim() {
        "" => "{}",
        arguments => arguments,
    }
}

fn shortened(text: &str) -> &str {
    let text = text.trim();
    &text[..text.floor_char_boundary(MAX_SHOWN)]
}

/// Servers parse the arguments of earlier calls for their chat templates, and answer 400 if they cannot.
fn can_be_resent(call: &ToolCall) -> bool {
    let is_object = |json: &str| {
        let mut tree = Tree::default();
        let root = tree.parse(json.as_bytes(), usize::MAX);
        root.is_ok_and(|root| root.kind() == Kind::Object)
    };
    is_identifier(&call.name) && call.arguments.len() <= MAX_SHOWN && is_object(arguments(call))
}

fn is_identifier(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"_-.:".contains(&byte);
    !name.is_empty() && name.bytes().all(is_plain)
}
