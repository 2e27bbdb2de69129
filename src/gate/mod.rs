//! The gate: bytes in, a bounded hold, a verdict, bytes out. It has no I/O and no clock.
//!
//! ```text
//! push ─► skeleton match ──────────► hold (holes) ─┐
//!     └─► framing ─► parse ─► facts ─► hold (whole) ─┴► judge ─► release, rewriting what was healed
//!                               └─► reply: texts, scanned as they grow
//! ```

mod body;
mod calls;
mod event;
mod hold;
mod judge;
mod pairs;
mod release;
mod reply;
mod rewrite;
mod runaway;
mod skeleton;
mod text;

use std::mem;

use bytes::Bytes;
use hold::Hold;
pub(crate) use release::Release;
use reply::Reply;
pub(crate) use skeleton::Match;
use skeleton::Skeletons;

use crate::budget::Lease;
use crate::json::Tree;
use crate::policy::{Expect, Policy};
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::report::Report;
use crate::wire::{Dialect, Framer};

/// Scratch memory beyond this is given back after each event.
const SCRATCH: usize = 32 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Shape {
    Stream,
    Body,
}

/// What happens to the events that have been read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Keep {
    Hold,
    /// They may go out at once, since no tool call has begun.
    Pass,
    /// The caller has already sent them on.
    Nothing,
}

pub(crate) struct Gate {
    dialect: Dialect,
    policy: Policy,
    shape: Shape,
    keep: Keep,
    framer: Framer,
    /// The start of an event whose end has not come, or all of a body.
    partial: Vec<u8>,
    tree: Tree,
    skeletons: Skeletons,
    hold: Hold,
    passed: Vec<u8>,
    /// Whether text has been passed, which commits the caller to this response.
    flowing: bool,
    reply: Reply,
    /// The last event that matched a skeleton and had usage. It is parsed only if no later one has any.
    usage_event: Vec<u8>,
    is_first_event: bool,
    /// Whether an event of this dialect has come.
    recognised: bool,
    /// Whether the stream was dropped for looping on white space.
    ran_away: bool,
    failure: Option<Rejection>,
    /// The texts that failed, and why; the hook may stand in for the first.
    failed_texts: Vec<(usize, Rejection)>,
    /// Bytes of generated text, reasoning included.
    progress: usize,
    text_memory: usize,
    memory: usize,
    lease: Lease,
    report: Report,
}

impl Gate {
    pub fn new(dialect: Dialect, policy: &Policy, shape: Shape) -> Self {
        let ignores_answers = policy.0.expect == Expect::Anything;
        let keep = match shape {
            _ if policy.0.observe_only.is_some() => Keep::Nothing,
            Shape::Stream if ignores_answers => Keep::Pass,
            _ => Keep::Hold,
        };
        let mut reply = Reply::default();
        reply.ignores_answers = ignores_answers;
        Self {
            dialect,
            policy: policy.clone(),
            shape,
            keep,
            framer: Framer::default(),
            partial: Vec::new(),
            tree: Tree::default(),
            skeletons: Skeletons::default(),
            hold: Hold::default(),
            passed: Vec::new(),
            flowing: false,
            reply,
            usage_event: Vec::new(),
            is_first_event: true,
            recognised: false,
            ran_away: false,
            failure: None,
            failed_texts: Vec::new(),
            progress: 0,
            text_memory: 0,
            memory: 0,
            lease: Lease::new(policy.0.budget.clone()),
            report: Report::default(),
        }
    }

    /// Takes the next bytes of the response. After a failure, it only looks for the usage in them.
    #[inline]
    pub fn push(&mut self, mut bytes: &[u8], found: &mut Match) {
        self.report.bytes_read += bytes.len();
        if self.shape == Shape::Body {
            return self.push_body(bytes);
        }
        while !bytes.is_empty() {
            let matched = if self.partial.is_empty() {
                self.match_event(bytes, found)
            } else {
                None
            };
            match matched.or_else(|| self.frame_event(bytes, found)) {
                Some(length) => bytes = &bytes[length..],
                None => return,
            }
        }
    }

    /// The fast path: takes the event at the start of `bytes` if it matches a skeleton, and returns its length.
    #[inline(always)]
    fn match_event(&mut self, bytes: &[u8], found: &mut Match) -> Option<usize> {
        let id = self.skeletons.find(bytes, found)?;
        let (skeleton, event) = (&self.skeletons.all[id], &bytes[..found.length]);
        if event.len() > self.room() {
            return None;
        }
        let news = found.holes()[skeleton.news].clone();
        self.progress += news.len();
        if skeleton.has_usage {
            self.usage_event.clear();
            self.usage_event.extend_from_slice(event);
        }
        let due = skeleton.text.filter(|&id| {
            let text = &mut self.reply.texts[id];
            text.append(bytes, news, found.is_escaped(skeleton.news));
            text.bytes.len() >= text.due
        });
        let grew = match self.keep {
            Keep::Hold => self.hold.push_holes(id, bytes, found.holes()),
            _ => self.pass(event),
        };
        if grew || due.is_some() {
            self.after_event(due, event);
        }
        Some(event.len())
    }

