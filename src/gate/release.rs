//! Writing the held response out, a bounded piece at a time.

use bytes::Bytes;

use super::hold::{Record, Records};
use super::intake::Intake;
use super::plan::Plan;
use super::replay::replay;
use super::reply::Reply;
use super::rewrite::{Origin, Rewriter};
use super::skeleton::Skeleton;
use super::template::Template;
use crate::json::{Tree, escape_into};
use crate::wire::edit::{Edited, Edits, Gap};
use crate::wire::format::Shape;
use crate::wire::framing::{Frame, Framing, Payload, strip_bom};

/// A piece ends with the event that takes it past this size. The first is small, so that it goes out sooner.
const PIECE: usize = 16 << 10;
const FIRST_PIECE: usize = 1 << 10;
/// Room for the event that takes a piece past its size.
const EVENT_ROOM: usize = 1 << 10;

#[derive(Default)]
pub(super) struct Release {
    /// A body, which goes out in one piece.
    body: Option<Bytes>,
    /// The page of the hold that is going out, and how far it is.
    page: Vec<u8>,
    at: usize,
    editor: Option<Box<Editor>>,
    /// About how many bytes are left.
    left: usize,
    has_begun: bool,
}

/// Rewrites a stream's events as they go out.
struct Editor {
    framing: &'static dyn Framing,
    rewriter: Rewriter,
    tree: Tree,
    /// By the id of the skeleton.
    templates: Vec<EditedSkeleton>,
    is_first_event: bool,
    pending: Pending,
}

enum EditedSkeleton {
    NotYetMet,
    Template(Template),
    /// Each of its events must be edited on its own.
    Particular,
}

/// An edited event that is partly out.
#[derive(Default)]
struct Pending {
    event: Edited,
    /// How many of its bytes and of its gaps are out.
    bytes_sent: usize,
    gaps_sent: usize,
}

impl Release {
    /// `length` is about that of the response.
    pub fn new(intake: &mut Intake, plan: Option<Plan>, length: usize) -> Self {
        let mut release = Self {
            left: length,
            ..Self::default()
        };
        if intake.decoder.shape == Shape::Body {
            let body = std::mem::take(&mut intake.buffer);
            release.body = Some(
                plan.map(|plan| edit_body(intake, plan, &body))
                    .unwrap_or(body)
                    .into(),
            );
        } else if let Some(plan) = plan {
            release.editor = Some(Box::new(Editor {
                framing: intake.decoder.framing(),
                rewriter: Rewriter::new(
                    intake.decoder.format(),
                    Shape::Stream,
                    plan,
                    &mut intake.reply,
                ),
                tree: std::mem::take(&mut intake.decoder.tree),
                templates: intake
                    .decoder
                    .skeletons
                    .all
                    .iter()
                    .map(|_| EditedSkeleton::NotYetMet)
                    .collect(),
                is_first_event: !intake.has_passed,
                pending: Pending::default(),
            }));
        }
        release
    }

    /// The length of what is left, if it is all in one piece.
    pub fn exact_length(&self) -> Option<usize> {
        self.body.as_ref().map(Bytes::len)
    }

    pub fn next_piece(&mut self, intake: &mut Intake) -> Option<Bytes> {
        if let Some(body) = self.body.take() {
            return Some(body);
        }
        let size = if self.has_begun { PIECE } else { FIRST_PIECE };
        self.has_begun = true;
        let (skeletons, mut out) = (&intake.decoder.skeletons.all[..], Vec::new());
        while out.len() < size {
            let is_pending = self
                .editor
                .as_ref()
                .is_some_and(|editor| !editor.pending.event.bytes.is_empty());
            if !is_pending && self.at == self.page.len() {
                self.page = intake.hold.pop_page().unwrap_or_default();
                self.at = 0;
                if self.page.is_empty() {
                    if let Some(editor) = &mut self.editor {
                        editor.end(&intake.reply, &mut out);
                    }
                    break;
                }
            }
            if out.capacity() == 0 {
                out.reserve(self.left.min(size) + EVENT_ROOM);
            }
            let mut records = Records {
                page: &self.page,
                at: self.at,
            };
            match &mut self.editor {
                None => replay(&mut records, skeletons, &mut out, size),
                Some(editor) => editor.edit(&mut records, skeletons, &intake.reply, &mut out, size),
            }
            self.at = records.at;
        }
        self.left = self.left.saturating_sub(out.len());
        (!out.is_empty()).then(|| out.into())
    }
}

/// A body, which must be what the decoder parsed last, with a plan carried out.
pub(super) fn edit_body(intake: &mut Intake, plan: Plan, body: &[u8]) -> Vec<u8> {
    let body = strip_bom(body);
    let mut rewriter = Rewriter::new(
        intake.decoder.format(),
        Shape::Body,
        plan,
        &mut intake.reply,
    );
    let mut rewrite = rewriter.rewrite(
        intake.decoder.tree.root(body),
        Origin::Parsed,
        &intake.reply,
    );
    rewrite.edits.apply(body).into_bytes()
}

