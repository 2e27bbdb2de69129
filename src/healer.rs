//! Healing plain text: at once, or as deltas arrive.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use serde::Deserialize;

use crate::budget::Lease;
use crate::finish::Finish;
use crate::fix::Fix;
use crate::hook;
use crate::item::Item;
use crate::json::into_string;
use crate::level::Level;
use crate::limits::Limits;
use crate::policy::{Policy, Settings};
use crate::reason::Reason;
use crate::rejection::{Fault, Rejection};
use crate::report::{Report, Verdict};
use crate::schema::Schema;
use crate::text::{Answer, Rules, Subject, TextBuffer, judge};

/// Heals a reply with the default [`Policy`], its finish reason unknown.
///
/// ```
/// let healed = jsonheal::heal("Sure! ```json\n{'city': 'Paris',}\n```")?;
/// assert_eq!(healed.as_str(), r#"{"city": "Paris"}"#);
///
/// let rejection = jsonheal::heal(r#"{"ids": [1, 2], "name": "Al"#).unwrap_err();
/// assert_eq!(rejection.reason(), jsonheal::Reason::CutOff);
/// # Ok::<(), jsonheal::Rejection>(())
/// ```
pub fn heal(reply: &str) -> Result<Healed<'_>, Rejection> {
    let Limits {
        depth: max_depth,
        held_bytes,
        ..
    } = Limits::DEFAULT;
    let rules = Rules {
        level: Level::Repair,
        max_depth,
        schema: None,
        subject: Subject::AnyValue,
        request: &[],
        prefill: 0,
    };
    heal_with(reply, rules, held_bytes, Finish::Unknown)
}

fn heal_with<'a>(
    reply: &'a str,
    rules: Rules<'_>,
    limit: usize,
    finish: Finish,
) -> Result<Healed<'a>, Rejection> {
    let answer = if reply.len() > limit {
        Err(too_long(limit).into())
    } else {
        judge(reply.as_bytes(), rules, finish)
    };
    let report = Report {
        finish,
        bytes_read: reply.len(),
        ..Report::default()
    };
    match answer {
        Ok(Answer {
            span,
            mended,
            fixes,
        }) => {
            let json = mended.map_or_else(|| reply[span].into(), |json| into_string(json).into());
            Ok(Healed::new(json, fixes, report))
        }
        Err(rejection) => Err(rejection.with_report(report)),
    }
}

fn too_long(limit: usize) -> Fault {
    Reason::TooLarge.at(limit, "the text is longer than `Limits::held_bytes`")
}

impl Policy {
    /// Heals a reply. `finish` says how it ended: missing closers are added only after [`Finish::Stop`].
    ///
    /// After a [prefill](Self::with_prefill), `reply` and the result are both what follows the prefill.
    pub fn heal<'a>(&self, reply: &'a str, finish: Finish) -> Result<Healed<'a>, Rejection> {
        let settings = self.settings();
        let (limit, finish) = (
            settings.limits.held_bytes,
            settings.effective_finish(finish),
        );
        if settings.prefill.is_empty() || reply.len() > limit {
            return heal_with(reply, settings.answer_rules(), limit, finish);
        }
        let text = [settings.prefill.as_bytes(), reply.as_bytes()].concat();
        let answer = judge(&text, settings.answer_rules(), finish);
        Healed::from_bytes(text, settings.prefill.len(), answer, finish)
    }

    /// Like [`heal`](Self::heal), and then gives the [repair hook](Self::with_repair) its chance.
    pub async fn heal_async<'a>(
        &self,
        reply: &'a str,
        finish: Finish,
    ) -> Result<Healed<'a>, Rejection> {
        or_hook(
            self.heal(reply, finish),
            self.settings(),
            self.settings().answer_rules(),
        )
        .await
    }
}

async fn or_hook<'a>(
    outcome: Result<Healed<'a>, Rejection>,
    settings: &Settings,
    rules: Rules<'_>,
) -> Result<Healed<'a>, Rejection> {
    let Err(rejection) = outcome else {
        return outcome;
    };
    let limit = settings.deadlines.hook(Duration::ZERO);
    let Some(call) = hook::ask(settings.repair.as_ref(), &rejection, None, limit) else {
        return Err(rejection);
    };
    let json = call.await;
    let Some((result, json)) = json
        .as_ref()
        .and_then(|json| hook::accept(json, rules, &settings.prefill))
    else {
        return Err(rejection);
    };
    let report = Report {
        verdict: Verdict::Healed,
        hook: Some(result),
        ..rejection.report().clone()
    };
    Ok(Healed {
        json: json.to_owned().into(),
        report,
    })
}

/// Valid JSON: a reply's value, or a whole body. It borrows from the input unless bytes of it were changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Healed<'a> {
    pub(crate) json: Cow<'a, str>,
    pub(crate) report: Report,
}

