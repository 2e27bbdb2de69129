//! What to accept, and how long and how much to hold.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;

use crate::budget::Budget;
use crate::finish::Finish;
use crate::hook::{DynRepairStrategy, RepairStrategy, TextFn};
use crate::level::Level;
use crate::limits::{Deadlines, Limits};
use crate::rejection::Rejection;
use crate::report::Report;
use crate::schema::Schema;
use crate::text::{Rules, Subject};
use crate::tools::Tools;

/// What the request asked the model for. Tool calls are welcome under each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Expect {
    /// Any JSON value.
    #[default]
    Json,
    /// An object or an array, as in a JSON mode without a schema.
    ObjectOrArray,
    /// A tool call.
    ToolCall,
    /// Nothing in particular. Text streams on unjudged, and the response is held from its first tool call on, or from
    /// what may be one that is written as text.
    Anything,
}

/// When the bytes of a streamed answer go out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Release {
    /// After the verdict. Only this lets another candidate take over unseen.
    #[default]
    Hold,
    /// As soon as each is certain. What goes out is a prefix of the value that holding would release, and only the
    /// verdict completes it. A reply that fails after its first byte ends in an error, with its value left unclosed.
    Live,
}

impl Release {
    /// Every mode.
    pub const ALL: &'static [Self] = &[Self::Hold, Self::Live];
}

impl From<Release> for &'static str {
    fn from(release: Release) -> Self {
        match release {
            Release::Hold => "hold",
            Release::Live => "live",
        }
    }
}

/// The rules that replies are judged by. It is cheap to clone and to share.
///
/// ```
/// use jsonheal::{Finish, Level, Policy};
///
/// let policy = Policy::default().with_level(Level::Salvage);
/// let healed = policy.heal(r#"{"ids": [1, 2], "name": "Al"#, Finish::Length)?;
/// assert_eq!(healed.as_str(), r#"{"ids": [1, 2]}"#);
/// # Ok::<(), jsonheal::Rejection>(())
/// ```
#[derive(Clone, Default)]
#[must_use]
pub struct Policy(Arc<Settings>);

pub(crate) type ReportObserver = Arc<dyn Fn(&Report) + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub level: Level,
    pub expect: Expect,
    pub release: Release,
    pub limits: Limits,
    pub deadlines: Deadlines,
    pub schema: Option<Schema>,
    pub tools: Arc<Tools>,
    /// The body of the request, if the policy was made from one.
    pub request: Bytes,
    pub prefill: String,
    /// Whether the request is sent only to fill a cache, so that an empty reply is right.
    pub wants_no_answer: bool,
    pub keeps_rejected: bool,
    /// Whether `stop` may mean that a stop sequence ended the reply.
    pub stop_sequences: bool,
    pub budget: Option<Budget>,
    pub repair: Option<Arc<dyn DynRepairStrategy>>,
    pub observe_only: Option<ReportObserver>,
}

impl Policy {
    pub(crate) fn with(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(Arc::make_mut(&mut self.0));
        self
    }

    /// Sets how much may be done to a reply.
    pub fn with_level(self, level: Level) -> Self {
        self.with(|settings| settings.level = level)
    }

    /// Sets what the request asked for.
    pub fn with_expect(self, expect: Expect) -> Self {
        self.with(|settings| settings.expect = expect)
    }

    /// Sets when the bytes of a streamed answer go out.
    pub fn with_release(self, release: Release) -> Self {
        self.with(|settings| settings.release = release)
    }

    /// What the request asked for.
    pub fn expect(&self) -> Expect {
        self.0.expect
    }

    /// Requires the answer to fit `schema`, which also picks among several values.
    pub fn with_schema(self, schema: Schema) -> Self {
        self.with(|settings| settings.schema = Some(schema))
    }

    /// Offers the tool `name`, whose arguments must fit `schema`. A call of it that is written as text becomes a real
    /// one.
    pub fn with_tool(self, name: &str, schema: Schema) -> Self {
        self.with(|settings| Arc::make_mut(&mut settings.tools).insert(name, schema))
    }

