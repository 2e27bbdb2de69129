//! Live release: the provider's own events go out as they come, with what is certain of the answer in their deltas.
//!
//! An event that adds nothing to the answer waits for the next one that does. From the finish reason on, all wait for
//! the verdict, and so does the rest of the value.

use bytes::Bytes;

use super::decoder::Decoder;
use super::editor::Editor;
use super::hold::Hold;
use super::plan::{Plan, Replacement, Scope};
use super::replay::replay_all;
use super::reply::{Choice, Reply};
use super::template::Match;
use crate::json::to_string;
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::wire::fact::{Form, Place};
use crate::wire::framing::Payload;

/// An event that has just been read.
#[derive(Clone, Copy)]
pub(super) enum Arrival<'a> {
    /// One that matched a skeleton, at the start of `source`.
    Matched {
        skeleton: usize,
        source: &'a [u8],
        found: &'a Match,
    },
    Parsed {
        event: &'a [u8],
        grew_answer: bool,
        is_unique: bool,
    },
}

/// What live release works on.
pub(super) struct Parts<'a> {
    pub decoder: &'a Decoder,
    pub reply: &'a mut Reply,
    pub hold: &'a mut Hold,
    pub out: &'a mut Vec<u8>,
    /// Whether anything has gone out.
    pub has_passed: &'a mut bool,
}

#[derive(Default)]
pub(super) struct Live {
    /// It is there from the answer's first byte on.
    answer: Option<Box<Sending>>,
    /// The progress up to which reasoning has gone out.
    progress: usize,
}

struct Sending {
    editor: Editor,
    /// The block that all of the answer goes into, and an offset that it has.
    block: Option<Place>,
    block_offset: usize,
    /// How often the answer had started again before.
    restarts: usize,
    sent: Vec<u8>,
    /// The last event that carried it, which a new delta is made after.
    last_event: Vec<u8>,
    /// Whether the hold has an event that must wait for the verdict, so that no later one can go out either.
    is_sealed: bool,
}

impl Live {
    /// Whether a part of the answer has gone out.
    pub fn has_begun(&self) -> bool {
        self.answer.is_some()
    }

    pub fn memory(&self) -> usize {
        self.answer.as_ref().map_or(0, |answer| {
            answer.sent.capacity() + answer.last_event.capacity()
        })
    }

    /// Sends what the event that was just read allows. Returns false if that event itself must be held.
    #[inline]
    pub fn send(&mut self, arrival: Arrival<'_>, parts: Parts<'_>) -> bool {
        let choice = match &parts.reply.choices[..] {
            [choice] => choice,
            [] if parts.reply.calls.all.is_empty() => return self.send_reasoning(arrival, parts),
            _ => return false,
        };
        let is_open =
            parts.reply.calls.all.is_empty() && !choice.is_refused && !choice.has_ending();
        if !is_open || parts.reply.state.is_terminated {
            return false;
        }
        let (grew_answer, is_unique) = match arrival {
            Arrival::Matched { skeleton, .. } => (
                parts.decoder.skeletons.all[skeleton].text == Some(choice.text),
                false,
            ),
            Arrival::Parsed {
                grew_answer,
                is_unique,
                ..
            } => (grew_answer, is_unique),
        };
        if let Some(answer) = &mut self.answer {
            answer.is_sealed |= is_unique || choice.block != answer.block;
            // What has gone out was a preamble, and the new text does not continue it.
            if choice.restarts != answer.restarts {
                return false;
            }
        }
        if !grew_answer {
            return self.answer.is_none() && self.send_reasoning(arrival, parts);
        }
        if self.answer.is_none() && (is_unique || choice.form != Some(Form::Delta)) {
            return false;
        }
        self.send_answer(arrival, parts)
    }

    /// Reasoning flows as it is, until the answer's first block or text has come.
    fn send_reasoning(&mut self, arrival: Arrival<'_>, parts: Parts<'_>) -> bool {
        let reply = &parts.reply;
        let has_block = |choice: &Choice| choice.block.is_some() || choice.has_preamble;
        let has_answer = reply.choices.iter().any(has_block) || !reply.blocks.messages.is_empty();
        if has_answer || reply.progress == self.progress {
            return false;
        }
        self.progress = reply.progress;
        let skeletons = &parts.decoder.skeletons.all;
        replay_all(&std::mem::take(parts.hold), skeletons, parts.out);
        parts.out.extend_from_slice(match arrival {
            Arrival::Matched { source, found, .. } => &source[..found.length],
            Arrival::Parsed { event, .. } => event,
        });
        *parts.has_passed = true;
        true
    }

