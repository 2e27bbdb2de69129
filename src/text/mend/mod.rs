//! The tolerant grammar: one pass over an object or array that writes it out as JSON, or finds a fault.
//!
//! This file has the structure: members, separators and brackets. Each kind of token has its rules in a file of its
//! own. A rule either has one reading for what it sees, or returns a fault. `growing` takes the same steps
//! over a text that has not ended.
//!
//! The steps that run for every token are `inline(always)`, so that the cursor stays in registers.

mod backslashes;
mod closers;
mod comments;
mod encoded;
mod growing;
mod latex;
mod number;
mod patch;
mod quotes;
mod readings;
mod strings;
mod whole;
mod words;

pub(super) use comments::names_omission;
pub(super) use encoded::{decode_bare, decode_string, is_escaped_json};
use growing::Growth;
use patch::Patch;
pub(super) use quotes::{Quote, key_follows};
use smallvec::SmallVec;
use strings::OpenString;
pub(super) use whole::{container, drop_commas, scalar, source_offsets};

use super::answer::Answer;
use super::chars::{punctuation, starts_with_fence};
use super::gap::Gap;
use super::markup::starts_like_end_tag;
use crate::fix::FixKind;
use crate::json::skip_space;
use crate::reason::Reason;
use crate::rejection::Fault;

/// Why the mender stopped, when it was not at a fault.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Stop {
    Complete,
    /// After a whole member comes the end of the text, a fence or a tag: the final closers are missing.
    Unclosed,
}

pub(super) struct Mender {
    patch: Patch,
    cursor: Cursor,
    start: usize,
    max_depth: usize,
    growth: Growth,
}

/// Where the mender is in the text and in the value.
struct Cursor {
    at: usize,
    next: Next,
    container: Container,
    /// The containers around the current one, under a stand-in for the root's parent.
    outer: SmallVec<Container, 8>,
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
    Separator,
    // Only a text that is still growing is left in these.
    MemberOrCloser,
    RestOfKey,
    Colon,
    Value,
    RestOfString,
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
            growth: Growth::default(),
        }
    }

    pub fn start(&self) -> usize {
        self.start
    }

    pub fn position(&self) -> usize {
        self.cursor.at
    }

    /// Reads the rest of the value from a text that has ended.
    pub fn run(&mut self, text: &[u8]) -> Result<Stop, Fault> {
        if self.cursor.next == Next::Root {
            self.open(text)?;
        } else if let Some(stop) = self.stop() {
            return stop;
        } else {
            self.finish_member(text)?;
        }
        loop {
            if self.cursor.next == Next::Member {
                self.member(text)?;
            }
            if self.cursor.next == Next::Separator
                && let Some(stop) = self.after_member(text)?
            {
                return Ok(stop);
            }
        }
    }

    /// The value, after [`Stop::Complete`].
    pub fn into_answer(self, text: &[u8]) -> Answer {
        self.patch.into_answer(text, self.start..self.cursor.at)
    }

    #[inline(always)]
    fn member(&mut self, text: &[u8]) -> Result<(), Fault> {
        if self.cursor.container.is_object() {
            self.key(text, true)?;
            self.colon(text)?;
            self.pass(text, Gap::at(text, self.cursor.at))?;
        }
        self.value(text, true)
    }

    #[inline(always)]
    fn after_member(&mut self, text: &[u8]) -> Result<Option<Stop>, Fault> {
        if self.cursor.outer.is_empty() {
            self.cursor.backslashes.check()?;
            return Ok(Some(Stop::Complete));
        }
        let goes_on = self.separator(text)?;
        Ok(if goes_on { None } else { Some(Stop::Unclosed) })
    }

    /// Unless the text has `ended`, it may stop inside a string, or after an opening bracket.
    #[inline(always)]
    fn value(&mut self, text: &[u8], ended: bool) -> Result<(), Fault> {
        let at = self.cursor.at;
        match text.get(at) {
            // The usual starts get code of their own, in which the quote is a constant.
            Some(b'"') => self.string(text, Quote::Straight, 1, ended),
            Some(b'\'') => self.string(text, Quote::Single, 1, ended),
            Some(b'0'..=b'9') => self.word(text),
            _ => self.other_value(text, ended),
        }
    }

    #[inline(always)]
    fn other_value(&mut self, text: &[u8], ended: bool) -> Result<(), Fault> {
        let at = self.cursor.at;
        if let Some((quote, width)) = Quote::opener_at(text, at) {
            return self.string(text, quote, width, ended);
        }
        match punctuation(text, at).0 {
            b'{' | b'[' | b'(' if ended => self.open(text),
            b'{' | b'[' | b'(' => self.opening_bracket(text),
            _ => self.word(text),
        }
    }

    #[inline(always)]
    fn key(&mut self, text: &[u8], ended: bool) -> Result<(), Fault> {
        match text.get(self.cursor.at) {
            Some(b'"') => self.quoted_key(text, Quote::Straight, 1, ended),
            Some(b'\'') => self.quoted_key(text, Quote::Single, 1, ended),
            _ => match Quote::opener_at(text, self.cursor.at) {
                Some((quote, width)) => self.quoted_key(text, quote, width, ended),
                None => self.bare_key(text),
            },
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
        Ok(())
    }

    #[inline(always)]
    fn open(&mut self, text: &[u8]) -> Result<(), Fault> {
        self.opening_bracket(text)?;
        self.member_or_closer(text)
    }

    #[inline(always)]
    fn opening_bracket(&mut self, text: &[u8]) -> Result<(), Fault> {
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
        self.cursor.outer.push(parent);
        self.cursor.container = inner;
        self.cursor.next = Next::MemberOrCloser;
        self.cursor.loose_closer = false;
        Ok(())
    }

    /// Goes to the first member of a container, or closes one that is empty.
    #[inline(always)]
    fn member_or_closer(&mut self, text: &[u8]) -> Result<(), Fault> {
        self.cursor.next = Next::Member;
        self.pass(text, Gap::at(text, self.cursor.at))?;
        match punctuation(text, self.cursor.at) {
            (closer, width) if closer == self.cursor.container.closer => self.close(text, width),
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
        // Most members are followed by a comma, white space, and the quote that starts the next.
        if text.get(self.cursor.at) == Some(&b',') {
            let next = skip_space(text, self.cursor.at + 1);
            if matches!(text.get(next), Some(b'"' | b'\'')) {
                self.cursor.at = next;
                self.begin_later_member();
                return Ok(true);
            }
        }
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
        self.begin_later_member();
        Ok(true)
    }

    #[inline(always)]
    fn begin_later_member(&mut self) {
        self.cursor.container.several_members = true;
        self.cursor.container.member_start = self.cursor.at;
        self.cursor.next = Next::Member;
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