impl<'a> Healed<'a> {
    #[inline]
    fn new(json: Cow<'a, str>, fixes: Vec<Fix>, report: Report) -> Self {
        let verdict = if fixes.is_empty() {
            Verdict::Clean
        } else {
            Verdict::Healed
        };
        Self {
            json,
            report: Report {
                verdict,
                fixes,
                ..report
            },
        }
    }

    /// The verdict on `text`, which starts with `prefill` bytes of prefill.
    fn from_bytes(
        mut text: Vec<u8>,
        prefill: usize,
        answer: Result<Answer, Rejection>,
        finish: Finish,
    ) -> Result<Self, Rejection> {
        let report = Report {
            finish,
            bytes_read: text.len() - prefill,
            bytes_held: text.capacity(),
            ..Report::default()
        };
        let Answer {
            span,
            mended,
            fixes,
        } = match answer {
            Ok(answer) => answer,
            Err(rejection) => return Err(rejection.with_report(report)),
        };
        let json = mended.unwrap_or_else(|| {
            text.truncate(span.end);
            text.drain(..span.start);
            text
        });
        Ok(Self::new(into_string(json).into(), fixes, report))
    }

    /// The JSON text.
    pub fn as_str(&self) -> &str {
        &self.json
    }

    /// The JSON text, free of this wrapper.
    pub fn into_json(self) -> Cow<'a, str> {
        self.json
    }

    /// What was done to the reply.
    pub fn report(&self) -> &Report {
        &self.report
    }

    /// Reads the value into a Rust type.
    ///
    /// ```
    /// #[derive(serde::Deserialize)]
    /// struct City { name: String, capital: bool }
    ///
    /// let city: City = jsonheal::heal("{name: 'Oslo', capital: True}")?.parse()?;
    /// assert!(city.name == "Oslo" && city.capital);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn parse<'de, T: Deserialize<'de>>(&'de self) -> serde_json::Result<T> {
        serde_json::from_str(&self.json)
    }
}

impl fmt::Display for Healed<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.json)
    }
}

/// Heals a reply that arrives as text deltas, for clients that hand over typed chunks and not bytes.
///
/// ```
/// use jsonheal::{Finish, Healer, Policy};
///
/// let mut healer = Healer::new(&Policy::default());
/// healer.push("Here you are: {\"city\": \"Par");
/// assert_eq!(healer.preview().unwrap().unverified(), r#"{"city": "Par"}"#);
/// healer.push("is\"}");
/// assert_eq!(healer.finish(Finish::Stop)?.as_str(), r#"{"city": "Paris"}"#);
/// # Ok::<(), jsonheal::Rejection>(())
/// ```
#[derive(Default)]
pub struct Healer {
    policy: Policy,
    /// The tool whose arguments the text is.
    tool: Option<Tool>,
    text: TextBuffer,
    lease: Lease,
    limit_passed: Option<Rejection>,
}

/// The value so far, for a user interface. **It is no verdict**: it may be partial, a draft or an example, it is not
/// checked against the schema, and the reply may yet be rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Preview<'a>(pub(crate) &'a str);

impl<'a> Preview<'a> {
    /// The preview as valid JSON.
    pub fn unverified(self) -> &'a str {
        self.0
    }
}

impl Healer {
    /// A healer for one reply.
    pub fn new(policy: &Policy) -> Self {
        Self::start(policy, None, policy.settings().prefill.as_bytes())
    }

    /// A healer for the arguments of one call of the tool `name`. They must be one object with nothing beside it,
    /// fit [the tool's schema](Policy::with_tool), and are never given closers.
    ///
    /// ```
    /// use jsonheal::{Finish, Healer, Policy};
    ///
    /// let mut healer = Healer::for_tool(&Policy::default(), "get_weather");
    /// healer.push("{'city': 'Oslo',}");
    /// assert_eq!(healer.finish(Finish::from_reason("tool_calls"))?.as_str(), r#"{"city": "Oslo"}"#);
    /// # Ok::<(), jsonheal::Rejection>(())
    /// ```
    pub fn for_tool(policy: &Policy, name: &str) -> Self {
        let tools = &policy.settings().tools;
        let checked = tools.check(name).and_then(|name| {
            Ok(Tool {
                name: name.into(),
                schema: tools.compile(name, "")?,
            })
        });
        match checked {
            Ok(tool) => Self::start(policy, Some(tool), b""),
            Err(rejection) => Self {
                limit_passed: Some(rejection),
                ..Self::start(policy, None, b"")
            },
        }
    }

    fn start(policy: &Policy, tool: Option<Tool>, prefill: &[u8]) -> Self {
        Self {
            policy: policy.clone(),
            tool,
            text: TextBuffer::new(prefill),
            lease: Lease::new(policy.settings().budget.clone()),
            limit_passed: None,
        }
    }

