//! The tolerant grammar: one pass over an object or array that writes it out as JSON, or finds a fault.
//!
//! This file has the structure: members, separators and brackets. Each kind of token has its rules in a file of its
//! own. A rule either has one reading for what it sees, or returns a fault.
//!
//! The steps that run for every token are `inline(always)`, so that the cursor stays in registers.

mod backslashes;
mod closers;
mod comments;
mod encoded;
mod latex;
mod number;
mod patch;
mod quotes;
mod strings;
mod words;

use std::ops::Range;

pub(super) use comments::names_omission;
pub(super) use encoded::{decode_bare, decode_string, is_escaped_json};
use patch::{Anchor, Patch};
pub(super) use quotes::{Quote, key_follows};
use smallvec::SmallVec;
use strings::OpenString;

use super::answer::Answer;
use super::chars::{punctuation, starts_with_fence};
use super::gap::Gap;
use super::literal;
use super::markup::starts_like_end_tag;
use crate::fix::FixKind;
use crate::json::{Scan, Scanner};
use crate::reason::Reason;
use crate::rejection::Fault;

/// Why the mender stopped, when it was not at a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    Complete,
    Paused,
    /// After a whole member comes the end of the text, a fence or a tag: the final closers are missing.
    Unclosed,
}

pub(super) struct Mender {
    patch: Patch,
    cursor: Cursor,
    start: usize,
    max_depth: usize,
}

/// All of the mender's state but its output, so that a preview can go back to it.
#[derive(Clone)]
pub(super) struct Cursor {
    at: usize,
    next: Next,
    container: Container,
    /// The containers around the current one, under a stand-in for the root's parent.
    outer: SmallVec<[Container; 8]>,
    /// The end of the last whole member.
    whole: Option<Checkpoint>,
    /// The same, leaving out members of an array's element that is not yet whole.
    salvageable: Option<Checkpoint>,
    string: OpenString,
    backslashes: backslashes::Evidence,
    /// Whether the last member is a container whose closer might really be its parent's.
    loose_closer: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Next {
    Root,
    Member,
    RestOfString,
    Separator,
}

#[derive(Clone, Copy, Default)]
struct Container {
    /// `}`, `]`, or the `)` of a tuple.
    closer: u8,
    doubled: bool,
    several_members: bool,
    /// Whether it is, or is inside, an element of an array.
    in_element: bool,
    has_comment: bool,
    /// Where its latest member starts, if that is not the first.
    member_start: usize,
}

impl Container {
    fn is_object(self) -> bool {
        self.closer == b'}'
    }

    fn is_tuple(self) -> bool {
        self.closer == b')'
    }

    fn json_closer(self) -> u8 {
        if self.is_object() { b'}' } else { b']' }
    }
}

/// A place at which the value could be closed.
#[derive(Clone, Copy)]
struct Checkpoint {
    at: usize,
    written: usize,
    depth: usize,
}

impl Mender {
    /// A mender for the value whose opening bracket is at `start`.
    pub fn new(start: usize, max_depth: usize) -> Self {
        let cursor = Cursor {
            at: start,
            next: Next::Root,
            container: Container::default(),
            outer: SmallVec::new(),
            whole: None,
            salvageable: None,
            string: OpenString::default(),
            backslashes: backslashes::Evidence::default(),
            loose_closer: false,
        };
        Self {
            patch: Patch::new(start),
            cursor,
            start,
            max_depth,
        }
    }

    pub fn position(&self) -> usize {
        self.cursor.at
    }

    /// Reads on until the value ends, or pauses between tokens or inside a string once it has passed `until`.
    pub fn run(&mut self, text: &[u8], until: usize) -> Result<Stop, Fault> {
        match self.cursor.next {
            Next::Root => self.open(text)?,
            Next::RestOfString => self.rest_of_string(text, until)?,
            Next::Member | Next::Separator => {}
        }
        while self.cursor.at <= until {
            if self.cursor.next == Next::Member {
                self.member(text, until)?;
            }
            match self.cursor.next {
                Next::Separator if self.cursor.outer.is_empty() => {
                    self.cursor.backslashes.check()?;
                    return Ok(Stop::Complete);
                }
                Next::Separator => {
                    if !self.separator(text)? {
                        return Ok(Stop::Unclosed);
                    }
                }
                Next::RestOfString => break,
                Next::Root | Next::Member => {}
            }
        }
        Ok(Stop::Paused)
    }

