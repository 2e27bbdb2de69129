//! The gate: bytes in, a bounded hold, a verdict, bytes out. It has no I/O and no clock.
//!
//! ```text
//! push ─► skeleton match ────────────► hold ─► release, rewriting by the plan ─► take_output
//!     └─► decoder ─► facts ─► reply ─► judge ─► plan ─┘
//! ```

mod body;
mod clock;
mod decoder;
mod editor;
mod hold;
mod intake;
mod items;
mod judge;
mod kept;
mod live;
mod memory;
mod outflow;
mod plan;
mod replay;
mod reply;
mod rewrite;
mod skeleton;
mod template;
mod verdict;

use std::fmt;
use std::time::{Duration, Instant};

use bytes::Bytes;
use clock::{Clock, Wait};
use intake::Intake;
use items::ItemFeed;
use judge::Judgement;
use outflow::Outflow;

use crate::healer::Preview;
use crate::item::ItemUpdate;
use crate::json::Tree;
use crate::policy::Policy;
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::report::Report;
use crate::wire::dialects::Dialect;
use crate::wire::format::Shape;

/// Where a [`Gate`] stands after a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub enum Status {
    /// It wants more bytes, or their end.
    Reading,
    /// The response is released. The upstream can be dropped, and the rest of the output taken.
    Released,
    /// The response is rejected. The upstream can be dropped, and [`Gate::rejection`] says why.
    Rejected,
}

/// Why no more bytes will come.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum End {
    /// The upstream closed the response.
    Closed,
    /// The connection failed.
    Broken,
}

/// Holds one response until it can be judged. It is what [`HealExt`](crate::HealExt) drives, for callers who have
/// their own I/O: give it bytes and the time, and take its output after each call.
///
/// ```text
/// Reading ──end──► Releasing ──all output taken──► Done
///    │    └──────► Repairable ──repair──► Releasing
///    ├───fault───► Draining ──end or deadline──► Rejected
///    └───fault or deadline───────────────────────► Rejected
/// ```
///
/// ```
/// use std::time::Instant;
/// use jsonheal::{Dialect, End, Gate, Policy, Status};
///
/// let mut gate = Gate::stream(Dialect::OpenAiChat, &Policy::default());
/// let event = br#"data: {"choices":[{"delta":{"content":"Sure: {'a': 1}"},"finish_reason":"stop"}]}"#;
/// assert_eq!(gate.push(event, Instant::now()), Status::Reading);
/// assert_eq!(gate.end(End::Closed), Status::Released);
/// assert!(gate.take_output().unwrap().starts_with(br#"data: {"choices":[{"delta":{"content":"{\"a\": 1}"}"#));
/// ```
pub struct Gate {
    intake: Intake,
    phase: Phase,
    /// It starts with the first call that has the time.
    clock: Option<Clock>,
    items: Option<Box<ItemFeed>>,
    report: Report,
}

enum Phase {
    Reading,
    /// It has failed, and reads on to learn the usage.
    Draining(Rejection),
    /// It has failed in a way that a value from the caller could mend.
    Repairable(Box<Judgement>, Rejection),
    Rejected(Rejection),
    Releasing(Outflow),
    Done,
}

impl Gate {
    /// A gate for an event stream.
    pub fn stream(dialect: Dialect, policy: &Policy) -> Self {
        Self::new(dialect, policy, Shape::Stream)
    }

    /// A gate for a response that is not streamed.
    pub fn body(dialect: Dialect, policy: &Policy) -> Self {
        Self::new(dialect, policy, Shape::Body)
    }

    pub(crate) fn new(dialect: Dialect, policy: &Policy, shape: Shape) -> Self {
        let intake = Intake::new(dialect, policy, shape);
        Self {
            intake,
            phase: Phase::Reading,
            clock: None,
            items: None,
            report: Report::default(),
        }
    }

    /// Says that another candidate can be tried. The gate then gives up on a value as soon as that can no
    /// longer fit its schema.
    pub fn with_fallback(mut self, has_fallback: bool) -> Self {
        self.intake.has_fallback = has_fallback;
        self
    }

    /// Has it keep the answer's finished items for [`take_items`](Self::take_items).
    pub fn keep_items(&mut self) {
        self.items.get_or_insert_default();
    }

    /// Takes the next bytes of the response. Once there is a verdict, they are ignored.
    #[inline]
    pub fn push(&mut self, mut bytes: &[u8], now: Instant) -> Status {
        if matches!(self.phase, Phase::Reading | Phase::Draining(_)) {
            self.report.bytes_read += bytes.len();
        }
        if matches!(self.phase, Phase::Reading)
            && let Err(halt) = self.intake.push(&mut bytes)
        {
            self.halt(halt, true);
        }
        if matches!(self.phase, Phase::Draining(_)) {
            self.intake.drain(bytes);
        }
        // Without deadlines, only the terminator starts a wait.
        if self.clock.as_ref().is_none_or(Clock::has_deadlines)
            || self.intake.reply.state.is_terminated
        {
            self.note_time(now);
        }
        self.status()
    }

    /// Says that no more bytes will come, and gives the verdict.
    pub fn end(&mut self, end: End) -> Status {
        match end {
            End::Closed if matches!(self.phase, Phase::Reading) => match self.intake.end() {
                Ok(()) => self.judge(false),
                Err(halt) => self.halt(halt, false),
            },
            // After the terminator, all that matters has come.
            _ => self.interrupt(
                self.intake.reply.state.is_terminated,
                Reason::broken_connection,
            ),
        }
        self.status()
    }

    /// When [`tick`](Self::tick) must be called next, if no bytes come before.
    pub fn deadline(&self) -> Option<Instant> {
        let clock = self
            .clock
            .as_ref()
            .filter(|_| self.status() == Status::Reading)?;
        Some(clock.next()?.at)
    }

