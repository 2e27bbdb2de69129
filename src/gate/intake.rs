//! A response on its way in: each event is decoded, and then held or passed on.

use super::decoder::{DecodeError, Decoded, Decoder, SCRATCH};
use super::hold::Hold;
use super::live::{Arrival, Live, Parts};
use super::memory::Memory;
use super::replay::replay_all;
use super::reply::{Health, Reply};
use super::template::Match;
use crate::policy::{Expect, Policy, Release};
use crate::rejection::Rejection;
use crate::wire::dialects::Dialect;
use crate::wire::format::Shape;
use crate::wire::framing::strip_bom;

/// What happens to the events that have been read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    /// They wait for the verdict.
    Hold,
    /// They go out, except while they may be part of a tool call.
    Pass,
    /// They go out with the part of the answer that is certain.
    Live,
    /// The caller has already sent them on.
    Discard,
}

/// Why no more is read.
pub(super) enum Halt {
    Rejected(Rejection),
    /// The model is looping on white space in the text with this id.
    Looping(usize),
}

impl From<Rejection> for Halt {
    fn from(rejection: Rejection) -> Self {
        Self::Rejected(rejection)
    }
}

pub(super) struct Intake {
    pub decoder: Decoder,
    pub reply: Reply,
    pub hold: Hold,
    pub memory: Memory,
    pub flow: Flow,
    pub live: Live,
    /// Whether another candidate can be tried.
    pub has_fallback: bool,
    /// The start of an event whose end has not come, or all of a body.
    pub buffer: Vec<u8>,
    /// Events that need not wait for the verdict.
    pub passed: Vec<u8>,
    /// Whether any has been passed, which commits the caller to this response.
    pub has_passed: bool,
    /// Whether a body starts with a byte-order mark, which clients do not expect.
    pub has_byte_order_mark: bool,
    found: Match,
    text_memory: usize,
}

impl Intake {
    pub fn new(dialect: Dialect, policy: &Policy, shape: Shape) -> Self {
        let settings = policy.settings();
        let flow = if settings.observe_only.is_some() {
            Flow::Discard
        } else if shape == Shape::Stream && settings.expect == Expect::Anything {
            Flow::Pass
        } else if shape == Shape::Stream
            && settings.release == Release::Live
            && settings.expect != Expect::ToolCall
        {
            Flow::Live
        } else {
            Flow::Hold
        };
        Self {
            decoder: Decoder::new(dialect, shape),
            reply: Reply::new(policy),
            hold: Hold::default(),
            memory: Memory::new(settings, shape),
            flow,
            live: Live::default(),
            has_fallback: false,
            buffer: Vec::new(),
            passed: Vec::new(),
            has_passed: false,
            has_byte_order_mark: false,
            found: Match::default(),
            text_memory: 0,
        }
    }

    /// Reads `bytes`, and leaves in them what a halt kept it from reading.
    #[inline]
    pub fn push(&mut self, bytes: &mut &[u8]) -> Result<(), Halt> {
        if self.decoder.shape == Shape::Body {
            // Some providers send blank lines while they work.
            self.reply.progress += bytes.trim_ascii().len();
            return Ok(self.memory.append(&mut self.buffer, bytes)?);
        }
        while !bytes.is_empty() {
            if self.buffer.is_empty()
                && let Some(skeleton) = self.find_skeleton(bytes)
            {
                let source = std::mem::replace(bytes, &bytes[self.found.length..]);
                self.repeated_event(skeleton, source)?;
            } else {
                self.next_event(bytes)?;
            }
        }
        Ok(())
    }

    #[inline(always)]
    fn find_skeleton(&mut self, bytes: &[u8]) -> Option<usize> {
        let skeleton = self.decoder.skeletons.find(bytes, &mut self.found)?;
        (self.found.length <= self.memory.room()).then_some(skeleton)
    }