    /// The slow path: finds the end of the current event and reads it. Returns `None` when there is no more to do.
    #[inline(never)]
    fn frame_event(&mut self, bytes: &[u8], found: &mut Match) -> Option<usize> {
        if self.ran_away || (self.failure.is_some() && self.policy.0.deadlines.drain.is_none()) {
            return None;
        }
        let end = self.framer.event_end(bytes);
        let piece = &bytes[..end.unwrap_or(bytes.len())];
        if self.partial.len() + piece.len() > self.room() {
            self.fail(self.no_room());
            self.partial = Vec::new();
        } else if end.is_some() && self.partial.is_empty() {
            self.read_event(piece, true);
        } else if self.stash(piece) && end.is_some() {
            let mut event = mem::take(&mut self.partial);
            if self.match_event(&event, found).is_none() {
                self.read_event(&event, true);
            }
            event.clear();
            event.shrink_to(SCRATCH);
            self.partial = event;
        }
        end
    }

    /// Adds to [`Self::partial`], unless the budget cannot bear that.
    fn stash(&mut self, bytes: &[u8]) -> bool {
        let needed = self.partial.len() + bytes.len();
        if needed > self.partial.capacity() {
            let capacity = (needed + needed / 2).min(self.room()).max(needed);
            if !self.lease.resize(self.memory + capacity) {
                self.fail(budget_exhausted());
                self.partial = Vec::new();
                return false;
            }
            self.partial.reserve_exact(capacity - self.partial.len());
        }
        self.partial.extend_from_slice(bytes);
        true
    }

    /// Deals with an event that is not held. Returns whether memory has grown.
    fn pass(&mut self, event: &[u8]) -> bool {
        let capacity = self.passed.capacity();
        if self.keep == Keep::Pass {
            self.passed.extend_from_slice(event);
        }
        // Once it flows, what is passed is taken after every chunk.
        !self.flowing && self.passed.capacity() > capacity
    }

    /// The largest event that may come next.
    #[inline(always)]
    fn room(&self) -> usize {
        let limits = &self.policy.0.limits;
        let left = limits.held_bytes.saturating_sub(self.memory);
        if self.shape == Shape::Body {
            left
        } else {
            left.min(limits.event_bytes)
        }
    }

    fn no_room(&self) -> Rejection {
        let limits = &self.policy.0.limits;
        if self.shape == Shape::Stream && self.room() == limits.event_bytes {
            Reason::EventTooLarge.because(format!(
                "an event is larger than `Limits::event_bytes` ({})",
                limits.event_bytes
            ))
        } else {
            self.too_large()
        }
    }

    fn too_large(&self) -> Rejection {
        let limit = self.policy.0.limits.held_bytes;
        Reason::TooLarge.because(format!(
            "the response needs more memory than `Limits::held_bytes` ({limit})"
        ))
    }

    /// Counts the memory that is kept alive, and fails if it passes the limit or the budget.
    fn account(&mut self) {
        if self.tree.memory() > SCRATCH {
            self.tree = Tree::default();
        }
        let waiting = if self.flowing {
            0
        } else {
            self.passed.capacity()
        };
        self.memory = self.hold.memory()
            + self.text_memory
            + self.skeletons.memory
            + self.reply.overhead()
            + waiting;
        self.report.bytes_held = self.report.bytes_held.max(self.memory);
        if self.memory > self.policy.0.limits.held_bytes {
            self.fail(self.too_large());
        } else if !self.lease.resize(self.memory + self.partial.capacity()) {
            self.fail(budget_exhausted());
        }
    }

    /// Settles on a failover, unless there already is one, and lets go of the hold.
    #[cold]
    pub fn fail(&mut self, rejection: Rejection) {
        if self.failure.is_some() {
            return;
        }
        let answer = self
            .reply
            .choices
            .first()
            .map(|choice| &self.reply.texts[choice.text].bytes);
        self.failure = Some(match answer {
            Some(answer) if rejection.raw().is_empty() => rejection.with_raw(answer),
            _ => rejection,
        });
        self.skeletons.retire();
        (self.hold, self.memory) = (Hold::default(), 0);
        self.reply.texts.iter_mut().for_each(text::Text::restart);
        self.lease.resize(self.partial.capacity());
    }

    /// Whether the verdict is certain, so that reading on can only tell the usage.
    #[inline(always)]
    pub fn is_settled(&self) -> bool {
        self.failure.is_some() | self.ran_away
    }

    /// Whether reading on after a failure could still tell the usage.
    pub fn can_drain(&self) -> bool {
        self.shape == Shape::Stream && !self.ran_away
    }

    /// Whether the stream's terminator has come.
    pub fn is_terminated(&self) -> bool {
        self.reply.terminated
    }

    pub fn progress(&self) -> usize {
        self.progress
    }

    pub fn bytes_read(&self) -> usize {
        self.report.bytes_read
    }

    /// Whole events that need not wait for the verdict. None go before the first token, so that a provider that fails
    /// before it can still be replaced.
    #[inline]
    pub fn take_passed(&mut self) -> Option<Bytes> {
        (!self.passed.is_empty() && self.flowing).then(|| mem::take(&mut self.passed).into())
    }
}

fn budget_exhausted() -> Rejection {
    Reason::BudgetExhausted.because("the `Budget` shared by all held responses is used up")
}
