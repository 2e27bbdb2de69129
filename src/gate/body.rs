//! A whole body that is at hand, and so need not be copied into the gate.

use std::borrow::Cow;

use super::Gate;
use super::judge::judge;
use super::outflow::edit_body;
use crate::healer::Healed;
use crate::json::into_string;
use crate::policy::Policy;
use crate::rejection::Rejection;
use crate::wire::dialects::Dialect;

impl Policy {
    /// Judges a whole non-streaming response, and gives it back with its answers and tool arguments healed.
    ///
    /// It does not call the repair hook; [`HealExt::heal_body`](crate::HealExt::heal_body) does.
    ///
    /// ```
    /// use jsonheal::{Dialect, Policy};
    ///
    /// let body = br#"{"choices":[{"message":{"content":"Sure: ['a']"},"finish_reason":"stop"}]}"#;
    /// let healed = Policy::default().heal_body(Dialect::OpenAiChat, body)?;
    /// assert_eq!(healed.as_str(), r#"{"choices":[{"message":{"content":"[\"a\"]"},"finish_reason":"stop"}]}"#);
    /// # Ok::<(), jsonheal::Rejection>(())
    /// ```
    pub fn heal_body<'a>(&self, dialect: Dialect, body: &'a [u8]) -> Result<Healed<'a>, Rejection> {
        let mut gate = Gate::body(dialect, self);
        gate.report.bytes_read = body.len();
        match gate.heal_whole(body) {
            Ok(json) => Ok(Healed {
                json,
                report: gate.report,
            }),
            Err(rejection) => {
                if self.settings().keeps_rejected {
                    gate.intake.buffer = body.into();
                }
                Err(gate.complete_rejection(rejection))
            }
        }
    }
}

impl Gate {
    fn heal_whole<'a>(&mut self, body: &'a [u8]) -> Result<Cow<'a, str>, Rejection> {
        self.intake.body(body)?;
        self.complete_report();
        let context = self.context(false);
        let judgement = judge(&mut self.intake.reply, context)?;
        if let Some(rejection) = judgement.rejection() {
            return Err(rejection.clone());
        }
        Ok(match self.report_release(judgement.plan) {
            Some(plan) => into_string(edit_body(&mut self.intake, plan, body)).into(),
            None => simdutf8::basic::from_utf8(body).unwrap_or_default().into(),
        })
    }
}