    /// The value, after [`Stop::Complete`].
    pub fn into_answer(self, text: &[u8]) -> Answer {
        self.patch.into_answer(text, self.start..self.cursor.at)
    }

    #[inline(always)]
    fn member(&mut self, text: &[u8], until: usize) -> Result<(), Fault> {
        if self.cursor.container.is_object() {
            self.key(text)?;
            self.colon(text)?;
        }
        let at = self.cursor.at;
        if let Some((quote, width)) = Quote::opener_at(text, at) {
            return self.string(text, quote, width, until);
        }
        match punctuation(text, at).0 {
            b'{' | b'[' | b'(' => self.open(text),
            _ => {
                self.word(text)?;
                self.end_member();
                Ok(())
            }
        }
    }

    #[inline(always)]
    fn key(&mut self, text: &[u8]) -> Result<(), Fault> {
        match Quote::opener_at(text, self.cursor.at) {
            Some((quote, width)) => self.quoted_key(text, quote, width),
            None => self.bare_key(text),
        }
    }

    #[inline(always)]
    fn colon(&mut self, text: &[u8]) -> Result<(), Fault> {
        if text.get(self.cursor.at) == Some(&b':') {
            self.cursor.at += 1;
        } else {
            self.pass(text, Gap::at(text, self.cursor.at))?;
            let at = self.cursor.at;
            match punctuation(text, at) {
                (b':', width) => self.take(text, b':', width),
                (b',' | b'}', _) => return Err(Reason::MissingValue.at(at, "a key has no value")),
                _ => return Err(unexpected(text, at, "a colon should follow the key")),
            }
        }
        self.pass(text, Gap::at(text, self.cursor.at))
    }

