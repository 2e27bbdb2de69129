//! The reply that the facts of a response add up to: its choices, their texts and their tool calls.

mod apply;
mod blocks;
mod calls;
mod choice;
mod effect;
mod text;

use std::ops::Range;

use blocks::Blocks;
pub(super) use calls::Call;
use calls::Calls;
pub(super) use choice::Choice;
pub(super) use effect::{Effect, Generated};
use smallvec::SmallVec;
pub(super) use text::{Health, Role, Text};

use crate::finish::Finish;
use crate::json::to_string;
use crate::lift::ends_in_call;
use crate::policy::{Expect, Policy};
use crate::rejection::{Rejection, ToolCall, Turn};
use crate::wire::fact::{Item, Place};

/// About what a choice, a block or a tool call takes, apart from its text.
const PART_BYTES: usize = 256;

pub(super) struct Reply {
    pub policy: Policy,
    pub texts: Vec<Text>,
    /// In order of index.
    pub choices: SmallVec<Choice, 1>,
    pub calls: Calls,
    pub blocks: Blocks,
    pub state: State,
    /// Bytes of generated text, reasoning included.
    pub progress: usize,
}

/// What the provider has said of the response as a whole.
#[derive(Clone, Copy, Default)]
pub(super) struct State {
    pub is_terminated: bool,
    pub is_queued: bool,
    pub is_paused: bool,
}

impl Reply {
    pub fn new(policy: &Policy) -> Self {
        Self {
            policy: policy.clone(),
            texts: Vec::new(),
            choices: SmallVec::new(),
            calls: Calls::default(),
            blocks: Blocks::default(),
            state: State::default(),
            progress: 0,
        }
    }

    fn parts(&self) -> usize {
        self.choices.len() + self.calls.all.len() + self.calls.unowned.len() + self.blocks.count()
    }

    /// An estimate of the memory of all but the texts' bytes.
    pub fn overhead(&self) -> usize {
        self.texts.capacity() * size_of::<Text>() + self.parts() * PART_BYTES + self.calls.memory()
    }

    /// The position of a choice, which is added if it is new.
    #[inline]
    pub fn add_choice(&mut self, index: u64) -> usize {
        self.position(index).unwrap_or_else(|position| {
            let settings = self.policy.settings();
            let text = match settings.expect {
                Expect::Anything => Text::new(Role::Prose, ""),
                _ => Text::new(Role::Answer, &settings.prefill),
            };
            let text = self.add_text(text);
            self.choices.insert(position, Choice::new(index, text));
            position
        })
    }

    #[inline]
    fn choice_mut(&mut self, index: u64) -> &mut Choice {
        let position = self.add_choice(index);
        &mut self.choices[position]
    }

    pub fn choice(&self, index: u64) -> Option<&Choice> {
        Some(&self.choices[self.position(index).ok()?])
    }

    #[inline]
    fn position(&self, index: u64) -> Result<usize, usize> {
        self.choices
            .binary_search_by_key(&index, |choice| choice.index)
    }

    fn add_text(&mut self, text: Text) -> usize {
        // Most replies have one or two texts, and a text's own state is large.
        self.texts.reserve_exact(usize::from(self.texts.len() < 3));
        self.texts.push(text);
        self.texts.len() - 1
    }

    /// Where a block's text is in its answer, unless it is a preamble.
    pub fn span(&self, place: Place) -> Option<Range<usize>> {
        let choice = self.choice(place.choice)?;
        self.blocks.span(
            place,
            choice.restarts,
            self.texts[choice.text].generated().len(),
        )
    }

    /// The block that has the byte at `offset` of a choice's answer.
    pub fn block_at(&self, choice: u64, offset: usize) -> Option<Place> {
        let mut places = self.blocks.places().filter(|place| place.choice == choice);
        places.find(|&place| self.span(place).is_some_and(|span| span.contains(&offset)))
    }

    /// How a choice ended.
    pub fn finish_of(&self, choice: &Choice) -> Option<Finish> {
        choice.finish(self.texts[choice.text].generated().len())
    }

    /// Whether each choice has its finish reason.
    pub fn has_ended(&self) -> bool {
        !self.choices.is_empty()
            && self
                .choices
                .iter()
                .all(|choice| self.finish_of(choice).is_some())
    }

    /// The text of the choice's reasoning that is kept.
    pub fn reasoning_of(&self, choice: &Choice) -> Option<&Text> {
        choice.reasoning.map(|id| &self.texts[id])
    }

    /// The first choice, while its text is to be a JSON answer.
    pub fn answering_choice(&self) -> Option<&Choice> {
        let wants_json = matches!(self.policy.expect(), Expect::Json | Expect::ObjectOrArray);
        let choice = self
            .choice(0)
            .filter(|choice| wants_json && !choice.is_refused)?;
        self.calls.all.is_empty().then_some(choice)
    }

    /// Whether what has not gone out yet may turn out to be a tool call, or the lack of one.
    pub fn may_become_call(&mut self) -> bool {
        let tools = &self.policy.settings().tools;
        for choice in &mut self.choices {
            if choice.claims_calls {
                return true;
            }
            if !tools.lifts_calls() {
                continue;
            }
            let text = self.texts[choice.text].generated();
            let is_empty_at_end = choice.has_ending() && text.trim_ascii().is_empty();
            let reasoning = choice
                .reasoning
                .map_or(&[][..], |id| self.texts[id].generated());
            // A message that turns out to be only a call is removed, so its start must wait too.
            if choice.awaits_text
                || (is_empty_at_end && ends_in_call(reasoning))
                || !choice.markers.is_clear(text, tools)
            {
                return true;
            }
        }
        false
    }

    /// Scans what a text has gained, and applies the limits on it. With `fails_early`, a value that can no longer fit
    /// its schema fails too.
    pub fn inspect(&mut self, id: usize, fails_early: bool) -> Result<Health, Rejection> {
        let fails_early = fails_early
            && (self.texts[id].is_arguments()
                || (self.calls.all.is_empty() && !self.may_become_call()));
        let (settings, text) = (self.policy.settings(), &mut self.texts[id]);
        let Some(call) = self
            .calls
            .all
            .iter()
            .rfind(|call| text.is_arguments() && call.text == id)
        else {
            return text.inspect(settings.answer_rules(), &settings.limits, fails_early);
        };
        // A name or a schema that is at fault is the judge's business.
        let tool = settings.tools.resolve(&call.name).unwrap_or(&call.name);
        let schema = settings
            .tools
            .compile(tool, &call.namespace)
            .ok()
            .flatten()
            .filter(|_| !call.is_in_notation);
        let outcome = text.inspect(
            settings.argument_rules(tool, schema.as_ref()),
            &settings.limits,
            fails_early,
        );
        outcome.map_err(|rejection| {
            rejection.with_failed_call(settings.tools.failed_call(
                Some(call.position),
                tool,
                &call.namespace,
            ))
        })
    }

    /// What the model said in a choice.
    pub fn turn(&self, choice: &Choice) -> Turn {
        let calls = self.calls.of(choice.index).map(|(_, call)| ToolCall {
            id: call.id.clone().unwrap_or_default(),
            name: call.name.clone(),
            arguments: to_string(self.texts[call.text].generated()),
        });
        Turn {
            text: to_string(self.texts[choice.text].generated()),
            calls: calls.collect(),
        }
    }

    /// The number of the item that the answer is growing in.
    pub fn current_item(&self, choice: &Choice) -> Item {
        choice.block.map_or(Item::Unnumbered, |block| block.item)
    }
}
