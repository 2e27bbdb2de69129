//! What each fact of an event or a body does to the reply.

use super::Reply;
use super::effect::{Effect, Generated};
use super::text::{Role, Text};
use crate::finish::Finish;
use crate::json::Kind;
use crate::policy::Expect;
use crate::reason::Reason;
use crate::wire::error::{code, error_event};
use crate::wire::fact::{Fact, Form, Mention, Place};
use crate::wire::field::Field;

/// The most choices, blocks and tool calls that one response may have.
const MAX_PARTS: usize = 4096;

impl Reply {
    /// Takes in one fact of an event or a body.
    #[inline]
    pub(in crate::gate) fn apply<'a>(&mut self, fact: Fact<'a>, effect: &mut Effect<'a>) {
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
    pub(in crate::gate) fn leave_preamble(&mut self, index: u64) {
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
}