    /// The fast path: takes the event at the start of `source`, which has matched a skeleton.
    #[inline(always)]
    fn repeated_event(&mut self, id: usize, source: &[u8]) -> Result<(), Halt> {
        let (skeleton, found) = (&self.decoder.skeletons.all[id], &self.found);
        let generated = found.holes()[skeleton.text_hole].clone();
        self.reply.progress += generated.len();
        let mut due = None;
        if let Some(id) = skeleton.text {
            let text = &mut self.reply.texts[id];
            text.append(source, generated, found.is_escaped(skeleton.text_hole));
            due = text.is_due().then_some(id);
        }
        let event = &source[..found.length];
        if skeleton.has_usage {
            self.decoder.defer_usage(event);
        }
        let must_hold = match self.flow {
            Flow::Hold => true,
            Flow::Pass => !self.pass(event),
            Flow::Live => !self.send_match(id, source),
            Flow::Discard => false,
        };
        let has_grown = must_hold && self.hold.push_holes(id, source, self.found.holes());
        if has_grown || due.is_some() {
            return self.inspect(due.as_slice());
        }
        Ok(())
    }

    /// The slow path: reads on to the end of the current event, and takes that.
    #[inline(never)]
    fn next_event(&mut self, bytes: &mut &[u8]) -> Result<(), Halt> {
        let end = self.decoder.framing().split(&self.buffer, bytes);
        let (piece, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
        *bytes = rest;
        if end.is_some() && self.buffer.is_empty() && piece.len() <= self.memory.room() {
            return self.parsed_event(piece);
        }
        self.memory.append(&mut self.buffer, piece)?;
        if end.is_none() {
            return Ok(());
        }
        let mut event = std::mem::take(&mut self.buffer);
        let outcome = match self.find_skeleton(&event) {
            Some(skeleton) => self.repeated_event(skeleton, &event),
            None => self.parsed_event(&event),
        };
        event.clear();
        event.shrink_to(SCRATCH);
        self.buffer = event;
        outcome
    }

    fn parsed_event(&mut self, event: &[u8]) -> Result<(), Halt> {
        match self
            .decoder
            .event(event, &mut self.reply, self.memory.room())
        {
            Ok(Decoded {
                mut grown,
                is_unique,
            }) => {
                let must_hold = match self.flow {
                    Flow::Hold => true,
                    Flow::Pass => !self.pass(event),
                    Flow::Live => !self.send_parsed(event, &grown, is_unique),
                    Flow::Discard => false,
                };
                if must_hold {
                    self.hold.push_event(event);
                }
                grown.retain(|id| self.reply.texts[*id].is_due());
                self.inspect(&grown)
            }
            Err(DecodeError::NoRoom) => Err(self.memory.no_room().into()),
            Err(DecodeError::Rejected(rejection)) => {
                if self.reply.policy.settings().keeps_rejected {
                    self.hold.push_event(event);
                }
                Err(rejection.into())
            }
        }
    }

    fn send_parsed(&mut self, event: &[u8], grown: &[usize], is_unique: bool) -> bool {
        self.decoder.skeletons.is_flowing = self.has_passed && self.reply.calls.all.is_empty();
        let grew_answer = self
            .reply
            .choices
            .iter()
            .any(|choice| grown.contains(&choice.text));
        let (live, parts, _) = self.for_live();
        live.send(
            Arrival::Parsed {
                event,
                grew_answer,
                is_unique,
            },
            parts,
        )
    }

    #[inline(never)]
    fn send_match(&mut self, skeleton: usize, source: &[u8]) -> bool {
        let (live, parts, found) = self.for_live();
        live.send(
            Arrival::Matched {
                skeleton,
                source,
                found,
            },
            parts,
        )
    }

    /// Live release, what it works on, and the latest match, each borrowed apart.
    fn for_live(&mut self) -> (&mut Live, Parts<'_>, &Match) {
        let parts = Parts {
            decoder: &self.decoder,
            reply: &mut self.reply,
            hold: &mut self.hold,
            out: &mut self.passed,
            has_passed: &mut self.has_passed,
        };
        (&mut self.live, parts, &self.found)
    }

    /// Lets the event that was just read go out, after any that wait, unless it must be held.
    fn pass(&mut self, event: &[u8]) -> bool {
        if !self.reply.calls.all.is_empty() {
            self.flow = Flow::Hold;
        }
        // Until the first token, another provider can still take over.
        if self.flow == Flow::Hold || self.reply.progress == 0 || self.reply.may_become_call() {
            return false;
        }
        if !self.hold.is_empty() {
            replay_all(
                &std::mem::take(&mut self.hold),
                &self.decoder.skeletons.all,
                &mut self.passed,
            );
        }
        self.passed.extend_from_slice(event);
        self.has_passed = true;
        self.reply.blocks.sent_messages = self.reply.blocks.messages.len();
        for choice in &self.reply.choices {
            let text = &mut self.reply.texts[choice.text];
            text.sent = text.generated().len();
        }
        true
    }

    /// Inspects the texts that are due, and counts the memory.
    #[inline(never)]
    fn inspect(&mut self, due: &[usize]) -> Result<(), Halt> {
        let mut looping = None;
        for &id in due {
            // With nothing to fall back on, a whole reply is worth more: it can be shown to the model, or to the hook.
            let fails_early = self.live.has_begun() || (self.has_fallback && !self.has_passed);
            if self.reply.inspect(id, fails_early)? == Health::Looping {
                looping = Some(id);
            }
            let text = &mut self.reply.texts[id];
            self.text_memory = self.text_memory + text.memory() - text.counted;
            text.counted = text.memory();
        }
        let held = self.hold.memory()
            + self.text_memory
            + self.decoder.skeletons.memory
            + self.reply.overhead()
            + self.live.memory();
        self.memory.set(held, self.buffer.capacity())?;
        match looping {
            Some(id) if !self.reply.has_ended() => Err(Halt::Looping(id)),
            _ => Ok(()),
        }
    }

    /// Reads what is left when no more will come, and checks that the provider has finished.
    pub fn end(&mut self) -> Result<(), Halt> {
        let buffer = std::mem::take(&mut self.buffer);
        if self.decoder.shape == Shape::Body {
            let outcome = self.body(&buffer);
            self.buffer = buffer;
            return Ok(outcome?);
        }
        if !buffer.is_empty() {
            self.parsed_event(&buffer)?;
        }
        Ok(self.decoder.check_end(&self.reply)?)
    }

    /// Reads a whole body.
    pub fn body(&mut self, body: &[u8]) -> Result<(), Rejection> {
        self.has_byte_order_mark = strip_bom(body).len() < body.len();
        let room = self.memory.room().checked_sub(body.len());
        match room.map_or(Err(DecodeError::NoRoom), |room| {
            self.decoder.body(body, &mut self.reply, room)
        }) {
            Ok(()) => {}
            Err(DecodeError::NoRoom) => return Err(self.memory.no_room()),
            Err(DecodeError::Rejected(rejection)) => return Err(rejection),
        }
        let texts: usize = self.reply.texts.iter().map(|text| text.memory()).sum();
        self.memory
            .set(body.len() + texts + self.reply.overhead(), 0)
    }

    /// Looks for nothing but the usage in the rest of a stream that has failed.
    pub fn drain(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let end = self.decoder.framing().split(&self.buffer, bytes);
            let (piece, rest) = bytes.split_at(end.unwrap_or(bytes.len()));
            bytes = rest;
            if self.memory.append(&mut self.buffer, piece).is_err() {
                self.buffer.clear();
            } else if end.is_some() {
                self.decoder.read_usage(&self.buffer, self.memory.room());
                self.buffer.clear();
            }
        }
    }

    /// Lets go of all that is held.
    pub fn clear(&mut self) {
        self.hold = Hold::default();
        self.live = Live::default();
        self.decoder.skeletons = Default::default();
        self.buffer = Vec::new();
        for text in &mut self.reply.texts {
            text.clear();
        }
        self.memory.clear();
    }
}
