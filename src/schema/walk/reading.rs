//! The loop over tokens, which can stop at any byte and go on when more text has come.

use std::mem::take;
use std::ops::Range;

use super::context::Context;
use super::edit::{self, Edit};
use super::frame::{Frame, Role, State, Want, judge_scalar};
use super::outcome::Outcome;
use super::repair::{enum_case, strings};
use super::shape::RootKeys;
use super::tokens::{self, Token};
use super::{check, quick};
use crate::fix::FixKind;
use crate::json::{quoted, skip_space};
use crate::schema::table::Table;
use crate::schema::table::kind::Kind;
use crate::schema::table::node::{ANY, Id, heap};
use crate::schema::types::Types;

/// The place of the root's frame, after the one around it.
pub(super) const ROOT: usize = 1;
/// How many strings a decoded value may lie within.
const MAX_ENCODINGS: usize = 3;
/// How many states the open values may have together.
const MAX_STATES: usize = 1 << 16;
/// A lagging walk waits this many bytes for the end of a container, since the shortcut takes only whole ones.
const LAG: usize = 384;
/// While text arrives, the shortcut fails on the outer containers only because they are open, so their children get
/// their own try. Each of these levels may read the text once more.
const OUTER_LEVELS: usize = 3;

#[derive(Default)]
pub(super) struct Reading {
    /// The frame around the root, then one for each open container.
    pub frames: Vec<Frame>,
    /// Closed frames, for their memory.
    spare: Vec<Frame>,
    states: usize,
    pub at: usize,
    pub next: Next,
    /// How far the scalar at `at` is known to be valid.
    pub scanned: usize,
    /// How far the shortcut has read in vain. It is not tried again before there, which keeps time linear.
    tried: usize,
    /// How many strings this text was decoded from.
    encodings: usize,
    max_depth: usize,
    pub pace: Pace,
    pub root_keys: RootKeys,
    /// In a live walk, the edits that have yet to be made, in order. Those before every doubt are final.
    pub edits: Vec<Edit>,
    /// Whether the root can only fit by one reshape, whose first edit has so become final.
    pub is_reshaped: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Pace {
    /// The text is all there.
    #[default]
    Whole,
    Lagging,
    Live,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Next {
    #[default]
    Value,
    ChildOrCloser,
    /// A key, or an element.
    Child,
    Colon,
    CommaOrCloser,
    /// The value has ended.
    Nothing,
    /// The text is not JSON.
    Invalid,
}

impl Reading {
    /// A reading of one value that may nest `max_depth` deep.
    pub fn new(want: Want, max_depth: usize) -> Self {
        Self {
            frames: vec![Frame::around(want)],
            max_depth,
            ..Self::default()
        }
    }

    /// The verdict, if the value has ended.
    pub fn outcome(&mut self) -> Option<Outcome> {
        (self.next == Next::Nothing).then(|| take(&mut self.frames[0].states[0].outcome))
    }

    pub fn memory(&self) -> usize {
        let frames = self.frames.iter().chain(&self.spare);
        let lists = heap(&self.frames) + heap(&self.spare) + heap(&self.edits);
        lists + frames.map(Frame::memory).sum::<usize>()
    }

    pub fn frame(&mut self) -> &mut Frame {
        let innermost = self.frames.len() - 1;
        &mut self.frames[innermost]
    }

    /// Reads until the text, the value or the work runs out. The last token has `ended` if it cannot go on.
    pub fn run(&mut self, ended: bool, cx: &mut Context<'_>) {
        while !matches!(self.next, Next::Nothing | Next::Invalid) && !cx.work.is_used_up() {
            self.at = skip_space(cx.text, self.at);
            let Some(&byte) = cx.text.get(self.at) else {
                return;
            };
            let (at, in_object) = (self.at, self.frame().kind == Kind::Object);
            let closer = if in_object { b'}' } else { b']' };
            match (self.next, byte) {
                (Next::ChildOrCloser | Next::CommaOrCloser, _) if byte == closer => self.close(cx),
                (Next::CommaOrCloser, b',') => (self.at, self.next) = (at + 1, Next::Child),
                (Next::Colon, b':') => (self.at, self.next) = (at + 1, Next::Value),
                (Next::ChildOrCloser | Next::Child, b',' | b']') => self.next = Next::Invalid,
                (Next::ChildOrCloser | Next::Child, _) if !in_object => {
                    self.frame().begin_element(at, cx);
                    self.next = Next::Value;
                }
                (Next::Value, b'{' | b'[') => {
                    if !self.open(Kind::of(byte), cx) {
                        return;
                    }
                }
                (Next::ChildOrCloser | Next::Child, b'"') | (Next::Value, _) => {
                    match tokens::scalar(cx.text, at, self.scanned, ended) {
                        Token::Ends(end) if self.next == Next::Value => self.scalar(at..end, cx),
                        Token::Ends(end) => {
                            if self.pace != Pace::Whole && self.frames.len() == 2 {
                                self.root_keys.note(&cx.text[at..end], cx.table);
                            }
                            self.frame().begin_member(at..end, cx);
                            (self.at, self.next) = (end, Next::Colon);
                        }
                        Token::Open(scanned) => {
                            self.scanned = scanned;
                            return;
                        }
                        Token::Invalid => self.next = Next::Invalid,
                    }
                }
                _ => self.next = Next::Invalid,
            }
        }
    }

    fn end_value(&mut self, span: Range<usize>) {
        self.at = span.end;
        self.frame().end_child(span);
        self.next = match self.frames.len() {
            1 => Next::Nothing,
            _ => Next::CommaOrCloser,
        };
    }

    /// How much deeper a value that starts here may nest.
    fn depth_left(&self) -> usize {
        self.max_depth.saturating_sub(self.frames.len() - 1)
    }

    /// Returns false if the container is better left until more of it has come.
    fn open(&mut self, kind: Kind, cx: &mut Context<'_>) -> bool {
        if self.depth_left() == 0 {
            self.next = Next::Invalid;
            return true;
        }
        let tried = self.tried;
        if self.take_shortcut(cx) {
            return true;
        }
        let waits =
            self.pace == Pace::Lagging && self.frames.len() > 1 && cx.text.len() < self.at + LAG;
        if waits || (self.pace != Pace::Whole && self.frames.len() <= OUTER_LEVELS) {
            self.tried = tried;
        }
        if waits {
            return false;
        }
        let (mut frame, start) = (self.spare.pop().unwrap_or_default(), self.at);
        frame.open(kind, start, &self.frame().wants, cx);
        self.states += frame.states.len();
        if self.states > MAX_STATES {
            cx.work.use_up();
        }
        self.frames.push(frame);
        (self.at, self.next) = (start + 1, Next::ChildOrCloser);
        true
    }

    /// Passes over the container that starts here, if one node at most judges it and it plainly fits.
    fn take_shortcut(&mut self, cx: &mut Context<'_>) -> bool {
        let (start, depth) = (self.at, self.depth_left());
        let want = match self.frame().wants[..] {
            [] => None,
            [want] => Some(want),
            _ => return false,
        };
        if start < self.tried {
            return false;
        }
        let node = want.map_or(ANY, |want| want.node);
        match quick::read(cx.table, node, cx.text, start, depth, cx.work) {
            Ok(end) => {
                if let Some(want) = want {
                    self.frame().take(want, Outcome::Fits);
                }
                self.end_value(start..end);
                true
            }
            Err(reached) => {
                self.tried = reached;
                false
            }
        }
    }

    fn close(&mut self, cx: &mut Context<'_>) {
        let Some(mut closed) = self.frames.pop() else {
            return;
        };
        let span = closed.start..self.at + 1;
        closed.close(&cx.text[span.clone()], cx);
        let undecided = match self.pace {
            Pace::Live => self.reopen(&closed, cx.table),
            Pace::Whole | Pace::Lagging => None,
        };
        for index in 0..self.frame().wants.len() {
            let want = self.frame().wants[index];
            let outcome = closed.verdict(want, cx);
            if let Some(from) = undecided {
                self.note(want, &outcome, from);
            }
            self.frame().take(want, outcome);
        }
        self.states -= closed.states.len();
        closed.states.clear();
        self.spare.push(closed);
        self.end_value(span);
    }

    /// Where the doubt in a frame that has closed began. The edits from there on are dropped, for its verdict to replace.
    fn reopen(&mut self, closed: &Frame, table: &Table) -> Option<usize> {
        let from = if self.is_reshaped && self.frames.len() == ROOT {
            closed.doubt.unwrap_or(closed.child.end)
        } else if closed.states.iter().any(|it| is_live_reshape(it, table)) {
            closed.start
        } else {
            closed.doubt?
        };
        let edits = &mut self.edits;
        edits.truncate(edits.partition_point(|edit| edit.span.start < from));
        Some(from)
    }

    /// Takes note of the edits from `from` on in the `outcome` that a child of the innermost frame gave `want`.
    fn note(&mut self, want: Want, outcome: &Outcome, from: usize) {
        let Outcome::Repaired(edits) = outcome else {
            return;
        };
        let is_new = |edit: &Edit| edit.span.start >= from;
        let mut edits = Vec::from_iter(edits.iter().filter(|it| is_new(it)).cloned());
        // Under a root that is reshaped, the states that had to hold no longer count.
        let is_needed = want.must_hold && (!self.is_reshaped || self.frames.len() == ROOT);
        if is_needed && !self.edits.last().is_some_and(is_new) {
            edit::sort(&mut edits);
            self.edits.append(&mut edits);
        } else {
            let doubt = &mut self.frame().doubt;
            *doubt = doubt.or(Some(from));
        }
    }

    fn scalar(&mut self, span: Range<usize>, cx: &mut Context<'_>) {
        let json = &cx.text[span.clone()];
        for index in 0..self.frame().wants.len() {
            let want = self.frame().wants[index];
            let mut outcome = judge_scalar(want.node, json, span.start, cx);
            if outcome.fails() && cx.repairs.allowed && !cx.work.is_used_up() {
                let repaired = match json[0] {
                    b'"' => self.repair_string(want.node, span.clone(), cx),
                    b'n' => self.drop_null(want, span.end, cx),
                    _ => None,
                };
                outcome = repaired.unwrap_or(outcome);
                if self.pace == Pace::Live {
                    let frame = self.frame();
                    let is_member = frame.kind == Kind::Object;
                    let from = if is_member {
                        frame.key_start
                    } else {
                        span.start
                    };
                    self.note(want, &outcome, from);
                }
            }
            self.frame().take(want, outcome);
        }
        self.end_value(span);
    }

    /// With a default, leaving the member out would ask for that, where null may have meant "none".
    fn drop_null(&mut self, want: Want, end: usize, cx: &mut Context<'_>) -> Option<Outcome> {
        let frame = self.frame();
        cx.work.spend(frame.wants.len() / 8);
        let has_default = frame.wants.iter().any(|it| cx.table[it.node].has_default);
        let is_forbidden = cx.table[want.node].types == Types::NONE;
        if want.role != Role::OptionalMember || has_default || is_forbidden {
            return None;
        }
        let edit = Edit::new(frame.key_start..end, "").named(FixKind::NullMember);
        Some(Outcome::Repaired(vec![edit]))
    }

    /// The outcome of reading the string as something else, if there is such a reading.
    fn repair_string(&self, id: Id, span: Range<usize>, cx: &mut Context<'_>) -> Option<Outcome> {
        cx.work.spend(span.len() / 16);
        let (text, types) = (check::unquoted(&cx.text[span.clone()]), cx.table[id].types);
        let (kind, replacement) = if types.contains(Types::STRING) {
            let member = enum_case::member(&text, id, cx.table, cx.work)?;
            (FixKind::EnumCase, quoted(member.as_bytes()).into_bytes())
        } else if strings::is_scalar(&text, types) {
            (FixKind::QuotedScalar, text.into_owned())
        } else if strings::starts_container(&text, types) {
            return self.decode(id, span, text.trim_ascii(), cx);
        } else {
            return None;
        };
        let mut outcome = judge_scalar(id, &replacement, span.start, cx);
        outcome.and(Outcome::Repaired(vec![
            Edit::new(span, replacement).named(kind),
        ]));
        Some(outcome)
    }

    /// Reads `json`, which the string at `span` holds, as the value of `id`.
    fn decode(
        &self,
        id: Id,
        span: Range<usize>,
        json: &[u8],
        cx: &mut Context<'_>,
    ) -> Option<Outcome> {
        if self.encodings == MAX_ENCODINGS
            || !cx.work.afford(16 + json.len() / 4)
            || strings::has_doubtful_escape(json)
        {
            return None;
        }
        let mut inner = Self {
            encodings: self.encodings + 1,
            ..Self::new(Want::new(id, Role::Member), cx.repairs.max_depth)
        };
        let inner_cx = &mut Context {
            text: json,
            work: cx.work,
            ..*cx
        };
        inner.run(true, inner_cx);
        let (json, fixes) = match inner.outcome().filter(|_| inner.at == json.len())? {
            Outcome::Fits => (json.to_vec(), Vec::new()),
            Outcome::Repaired(edits) => edit::apply(json, edits)?,
            Outcome::Fails(_) => return None,
        };
        // What was repaired within the string is reported at its start.
        let mark = |kind| Edit::new(span.start..span.start, "").named(kind);
        let mut edits = Vec::from_iter(fixes.iter().map(|fix| mark(fix.kind)));
        edits.push(Edit::new(span, json).named(FixKind::Encoded));
        Some(Outcome::Repaired(edits))
    }
}

fn is_live_reshape(state: &State, table: &Table) -> bool {
    !state.outcome.fails() && table[state.node].reshape.is_some()
}
