//! Parsing an event or a body, and giving its facts to the reply.

use smallvec::SmallVec;

use super::reply::{Effect, Reply, Text};
use super::skeleton::{Sample, Skeletons};
use crate::json::{Node, Tree, TreeError};
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::report::Usage;
use crate::wire::dialects::Dialect;
use crate::wire::error::error_event;
use crate::wire::fact::Fact;
use crate::wire::field::Document;
use crate::wire::format::{Format, Shape};
use crate::wire::framing::{Foreign, Frame, Framing, Payload, strip_bom};

/// Scratch memory beyond this is given back after each event.
pub(super) const SCRATCH: usize = 32 << 10;

pub(super) struct Decoder {
    dialect: Dialect,
    pub shape: Shape,
    pub skeletons: Skeletons,
    /// What was parsed last.
    pub tree: Tree,
    is_first_event: bool,
    /// Whether an event of this dialect has come.
    is_recognised: bool,
    usage: Option<Usage>,
    /// The last event that matched a skeleton and had usage. It is parsed only if no later one has any.
    usage_event: Vec<u8>,
}

pub(super) enum DecodeError {
    Rejected(Rejection),
    /// Parsing would take more memory than there is room for.
    NoRoom,
}

impl From<Rejection> for DecodeError {
    fn from(rejection: Rejection) -> Self {
        Self::Rejected(rejection)
    }
}

impl Decoder {
    pub fn new(dialect: Dialect, shape: Shape) -> Self {
        Self {
            dialect,
            shape,
            skeletons: Skeletons::default(),
            tree: Tree::default(),
            is_first_event: true,
            is_recognised: false,
            usage: None,
            usage_event: Vec::new(),
        }
    }

