//! The verdict on a whole response.

use std::mem;

use serde_json::Value;

use super::text::Text;
use super::{Gate, Shape, pairs};
use crate::finish::Finish;
use crate::fix::{Fix, FixKind};
use crate::policy::Expect;
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::report::{HookResult, Report, Verdict};
use crate::text::{Answer, Rules};
use crate::wire::{Ending, Framing};

impl Gate {
    /// Judges the response, of which no more will come.
    pub fn judge(&mut self) -> Result<(), Rejection> {
        match self.shape {
            Shape::Stream => self.end_stream(),
            Shape::Body if !self.recognised && self.failure.is_none() => self.end_body(),
            Shape::Body => {}
        }
        if self.failure.is_none() {
            self.reply.choices.is_empty().then(|| self.reply.choice(0));
            for position in 0..self.reply.choices.len() {
                if let Err(rejection) = self.judge_choice(position) {
                    self.fail(rejection);
                    break;
                }
            }
        }
        self.outcome()
    }

    fn end_stream(&mut self) {
        let last = mem::take(&mut self.partial);
        if !last.is_empty() && !self.ran_away {
            self.read_event(&last, crate::wire::missing_blank_line(&last).is_empty());
        }
        let reply = &self.reply;
        let all_ended = !reply.choices.is_empty()
            && reply
                .choices
                .iter()
                .all(|choice| reply.ending(choice).is_some());
        let is_finished = reply.terminated
            || (all_ended && self.dialect.format().framing() != Framing::NamedEvents);
        if self.report.bytes_read == 0 {
            self.fail(Reason::Dropped.because("the stream is empty"));
        } else if !self.recognised {
            self.fail(self.not_this_dialect("it has none of that dialect's events"));
        } else if !is_finished {
            self.fail(Reason::Dropped.because("the stream ended before the provider finished it"));
        }
    }

    fn outcome(&mut self) -> Result<(), Rejection> {
        match self
            .failure
            .as_ref()
            .or(self.failed_texts.first().map(|(_, rejection)| rejection))
            .cloned()
        {
            Some(rejection) => {
                self.report.verdict = Verdict::Failover(rejection.reason());
                Err(rejection.with_report(Report {
                    fixes: Vec::new(),
                    ..self.report()
                }))
            }
            None => {
                let is_changed = !self.report.fixes.is_empty() || self.report.hook.is_some();
                self.report.verdict = if is_changed {
                    Verdict::Healed
                } else {
                    Verdict::Clean
                };
                Ok(())
            }
        }
    }

    /// What is known so far.
    pub fn report(&mut self) -> Report {
        self.complete_report();
        self.report.clone()
    }

    pub(super) fn complete_report(&mut self) {
        if !self.usage_event.is_empty() {
            let event = mem::take(&mut self.usage_event);
            self.read_usage(&event);
        }
        let is_cut =
            |choice: &&super::reply::Choice| self.reply.ending(choice) == Some(Ending::Cut);
        if let Some(choice) = self
            .reply
            .choices
            .iter()
            .find(is_cut)
            .or(self.reply.choices.first())
        {
            self.report.finish = self.finish_of(self.reply.ending(choice));
            self.report.finish_reason = if self.ran_away {
                Some("whitespace_run".into())
            } else {
                choice.reason.clone()
            };
        }
    }

    fn finish_of(&self, ending: Option<Ending>) -> Finish {
        match ending {
            Some(Ending::Stop) => self.policy.0.effective_finish(Finish::Stop),
            Some(Ending::Cut | Ending::Paused) => Finish::Length,
            _ => Finish::Unknown,
        }
    }

    /// An error here is final. One that the hook may mend goes to [`Self::failed_texts`].
    fn judge_choice(&mut self, position: usize) -> Result<(), Rejection> {
        let (policy, choice) = (self.policy.clone(), &self.reply.choices[position]);
        let (index, id, ending) = (choice.index, choice.text, self.reply.ending(choice));
        let calls: Vec<_> = (0..self.reply.calls.len())
            .filter(|&call| self.reply.calls[call].choice == index)
            .collect();
        let has_text = !self.reply.texts[id].bytes.is_empty();
        let refuse = |reason: Reason, detail: &'static str| {
            Err(reason.because(detail).with_raw(&self.reply.texts[id].bytes))
        };
        match ending {
            _ if calls.is_empty() && policy.0.expect == Expect::Anything => return Ok(()),
            Some(Ending::Queued) if calls.is_empty() && !has_text => return Ok(()),
            _ if choice.refused => return refuse(Reason::Refused, "the model refused"),
            Some(Ending::Filtered) => {
                return refuse(Reason::Filtered, "the provider's filter stopped the reply");
            }
            Some(Ending::Paused | Ending::Queued) => {
                return refuse(
                    Reason::CutOff,
                    "the provider stopped before the turn was over",
                );
            }
            Some(Ending::Cut) if calls.is_empty() && policy.0.expect == Expect::ToolCall => {
                return refuse(
                    Reason::CutOff,
                    "the reply was cut off before it had a tool call",
                );
            }
            _ if calls.is_empty() && policy.0.expect == Expect::ToolCall => {
                return refuse(
                    Reason::NoToolCall,
                    "the request forces a tool call and the reply has none",
                );
            }
            _ => {}
        }
        let is_cut = ending == Some(Ending::Cut);
        self.reply.choices[position].uncut = is_cut;
        if calls.is_empty() {
            return self.judge_answer(position, policy.0.answer_rules(), self.finish_of(ending));
        }

