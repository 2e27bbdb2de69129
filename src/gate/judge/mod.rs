//! The verdict on a whole reply: a plan for its release, or why there can be none.

mod answer;
mod calls;
mod text;

use super::plan::{Ending, Plan, Replacement, Scope, Site};
use super::reply::Reply;
use crate::finish::Finish;
use crate::fix::FixKind;
use crate::hook;

use crate::lift::{Lifted, ends_in_call, lift};
use crate::policy::{Expect, Policy};
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::wire::format::{Format, NewCall, Shape};

/// A plan, and what still stands in its way.
#[derive(Default)]
pub(super) struct Judgement {
    pub plan: Plan,
    /// The texts that failed, in order. The hook may stand in for the first.
    failures: Vec<Failure>,
}

struct Failure {
    /// The position of the choice.
    choice: usize,
    target: Target,
    rejection: Rejection,
}

/// What a value from the hook would become.
enum Target {
    Answer,
    /// The arguments of the call with this id, which is of this tool.
    Arguments {
        call: usize,
        tool: String,
    },
    /// A call of this tool, which the request forces.
    NewCall {
        tool: String,
    },
}

/// How the response came to its end.
#[derive(Clone, Copy)]
pub(super) struct Context {
    pub format: &'static dyn Format,
    pub shape: Shape,
    /// Whether it was dropped for looping on white space.
    pub is_cut_short: bool,
    /// It differs from turn to turn, which keeps new ids apart.
    pub input_tokens: u64,
}

struct Judge<'a> {
    reply: &'a mut Reply,
    policy: &'a Policy,
    context: Context,
    judgement: &'a mut Judgement,
    /// The position of the choice that is being judged.
    position: usize,
}

/// An error is final. What the hook could still mend is among the judgement's failures.
pub(super) fn judge(reply: &mut Reply, context: Context) -> Result<Judgement, Rejection> {
    if reply.choices.is_empty() {
        reply.add_choice(0);
    }
    let (policy, mut judgement) = (reply.policy.clone(), Judgement::default());
    for position in 0..reply.choices.len() {
        let mut judge = Judge {
            reply,
            policy: &policy,
            context,
            judgement: &mut judgement,
            position,
        };
        if let Err(rejection) = judge.choice() {
            return Err(rejection.with_turn(reply.turn(&reply.choices[position])));
        }
    }
    Ok(judgement)
}

impl Judgement {
    pub fn rejection(&self) -> Option<&Rejection> {
        Some(&self.failures.first()?.rejection)
    }

    /// Whether the response has a place for a value from the hook.
    pub fn can_take_value(&self, reply: &Reply) -> bool {
        self.failures.first().is_some_and(|failure| {
            let choice = &reply.choices[failure.choice];
            match failure.target {
                Target::Answer if choice.has_sent_answer => false,
                Target::Answer => {
                    choice.has_vacancy || !reply.texts[choice.text].generated().is_empty()
                }
                Target::Arguments { .. } => true,
                Target::NewCall { .. } => choice.has_vacancy,
            }
        })
    }

    /// Puts valid `json` in place of the text that failed first, if it fits the schema. With `must_fit`, a scalar in
    /// JSON mode does not count either.
    pub fn take_value(&mut self, json: &str, reply: &mut Reply, context: Context, must_fit: bool) {
        let (policy, failure) = (reply.policy.clone(), &self.failures[0]);
        let settings = policy.settings();
        let tool = match &failure.target {
            Target::Answer => None,
            Target::Arguments { call, tool } => {
                Some((tool, reply.calls.all[*call].namespace.as_str()))
            }
            Target::NewCall { tool } => Some((tool, "")),
        };
        let accepted = match tool {
            None => hook::accept(json, settings.answer_rules(), &settings.prefill),
            Some((tool, namespace)) => {
                let Ok(schema) = settings.tools.compile(tool, namespace) else {
                    return;
                };
                hook::accept(json, settings.argument_rules(tool, schema.as_ref()), "")
            }
        };
        let Some((result, json)) = accepted else {
            return;
        };
        if must_fit && !result.fits_schema {
            return;
        }
        self.plan.hook = Some(result);
        let Failure {
            choice: position,
            target,
            ..
        } = self.failures.remove(0);
        let mut judge = Judge {
            reply,
            policy: &policy,
            context,
            judgement: self,
            position,
        };
        match target {
            Target::Answer => judge.replace_answer(Replacement::Other(json.into()), 0),
            Target::Arguments { call, tool } => {
                judge.replace_arguments(call, &tool, Replacement::Other(json.into()))
            }
            Target::NewCall { tool } => judge.add_call(tool, json.into()),
        }
    }
}

