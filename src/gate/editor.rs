//! Rewriting a stream's events as they go out. The edits to a skeleton's sample serve for all its events.

use bytes::Bytes;

use super::hold::{Hold, Record, Records};
use super::plan::Plan;
use super::reply::Reply;
use super::rewrite::{Origin, Rewriter};
use super::skeleton::Skeleton;
use super::template::{Match, Template};
use crate::json::{Tree, escape_into};
use crate::wire::edit::{Edited, Edits, Gap};
use crate::wire::format::{Format, Shape};
use crate::wire::framing::{Frame, Framing, Payload};

pub(super) struct Editor {
    framing: &'static dyn Framing,
    rewriter: Rewriter,
    tree: Tree,
    /// By the id of the skeleton.
    templates: Vec<EditedSkeleton>,
    /// The same, with a hole for the text that live release puts in.
    live_templates: Vec<EditedSkeleton>,
    is_first_event: bool,
    pending: Pending,
}

#[derive(Default)]
enum EditedSkeleton {
    #[default]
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

impl Editor {
    pub fn new(
        format: &'static dyn Format,
        plan: Plan,
        reply: &mut Reply,
        is_first_event: bool,
    ) -> Self {
        Self {
            framing: format.framing(),
            rewriter: Rewriter::new(format, Shape::Stream, plan, reply),
            tree: Tree::default(),
            templates: Vec::new(),
            live_templates: Vec::new(),
            is_first_event,
            pending: Pending::default(),
        }
    }

    /// Whether an event is partly out.
    pub fn is_in_an_event(&self) -> bool {
        !self.pending.event.bytes.is_empty()
    }

    pub fn write_all(
        &mut self,
        hold: &Hold,
        skeletons: &[Skeleton],
        reply: &Reply,
        out: &mut Vec<u8>,
    ) {
        for page in hold.pages() {
            self.edit(
                &mut Records { page, at: 0 },
                skeletons,
                reply,
                out,
                usize::MAX,
            );
        }
    }

    /// Writes an event with `text` in its delta for the text with this id.
    pub fn write_event(
        &mut self,
        event: &[u8],
        id: usize,
        text: Bytes,
        reply: &Reply,
        out: &mut Vec<u8>,
    ) {
        self.rewriter.set_unsent(id, Some(text));
        self.event(event, Origin::Matched, reply, out, usize::MAX);
    }

    /// Like [`write_event`](Self::write_event), for the event at the start of `source` that matched a skeleton.
    #[inline]
    #[expect(clippy::too_many_arguments)]
    pub fn write_match(
        &mut self,
        id: usize,
        skeletons: &[Skeleton],
        source: &[u8],
        found: &Match,
        text: &[u8],
        reply: &Reply,
        out: &mut Vec<u8>,
    ) {
        let skeleton = &skeletons[id];
        let Some(text_id) = skeleton.text else { return };
        self.live_templates
            .resize_with(skeletons.len(), EditedSkeleton::default);
        if matches!(self.live_templates[id], EditedSkeleton::NotYetMet) {
            self.rewriter.set_unsent(text_id, Some(Bytes::new()));
            self.live_templates[id] = self.edit_template(skeleton, Some(skeleton.text_hole), reply);
            self.rewriter.set_unsent(text_id, None);
        }
        match &self.live_templates[id] {
            EditedSkeleton::Template(template) => {
                template.fill_with_text(source, found, skeleton.text_hole, text, out)
            }
            // An empty delta takes nothing, but then nothing new is certain either.
            _ => self.write_event(
                &source[..found.length],
                text_id,
                Bytes::copy_from_slice(text),
                reply,
                out,
            ),
        }
    }

    /// Writes the events of `records` until `out` has `size` bytes.
    pub fn edit(
        &mut self,
        records: &mut Records<'_>,
        skeletons: &[Skeleton],
        reply: &Reply,
        out: &mut Vec<u8>,
        size: usize,
    ) {
        self.templates
            .resize_with(skeletons.len(), EditedSkeleton::default);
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
                self.templates[id] = self.edit_template(skeleton, None, reply);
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
    fn edit_template(
        &mut self,
        skeleton: &Skeleton,
        text_hole: Option<usize>,
        reply: &Reply,
    ) -> EditedSkeleton {
        let original = &skeleton.template;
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
        match original.edited(self.apply(&frame, json, rewrite.edits), text_hole) {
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
    pub fn end(&mut self, reply: &Reply, out: &mut Vec<u8>) {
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