impl Editor {
    fn edit(
        &mut self,
        records: &mut Records<'_>,
        skeletons: &[Skeleton],
        reply: &Reply,
        out: &mut Vec<u8>,
        size: usize,
    ) {
        self.pending.write(out, size);
        while out.len() < size {
            let id = match records.next() {
                Some(Record::Holes { skeleton }) => skeleton,
                Some(Record::Event) => {
                    self.event(
                        &records.page[records.field()],
                        Origin::Parsed,
                        reply,
                        out,
                        size,
                    );
                    continue;
                }
                None => return,
            };
            let skeleton = &skeletons[id];
            if matches!(self.templates[id], EditedSkeleton::NotYetMet)
                && !self.rewriter.is_pending(skeleton.text)
            {
                self.templates[id] = self.edit_template(&skeleton.template, reply);
            }
            if let EditedSkeleton::Template(template) = &self.templates[id] {
                template.fill(records, out);
            } else {
                let mut event = Vec::new();
                skeleton.template.fill(records, &mut event);
                self.event(&event, Origin::Matched, reply, out, size);
            }
        }
    }

    #[cold]
    fn edit_template(&mut self, original: &Template, reply: &Reply) -> EditedSkeleton {
        let frame = self.framing.open(original.sample(), false);
        let json = &frame.event[frame.span.clone()];
        let Ok(root) = self.tree.parse(json, usize::MAX) else {
            return EditedSkeleton::Particular;
        };
        let mut rewrite = self.rewriter.rewrite(root, Origin::Matched, reply);
        for (index, hole) in original.holes().enumerate() {
            rewrite.edits.leave_gap(
                hole.start - frame.span.start..hole.end - frame.span.start,
                Gap::Hole(index),
            );
        }
        match original.edited(self.apply(&frame, json, rewrite.edits)) {
            Some(template) if !rewrite.is_particular => EditedSkeleton::Template(template),
            _ => EditedSkeleton::Particular,
        }
    }

    fn event(
        &mut self,
        event: &[u8],
        origin: Origin,
        reply: &Reply,
        out: &mut Vec<u8>,
        size: usize,
    ) {
        let frame = self
            .framing
            .open(event, std::mem::take(&mut self.is_first_event));
        let missing_end = match &frame.payload {
            Payload::Json(json) => {
                let root = self.tree.parse(json, usize::MAX);
                let edits = root
                    .map(|root| self.rewriter.rewrite(root, origin, reply).edits)
                    .unwrap_or_default();
                let missing_end = if edits.drop_event {
                    b""
                } else {
                    self.framing.missing_end(event)
                };
                if !edits.is_empty() {
                    self.pending.event = self.apply(&frame, json, edits);
                    self.pending.event.bytes.extend_from_slice(missing_end);
                    return self.pending.write(out, size);
                }
                missing_end
            }
            Payload::End => {
                self.write_ending(reply, out);
                self.framing.missing_end(event)
            }
            _ => b"",
        };
        out.extend_from_slice(event);
        out.extend_from_slice(missing_end);
    }

    fn apply(&self, frame: &Frame<'_>, json: &[u8], mut edits: Edits) -> Edited {
        let mut edited = Edited::default();
        if !edits.drop_event {
            edited = self
                .framing
                .wrap_again(frame, edits.name, edits.apply(json));
        }
        if !edits.before.is_empty() {
            let mut before = Vec::new();
            for event in &edits.before {
                self.framing.wrap(event, &mut before);
            }
            edited.prepend(&before);
        }
        edited
    }

    /// Ends a stream that the provider has not ended.
    fn end(&mut self, reply: &Reply, out: &mut Vec<u8>) {
        if self.write_ending(reply, out) {
            out.extend_from_slice(self.framing.end_marker());
        }
    }

    /// Returns whether there was one to write.
    fn write_ending(&mut self, reply: &Reply, out: &mut Vec<u8>) -> bool {
        let events = self.rewriter.ending(reply);
        for event in &events {
            self.framing.wrap(event, out);
        }
        !events.is_empty()
    }
}

impl Pending {
    /// Writes until the event is out or the piece is full. A long text is escaped only as it goes out.
    fn write(&mut self, out: &mut Vec<u8>, size: usize) {
        while let Some((at, Gap::Text(text))) = self.event.gaps.get_mut(self.gaps_sent) {
            out.extend_from_slice(&self.event.bytes[self.bytes_sent..*at]);
            self.bytes_sent = *at;
            // A piece does not end inside a character.
            let is_boundary = |&at: &usize| text[at] & 0xc0 != 0x80;
            let end = (size.saturating_sub(out.len())..text.len())
                .find(is_boundary)
                .unwrap_or(text.len());
            escape_into(&text.split_to(end), out);
            if !text.is_empty() {
                return;
            }
            self.gaps_sent += 1;
        }
        out.extend_from_slice(&self.event.bytes[self.bytes_sent..]);
        *self = Self::default();
    }
}