        let failures = self.failed_texts.len();
        for (nth, &call) in calls.iter().enumerate() {
            let name = self.reply.calls[call].name.clone();
            let rules = policy.0.argument_rules(&name);
            if let Some(outcome) = self.judge_call(call, rules)? {
                self.record(position, Some(nth), self.reply.calls[call].text, outcome);
            }
        }
        // Whole calls do not show that no further call was lost.
        if is_cut && self.failed_texts.len() == failures {
            return Err(Reason::CutOff.because("the provider cut the tool calls off"));
        }
        Ok(())
    }

    fn judge_answer(
        &mut self,
        position: usize,
        rules: Rules<'_>,
        finish: Finish,
    ) -> Result<(), Rejection> {
        self.reply
            .leave_preamble(self.reply.choices[position].index);
        let choice = &self.reply.choices[position];
        let (id, has_preamble) = (choice.text, choice.has_preamble);
        let text = &mut self.reply.texts[id];
        check_integrity(text)?;
        let mut outcome = text.judge(rules, finish);
        let length = text.bytes.len();
        if let Ok(answer) = &mut outcome
            && has_preamble
        {
            answer.fixes.insert(0, Fix::new(FixKind::Preamble, 0));
        }
        self.record(position, None, id, outcome);
        if finish == Finish::Length {
            self.report.fixes.push(Fix {
                choice: position as u16,
                ..Fix::new(FixKind::FinishReason, length)
            });
        }
        Ok(())
    }

    /// `None` for a call that is fine without a look at its text.
    fn judge_call(
        &mut self,
        call: usize,
        rules: Rules<'_>,
    ) -> Result<Option<Result<Answer, Rejection>>, Rejection> {
        let call = &self.reply.calls[call];
        let text = &mut self.reply.texts[call.text];
        check_integrity(text)?;
        let judge_alone = |json: &[u8]| crate::text::judge(json, rules, Finish::Unknown).map(drop);
        if call.unfinished {
            Err(Reason::CutOff.because("the arguments of a tool call were to be continued"))
        } else if call.in_pairs && rules.schema.is_some() {
            let unreadable =
                || Reason::Framing.because("a path in a tool call's arguments cannot be followed");
            judge_alone(&pairs::assemble(&text.bytes).ok_or_else(unreadable)?).map(|()| None)
        } else if call.in_pairs || !call.takes_json {
            Ok(None)
        } else if matches!(text.bytes.trim_ascii(), b"" | b"null") {
            // A call without parameters.
            Ok(judge_alone(b"{}")
                .err()
                .map(|rejection| Err(rejection.with_raw(&text.bytes))))
        } else {
            Ok(Some(text.judge(rules, Finish::Unknown)))
        }
    }

    fn record(
        &mut self,
        position: usize,
        call: Option<usize>,
        id: usize,
        outcome: Result<Answer, Rejection>,
    ) {
        match outcome {
            Err(rejection) => self.failed_texts.push((id, rejection)),
            Ok(answer) if answer.fixes.is_empty() => {}
            Ok(mut answer) => {
                let (choice, call) = (position as u16, call.map(|nth| nth as u16));
                self.report
                    .fixes
                    .extend(mem::take(&mut answer.fixes).into_iter().map(|fix| Fix {
                        choice,
                        call,
                        ..fix
                    }));
                self.reply.choices[position].healed = true;
                self.reply.texts[id].healed = Some(answer);
            }
        }
    }

    /// Whether, after [`Self::judge`] has failed, a value could stand in for the text that failed first.
    pub fn can_take_value(&self) -> bool {
        let has_place = |&(id, _): &(usize, Rejection)| {
            let answer = self.reply.choices.iter().find(|choice| choice.text == id);
            answer.is_none_or(|choice| choice.has_vacancy || !self.reply.texts[id].bytes.is_empty())
        };
        self.failure.is_none() && !self.ran_away && self.failed_texts.first().is_some_and(has_place)
    }

    /// Puts the hook's value in place of the text that failed first, and judges again.
    pub fn take_value(&mut self, value: &Value, must_fit: bool) -> Result<(), Rejection> {
        let (id, json) = (self.failed_texts[0].0, value.to_string().into_bytes());
        let call = self.reply.calls.iter().find(|call| call.text == id);
        let rules = call.map_or(self.policy.0.answer_rules(), |call| {
            self.policy.0.argument_rules(&call.name)
        });
        let result = HookResult::of(&json, rules);
        if result.fits_schema || !must_fit {
            let owner = call.map(|call| call.choice);
            let owns = |choice: &&mut super::reply::Choice| {
                choice.text == id || Some(choice.index) == owner
            };
            self.reply
                .choices
                .iter_mut()
                .filter(owns)
                .for_each(|choice| choice.healed = true);
            self.reply.texts[id].healed = Some(Answer {
                span: 0..0,
                mended: Some(json),
                fixes: Vec::new(),
            });
            self.report.hook = Some(result);
            self.failed_texts.remove(0);
        }
        self.outcome()
    }
}

/// Refuses a text that a client might not read as it was read here.
fn check_integrity(text: &Text) -> Result<(), Rejection> {
    let detail = match text {
        Text {
            contradicted: true, ..
        } => "a repeat of the text differs from its deltas",
        _ if text.unescaper.lost_text() => "the text has half a surrogate pair",
        _ => return Ok(()),
    };
    Err(Reason::Framing.because(detail).with_raw(&text.bytes))
}
