//! Rebuilding the response from the hold, a bounded piece at a time.

use std::mem;

use bytes::Bytes;

use super::hold::{Hold, Records};
use super::rewrite::Rewriter;
use super::skeleton::{Skeleton, Template};
use super::text::Text;
use super::{Gate, Keep, Shape};
use crate::budget::Lease;
use crate::json::{Tree, escape_into};
use crate::report::{Report, Verdict};
use crate::wire::{Event, Mark, Rewritten, missing_blank_line};

/// A piece ends with the event that takes it past this size. The first is small, so that it goes out sooner.
const PIECE: usize = 16 << 10;
const FIRST_PIECE: usize = 1 << 10;

#[derive(Default)]
pub(crate) struct Release {
    /// What goes out before the hold: a body, or events that were passed but not yet taken.
    first: Bytes,
    hold: Hold,
    page: Vec<u8>,
    page_at: usize,
    skeletons: Vec<Skeleton>,
    healing: Option<Box<Healing>>,
    /// About how many bytes are left.
    left: usize,
    has_begun: bool,
    /// Freeing a long text takes time, so it waits until the bytes have gone out.
    _texts: Vec<Text>,
    _lease: Lease,
}

struct Healing {
    rewriter: Rewriter,
    tree: Tree,
    /// For each skeleton that has come up, the template of its rewritten events, if they have one.
    templates: Vec<Option<Option<Template>>>,
    is_first_event: bool,
    /// A rewritten event that is partly out: how far its bytes, its marks and the current mark's text are.
    pending: Rewritten,
    sent: (usize, usize, usize),
}

impl Gate {
    /// The bytes and the report of a response that was judged fit.
    pub fn release(mut self) -> (Release, Report) {
        self.complete_report();
        let mut release = Release {
            left: self.report.bytes_read,
            ..Release::default()
        };
        if self.keep == Keep::Nothing {
            return (release, self.report);
        } else if self.shape == Shape::Body {
            let body = mem::take(&mut self.partial);
            release.first = self.healed_body(&body).unwrap_or(body).into();
        } else {
            if self.report.verdict == Verdict::Healed {
                release.healing = Some(Box::new(Healing {
                    rewriter: Rewriter::new(self.dialect, self.reply),
                    tree: self.tree,
                    templates: self.skeletons.all.iter().map(|_| None).collect(),
                    is_first_event: self.passed.is_empty() && !self.flowing,
                    pending: Rewritten::default(),
                    sent: (0, 0, 0),
                }));
            } else {
                release._texts = self.reply.texts;
            }
            (release.first, release.hold, release.skeletons) =
                (self.passed.into(), self.hold, self.skeletons.all);
        }
        release._lease = self.lease;
        (release, self.report)
    }
}

impl Release {
    /// The length of what is left, if it is all in one piece.
    #[cfg(feature = "http")]
    pub fn exact_length(&self) -> Option<usize> {
        (self.hold.memory() == 0 && self.page.is_empty()).then_some(self.first.len())
    }

    pub fn next_piece(&mut self) -> Option<Bytes> {
        if !self.first.is_empty() {
            return Some(mem::take(&mut self.first));
        }
        let (mut out, size) = (
            Vec::new(),
            if mem::replace(&mut self.has_begun, true) {
                PIECE
            } else {
                FIRST_PIECE
            },
        );
        while out.len() < size {
            let is_pending = self
                .healing
                .as_ref()
                .is_some_and(|healing| !healing.pending.bytes.is_empty());
            if !is_pending && self.page_at == self.page.len() {
                let Some(page) = self.hold.pop_page() else {
                    break;
                };
                (self.page, self.page_at) = (page, 0);
            }
            if out.capacity() == 0 {
                out.reserve(self.left.min(size) + 1024);
            }
            let mut records = Records {
                page: &self.page,
                at: self.page_at,
            };
            match &mut self.healing {
                None => replay(&mut records, &self.skeletons, &mut out, size),
                Some(healing) => healing.rewrite(&mut records, &self.skeletons, &mut out, size),
            }
            self.page_at = records.at;
        }
        self.left = self.left.saturating_sub(out.len());
        (!out.is_empty()).then(|| out.into())
    }
}

#[inline]
fn replay(records: &mut Records<'_>, skeletons: &[Skeleton], out: &mut Vec<u8>, size: usize) {
    while out.len() < size {
        match records.next() {
            Some(Some(id)) => skeletons[id].template.fill(records, out),
            Some(None) => out.extend_from_slice(&records.page[records.field()]),
            None => return,
        }
    }
}

impl Healing {
    fn rewrite(
        &mut self,
        records: &mut Records<'_>,
        skeletons: &[Skeleton],
        out: &mut Vec<u8>,
        size: usize,
    ) {
        self.flush(out, size);
        while out.len() < size {
            match records.next() {
                Some(Some(id)) => {
                    let original = &skeletons[id].template;
                    if self.templates[id].is_none() {
                        self.templates[id] = Some(self.template(original));
                    }
                    if let Some(Some(template)) = &self.templates[id] {
                        template.fill(records, out);
                    } else {
                        let mut event = Vec::new();
                        original.fill(records, &mut event);
                        self.event(&event, out, size);
                    }
                }
                Some(None) => self.event(&records.page[records.field()], out, size),
                None => return,
            }
        }
    }

    #[cold]
    fn template(&mut self, original: &Template) -> Option<Template> {
        let (sample, holes) = original.sample();
        let mut edits = self
            .rewriter
            .event(&Event::parse(sample, false), &mut self.tree);
        holes
            .enumerate()
            .for_each(|(index, span)| edits.leave_gap(span, Mark::Hole(index)));
        original
            .rewritten(edits.apply(sample))
            .filter(|_| !self.rewriter.is_particular)
    }

    fn event(&mut self, raw: &[u8], out: &mut Vec<u8>, size: usize) {
        let event = Event::parse(raw, mem::take(&mut self.is_first_event));
        let joined = event.on_one_line(raw);
        let source = joined.as_deref().unwrap_or(raw);
        let event = if joined.is_some() {
            Event::parse(source, false)
        } else {
            event
        };
        let edits = self.rewriter.event(&event, &mut self.tree);
        let ending = if event.data.is_some() && !edits.drop_event {
            missing_blank_line(raw)
        } else {
            b""
        };
        if edits.is_empty() {
            out.extend_from_slice(raw);
            out.extend_from_slice(ending);
        } else {
            self.pending = edits.apply(source);
            self.pending.bytes.extend_from_slice(ending);
            self.flush(out, size);
        }
    }

    /// Writes the pending event until it is out or the piece is full. A long text is escaped only as it goes out.
    fn flush(&mut self, out: &mut Vec<u8>, size: usize) {
        let (bytes_sent, marks_sent, text_sent) = &mut self.sent;
        while let Some(&(at, Mark::Text(id))) = self.pending.marks.get(*marks_sent) {
            out.extend_from_slice(&self.pending.bytes[mem::replace(bytes_sent, at)..at]);
            let rest = &self.rewriter.text(id)[*text_sent..];
            let room = size.saturating_sub(out.len());
            // A piece does not end inside a character.
            let end = (room..rest.len())
                .find(|&at| rest[at] & 0xc0 != 0x80)
                .unwrap_or(rest.len());
            escape_into(&rest[..end], out);
            if end < rest.len() {
                *text_sent += end;
                return;
            }
            (*marks_sent, *text_sent) = (*marks_sent + 1, 0);
        }
        out.extend_from_slice(&mem::take(&mut self.pending).bytes[*bytes_sent..]);
        self.sent = (0, 0, 0);
    }
}