    /// Says what time it is. The first call, of this or of [`push`](Self::push), starts the deadlines.
    pub fn tick(&mut self, now: Instant) -> Status {
        let deadline = self.note_time(now).next();
        if let Some(deadline) = deadline.filter(|deadline| deadline.at <= now) {
            self.interrupt(self.intake.decoder.is_finished(&self.intake.reply), || {
                deadline.rejection()
            });
        }
        self.status()
    }

    /// Where it stands.
    #[inline]
    pub fn status(&self) -> Status {
        match self.phase {
            Phase::Reading | Phase::Draining(_) => Status::Reading,
            Phase::Repairable(..) | Phase::Rejected(_) => Status::Rejected,
            Phase::Releasing(_) | Phase::Done => Status::Released,
        }
    }

    /// The next bytes to send. Before the verdict there are some only where the policy lets text flow.
    #[inline]
    pub fn take_output(&mut self) -> Option<Bytes> {
        if !self.intake.passed.is_empty() {
            return Some(std::mem::take(&mut self.intake.passed).into());
        }
        let Phase::Releasing(release) = &mut self.phase else {
            return None;
        };
        let piece = release.next_piece(&mut self.intake);
        if piece.is_none() {
            self.phase = Phase::Done;
            self.intake.clear();
        }
        piece
    }

    /// The first choice's answer so far, closed, as [`Healer::preview`](crate::Healer::preview) gives it. There is none
    /// once there is a verdict.
    pub fn preview(&mut self) -> Option<Preview<'_>> {
        let reply = &mut self.intake.reply;
        let id = reply
            .answering_choice()
            .filter(|_| matches!(self.phase, Phase::Reading))?
            .text;
        reply.texts[id]
            .preview(reply.policy.settings())
            .map(Preview)
    }

    /// What has become of the first choice's items since the last call, if it [keeps them](Self::keep_items). The last
    /// ones come with the verdict.
    pub fn take_items(&mut self) -> Vec<ItemUpdate> {
        let Some(items) = &mut self.items else {
            return Vec::new();
        };
        match self.phase {
            Phase::Reading => items.read(&mut self.intake.reply),
            Phase::Draining(_) | Phase::Repairable(..) | Phase::Rejected(_) => items.discard(),
            Phase::Releasing(_) | Phase::Done => {}
        }
        std::mem::take(&mut items.updates)
    }

    /// Why the response was rejected.
    pub fn rejection(&self) -> Option<&Rejection> {
        match &self.phase {
            Phase::Repairable(_, rejection) | Phase::Rejected(rejection) => Some(rejection),
            _ => None,
        }
    }

    /// Whether [`repair`](Self::repair) could still release the rejected response.
    pub fn is_repairable(&self) -> bool {
        matches!(self.phase, Phase::Repairable(..))
    }

    /// Puts `json` in place of the text that failed first, as the [repair hook](Policy::with_repair) does. There is
    /// one try, and a value that is not JSON or does not fit the schema leaves the rejection as it was.
    pub fn repair(&mut self, json: &str) -> Status {
        match std::mem::replace(&mut self.phase, Phase::Done) {
            Phase::Repairable(mut judgement, _) => {
                let json = json.trim_ascii();
                if Tree::default().parse(json.as_bytes(), usize::MAX).is_ok() {
                    let context = self.context(false);
                    judgement.take_value(
                        json,
                        &mut self.intake.reply,
                        context,
                        self.intake.has_fallback,
                    );
                }
                self.conclude(*judgement, false);
            }
            other => self.phase = other,
        }
        self.status()
    }

    /// What is known so far. The verdict is [`Verdict::Pending`](crate::Verdict::Pending) until there is one.
    pub fn report(&mut self) -> &Report {
        if matches!(self.phase, Phase::Reading) {
            self.complete_report();
        }
        &self.report
    }

    /// Bytes read from the provider, pings included.
    pub fn bytes_read(&self) -> usize {
        self.report.bytes_read
    }

    /// Bytes of answer, reasoning and tool arguments, as they are on the wire.
    pub fn bytes_generated(&self) -> usize {
        self.intake.reply.progress
    }

    /// The report, once there is a verdict. Its list of fixes can be long.
    pub(crate) fn take_report(&mut self) -> Report {
        std::mem::take(&mut self.report)
    }

    pub(crate) fn policy(&self) -> &Policy {
        &self.intake.reply.policy
    }

    /// The time since the deadlines started.
    pub(crate) fn elapsed(&self, now: Instant) -> Duration {
        self.clock.as_ref().map_or(Duration::ZERO, |clock| {
            now.saturating_duration_since(clock.started)
        })
    }

    /// How many bytes are left to release, where that is known without rebuilding them.
    #[cfg_attr(not(feature = "http"), expect(dead_code))]
    pub(crate) fn exact_length(&self) -> Option<usize> {
        let Phase::Releasing(release) = &self.phase else {
            return None;
        };
        release.exact_length()
    }

    fn note_time(&mut self, now: Instant) -> &Clock {
        let Intake { reply, decoder, .. } = &self.intake;
        let wait = if matches!(self.phase, Phase::Draining(_)) {
            Wait::Usage
        } else if reply.state.is_terminated {
            Wait::Close
        } else if decoder.is_finished(reply) {
            Wait::Trailer
        } else {
            Wait::Token(reply.progress)
        };
        let clock = self
            .clock
            .get_or_insert_with(|| Clock::start(reply.policy.settings().deadlines, now));
        clock.note(wait, now);
        clock
    }
}

impl fmt::Debug for Gate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gate")
            .field("status", &self.status())
            .field("report", &self.report)
            .finish_non_exhaustive()
    }
}
