//! The search for a call in text, which passes over whatever is quoted: fences, code, quotations and reasoning.

use super::families::STRIPPED_CHANNEL_CALL;
use super::head::{Bare, bare_at, is_attempt, is_only_for_calls};
use super::pattern::{Miss, first_token};
use crate::json::is_space;
use crate::text::markup::{Closer, LONGEST_TAG, Tag, reasoning_phrase, tag_at};
use crate::tools::Tools;

/// This many spaces at the start of a line make it a block of code.
const CODE_INDENT: usize = 4;
/// In gpt-oss, reasoning also ends where a call begins.
const CHANNEL_END: &str = "<|end|>";

/// It reads growing text once, and waits wherever it cannot decide yet.
#[derive(Default)]
pub(crate) struct Markers {
    at: usize,
    reasoning: Option<Closer>,
    /// Whether anything but white space and reasoning has come.
    has_begun: bool,
    in_fence: bool,
    line: Line,
    found: Option<Found>,
}

#[derive(Default)]
struct Line {
    indent: usize,
    has_text: bool,
    is_quoted: bool,
    in_code: bool,
    in_quotation: bool,
}

/// What looks like the start of a call.
#[derive(Clone, Copy)]
pub(super) struct Found {
    pub at: usize,
    pub starts_line: bool,
    /// Its form, if it is the whole reply and has no markup.
    pub bare: Option<Bare>,
}

/// The text ends before the next decision can be made.
struct Undecided;

impl Markers {
    /// Whether all of `text` is known to be no part of a call.
    pub fn is_clear(&mut self, text: &[u8], tools: &Tools) -> bool {
        let is_clear = matches!(self.search(text, tools, false), Ok(None));
        // White space may come before a call that is the whole reply.
        is_clear
            && (self.has_begun
                || self.reasoning.is_some()
                || text.last().is_none_or(|&last| !is_space(last)))
    }

    /// The next call in a text that has ended.
    pub(super) fn next(&mut self, text: &[u8], tools: &Tools) -> Option<Found> {
        self.search(text, tools, true).ok().flatten()
    }

    /// Goes on from `at`, since what was found is no call.
    pub(super) fn resume(&mut self, at: usize) {
        self.found = None;
        self.at = at;
        self.has_begun = true;
        self.line.has_text = true;
    }

    /// Goes on from `at`, since all before that was reasoning.
    pub(super) fn restart(&mut self, at: usize) {
        *self = Self {
            at,
            ..Self::default()
        };
    }

    fn search(
        &mut self,
        text: &[u8],
        tools: &Tools,
        has_ended: bool,
    ) -> Result<Option<Found>, Undecided> {
        while self.found.is_none() && self.at < text.len() {
            match self.reasoning {
                Some(closer) => self.pass_reasoning(text, closer, has_ended)?,
                None => self.step(text, tools, has_ended)?,
            }
        }
        Ok(self.found)
    }

    fn pass_reasoning(
        &mut self,
        text: &[u8],
        closer: Closer,
        has_ended: bool,
    ) -> Result<(), Undecided> {
        let (at, rest) = (self.at, &text[self.at..]);
        self.at += 1;
        if rest[0] != closer.first_byte() {
            return Ok(());
        }
        let stripped_call = first_token(STRIPPED_CHANNEL_CALL).as_bytes();
        if let Some(end) = closer.end(text, at) {
            self.restart(end);
        } else if rest.starts_with(CHANNEL_END.as_bytes()) {
            self.restart(at + CHANNEL_END.len());
        } else if rest.starts_with(stripped_call) {
            self.found = Some(Found {
                at,
                starts_line: true,
                bare: None,
            });
        } else if !has_ended && may_close_reasoning(rest, closer) {
            self.at = at;
            return Err(Undecided);
        }
        Ok(())
    }

    fn step(&mut self, text: &[u8], tools: &Tools, has_ended: bool) -> Result<(), Undecided> {
        let rest = &text[self.at..];
        if is_space(rest[0]) {
            self.at += 1;
            match rest[0] {
                b'\n' => self.line = Line::default(),
                _ if self.line.has_text => {}
                b'\t' => self.line.indent += CODE_INDENT,
                _ => self.line.indent += 1,
            }
            return Ok(());
        }
        if !self.has_begun && self.step_at_start(text, tools, has_ended)? {
            return Ok(());
        }
        let is_quoted =
            self.in_fence || self.line.is_quoted || self.line.in_code || self.line.in_quotation;
        let is_indented = self.has_begun && self.line.indent >= CODE_INDENT;
        if matches!(rest, [b'<' | b'[', ..] | [0xe2, 0x97, ..])
            && !is_quoted
            && !is_indented
            && self.markup(text, tools, has_ended)?
        {
            return Ok(());
        }
        self.at += self.punctuation(rest, has_ended)?;
        self.has_begun = true;
        self.line.has_text = true;
        Ok(())
    }