    #[inline]
    fn send_answer(&mut self, arrival: Arrival<'_>, parts: Parts<'_>) -> bool {
        let Parts {
            decoder,
            reply,
            hold,
            out,
            has_passed,
        } = parts;
        let already = self.answer.as_ref().map_or(0, |answer| answer.sent.len());
        // A value that is the whole reply may be a call.
        let may_be_call = already == 0 && reply.may_become_call();
        let id = reply.choices[0].text;
        let committed = if may_be_call {
            &[]
        } else {
            reply.texts[id].commit(reply.policy.settings())
        };
        let new = committed.get(already..).unwrap_or_default();
        let answer = match &mut self.answer {
            Some(answer) => {
                answer.sent.extend_from_slice(new);
                answer
            }
            None if new.is_empty() => return false,
            None => self
                .answer
                .insert(Sending::new(new.to_vec(), decoder, reply, !*has_passed)),
        };
        *has_passed = true;
        reply.texts[id].sent = reply.texts[id].generated().len();

        let (new, skeletons) = (&answer.sent[already..], &decoder.skeletons.all[..]);
        if answer.is_sealed {
            write_delta(&answer.last_event, new, decoder, out);
            return false;
        }
        if !hold.is_empty() {
            answer
                .editor
                .write_all(&std::mem::take(hold), skeletons, reply, out);
        }
        let start = out.len();
        match arrival {
            Arrival::Matched {
                skeleton,
                source,
                found,
            } => {
                answer
                    .editor
                    .write_match(skeleton, skeletons, source, found, new, reply, out);
            }
            Arrival::Parsed { event, .. } => {
                answer
                    .editor
                    .write_event(event, id, Bytes::copy_from_slice(new), reply, out)
            }
        }
        answer.last_event.clear();
        answer.last_event.extend_from_slice(&out[start..]);
        true
    }

    /// Sends the rest of the answer that a plan releases, and makes the plan fit what has gone out.
    pub fn conclude(
        &mut self,
        plan: &mut Plan,
        decoder: &Decoder,
        reply: &Reply,
        out: &mut Vec<u8>,
    ) -> Result<(), Rejection> {
        let Some(answer) = self.answer.take() else {
            return Ok(());
        };
        // It was the only choice when it began.
        let choice = answer
            .block
            .and_then(|block| reply.choice(block.choice))
            .unwrap_or(&reply.choices[0]);
        let text = &reply.texts[choice.text];
        let unchanged = || Replacement::Other(text.generated().into());
        plan.texts.entry(choice.text).or_insert_with(unchanged);
        let is_same_answer = matches!(
            plan.choice(choice.index).scope,
            Scope::None | Scope::Value { .. }
        ) && reply.block_at(choice.index, answer.block_offset) == answer.block;
        let Some(rest) = plan
            .released(choice.text, text)
            .strip_prefix(&answer.sent[..])
            .filter(|_| is_same_answer)
        else {
            return Err(Reason::Ambiguous
                .because("the value that has gone out turned out not to be the answer"));
        };
        write_delta(&answer.last_event, rest, decoder, out);
        let choice_plan = plan.choice(choice.index);
        choice_plan.scope = Scope::Value {
            start: answer.block_offset,
        };
        choice_plan.is_sent = true;
        Ok(())
    }
}

impl Sending {
    #[cold]
    fn new(sent: Vec<u8>, decoder: &Decoder, reply: &mut Reply, is_first_event: bool) -> Box<Self> {
        let choice = &mut reply.choices[0];
        choice.has_sent_answer = true;
        let restarts = choice.restarts;
        let (block, block_offset) = (choice.block, reply.texts[choice.text].generated().len() - 1);
        let mut plan = Plan::default();
        plan.texts
            .insert(choice.text, Replacement::Other(Vec::new()));
        plan.choice(choice.index).scope = Scope::Value {
            start: block_offset,
        };
        plan.choice(choice.index).is_sent = true;
        let editor = Editor::new(decoder.format(), plan, reply, is_first_event);
        Box::new(Self {
            editor,
            block,
            block_offset,
            restarts,
            sent,
            last_event: Vec::new(),
            is_sealed: false,
        })
    }
}

/// Writes a delta of its own for text that no event of the provider's can carry.
fn write_delta(last_event: &[u8], text: &[u8], decoder: &Decoder, out: &mut Vec<u8>) {
    if !text.is_empty()
        && let Payload::Json(last) = decoder.framing().open(last_event, true).payload
    {
        let last = serde_json::from_slice(&last).unwrap_or_default();
        decoder
            .framing()
            .wrap(&decoder.format().delta(&last, &to_string(text)), out);
    }
}