impl Judge<'_> {
    fn site(&self, call: Option<usize>) -> Site {
        Site {
            choice: self.position,
            call,
        }
    }

    fn index(&self) -> u64 {
        self.reply.choices[self.position].index
    }

    fn text(&self) -> &[u8] {
        self.reply.texts[self.reply.choices[self.position].text].generated()
    }

    fn refuse(&self, reason: Reason, detail: &'static str) -> Rejection {
        reason.because(detail).with_raw(self.text())
    }

    /// Notes a failure that the hook may mend.
    fn fail(&mut self, target: Target, rejection: Rejection) {
        let rejection = rejection.with_turn(self.reply.turn(&self.reply.choices[self.position]));
        self.judgement.failures.push(Failure {
            choice: self.position,
            target,
            rejection,
        });
    }

    fn choice(&mut self) -> Result<(), Rejection> {
        let (settings, state) = (self.policy.settings(), self.reply.state);
        let choice = &self.reply.choices[self.position];
        let finish = if self.context.is_cut_short {
            Some(Finish::Length)
        } else {
            self.reply.finish_of(choice)
        };
        let finish = settings.effective_finish(finish.unwrap_or(Finish::Unstated));
        let has_calls = self.reply.calls.of(choice.index).next().is_some();

        let may_be_empty = state.is_queued || settings.wants_no_answer;
        let has_no_answer_by_design = state.is_paused || (may_be_empty && self.text().is_empty());
        let is_notice = choice.is_refused || finish == Finish::Filtered;
        if !has_calls
            && (has_no_answer_by_design || (is_notice && settings.expect == Expect::Anything))
        {
            return Ok(());
        }
        if choice.is_refused {
            return Err(self.refuse(Reason::Refused, "the model refused"));
        }
        if let Some(rejection) = choice.failure(finish) {
            return Err(rejection.with_raw(self.text()));
        }
        let is_unfinished = state.is_queued || (finish == Finish::Paused && !state.is_paused);
        if is_unfinished && (has_calls || settings.expect != Expect::Anything) {
            return Err(self.refuse(
                Reason::CutOff,
                "the provider stopped before the turn was over",
            ));
        }

        let lifted = if settings.tools.lifts_calls() {
            lift(self.text(), settings, finish)?
        } else {
            None
        };
        match lifted {
            _ if has_calls => {
                // The text beside calls is left alone, unless it has begun to go out as a value.
                if self.reply.choices[self.position].has_sent_answer {
                    self.answer(finish)?;
                }
                self.calls(lifted.as_ref(), finish)
            }
            Some(lifted) => self.lift(lifted),
            None => self.turn_without_calls(finish),
        }
    }

    fn turn_without_calls(&mut self, finish: Finish) -> Result<(), Rejection> {
        let (settings, choice) = (self.policy.settings(), &self.reply.choices[self.position]);
        let reasoning = self
            .reply
            .reasoning_of(choice)
            .map_or(&[][..], |reasoning| reasoning.generated());
        let detail = if choice.claims_calls {
            "the finish reason claims a tool call and the reply has none"
        } else if settings.tools.lifts_calls()
            && self.text().trim_ascii().is_empty()
            && ends_in_call(reasoning)
        {
            "the turn ends on a tool call that is inside its reasoning"
        } else {
            match settings.expect {
                Expect::Anything => return Ok(()),
                Expect::Json | Expect::ObjectOrArray => return self.answer(finish),
                Expect::ToolCall => "the request forces a tool call and the reply has none",
            }
        };
        if finish == Finish::Length {
            return Err(self.refuse(
                Reason::CutOff,
                "the reply was cut off before it had a tool call",
            ));
        }
        let rejection = self.refuse(Reason::NoToolCall, detail);
        match settings
            .tools
            .only_name()
            .filter(|_| settings.expect == Expect::ToolCall)
        {
            Some(tool) => {
                let rejection =
                    rejection.with_failed_call(settings.tools.failed_call(None, tool, ""));
                self.fail(Target::NewCall { tool: tool.into() }, rejection);
                Ok(())
            }
            None => Err(rejection),
        }
    }

    /// Makes the calls that were written as text real, and keeps the prose before them.
    fn lift(&mut self, lifted: Lifted) -> Result<(), Rejection> {
        let choice = &self.reply.choices[self.position];
        let (index, id, text) = (choice.index, choice.text, &self.reply.texts[choice.text]);
        text.check_integrity()?;
        if !choice.has_vacancy || text.sent > lifted.start {
            return Err(self.refuse(
                Reason::Malformed,
                "a tool call is written as text, in a response with no place for one",
            ));
        }
        let block = self
            .reply
            .block_at(index, lifted.start)
            .and_then(|place| self.reply.span(place));
        let start = block.map_or(0, |block| block.start);
        let end = text.generated()[..lifted.start]
            .trim_ascii_end()
            .len()
            .max(text.sent)
            .max(start);
        self.judgement
            .plan
            .texts
            .insert(id, Replacement::Other(text.generated()[start..end].into()));
        self.judgement.plan.choice(index).scope = Scope::Prose { end: lifted.start };
        for (position, call) in lifted.calls.into_iter().enumerate() {
            let site = self.site(Some(position));
            self.judgement
                .plan
                .note(site, FixKind::LiftedCall, call.start);
            self.judgement.plan.note_all(site, call.fixes);
            self.add_call(call.name, call.arguments);
        }
        Ok(())
    }

    fn add_call(&mut self, name: String, arguments: String) {
        let index = self.index();
        let position = self.judgement.plan.choice(index).new_calls.len();
        let id = self.new_id(position, &name, arguments.as_bytes());
        self.judgement.plan.choice(index).new_calls.push(NewCall {
            id,
            name,
            arguments,
        });
        self.end_normally();
    }

    /// Gives the choice the finish reason of a turn that is whole, since the SDKs and agent loops go by that.
    fn end_normally(&mut self) {
        let choice = &self.reply.choices[self.position];
        let lacks_reason =
            self.context.shape == Shape::Stream && self.reply.finish_of(choice).is_none();
        let can_be_added = self.context.is_cut_short || !self.context.format.needs_terminator();
        let ending = if lacks_reason && can_be_added {
            Ending::Added
        } else {
            Ending::Normalised
        };
        self.judgement.plan.choice(choice.index).ending = ending;
    }
}