    /// Rejects a call of any tool that [`with_tool`](Self::with_tool) has not named.
    pub fn with_closed_tools(self) -> Self {
        self.with(|settings| Arc::make_mut(&mut settings.tools).is_closed = true)
    }

    /// Keeps a rejected response for [`Rejection::response`](crate::Rejection::response), and a refusal for
    /// [`Rejection::notice`](crate::Rejection::notice).
    pub fn keep_rejected(self) -> Self {
        self.with(|settings| settings.keeps_rejected = true)
    }

    /// Says that the request set stop sequences, so that `stop` does not show that the model itself ended.
    pub fn with_stop_sequences(self) -> Self {
        self.with(|settings| settings.stop_sequences = true)
    }

    /// Says that the request began the model's turn with `prefill`. A reply is then judged together with it, and only
    /// the continuation is released.
    pub fn with_prefill(self, prefill: &str) -> Self {
        self.with(|settings| settings.prefill = prefill.into())
    }

    /// Sets the bounds on one reply.
    pub fn with_limits(self, limits: Limits) -> Self {
        self.with(|settings| settings.limits = limits)
    }

    /// Sets the bounds on waiting.
    pub fn with_deadlines(self, deadlines: Deadlines) -> Self {
        self.with(|settings| settings.deadlines = deadlines)
    }

    /// Counts every response that is held against `budget`.
    pub fn with_budget(self, budget: Budget) -> Self {
        self.with(|settings| settings.budget = Some(budget))
    }

    /// Gives `strategy` one chance at a reply that could not be healed. Only the async interfaces call it.
    pub fn with_repair(self, strategy: impl RepairStrategy) -> Self {
        self.with_dyn_repair(Arc::new(strategy))
    }

    /// Like [`with_repair`](Self::with_repair), for a closure that needs no type annotations and returns JSON text.
    pub fn with_repair_fn<Fut>(
        self,
        repair: impl Fn(String, Rejection) -> Fut + Send + Sync + 'static,
    ) -> Self
    where
        Fut: Future<Output = Option<String>> + Send + 'static,
    {
        self.with_dyn_repair(Arc::new(TextFn::new(repair)))
    }

    /// Like [`with_repair`](Self::with_repair), for a trait object.
    pub fn with_dyn_repair(self, strategy: Arc<dyn DynRepairStrategy>) -> Self {
        self.with(|settings| settings.repair = Some(strategy))
    }

    /// Makes the stream adapter pass every chunk on as it comes, and tell `observer` at the end what the verdict would
    /// have been. No deadline applies and the hook is not called.
    pub fn observe_only(self, observer: impl Fn(&Report) + Send + Sync + 'static) -> Self {
        self.with(|settings| settings.observe_only = Some(Arc::new(observer)))
    }
}

impl Policy {
    pub(crate) fn settings(&self) -> &Settings {
        &self.0
    }
}

impl Settings {
    pub fn answer_rules(&self) -> Rules<'_> {
        Rules {
            level: self.level,
            max_depth: self.limits.depth,
            schema: self.schema.as_ref(),
            subject: match self.expect {
                Expect::ObjectOrArray => Subject::ObjectOrArray,
                _ => Subject::AnyValue,
            },
            request: &self.request,
            prefill: self.prefill.len(),
        }
    }

    pub fn argument_rules<'a>(&'a self, tool: &'a str, schema: Option<&'a Schema>) -> Rules<'a> {
        Rules {
            schema,
            subject: Subject::Arguments { tool },
            prefill: 0,
            ..self.answer_rules()
        }
    }

    /// What a finish reason shows under this policy.
    pub fn effective_finish(&self, finish: Finish) -> Finish {
        if finish == Finish::Stop && self.stop_sequences {
            Finish::StopSequence
        } else {
            finish
        }
    }
}

impl fmt::Debug for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Settings {
            level,
            expect,
            limits,
            deadlines,
            schema,
            ..
        } = &*self.0;
        f.debug_struct("Policy")
            .field("level", level)
            .field("expect", expect)
            .field("limits", limits)
            .field("deadlines", deadlines)
            .field("schema", schema)
            .finish_non_exhaustive()
    }
}
