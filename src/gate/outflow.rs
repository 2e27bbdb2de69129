//! A response on its way out: what was held is written, a bounded piece at a time.

use bytes::Bytes;

use super::editor::Editor;
use super::hold::Records;
use super::intake::Intake;
use super::plan::Plan;
use super::replay::replay;
use super::rewrite::{Origin, Rewriter};
use crate::wire::format::Shape;
use crate::wire::framing::strip_bom;

/// A piece ends with the event that takes it past this size. The first of several is small, so that it goes out sooner.
const PIECE: usize = 16 << 10;
const FIRST_PIECE: usize = 1 << 10;
/// Room for the event that takes a piece past its size.
const EVENT_ROOM: usize = 1 << 10;

#[derive(Default)]
pub(super) struct Outflow {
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

impl Outflow {
    /// `length` is about that of the response.
    pub fn new(intake: &mut Intake, plan: Option<Plan>, length: usize) -> Self {
        let mut outflow = Self {
            left: length,
            ..Self::default()
        };
        if intake.decoder.shape == Shape::Body {
            let body = std::mem::take(&mut intake.buffer);
            outflow.body = Some(
                plan.map(|plan| edit_body(intake, plan, &body))
                    .unwrap_or(body)
                    .into(),
            );
        } else if let Some(plan) = plan {
            let editor = Editor::new(
                intake.decoder.format(),
                plan,
                &mut intake.reply,
                !intake.has_passed,
            );
            outflow.editor = Some(Box::new(editor));
        }
        outflow
    }

    /// The length of what is left, if it is all in one piece.
    pub fn exact_length(&self) -> Option<usize> {
        self.body.as_ref().map(Bytes::len)
    }

    pub fn next_piece(&mut self, intake: &mut Intake) -> Option<Bytes> {
        if let Some(body) = self.body.take() {
            return Some(body);
        }
        let size = if self.has_begun || self.left <= PIECE {
            PIECE
        } else {
            FIRST_PIECE
        };
        self.has_begun = true;
        let (skeletons, mut out) = (&intake.decoder.skeletons.all[..], Vec::new());
        while out.len() < size {
            let is_pending = self
                .editor
                .as_ref()
                .is_some_and(|editor| editor.is_in_an_event());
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