    /// Adds the next piece of the reply.
    pub fn push(&mut self, delta: &str) {
        if self.has_failed() {
            return;
        }
        let settings = self.policy.settings();
        let limit = settings.limits.held_bytes;
        let prefill = if self.tool.is_some() {
            0
        } else {
            settings.prefill.len()
        };
        if self.text.bytes.len() - prefill + delta.len() > limit {
            self.limit_passed = Some(
                self.text
                    .reject(too_long(limit), rules(settings, &self.tool)),
            );
            return;
        }
        self.text.bytes.extend_from_slice(delta.as_bytes());
        if self.text.is_due() {
            self.inspect();
        }
    }

    fn inspect(&mut self) {
        let settings = self.policy.settings();
        let rules = rules(settings, &self.tool);
        self.limit_passed = self.text.inspect(rules, &settings.limits).err();
        if self.limit_passed.is_none() && !self.lease.resize(self.text.memory()) {
            let read = self.text.bytes.len() - rules.prefill;
            let fault = Reason::BudgetExhausted.at(read, "the shared `Budget` is used up");
            self.limit_passed = Some(self.text.reject(fault, rules));
        }
    }

    /// Whether a limit has been passed. Further text is then ignored, so the caller may as well stop reading.
    pub fn has_failed(&self) -> bool {
        self.limit_passed.is_some() || self.text.is_looping(&self.policy.settings().limits)
    }

    /// The latest object or array so far, closed; `None` before one has begun. Its cost depends on the text pushed
    /// since the last preview, not on all the text.
    pub fn preview(&mut self) -> Option<Preview<'_>> {
        if self.has_failed() {
            return None;
        }
        let rules = rules(self.policy.settings(), &self.tool);
        self.text.preview(rules).map(Preview)
    }

    /// The start of the healed answer, as far as it is certain: without fence, prose or reasoning, with its syntax mended
    /// and the schema's repairs made. It only grows, and never has the last closer. It is UTF-8, given as bytes so that no call
    /// has to check all of it again.
    ///
    /// What [`finish`](Self::finish) releases starts with it, unless the reply turns out to have another answer, as
    /// when a later `</think>` shows this one to be a draft. Compare the two before you send the rest.
    ///
    /// ```
    /// use jsonheal::{Healer, Policy};
    ///
    /// let mut healer = Healer::new(&Policy::default());
    /// healer.push("```python\n{'open': True, 'city': 'Par");
    /// assert_eq!(healer.committed(), br#"{"open": true, "city": "Par"#);
    /// ```
    pub fn committed(&mut self) -> &[u8] {
        self.text.commit(rules(self.policy.settings(), &self.tool))
    }

    /// The [`Item`]s that have ended since the last call, at a cost that depends only on the new text. Some come only
    /// with the verdict: those of a short list of numbers, and a last one that waits for a missing closer.
    pub fn take_items(&mut self) -> Vec<Item> {
        self.text
            .take_items(rules(self.policy.settings(), &self.tool))
    }

    /// The mismatch, once the answer can no longer fit the schema, whatever follows in it and whatever repair is made.
    /// A caller that has another model to ask may then stop reading.
    pub fn mismatch(&mut self) -> Option<Rejection> {
        self.text.lost(rules(self.policy.settings(), &self.tool))
    }

    /// Gives the verdict, which is the one that [`Policy::heal`] gives for the whole text, with two exceptions.
    ///
    /// [`Finish::Unknown`] counts as [`Finish::Unstated`], since a stream without a finish reason may have broken off.
    /// A reply that passed [`Limits::whitespace_run`] counts as cut off, whatever `finish` says.
    pub fn finish(mut self, finish: Finish) -> Result<Healed<'static>, Rejection> {
        let settings = self.policy.settings();
        let rules = rules(settings, &self.tool);
        let finish = match finish {
            Finish::Filtered | Finish::Failed | Finish::Error => finish,
            _ if self.text.is_looping(&settings.limits) => Finish::Length,
            Finish::Unknown => Finish::Unstated,
            _ => settings.effective_finish(finish),
        };
        let answer = match self.limit_passed {
            Some(rejection) => Err(rejection),
            None => self.text.judge(rules, finish),
        };
        Healed::from_bytes(self.text.bytes, rules.prefill, answer, finish)
    }

    /// Like [`finish`](Self::finish), and then gives the [repair hook](Policy::with_repair) its chance.
    pub async fn finish_async(self, finish: Finish) -> Result<Healed<'static>, Rejection> {
        let (policy, tool) = (self.policy.clone(), self.tool.clone());
        or_hook(
            self.finish(finish),
            policy.settings(),
            rules(policy.settings(), &tool),
        )
        .await
    }
}

/// The tool whose arguments a healer is for.
#[derive(Clone)]
struct Tool {
    name: String,
    schema: Option<Schema>,
}

fn rules<'a>(settings: &'a Settings, tool: &'a Option<Tool>) -> Rules<'a> {
    match tool {
        Some(tool) => settings.argument_rules(&tool.name, tool.schema.as_ref()),
        None => settings.answer_rules(),
    }
}

impl fmt::Debug for Healer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Healer")
            .field("bytes", &self.text.bytes.len())
            .finish_non_exhaustive()
    }
}