    /// Returns whether the reply starts with reasoning in plain words, or with what may be a bare call.
    fn step_at_start(
        &mut self,
        text: &[u8],
        tools: &Tools,
        has_ended: bool,
    ) -> Result<bool, Undecided> {
        if !has_ended && b"analysis".starts_with(&text[self.at..]) {
            return Err(Undecided);
        }
        if let Some(closer) = reasoning_phrase(text, self.at).filter(|_| text[self.at] == b'a') {
            self.reasoning = Some(closer);
            return Ok(true);
        }
        match bare_at(text, self.at, tools) {
            // With its marker, an object is a call whatever it holds.
            Ok(Bare::Objects) if text[self.at] == b'<' => {}
            Ok(form) => {
                self.found = Some(Found {
                    at: self.at,
                    starts_line: true,
                    bare: Some(form),
                })
            }
            Err(Miss::Unfinished) if !has_ended => return Err(Undecided),
            Err(_) => {}
        }
        Ok(self.found.is_some())
    }

    /// Returns whether a call or a marker of reasoning is here.
    fn markup(&mut self, text: &[u8], tools: &Tools, has_ended: bool) -> Result<bool, Undecided> {
        let (at, rest, starts_line) = (self.at, &text[self.at..], !self.line.has_text);
        let is_call = match is_attempt(text, at, starts_line, tools) {
            Ok(is_call) => is_call,
            Err(_) if !has_ended => return Err(Undecided),
            // A reply that ends just after a whole marker was cut off in a call.
            Err(_) => {
                starts_line
                    && rest.iter().any(|byte| b">]=".contains(byte))
                    && is_only_for_calls(&String::from_utf8_lossy(rest))
            }
        };
        if is_call {
            self.found = Some(Found {
                at,
                starts_line,
                bare: None,
            });
            return Ok(true);
        }
        match tag_at(text, at) {
            Some((Tag::OpensReasoning(closer), end)) => {
                (self.reasoning, self.at) = (Some(closer), end)
            }
            Some((Tag::ClosesReasoning(_), end)) => self.restart(end),
            None if !has_ended && may_become_tag(rest) => return Err(Undecided),
            _ => return Ok(false),
        }
        Ok(true)
    }

    /// Follows what quotes. Returns how many bytes it has dealt with.
    fn punctuation(&mut self, rest: &[u8], has_ended: bool) -> Result<usize, Undecided> {
        let line = &mut self.line;
        match rest {
            [b'`' | b'~', ..] => {
                let run = rest
                    .iter()
                    .take(8)
                    .take_while(|&&byte| byte == rest[0])
                    .count();
                if run == rest.len() && run < 8 && !has_ended {
                    return Err(Undecided);
                } else if run >= 3 && (rest[0] == b'`' || !line.has_text) {
                    self.in_fence = !self.in_fence;
                } else if rest[0] == b'`' {
                    line.in_code = !line.in_code;
                }
                return Ok(run);
            }
            [b'\\'] | [0xe2] | [0xe2, _] if !has_ended => return Err(Undecided),
            [b'\\', b'"' | b'\\', ..] => return Ok(2),
            [b'"', ..] => line.in_quotation = !line.in_quotation,
            [0xe2, 0x80, curly @ (0x9c | 0x9d), ..] => line.in_quotation = *curly == 0x9c,
            [b'>', ..] if !line.has_text => line.is_quoted = true,
            _ => {}
        }
        Ok(1)
    }
}

/// Whether `rest` is the start of a tag whose name has not ended.
fn may_become_tag(rest: &[u8]) -> bool {
    let ends_name = |byte: &u8| {
        b" \n>]".contains(byte) || (rest[0] == b'[' && !matches!(byte, b'A'..=b'Z' | b'/' | b'_'))
    };
    rest.len() < LONGEST_TAG && !rest[1..].iter().any(ends_name)
}

/// Whether `rest` is the start of something that would end reasoning.
fn may_close_reasoning(rest: &[u8], closer: Closer) -> bool {
    let Closer::Exactly(marker) = closer else {
        return may_become_tag(rest);
    };
    // Some servers put spaces around special tokens.
    let unspaced = rest.iter().take(LONGEST_TAG).filter(|&&byte| byte != b' ');
    let is_started = |marker: &&str| {
        unspaced
            .clone()
            .zip(marker.bytes())
            .all(|(&ours, theirs)| ours == theirs)
    };
    rest.len() < LONGEST_TAG
        && [marker, CHANNEL_END, first_token(STRIPPED_CHANNEL_CALL)]
            .iter()
            .any(is_started)
}