    #[inline(always)]
    fn open(&mut self, text: &[u8]) -> Result<(), Fault> {
        let at = self.cursor.at;
        if self.cursor.outer.len() >= self.max_depth {
            return Err(too_deep(at));
        }
        let (opener, width) = punctuation(text, at);
        let doubled = text[at..].starts_with(b"{{");
        if opener == b'(' {
            self.patch.fix(FixKind::Tuple, text, at..at + width, b"[");
            self.cursor.at += width;
        } else {
            self.take(text, opener, width);
        }
        if doubled {
            self.patch
                .fix(FixKind::DoubledBraces, text, at + 1..at + 2, b"");
            self.cursor.at += 1;
        }
        let parent = self.cursor.container;
        let inner = Container {
            closer: closer_of(opener),
            doubled,
            in_element: parent.in_element || matches!(parent.closer, b']' | b')'),
            ..Container::default()
        };
        self.cursor
            .outer
            .push(std::mem::replace(&mut self.cursor.container, inner));
        self.cursor.next = Next::Member;
        self.cursor.loose_closer = false;

        self.pass(text, Gap::at(text, self.cursor.at))?;
        match punctuation(text, self.cursor.at) {
            (closer, width) if closer == inner.closer => self.close(text, width),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn close(&mut self, text: &[u8], width: usize) -> Result<(), Fault> {
        let closed = self.cursor.container;
        if closed.is_tuple() {
            let at = self.cursor.at;
            self.patch.replace(text, at..at + width, b"]");
            self.cursor.at += width;
        } else {
            self.take(text, closed.closer, width);
        }
        if closed.doubled {
            let at = self.cursor.at;
            if text.get(at) != Some(&b'}') {
                return Err(unexpected(
                    text,
                    at,
                    "a doubled brace is closed by a single one",
                ));
            }
            self.patch.replace(text, at..at + 1, b"");
            self.cursor.at += 1;
        }
        self.cursor.container = self.cursor.outer.pop().unwrap_or_default();
        let loose = closed.closer == self.cursor.container.closer
            && (closed.several_members || self.cursor.loose_closer);
        self.end_member();
        self.cursor.loose_closer = loose;
        Ok(())
    }

    #[inline(always)]
    fn end_member(&mut self) {
        let cursor = &mut self.cursor;
        cursor.whole = Some(Checkpoint {
            at: cursor.at,
            written: self.patch.position(cursor.at),
            depth: cursor.outer.len(),
        });
        if !cursor.container.in_element {
            cursor.salvageable = cursor.whole;
        }
        cursor.next = Next::Separator;
        cursor.loose_closer = false;
    }

    /// Reads what follows a member. Returns false where the value breaks off there.
    #[inline(always)]
    fn separator(&mut self, text: &[u8]) -> Result<bool, Fault> {
        let closer = self.cursor.container.closer;
        let gap = Gap::at(text, self.cursor.at);
        match punctuation(text, gap.end) {
            (b',', width) => {
                self.pass(text, gap)?;
                let after = Gap::at(text, gap.end + width);
                let (next, next_width) = punctuation(text, after.end);
                if next == closer {
                    self.patch
                        .fix(FixKind::TrailingComma, text, gap.end..after.start, b"");
                    self.pass(text, after)?;
                    return self.close(text, next_width).map(|()| true);
                }
                self.take(text, b',', width);
                self.pass(text, after)?;
            }
            (b')', _) if closer == b')' && !self.cursor.container.several_members => {
                return Err(
                    Reason::NotAValue.at(gap.end, "parentheses without a comma are no tuple")
                );
            }
            (byte, width) if byte == closer => {
                self.pass(text, gap)?;
                return self.close(text, width).map(|()| true);
            }
            _ if breaks_off(text, gap.end) => return Ok(false),
            _ => self.missing_comma(text, gap)?,
        }
        self.cursor.container.several_members = true;
        self.cursor.container.member_start = self.cursor.at;
        self.cursor.next = Next::Member;
        Ok(true)
    }

    /// Adds a comma where two members cannot be one: `12 500` may be one number, and `[1][0]` is not two lists.
    #[cold]
    fn missing_comma(&mut self, text: &[u8], gap: Gap) -> Result<(), Fault> {
        let (last, next) = (text[gap.start - 1], punctuation(text, gap.end).0);
        let next_is_quoted = Quote::at(text, gap.end).is_some();
        let on_own_line = gap.has_line_break(text);
        let separate = if self.cursor.container.is_object() {
            next_is_quoted || (on_own_line && key_follows(text, gap.end))
        } else {
            let after_number = last.is_ascii_digit() || last == b'.';
            match next {
                b'0'..=b'9' => on_own_line,
                b'{' => on_own_line || !after_number,
                b'[' => {
                    let is_index = matches!(text[gap.end..], [_, b'0'..=b'9', b']', ..]);
                    on_own_line || (!after_number && !gap.is_empty()) || (last == b']' && !is_index)
                }
                _ if next_is_quoted || next.is_ascii_alphabetic() => {
                    on_own_line || (!after_number && !gap.is_empty())
                }
                _ => false,
            }
        };
        // In `"a," "b"` the comma may have been meant outside the string.
        let comma_is_inside = matches!(text[..gap.start], [.., b',', b'"' | b'\'']);
        if !separate || comma_is_inside || self.cursor.container.is_tuple() {
            return Err(words::not_a_separator(text, gap.end));
        }
        self.patch
            .fix(FixKind::MissingComma, text, gap.start..gap.start, b",");
        self.pass(text, gap)
    }

    /// Steps over punctuation, writing it as `ascii`.
    #[inline(always)]
    fn take(&mut self, text: &[u8], ascii: u8, width: usize) {
        let at = self.cursor.at;
        if width > 1 {
            self.patch
                .fix(FixKind::FullWidth, text, at..at + width, &[ascii]);
        }
        self.cursor.at += width;
    }

    #[inline(always)]
    fn pass(&mut self, text: &[u8], gap: Gap) -> Result<(), Fault> {
        self.cursor.at = gap.end;
        if gap.plain {
            Ok(())
        } else {
            self.remove_comments(text, gap)
        }
    }
}

/// The value at `span`, which is JSON but for these trailing commas.
#[inline(always)]
pub(super) fn drop_commas(text: &[u8], span: Range<usize>, commas: &[usize]) -> Answer {
    if commas.is_empty() {
        return Answer {
            span,
            mended: None,
            fixes: Vec::new(),
        };
    }
    let mut patch = Patch::new(span.start);
    for &comma in commas {
        patch.fix(FixKind::TrailingComma, text, comma..comma + 1, b"");
    }
    patch.into_answer(text, span)
}

/// The whole object or array at `start`, mended if need be. No closer is added.
pub(super) fn container(text: &[u8], start: usize, max_depth: usize) -> Result<Answer, Fault> {
    if is_escaped_json(text, start) {
        return decode_bare(text, start, max_depth);
    }
    if text[start].is_ascii() {
        let mut scanner = Scanner::new(text, start);
        if let Scan::Complete(end) = scanner.advance(text, true, max_depth)
            && !scanner.may_have_latex
        {
            return Ok(drop_commas(text, start..end, &scanner.trailing_commas));
        }
    }
    let mut mender = Mender::new(start, max_depth);
    match mender.run(text, text.len())? {
        Stop::Complete => Ok(mender.into_answer(text)),
        Stop::Unclosed | Stop::Paused => Err(cut_off(mender.position())),
    }
}

/// The scalar at `span`, which is JSON or a literal in another spelling.
pub(super) fn scalar(text: &[u8], span: Range<usize>) -> Result<Answer, Fault> {
    let mut mender = Mender::new(span.start, 0);
    let word = &text[span.clone()];
    if word[0] == b'"' {
        mender.valid_string(text, span.clone())?;
    } else if let Some(json) = literal::respell(word).filter(|&json| json != word) {
        mender.patch.fix(FixKind::Literal, text, span.clone(), json);
    }
    Ok(mender.patch.into_answer(text, span))
}

/// Turns offsets in an answer's JSON into offsets in the text. Few replies need this, so the value is mended again.
pub(super) fn source_offsets(text: &[u8], answer: &Answer) -> impl Fn(usize) -> usize + use<> {
    let Range { start, end } = answer.span;
    let mut anchors = vec![Anchor {
        output: 0,
        text: start,
    }];
    let is_container = matches!(punctuation(text, start).0, b'{' | b'[');
    if answer.mended.is_some() && (!is_container || is_escaped_json(text, start)) {
        anchors = encoded::anchors(text, start..end);
    } else if answer.mended.is_some() {
        let mut mender = Mender::new(start, usize::MAX);
        mender.patch.anchors = Some(anchors);
        // A value that was closed for the model ends in a fault again, after all its anchors.
        let _ = mender.run(text, text.len());
        anchors = mender.patch.anchors.unwrap_or_default();
    }
    move |offset| {
        let anchor = anchors[anchors.partition_point(|anchor| anchor.output <= offset) - 1];
        (anchor.text + offset - anchor.output).min(end)
    }
}

pub(super) fn closer_of(opener: u8) -> u8 {
    match opener {
        b'{' => b'}',
        b'[' => b']',
        _ => b')',
    }
}

/// Whether the text ends at `at`, or goes on with what can only be outside the value.
fn breaks_off(text: &[u8], at: usize) -> bool {
    let rest = &text[at..];
    rest.is_empty() || starts_with_fence(rest) || starts_like_end_tag(rest)
}

#[cold]
fn unexpected(text: &[u8], at: usize, detail: &'static str) -> Fault {
    if breaks_off(text, at) {
        cut_off(at)
    } else {
        Reason::Malformed.at(at, detail)
    }
}

pub(super) fn cut_off(at: usize) -> Fault {
    Reason::CutOff.at(at, "the value ends before it is complete")
}

pub(super) fn too_deep(at: usize) -> Fault {
    Reason::TooDeep.at(at, "the value is nested deeper than `Limits::depth`")
}
