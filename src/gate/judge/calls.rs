//! The verdict on a choice that has tool calls. A call is run, so what an SDK assembles must be what the model meant.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};

use super::text::{Healed, heal};
use super::{Judge, Target};
use crate::finish::Finish;
use crate::fix::{Fix, FixKind};
use crate::gate::plan::{CallPlan, Replacement};
use crate::gate::reply::Call;
use crate::json::Tree;
use crate::lift::Lifted;
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::text::{Rules, judge};
use crate::wire::fact::Input;

/// Mistral takes only ids of nine letters and digits, and all other providers take those too.
const ID_LENGTH: usize = 9;
const ID_ALPHABET: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";

impl Judge<'_> {
    /// `lifted` is what the text beside the calls has in the way of calls.
    pub(super) fn calls(
        &mut self,
        lifted: Option<&Lifted>,
        finish: Finish,
    ) -> Result<(), Rejection> {
        let tools = &self.policy.settings().tools;
        let calls: Vec<_> = self
            .reply
            .calls
            .of(self.index())
            .map(|(id, _)| id)
            .collect();
        if lifted.is_some_and(|lifted| !self.has_all(lifted)) {
            return Err(self.refuse(
                Reason::Ambiguous,
                "the text has a tool call that differs from the real ones",
            ));
        }
        let (failures, mut ids) = (self.judgement.failures.len(), BTreeSet::new());
        for &id in &calls {
            if let Err(rejection) = self.call(id, &mut ids) {
                let call = &self.reply.calls.all[id];
                let tool = tools.resolve(&call.name).unwrap_or(&call.name);
                let rejection = rejection.with_raw(self.reply.texts[call.text].generated());
                return Err(rejection.with_failed_call(tools.failed_call(
                    Some(call.position),
                    tool,
                    &call.namespace,
                )));
            }
        }
        // Whole calls do not show that no further call was lost.
        if finish == Finish::Length && self.judgement.failures.len() == failures {
            return Err(Reason::CutOff.because("the provider cut the tool calls off"));
        }
        if finish == Finish::Length || self.hides_calls(finish) {
            let site = self.site(None);
            self.judgement.plan.note(site, FixKind::FinishReason, 0);
            self.end_normally();
        }
        Ok(())
    }

    /// Whether each call in the text only repeats a real one.
    fn has_all(&self, lifted: &Lifted) -> bool {
        lifted.calls.iter().all(|written| {
            self.reply.calls.of(self.index()).any(|(_, call)| {
                let arguments = self.reply.texts[call.text].generated();
                call.name == written.name
                    && Tree::are_same_value(arguments, written.arguments.as_bytes())
            })
        })
    }

    /// Agent loops run calls only under the finish reason for that.
    fn hides_calls(&self, finish: Finish) -> bool {
        let (tools, choice) = (
            &self.policy.settings().tools,
            &self.reply.choices[self.position],
        );
        if self.reply.finish_of(choice).is_none() {
            return !self.context.format.needs_terminator();
        }
        // OpenAI's own `stop` after a call that was forced by name stays, and without the request that is not known.
        let is_unforced = tools.lifts_calls() && !tools.is_forced_by_name;
        choice.can_claim_calls
            && !choice.claims_calls
            && finish != Finish::Paused
            && (is_unforced || finish == Finish::Unstated)
    }

    /// `ids` has those of the choice's earlier calls.
    fn call(&mut self, id: usize, ids: &mut BTreeSet<String>) -> Result<(), Rejection> {
        let settings = self.policy.settings();
        let call = &self.reply.calls.all[id];
        let site = self.site(Some(call.position));
        let tool = self.tool_of(call)?.to_owned();
        self.check_arguments_are_its_own(call)?;

        let lacks_id = call
            .id
            .as_ref()
            .is_some_and(|own| own.is_empty() || !ids.insert(own.clone()));
        let faults = [
            (FixKind::CallIndex, call.has_bad_index),
            (FixKind::CallId, call.has_bad_id || lacks_id),
            (FixKind::CallName, call.has_bad_name || tool != call.name),
        ];
        for (kind, _) in faults.into_iter().filter(|&(_, is_there)| is_there) {
            self.judgement.plan.note(site, kind, 0);
        }
        if faults.iter().any(|&(_, is_there)| is_there) {
            let own = match &call.id {
                Some(own) if !lacks_id => own.clone(),
                _ => self.new_id(
                    call.position,
                    &tool,
                    self.reply.texts[call.text].generated(),
                ),
            };
            self.judgement.plan.calls.insert(
                id,
                CallPlan {
                    id: own,
                    name: tool.clone(),
                },
            );
        }
        if call.input == Input::Other {
            return Ok(());
        }

        let schema = settings.tools.compile(&tool, &call.namespace)?;
        let rules = settings.argument_rules(&tool, schema.as_ref());
        if call.is_in_notation {
            return self.check_notation(call, rules);
        }
        match self.arguments(id, rules) {
            Ok(healed) if healed.fixes.is_empty() => {}
            Ok(healed) => {
                self.judgement.plan.note_all(site, healed.fixes);
                self.replace_arguments(id, &tool, healed.replacement);
            }
            Err(rejection) => {
                let failed = settings.tools.failed_call(
                    site.call,
                    &tool,
                    &self.reply.calls.all[id].namespace,
                );
                self.fail(
                    Target::Arguments { call: id, tool },
                    rejection.with_failed_call(failed),
                );
            }
        }
        Ok(())
    }

    fn tool_of<'c>(&self, call: &'c Call) -> Result<&'c str, Rejection> {
        let tools = &self.policy.settings().tools;
        if call.is_renamed {
            return Err(Reason::Framing.because("a repeat of a tool call has another name"));
        }
        // A built-in tool's call has a type in place of a name.
        if call.name.is_empty() && call.input == Input::Other {
            return Ok("");
        }
        tools.check(&call.name)
    }

    fn check_arguments_are_its_own(&self, call: &Call) -> Result<(), Rejection> {
        let text = &self.reply.texts[call.text];
        text.check_integrity()?;
        if call.is_unfinished {
            return Err(Reason::CutOff.because("the arguments of a tool call were to be continued"));
        }
        if let Some(twin) = call.twin {
            let earlier = self.reply.texts[self.reply.calls.all[twin].text].generated();
            if text.is_blank() || Tree::are_same_value(earlier, text.generated()) {
                return Err(Reason::Ambiguous
                    .because("a tool call may be a second one, or the first sent again"));
            }
        }
        Ok(())
    }

    /// Arguments in a dialect's own notation cannot be malformed. They can break a schema, and cannot be rewritten.
    fn check_notation(&self, call: &Call, rules: Rules<'_>) -> Result<(), Rejection> {
        if rules.schema.is_none() {
            return Ok(());
        }
        let json = self
            .context
            .format
            .assemble(self.reply.texts[call.text].generated());
        let json = json.ok_or_else(|| {
            Reason::Framing.because("a path in a tool call's arguments cannot be followed")
        })?;
        judge(
            &json,
            Rules {
                level: crate::level::Level::Extract,
                ..rules
            },
            Finish::Unknown,
        )
        .map(drop)
    }

    fn arguments(&mut self, id: usize, rules: Rules<'_>) -> Result<Healed, Rejection> {
        let call = &self.reply.calls.all[id];
        let text = &mut self.reply.texts[call.text];
        let takes_nothing = || judge(b"{}", rules, Finish::Unknown).map(drop);
        if matches!(text.generated().trim_ascii(), b"" | b"null") {
            takes_nothing().map_err(|rejection| rejection.with_raw(text.generated()))?;
            let stands = call.has_placeholder && text.generated().is_empty();
            let fixes = if stands {
                Vec::new()
            } else {
                vec![Fix::new(FixKind::EmptyArguments, 0)]
            };
            return Ok(Healed {
                replacement: Replacement::Other(b"{}".into()),
                start: 0,
                fixes,
            });
        }
        // Servers begin a stream of arguments with a delta of `{}`. Anywhere else that may be a whole call, which
        // another has been joined to.
        if let Some(rest) = text.generated().trim_ascii().strip_prefix(b"{}")
            && matches!(rest.trim_ascii(), [b'{', next, ..] if *next != b'}')
            && text.first_delta().trim_ascii() != b"{}"
            && takes_nothing().is_ok()
        {
            let fault = Reason::Ambiguous.at(
                0,
                "an empty object and another may be the arguments of two calls",
            );
            return Err(Rejection::from(fault).with_raw(text.generated()));
        }
        let mut healed = heal(text, rules, Finish::Unknown)?;
        if call.has_empty_repeat {
            healed.fixes.insert(0, Fix::new(FixKind::EmptyArguments, 0));
        }
        Ok(healed)
    }

    pub(super) fn replace_arguments(&mut self, id: usize, tool: &str, replacement: Replacement) {
        let (call, plan) = (&self.reply.calls.all[id], &mut self.judgement.plan);
        plan.texts.insert(call.text, replacement);
        plan.choice(call.choice);
        // Arguments that have no field are written with the call's name.
        if !call.has_field {
            let own = call.id.clone().unwrap_or_default();
            plan.calls.entry(id).or_insert(CallPlan {
                id: own,
                name: tool.into(),
            });
        }
    }

    /// An id that is the same for the same response, and differs from those of the conversation's other calls.
    pub(super) fn new_id(&self, position: usize, tool: &str, arguments: &[u8]) -> String {
        let mut hasher = DefaultHasher::new();
        let request = &self.policy.settings().request;
        (
            request,
            self.context.input_tokens,
            self.position,
            position,
            tool,
            arguments,
        )
            .hash(&mut hasher);
        let (mut hash, base) = (hasher.finish(), ID_ALPHABET.len() as u64);
        let mut id = String::with_capacity(ID_LENGTH);
        for _ in 0..ID_LENGTH {
            id.push(ID_ALPHABET[(hash % base) as usize].into());
            hash /= base;
        }
        id
    }
}
