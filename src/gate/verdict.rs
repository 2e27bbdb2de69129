//! How a gate goes from reading to its verdict, and what its report then says.

use super::intake::{Flow, Halt, Intake};
use super::judge::{Context, Judgement, judge};
use super::outflow::Outflow;
use super::plan::Plan;
use super::{Gate, Phase, kept, reply};
use crate::finish::Finish;
use crate::fix::{Fix, FixKind};
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::report::Verdict;
use crate::wire::format::Shape;

impl Gate {
    /// Stops reading before the upstream has closed.
    pub(super) fn interrupt(&mut self, is_finished: bool, rejection: impl FnOnce() -> Rejection) {
        match &self.phase {
            Phase::Reading if is_finished => {
                match self.intake.decoder.check_end(&self.intake.reply) {
                    Ok(()) => self.judge(false),
                    Err(rejection) => self.reject(rejection, false),
                }
            }
            Phase::Reading => self.reject(rejection(), false),
            Phase::Draining(rejection) => {
                let rejection = rejection.clone();
                self.report.usage = self.intake.decoder.usage();
                self.intake.clear();
                self.phase = Phase::Rejected(rejection.with_report(self.report.clone()));
            }
            _ => {}
        }
    }

    #[cold]
    pub(super) fn halt(&mut self, halt: Halt, may_drain: bool) {
        let text = match halt {
            Halt::Rejected(rejection) => return self.reject(rejection, may_drain),
            Halt::Looping(text) => text,
        };
        // An ending can be written for one answer in one block, and for nothing else.
        let reply = &self.intake.reply;
        let is_whole_block = |choice: &reply::Choice| {
            choice
                .block
                .and_then(|block| reply.span(block))
                .is_some_and(|span| span.start == 0)
        };
        if matches!(&reply.choices[..], [choice] if choice.text == text && is_whole_block(choice))
            && reply.calls.all.is_empty()
        {
            return self.judge(true);
        }
        let text = reply.texts[text].generated();
        let fault = Reason::CutOff.at(
            text.len(),
            "the model is looping on white space (`Limits::whitespace_run`)",
        );
        self.reject(Rejection::from(fault).with_raw(text), false);
    }

    pub(super) fn context(&mut self, is_cut_short: bool) -> Context {
        let decoder = &mut self.intake.decoder;
        let input_tokens = decoder.usage().map_or(0, |usage| usage.input_tokens);
        Context {
            format: decoder.format(),
            shape: decoder.shape,
            is_cut_short,
            input_tokens,
        }
    }

    pub(super) fn judge(&mut self, is_cut_short: bool) {
        self.complete_report();
        if is_cut_short {
            self.report.finish = Finish::Length;
            self.report.finish_reason = Some("whitespace_run".into());
        }
        let context = self.context(is_cut_short);
        match judge(&mut self.intake.reply, context) {
            Ok(judgement) => self.conclude(judgement, !is_cut_short),
            Err(rejection) => self.reject(rejection, false),
        }
    }

    pub(super) fn conclude(&mut self, judgement: Judgement, may_repair: bool) {
        match judgement.rejection().cloned() {
            None => self.release(judgement.plan),
            Some(rejection)
                if may_repair
                    && self.intake.flow != Flow::Discard
                    && judgement.can_take_value(&self.intake.reply) =>
            {
                let rejection = self.complete_rejection(rejection);
                self.phase = Phase::Repairable(Box::new(judgement), rejection);
            }
            Some(rejection) => self.reject(rejection, false),
        }
    }

    fn release(&mut self, mut plan: Plan) {
        let Intake {
            live,
            decoder,
            reply,
            passed,
            ..
        } = &mut self.intake;
        if let Err(rejection) = live.conclude(&mut plan, decoder, reply, passed) {
            return self.reject(rejection, false);
        }
        if let Some(items) = &mut self.items {
            items.conclude(&plan, reply);
        }
        let plan = self.report_release(plan);
        self.phase = match self.intake.flow {
            Flow::Discard => Phase::Done,
            _ => Phase::Releasing(Outflow::new(&mut self.intake, plan, self.report.bytes_read)),
        };
    }

    /// Puts a release into the report, and gives the plan back if it changes anything.
    pub(super) fn report_release(&mut self, mut plan: Plan) -> Option<Plan> {
        if self.intake.has_byte_order_mark {
            plan.fixes.insert(0, Fix::new(FixKind::Invisible, 0));
        }
        let is_healed = !plan.fixes.is_empty() || plan.hook.is_some();
        self.report.verdict = if is_healed {
            Verdict::Healed
        } else {
            Verdict::Clean
        };
        self.report.fixes = std::mem::take(&mut plan.fixes);
        self.report.hook = plan.hook;
        (is_healed || !plan.choices.is_empty()).then_some(plan)
    }

    #[cold]
    fn reject(&mut self, rejection: Rejection, may_drain: bool) {
        let rejection = self.complete_rejection(rejection);
        self.intake.clear();
        let drains = may_drain
            && self.intake.decoder.shape == Shape::Stream
            && self.policy().settings().deadlines.drain.is_some();
        self.phase = if drains {
            Phase::Draining(rejection)
        } else {
            Phase::Rejected(rejection)
        };
    }

    pub(super) fn complete_rejection(&mut self, mut rejection: Rejection) -> Rejection {
        if self.report.finish_reason.is_none() {
            self.complete_report();
        }
        self.report.verdict = Verdict::Failover(rejection.reason());
        let reply = &self.intake.reply;
        if let Some(choice) = reply.choices.first().filter(|_| rejection.turn().is_none()) {
            if rejection.raw().is_empty() {
                rejection = rejection.with_raw(reply.texts[choice.text].generated());
            }
            rejection = rejection.with_turn(reply.turn(choice));
        }
        kept::attach(rejection, &mut self.intake, self.report.bytes_read)
            .with_report(self.report.clone())
    }

    pub(super) fn complete_report(&mut self) {
        self.report.usage = self.intake.decoder.usage();
        self.report.bytes_held = self.intake.memory.peak;
        let reply = &self.intake.reply;
        let cut_off = reply
            .choices
            .iter()
            .find(|choice| reply.finish_of(choice) == Some(Finish::Length));
        if let Some(choice) = cut_off.or(reply.choices.first()) {
            self.report.finish = reply
                .policy
                .settings()
                .effective_finish(reply.finish_of(choice).unwrap_or_default());
            self.report.finish_reason.clone_from(&choice.reason);
        }
    }
}
