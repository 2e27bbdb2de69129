//! What to accept, and how long and how much to hold.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use crate::hook::DynRepair;
use crate::text::Rules;
use crate::{Budget, Finish, RepairStrategy, Report, Schema};

/// How much may be done to a reply.
#[derive(
    Clone,
    Copy,
    Debug,
    Default,
    PartialEq,
    Eq,
    strum::Display,
    strum::EnumString,
    strum::VariantNames,
)]
#[strum(serialize_all = "kebab-case", ascii_case_insensitive)]
#[non_exhaustive]
pub enum Level {
    /// Strip what is around the value, and change no byte of it.
    Extract,
    /// Also mend syntax where there is one reading, inventing and dropping no data.
    #[default]
    Repair,
    /// Also close a cut-off answer at its last whole member. **This loses data**, and reports
    /// [`FixKind::Salvaged`](crate::FixKind::Salvaged).
    Salvage,
}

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
    /// Nothing in particular. Text streams on unjudged, and the response is held from its first tool call on.
    Anything,
}

/// Bounds on one reply. Passing one is a prompt failover that names it.
///
/// ```
/// # use jsonheal::{Limits, Policy, Finish, Reason};
/// let policy = Policy::default().with_limits(Limits::default().depth(2));
/// assert_eq!(policy.heal("[[[1]]]", Finish::Stop).unwrap_err().reason(), Reason::TooDeep);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Limits {
    pub(crate) held_bytes: usize,
    pub(crate) event_bytes: usize,
    pub(crate) depth: usize,
    pub(crate) whitespace_run: usize,
    pub(crate) prose_bytes: Option<usize>,
}

impl Limits {
    pub(crate) const DEFAULT: Self = Self {
        held_bytes: 64 << 20,
        event_bytes: 16 << 20,
        depth: 512,
        whitespace_run: 8 << 10,
        prose_bytes: None,
    };

    /// The memory that one response may keep alive, and the longest plain text. 64 MiB by default.
    pub fn held_bytes(self, held_bytes: usize) -> Self {
        Self { held_bytes, ..self }
    }

    /// The size of one event of a stream. 16 MiB by default.
    pub fn event_bytes(self, event_bytes: usize) -> Self {
        Self {
            event_bytes,
            ..self
        }
    }

    /// How deep a value may nest. 512 by default.
    pub fn depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    /// After this much white space in a row, a stream is dropped and judged as cut off. 8 KiB by default.
    pub fn whitespace_run(self, whitespace_run: usize) -> Self {
        Self {
            whitespace_run,
            ..self
        }
    }

    /// Gives up on a stream that has this much text outside reasoning, and no value begun. Off by default.
    pub fn prose_bytes(self, prose_bytes: usize) -> Self {
        Self {
            prose_bytes: Some(prose_bytes),
            ..self
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// Bounds on waiting. None is set by default; setting one needs a Tokio runtime with its timer.
///
/// Answer text, reasoning and tool arguments are progress. Pings and comments are not.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[must_use]
pub struct Deadlines {
    pub(crate) first_token: Option<Duration>,
    pub(crate) idle: Option<Duration>,
    pub(crate) total: Option<Duration>,
    pub(crate) drain: Option<Duration>,
}

impl Deadlines {
    /// The wait for a stream's first token. In a [`Chain`](crate::Chain) it includes opening the candidate.
    pub fn first_token(self, wait: Duration) -> Self {
        Self {
            first_token: Some(wait),
            ..self
        }
    }

    /// The wait between two tokens of a stream, or two chunks of a body.
    pub fn idle(self, wait: Duration) -> Self {
        Self {
            idle: Some(wait),
            ..self
        }
    }

    /// The wait for the verdict, the repair hook included.
    pub fn total(self, wait: Duration) -> Self {
        Self {
            total: Some(wait),
            ..self
        }
    }

    /// After an early failover, reads on for this long to learn the usage, instead of dropping the upstream at once.
    pub fn drain(self, wait: Duration) -> Self {
        Self {
            drain: Some(wait),
            ..self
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
pub struct Policy(pub(crate) Arc<Settings>);

pub(crate) type ReportObserver = Arc<dyn Fn(&Report) + Send + Sync>;

#[derive(Clone, Default)]
pub(crate) struct Settings {
    pub level: Level,
    pub expect: Expect,
    pub limits: Limits,
    pub deadlines: Deadlines,
    pub schema: Option<Schema>,
    pub tools: BTreeMap<Vec<u8>, Schema>,
    /// Whether `stop` may mean that a stop sequence ended the reply.
    pub stop_sequences: bool,
    pub budget: Option<Budget>,
    pub repair: Option<Arc<dyn DynRepair>>,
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

    /// What the request asked for.
    pub fn expect(&self) -> Expect {
        self.0.expect
    }

    /// Requires the answer to fit `schema`, which also picks among several values.
    pub fn with_schema(self, schema: Schema) -> Self {
        self.with(|settings| settings.schema = Some(schema))
    }

    /// Requires the arguments of each call of the tool `name` to fit `schema`.
    pub fn with_tool(self, name: &str, schema: Schema) -> Self {
        self.with(|settings| drop(settings.tools.insert(name.into(), schema)))
    }

    /// Says that the request set stop sequences, so that `stop` does not show that the model itself ended.
    pub fn with_stop_sequences(self) -> Self {
        self.with(|settings| settings.stop_sequences = true)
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
        self.with(|settings| settings.repair = Some(Arc::new(strategy)))
    }

    /// Makes the stream adapter pass every chunk on as it comes, and tell `observer` at the end what the verdict would
    /// have been. No deadline applies and the hook is not called.
    pub fn observe_only(self, observer: impl Fn(&Report) + Send + Sync + 'static) -> Self {
        self.with(|settings| settings.observe_only = Some(Arc::new(observer)))
    }
}

impl Settings {
    pub fn answer_rules(&self) -> Rules<'_> {
        Rules {
            level: self.level,
            max_depth: self.limits.depth,
            schema: self.schema.as_ref(),
            containers_only: self.expect == Expect::ObjectOrArray,
            may_close: true,
        }
    }

    pub fn argument_rules(&self, tool: &[u8]) -> Rules<'_> {
        Rules {
            schema: self.tools.get(tool),
            containers_only: false,
            may_close: false,
            ..self.answer_rules()
        }
    }

    /// What a finish reason shows under this policy.
    pub fn credit(&self, finish: Finish) -> Finish {
        if finish == Finish::Stop && self.stop_sequences {
            Finish::Unknown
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
