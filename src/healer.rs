//! Healing plain text: at once, or as deltas arrive.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;

use crate::finish::Finish;
use crate::json::into_string;
use crate::level::Level;
use crate::limits::Limits;
use crate::policy::Policy;
use crate::reason::Reason;
use crate::rejection::{Fault, Rejection};
use crate::report::{HookResult, Report, Verdict};
use crate::text::{Answer, Previewer, Rules, SCAN_STEP, Tracker};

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
        subject: crate::text::Subject::AnyValue,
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
    let answer = match reply.len() > limit {
        true => Err(too_long(limit).into()),
        false => crate::text::judge(reply.as_bytes(), rules, finish),
    };
    Healed::new(reply.into(), answer, finish)
}

fn too_long(limit: usize) -> Fault {
    Reason::TooLarge.at(limit, "the text is longer than `Limits::held_bytes`")
}

impl Policy {
    /// Heals a reply. `finish` says how it ended: missing closers are added only after [`Finish::Stop`].
    pub fn heal<'a>(&self, reply: &'a str, finish: Finish) -> Result<Healed<'a>, Rejection> {
        heal_with(
            reply,
            self.settings().answer_rules(),
            self.settings().limits.held_bytes,
            self.settings().effective_finish(finish),
        )
    }

    /// Like [`heal`](Self::heal), and then gives the [repair hook](Self::with_repair) its chance.
    pub async fn heal_async<'a>(
        &self,
        reply: &'a str,
        finish: Finish,
    ) -> Result<Healed<'a>, Rejection> {
        self.or_hook(self.heal(reply, finish)).await
    }

    async fn or_hook<'a>(
        &self,
        outcome: Result<Healed<'a>, Rejection>,
    ) -> Result<Healed<'a>, Rejection> {
        let Err(rejection) = outcome else {
            return outcome;
        };
        let Some(mut call) = self.ask_hook(&rejection) else {
            return Err(rejection);
        };
        let value = match self.settings().deadlines.total {
            Some(total) => tokio::time::timeout(total, &mut call).await.ok().flatten(),
            None => call.await,
        };
        let Some(json) = value.map(|value| value.to_string()) else {
            return Err(rejection);
        };
        let hook = Some(HookResult::of(
            json.as_bytes(),
            self.settings().answer_rules(),
        ));
        Ok(Healed {
            json: json.into(),
            report: Report {
                verdict: Verdict::Healed,
                hook,
                ..rejection.0.report
            },
        })
    }
}

/// Valid JSON: a reply's value, or a whole body. It borrows from the input unless bytes of it were changed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Healed<'a> {
    pub(crate) json: Cow<'a, str>,
    pub(crate) report: Report,
}

impl<'a> Healed<'a> {
    #[inline]
    fn new(
        text: Cow<'a, str>,
        answer: Result<Answer, Rejection>,
        finish: Finish,
    ) -> Result<Self, Rejection> {
        let bytes_held = if let Cow::Owned(text) = &text {
            text.capacity()
        } else {
            0
        };
        let report = Report {
            finish,
            bytes_read: text.len(),
            bytes_held,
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
        let json = match (mended, text) {
            (Some(json), _) => into_string(json).into(),
            (None, Cow::Borrowed(text)) => text[span].into(),
            (None, Cow::Owned(mut text)) => {
                text.truncate(span.end);
                text.drain(..span.start);
                text.into()
            }
        };
        let verdict = if fixes.is_empty() {
            Verdict::Clean
        } else {
            Verdict::Healed
        };
        Ok(Self {
            json,
            report: Report {
                verdict,
                fixes,
                ..report
            },
        })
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
    text: String,
    tracker: Tracker,
    scanned: usize,
    previewer: Option<Box<Previewer>>,
    limit_passed: Option<Fault>,
}

/// The value so far, for a user interface. **It is no verdict**: it may be partial, a draft or an example, it is not
/// checked against the schema, and the reply may yet be rejected.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Preview<'a>(&'a str);

impl<'a> Preview<'a> {
    /// The preview as valid JSON.
    pub fn unverified(self) -> &'a str {
        self.0
    }
}

impl Healer {
    /// A healer for one reply.
    pub fn new(policy: &Policy) -> Self {
        let policy = policy.clone();
        Self {
            policy,
            text: String::new(),
            tracker: Tracker::default(),
            scanned: 0,
            previewer: None,
            limit_passed: None,
        }
    }

    /// Adds the next piece of the reply.
    pub fn push(&mut self, delta: &str) {
        let limit = self.policy.settings().limits.held_bytes;
        if self.text.len() + delta.len() > limit {
            self.limit_passed = Some(too_long(limit));
        }
        if self.limit_passed.is_none() {
            self.text.push_str(delta);
            if self.text.len() - self.scanned >= SCAN_STEP {
                self.scan();
            }
        }
    }

    fn scan(&mut self) {
        self.scanned = self.text.len();
        let outcome = self
            .tracker
            .advance(self.text.as_bytes(), self.policy.settings().answer_rules());
        self.limit_passed = self.limit_passed.or(outcome.err());
    }

    /// Whether a limit has been passed. Further text is then ignored, so the caller may as well stop reading.
    pub fn has_failed(&self) -> bool {
        self.limit_passed.is_some()
    }

    /// The latest object or array so far, closed; `None` before one has begun. Its cost depends on the text pushed
    /// since the last preview, not on all the text.
    pub fn preview(&mut self) -> Option<Preview<'_>> {
        if self.has_failed() {
            return None;
        }
        self.scan();
        let rules = self.policy.settings().answer_rules();
        let start = self.tracker.glance(self.text.as_bytes(), rules).value?;
        self.previewer.take_if(|previewer| previewer.start != start);
        let previewer = self
            .previewer
            .get_or_insert_with(|| Box::new(Previewer::new(start, rules.max_depth)));
        previewer.update(&self.text).map(Preview)
    }

    /// Gives the verdict, which is the one that [`Policy::heal`] gives for the whole text.
    pub fn finish(mut self, finish: Finish) -> Result<Healed<'static>, Rejection> {
        let finish = self.policy.settings().effective_finish(finish);
        let answer = match self.limit_passed {
            Some(fault) => Err(Rejection::from(fault).with_raw(self.text.as_bytes())),
            None => self.tracker.finish(
                self.text.as_bytes(),
                self.policy.settings().answer_rules(),
                finish,
            ),
        };
        Healed::new(self.text.into(), answer, finish)
    }

    /// Like [`finish`](Self::finish), and then gives the [repair hook](Policy::with_repair) its chance.
    pub async fn finish_async(self, finish: Finish) -> Result<Healed<'static>, Rejection> {
        self.policy.clone().or_hook(self.finish(finish)).await
    }
}

impl fmt::Debug for Healer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Healer")
            .field("bytes", &self.text.len())
            .finish_non_exhaustive()
    }
}
