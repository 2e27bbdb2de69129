//! The reply that the facts of a response add up to: its choices, their texts and their tool calls.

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
use crate::json::{Kind, to_string};
use crate::lift::ends_in_call;
use crate::policy::{Expect, Policy};
use crate::reason::Reason;
use crate::rejection::{Rejection, ToolCall, Turn};
use crate::wire::error::{code, error_event};
use crate::wire::fact::{Fact, Form, Item, Mention, Place};
use crate::wire::field::Field;

/// The most choices, blocks and tool calls that one response may have.
const MAX_PARTS: usize = 4096;
/// About what each of them takes, apart from its text.
const PART_BYTES: usize = 256;

pub(super) struct Reply {
    pub policy: Policy,
    pub texts: Vec<Text>,
    /// In order of index.
    pub choices: SmallVec<[Choice; 1]>,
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

    /// Takes in one fact of an event or a body.
    #[inline]
    pub fn apply<'a>(&mut self, fact: Fact<'a>, effect: &mut Effect<'a>) {
        match fact {
            Fact::About(_) | Fact::Listed { .. } | Fact::Summarised(_) | Fact::Stale { .. } => {}
            Fact::Answer {
                form: Form::Mirror | Form::Echo,
                ..
            }
            | Fact::Arguments {
                form: Form::Mirror, ..
            } => {}
            Fact::Number { place, .. } => self.blocks.note_number(place.item),
            Fact::Usage(field) => effect.usage = Some(field),
            Fact::Progress(field) => effect.add(field, None),
            _ if self.parts() > MAX_PARTS => {
                effect.fail(
                    Reason::TooLarge
                        .because("the response has over 4,096 choices, blocks and tool calls"),
                );
            }
            Fact::Vacancy { choice, .. } => self.choice_mut(choice).has_vacancy = true,
            Fact::Answer { place, field, form } => self.answer(place, field, form, effect),
            Fact::Reasoning { choice, field } => self.reasoning(choice, field, effect),
            Fact::Call(mention) => self.mention(&mention, effect),
            Fact::Arguments { place, field, form } => self.arguments(place, field, form, effect),
            _ => {
                effect.is_unique = true;
                self.apply_rare(fact, effect);
            }
        }
    }

    fn apply_rare<'a>(&mut self, fact: Fact<'a>, effect: &mut Effect<'a>) {
        match fact {
            Fact::Message { place, commentary } => self.message(place, commentary, effect),
            Fact::Restart { .. } if !self.calls.all.is_empty() => {
                effect.fail(
                    Reason::Ambiguous
                        .because("another model took over after a tool call had begun"),
                );
            }
            Fact::ServerTool { place } | Fact::Restart { place }
                if self.blocks.note_server_tool(place.item) =>
            {
                self.choice_mut(place.choice).is_after_server_tool = true;
                effect.redirects_text = true;
            }
            Fact::Continues { place, continues } => {
                if let Some(call) = self.calls.find(place) {
                    self.calls.all[call].is_unfinished = continues;
                }
            }
            Fact::Refusal { choice } => self.choice_mut(choice).is_refused = true,
            Fact::Finish {
                choice,
                finish,
                reason,
            } => self.finish(choice, finish, reason, effect),
            Fact::ClaimsCalls { choice } => self.choice_mut(choice).claims_calls = true,
            Fact::FinishMark {
                choice,
                normal,
                with_calls,
                ..
            } => {
                self.choice_mut(choice).can_claim_calls |= normal != with_calls;
            }
            Fact::Queued => self.state.is_queued = true,
            Fact::Paused => self.state.is_paused = true,
            Fact::Error(error) => effect.failure = Some(error_event(error.node().raw())),
            Fact::End => {
                self.state.is_terminated = true;
                effect.redirects_text = true;
            }
            _ => {}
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

    fn message(&mut self, place: Place, commentary: bool, effect: &mut Effect<'_>) {
        let item = self.blocks.resolve(place).item;
        if self.blocks.note_message(item) {
            self.choice_mut(place.choice).awaits_text = true;
        }
        // The phase may be given only when the message is done.
        let is_current = self
            .choice_mut(place.choice)
            .block
            .is_some_and(|block| block.item == item);
        if commentary && self.blocks.note_commentary(item) && is_current {
            self.restart(place.choice);
            effect.redirects_text = true;
        }
    }

    #[inline]
    fn answer<'a>(&mut self, place: Place, field: Field<'a>, form: Form, effect: &mut Effect<'a>) {
        let place = self.blocks.resolve(place);
        effect.is_unique |= form != Form::Delta;
        let is_commentary = self.blocks.is_commentary(place.item);
        let has_text = field.has_text() || field.kind() == Kind::Object;
        let choice = self.choice_mut(place.choice);
        let (id, continues) = (
            choice.text,
            choice.block == Some(place) && !choice.is_after_server_tool,
        );
        choice.awaits_text &= !has_text;
        if !has_text || is_commentary {
            choice.has_preamble |= has_text;
            effect.add(field, None);
            if place.part.is_some() && !continues {
                self.blocks.note_empty(place);
            }
            return;
        }
        if form == Form::Whole && self.blocks.has_text(place) {
            if let Some(span) = self.span(place) {
                self.texts[id].compare(span, field.node());
            }
            return;
        }
        // A client that joins the deltas would miss a part that came only in a repeat.
        if self
            .choice_mut(place.choice)
            .form
            .replace(form)
            .is_some_and(|earlier| earlier != form)
        {
            self.texts[id].flaw = Some("a part of the answer has no deltas");
        }
        if !continues {
            self.begin_block(place);
            effect.redirects_text = true;
        }
        self.append(id, field, effect);
    }

    fn begin_block(&mut self, place: Place) {
        self.leave_preamble(place.choice);
        let choice = self.choice_mut(place.choice);
        let (id, restarts, previous) = (choice.text, choice.restarts, choice.block.replace(place));
        // The SDKs join text by block and not by arrival, so they would see another answer.
        if previous > Some(place) {
            self.texts[id].flaw = Some("the text blocks of one answer are out of order");
        }
        self.blocks
            .begin(place, previous, self.texts[id].generated().len(), restarts);
    }

    /// Makes the answer so far a preamble, if a server tool has run since.
    pub fn leave_preamble(&mut self, index: u64) {
        if std::mem::take(&mut self.choice_mut(index).is_after_server_tool) {
            self.restart(index);
        }
    }

    /// Makes all the answer so far a preamble.
    fn restart(&mut self, index: u64) {
        let choice = self.choice_mut(index);
        if choice.block.is_some() {
            choice.restart();
            let id = choice.text;
            self.texts[id].clear();
        }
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

    #[inline]
    fn reasoning<'a>(&mut self, index: u64, field: Field<'a>, effect: &mut Effect<'a>) {
        if !field.has_text() {
            return;
        }
        let position = self.add_choice(index);
        let id = match self.choices[position].reasoning {
            Some(id) => id,
            None => self.add_text(Text::new(Role::Reasoning, "")),
        };
        self.choices[position].reasoning = Some(id);
        self.choices[position].awaits_text = false;
        self.texts[id].append_node(field.node());
        effect.add(field, Some(id));
    }

    fn mention<'a>(&mut self, mention: &Mention<'a>, effect: &mut Effect<'a>) {
        self.add_choice(mention.place.choice);
        let tools = &self.policy.settings().tools;
        if self.calls.mention(mention, &self.texts, tools, effect) {
            let id = self.add_text(Text::new(Role::Arguments, ""));
            if self.calls.unowned.contains(&mention.place) {
                self.texts[id].flaw = Some("arguments came before their call");
            }
        }
    }

    #[inline]
    fn arguments<'a>(
        &mut self,
        place: Place,
        field: Field<'a>,
        form: Form,
        effect: &mut Effect<'a>,
    ) {
        if !field.exists() {
            return;
        }
        let Some(call) = self.calls.find(place) else {
            self.calls.unowned.insert(place);
            return effect.add(field, None);
        };
        let call = &mut self.calls.all[call];
        let (id, text) = (call.text, &mut self.texts[call.text]);
        effect.is_unique |= form != Form::Delta;
        call.has_field |= form != Form::Placeholder;
        call.has_placeholder |= form == Form::Placeholder;
        call.is_in_notation |= form == Form::Notation;
        let is_empty = field.is_string() && !field.has_text();
        match form {
            Form::Placeholder => {}
            Form::Whole if !text.generated().is_empty() && is_empty => call.has_empty_repeat = true,
            Form::Whole if !text.generated().is_empty() => {
                text.compare(0..text.generated().len(), field.node())
            }
            Form::Value | Form::Notation => {
                text.append_value(field.node());
                effect.generated.push(Generated {
                    field,
                    text: Some(id),
                });
            }
            _ if is_empty => {}
            _ => self.append(id, field, effect),
        }
    }

    #[inline]
    fn append<'a>(&mut self, id: usize, field: Field<'a>, effect: &mut Effect<'a>) {
        if self.state.is_terminated {
            effect.fail(Reason::Framing.because("text follows the end of the stream"));
        }
        let text = &mut self.texts[id];
        if field.is_string() {
            text.append_node(field.node());
        } else {
            text.append_value(field.node());
            text.was_not_a_string = true;
            effect.is_unique = true;
        }
        effect.generated.push(Generated {
            field,
            text: Some(id),
        });
    }

    fn finish(&mut self, index: u64, finish: Finish, reason: Field<'_>, effect: &mut Effect<'_>) {
        let settings = self.policy.settings();
        // A filter's notice is passed on with free text, and is read to its end where it is to be kept.
        let reads_on = (settings.expect == Expect::Anything && self.calls.all.is_empty())
            || settings.keeps_rejected;
        let id = self.choice_mut(index).text;
        let length = self.texts[id].generated().len();
        let choice = self.choice_mut(index);
        choice.end(finish, length, code(reason.node()));
        if let Some(rejection) = choice.failure(finish)
            && !(finish == Finish::Filtered && reads_on)
        {
            effect.fail(rejection);
        }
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
