//! The verdict on a choice that should be a JSON answer.

use super::text::{Healed, heal};
use super::{Judge, Target};
use crate::finish::Finish;
use crate::fix::FixKind;
use crate::gate::plan::{Replacement, Scope};
use crate::rejection::Rejection;
use crate::text::{Rules, Subject, judge};

impl Judge<'_> {
    pub(super) fn answer(&mut self, finish: Finish) -> Result<(), Rejection> {
        self.reply.leave_preamble(self.index());
        let (choice, site) = (&self.reply.choices[self.position], self.site(None));
        let has_preamble = choice.has_preamble;
        let text = &mut self.reply.texts[choice.text];
        text.check_integrity()?;
        let length = text.generated().len();
        let outcome = heal(text, self.policy.settings().answer_rules(), finish);
        match outcome.or_else(|rejection| self.answer_in_reasoning(finish).ok_or(rejection)) {
            Ok(healed) if healed.fixes.is_empty() && !has_preamble => {}
            Ok(healed) => {
                if has_preamble {
                    self.judgement.plan.note(site, FixKind::Preamble, 0);
                }
                self.judgement.plan.note_all(site, healed.fixes);
                self.replace_answer(healed.replacement, healed.start);
            }
            Err(rejection) => self.fail(Target::Answer, rejection),
        }
        if finish == Finish::Length {
            self.judgement
                .plan
                .note(site, FixKind::FinishReason, length);
            self.end_normally();
        }
        Ok(())
    }

    /// A server with the wrong parser takes all of a reply for reasoning. A draft there is no answer, so the reasoning
    /// must be nothing but the value.
    fn answer_in_reasoning(&self, finish: Finish) -> Option<Healed> {
        let (choice, rules) = (
            &self.reply.choices[self.position],
            self.policy.settings().answer_rules(),
        );
        let reasoning = self
            .reply
            .reasoning_of(choice)
            .filter(|reasoning| !reasoning.is_trimmed)?;
        let has_place = choice.has_vacancy && !choice.has_preamble && rules.prefill == 0;
        if finish != Finish::Stop || !self.text().trim_ascii().is_empty() || !has_place {
            return None;
        }
        reasoning.check_integrity().ok()?;
        let text = reasoning.generated();
        let answer = judge(
            text,
            Rules {
                subject: Subject::ObjectOrArray,
                ..rules
            },
            Finish::Unknown,
        )
        .ok()?;
        let mut around = answer
            .fixes
            .iter()
            .filter(|fix| !answer.span.contains(&fix.offset));
        if !around.all(|fix| matches!(fix.kind, FixKind::Whitespace | FixKind::Fence)) {
            return None;
        }
        let replacement = Replacement::Other(answer.json(text).into());
        let moved = crate::fix::Fix::new(FixKind::AnswerInReasoning, 0);
        Some(Healed {
            replacement,
            start: 0,
            fixes: [moved].into_iter().chain(answer.fixes).collect(),
        })
    }

    pub(super) fn replace_answer(&mut self, replacement: Replacement, start: usize) {
        let choice = &self.reply.choices[self.position];
        self.judgement.plan.texts.insert(choice.text, replacement);
        self.judgement.plan.choice(choice.index).scope = Scope::Value { start };
    }
}