    pub fn format(&self) -> &'static dyn Format {
        self.dialect.format()
    }

    pub fn framing(&self) -> &'static dyn Framing {
        self.format().framing()
    }

    /// Parses an event in full, with at most `room` bytes of memory.
    pub fn event(
        &mut self,
        event: &[u8],
        reply: &mut Reply,
        room: usize,
    ) -> Result<Decoded, DecodeError> {
        let frame = self
            .framing()
            .open(event, std::mem::take(&mut self.is_first_event));
        let json = match &frame.payload {
            Payload::Json(json) => json,
            other => {
                return Ok(self
                    .other_payload(other, reply)
                    .map(|()| Decoded::default())?);
            }
        };
        let mut tree = std::mem::take(&mut self.tree);
        let outcome = match parse(&mut tree, json, room) {
            Ok(root) => self.document(root, Some(&frame), reply).map_err(Into::into),
            Err(TreeError::TooLarge) => Err(DecodeError::NoRoom),
            Err(TreeError::Invalid) => Err(self.bad_event(event, json).into()),
        };
        if tree.memory() <= SCRATCH {
            self.tree = tree;
        }
        outcome
    }

    fn other_payload(&mut self, payload: &Payload<'_>, reply: &mut Reply) -> Result<(), Rejection> {
        match payload {
            Payload::Error(error) => Err(error_event(error)),
            Payload::End => {
                reply.state.is_terminated = true;
                self.skeletons.retire();
                Ok(())
            }
            Payload::Fragment if self.is_recognised && !reply.state.is_terminated => {
                Err(ends_in_an_event())
            }
            Payload::Foreign(_) if self.is_recognised => {
                Err(Reason::Framing.because("the stream has text outside its events"))
            }
            Payload::Foreign(foreign) => Err(self.wrong_dialect(foreign.description())),
            Payload::None | Payload::Fragment | Payload::Json(_) => Ok(()),
        }
    }

    #[cold]
    fn bad_event(&self, event: &[u8], json: &[u8]) -> Rejection {
        if !self.framing().missing_end(event).is_empty() {
            ends_in_an_event()
        } else if !self.is_recognised {
            self.wrong_dialect("its data is not JSON")
        } else if str::from_utf8(json).is_err() {
            Reason::Framing.because("an event is not UTF-8")
        } else {
            Reason::Framing.because("an event's data is not JSON")
        }
    }

    /// Parses a whole body, with at most `room` bytes of memory.
    pub fn body(&mut self, body: &[u8], reply: &mut Reply, room: usize) -> Result<(), DecodeError> {
        let body = strip_bom(body);
        let mut tree = Tree::default();
        match parse(&mut tree, body, room) {
            Ok(root) => self.document(root, None, reply)?,
            Err(TreeError::TooLarge) => return Err(DecodeError::NoRoom),
            Err(TreeError::Invalid) => return Err(self.bad_body(body).into()),
        };
        self.tree = tree;
        if !self.is_recognised {
            return Err(self
                .wrong_dialect("it has none of that dialect's members")
                .into());
        }
        Ok(())
    }

    #[cold]
    fn bad_body(&self, body: &[u8]) -> Rejection {
        match Foreign::of(body) {
            None if body.trim_ascii().is_empty() => Reason::Dropped.because("the body is empty"),
            None => self.wrong_dialect("it is not JSON"),
            Some(Foreign::Json) if str::from_utf8(body).is_err() => {
                Reason::Framing.because("the body is not UTF-8")
            }
            Some(Foreign::Json) => {
                Reason::Framing.because("the body is not valid JSON; it may have been cut short")
            }
            Some(foreign) => self.wrong_dialect(foreign.description()),
        }
    }

    fn document(
        &mut self,
        root: Node<'_>,
        frame: Option<&Frame<'_>>,
        reply: &mut Reply,
    ) -> Result<Decoded, Rejection> {
        let format = self.format();
        let document = Document::new(root);
        let mut effect = Effect::default();
        format.read(document.root(), self.shape, &mut |fact| {
            reply.apply(fact, &mut effect)
        });

        if effect.redirects_text {
            self.skeletons.retire();
        }
        if let ([generated], Some(frame)) = (&effect.generated[..], frame)
            && frame.is_reusable
            && self.is_recognised
            && !effect.is_unique
        {
            self.skeletons.learn(&Sample {
                event: frame.event,
                document: &document,
                base: frame.span.start,
                generated: *generated,
                varying: format.varying_members(),
                padding: format.padding(root),
                has_usage: effect.usage.is_some(),
            });
        }
        if let Some(usage) = effect.usage {
            self.note_usage(usage.node());
        }
        let mut grown = SmallVec::new();
        for generated in &effect.generated {
            reply.progress += generated.field.node().contents().len();
            grown.extend(generated.text);
        }

        self.is_recognised = self.is_recognised || format.recognises(root);
        if !self.is_recognised
            && let Some(other) = Dialect::of_document(root)
        {
            return Err(self.wrong_dialect(&format!("it looks like {other}")));
        }
        effect.failure.map_or(
            Ok(Decoded {
                grown,
                is_unique: effect.is_unique,
            }),
            Err,
        )
    }

    /// Checks that a stream of which no more will come is one that the provider finished.
    pub fn check_end(&self, reply: &Reply) -> Result<(), Rejection> {
        if self.is_first_event {
            Err(Reason::Dropped.because("the stream is empty"))
        } else if !self.is_recognised {
            Err(self.wrong_dialect("it has none of that dialect's events"))
        } else if !self.is_finished(reply) && reply.texts.iter().any(Text::ends_in_repetition) {
            // Some servers end such a reply without a word, and are healthy all the same.
            Err(Reason::CutOff.because("the stream ended while the model was repeating itself"))
        } else if !self.is_finished(reply) {
            Err(Reason::Dropped.because("the stream ended before the provider finished it"))
        } else {
            Ok(())
        }
    }

    pub fn is_finished(&self, reply: &Reply) -> bool {
        reply.state.is_terminated || (reply.has_ended() && !self.format().needs_terminator())
    }

    fn wrong_dialect(&self, because: &str) -> Rejection {
        let what = if self.shape == Shape::Stream {
            "event stream"
        } else {
            "response body"
        };
        Reason::WrongDialect.because(format!(
            "the input is no {} {what}: {because}",
            self.dialect
        ))
    }

    /// Keeps an event with usage that was not parsed.
    #[inline]
    pub fn defer_usage(&mut self, event: &[u8]) {
        self.usage_event.clear();
        self.usage_event.extend_from_slice(event);
    }

    pub fn usage(&mut self) -> Option<Usage> {
        if !self.usage_event.is_empty() {
            let event = std::mem::take(&mut self.usage_event);
            self.read_usage(&event, usize::MAX);
        }
        self.usage
    }

    /// Reads nothing of an event but its usage.
    pub fn read_usage(&mut self, event: &[u8], room: usize) {
        let Payload::Json(json) = self.framing().open(event, false).payload else {
            return;
        };
        let mut tree = Tree::default();
        let Ok(root) = parse(&mut tree, &json, room) else {
            return;
        };
        let document = Document::new(root);
        self.format()
            .read(document.root(), Shape::Stream, &mut |fact| {
                if let Fact::Usage(usage) = fact {
                    self.note_usage(usage.node());
                }
            });
    }

    fn note_usage(&mut self, usage: Node<'_>) {
        self.usage_event.clear();
        self.usage = Some(self.format().usage(usage, self.usage.unwrap_or_default()));
    }
}

/// What a parsed event did.
#[derive(Default)]
pub(super) struct Decoded {
    /// The ids of the texts that it added to.
    pub grown: SmallVec<usize, 2>,
    /// Whether it did more than that.
    pub is_unique: bool,
}

fn parse<'a>(tree: &'a mut Tree, json: &'a [u8], room: usize) -> Result<Node<'a>, TreeError> {
    simdutf8::basic::from_utf8(json).map_err(|_| TreeError::Invalid)?;
    tree.parse(json, room)
}

fn ends_in_an_event() -> Rejection {
    Reason::Dropped.because("the stream ends in the middle of an event")
}
