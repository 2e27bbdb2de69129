//! Reading one event in full.

use std::borrow::Cow;
use std::mem;

use super::reply::{Heard, error_event};
use super::skeleton::Sample;
use super::{Gate, Keep};
use crate::json::{Node, Tree, TreeError};
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::wire::{Dialect, Event, Fact, Framing};

impl Gate {
    /// `delivered` is false for a last event that lacks its blank line.
    pub(super) fn read_event(&mut self, raw: &[u8], delivered: bool) {
        if self.failure.is_some() {
            return self.read_usage(raw);
        }
        let is_first = mem::take(&mut self.is_first_event);
        let event = Event::parse(raw, is_first);
        let mut tree = mem::take(&mut self.tree);
        let mut grown = smallvec::SmallVec::<[usize; 2]>::new();
        match self.document(&mut tree, raw, &event, delivered) {
            Err(rejection) => self.fail(rejection),
            Ok(None) => {}
            Ok(Some(root)) => {
                let mut heard = Heard::default();
                self.dialect
                    .format()
                    .read_event(root, &mut |fact| self.reply.hear(fact, &mut heard));
                if heard.reshaped {
                    self.skeletons.retire();
                }
                let is_one_line =
                    matches!(event.data, Some(Cow::Borrowed(_))) && !raw.starts_with(b"\xef");
                if let [(news, text)] = heard.news[..]
                    && is_one_line
                    && !heard.is_unique
                    && self.recognised
                {
                    let (base, has_usage) = (event.data_span.start, heard.usage.is_some());
                    self.skeletons.learn(Sample {
                        event: raw,
                        root,
                        base,
                        news,
                        text,
                        has_usage,
                    });
                }
                grown.extend(heard.news.iter().filter_map(|(_, text)| *text));
                self.take_in(root, heard);
            }
        }
        self.tree = tree;
        if self.failure.is_some() {
            return;
        }
        if self.keep == Keep::Pass && !self.reply.calls.is_empty() {
            self.keep = Keep::Hold;
        }
        self.flowing |= self.keep == Keep::Pass && self.progress > 0;
        match self.keep {
            Keep::Hold => self.hold.push_event(raw),
            _ => drop(self.pass(raw)),
        }
        grown.retain(|id| self.reply.texts[*id].bytes.len() >= self.reply.texts[*id].due);
        self.after_event(grown, raw);
    }

    /// The JSON that an event carries, if it carries any.
    fn document<'a>(
        &mut self,
        tree: &'a mut Tree,
        raw: &[u8],
        event: &'a Event<'_>,
        delivered: bool,
    ) -> Result<Option<Node<'a>>, Rejection> {
        let dropped = || Reason::Dropped.because("the stream ends in the middle of an event");
        if !event.stray.is_empty() {
            self.check_stray(&event.stray)?;
            if !delivered && self.recognised && !self.reply.terminated {
                return Err(dropped());
            }
        }
        let name = &raw[event.name.clone()];
        let data = event.data.as_deref().unwrap_or_default();
        let is_utf8 = simdutf8::basic::from_utf8(data).is_ok();
        let parsed = if is_utf8 {
            tree.parse(data, self.room())
        } else {
            Err(TreeError::Invalid)
        };
        match (parsed, data.trim_ascii()) {
            (parsed, _) if name == b"error" => Err(error_event(parsed.ok().map(|root| {
                Some(root.get("error"))
                    .filter(|error| error.exists())
                    .unwrap_or(root)
            }))),
            (Ok(root), _) => Ok(Some(root)),
            (Err(TreeError::TooLarge), _) => Err(self.no_room()),
            (_, b"[DONE]") => {
                self.reply.terminated |= self.dialect.format().framing() == Framing::DataThenDone;
                self.skeletons.retire();
                Ok(None)
            }
            (_, b"") if delivered || (event.data.is_none() && name.is_empty()) => Ok(None),
            _ if !delivered => Err(dropped()),
            // An event with a name of its own may hold anything.
            (_, [first, ..]) if !name.is_empty() && *first != b'{' && is_utf8 => Ok(None),
            _ if !self.recognised => Err(self.not_this_dialect("its data is not JSON")),
            _ if !is_utf8 => Err(Reason::Framing.because("an event is not UTF-8")),
            _ => Err(Reason::Framing.because("an event's data is not JSON")),
        }
    }

    /// Looks at the lines that are no SSE field: they may be an error, or show that this is no stream.
    fn check_stray(&self, lines: &[u8]) -> Result<(), Rejection> {
        let (text, in_field) = lines
            .strip_prefix(b"error:")
            .map_or((lines, false), |value| (value, true));
        let mut tree = Tree::default();
        let root = str::from_utf8(text)
            .ok()
            .and_then(|_| tree.parse(text, self.room()).ok());
        let root = root.map(|root| root.elements().next().unwrap_or(root));
        let error = root
            .map(|root| root.get("error"))
            .filter(|error| error.exists());
        if in_field
            || error.is_some()
            || root.is_some_and(|root| *root.get("object").text() == *b"error")
        {
            return Err(error_event(error.or(root)));
        }
        match (lines.trim_ascii_start().first(), self.recognised) {
            (Some(b'<'), false) => Err(self.not_this_dialect("it looks like an HTML page")),
            (Some(b'{' | b'['), false) => Err(self.not_this_dialect("it is a plain JSON body")),
            (Some(b'{' | b'<'), true) => {
                Err(Reason::Framing.because("the stream has text outside its events"))
            }
            _ => Ok(()),
        }
    }

    pub(super) fn not_this_dialect(&self, because: &str) -> Rejection {
        let what = if self.shape == super::Shape::Stream {
            "event stream"
        } else {
            "response body"
        };
        Reason::WrongDialect.because(format!(
            "the input is no {} {what}: {because}",
            self.dialect
        ))
    }

    /// Acts on what an event or a body came to.
    pub(super) fn take_in(&mut self, root: Node<'_>, heard: Heard<'_>) {
        self.progress += heard
            .news
            .iter()
            .map(|(node, _)| node.contents().len())
            .sum::<usize>();
        if let Some(usage) = heard.usage {
            self.usage_event.clear();
            self.note_usage(usage);
        }
        self.recognised = self.recognised || self.dialect.format().recognises(root);
        if let Some(other) = (!self.recognised)
            .then(|| Dialect::of_document(root))
            .flatten()
        {
            self.fail(self.not_this_dialect(&format!("it looks like {other}")));
        }
        if let Some(failure) = heard.failure {
            self.fail(failure);
        }
    }

    fn note_usage(&mut self, node: Node<'_>) {
        self.report.usage = Some(
            self.dialect
                .format()
                .usage(node, self.report.usage.unwrap_or_default()),
        );
    }

    /// Reads nothing of an event but its usage.
    pub(super) fn read_usage(&mut self, raw: &[u8]) {
        let (event, mut tree) = (Event::parse(raw, false), Tree::default());
        let data = event
            .data
            .as_deref()
            .filter(|data| str::from_utf8(data).is_ok());
        if let Some(root) = data.and_then(|data| tree.parse(data, self.room()).ok()) {
            self.dialect.format().read_event(root, &mut |fact| {
                if let Fact::Usage(node) = fact {
                    self.usage_event.clear();
                    self.note_usage(node);
                }
            });
        }
    }

    /// Inspects the texts that are due, and counts the memory.
    #[inline(never)]
    pub(super) fn after_event(&mut self, due: impl IntoIterator<Item = usize>, event: &[u8]) {
        let mut looping = None;
        for id in due {
            let is_answer = self.reply.choices.iter().any(|choice| choice.text == id);
            let (text, settings) = (&mut self.reply.texts[id], &*self.policy.0);
            let outcome = text.inspect(settings.answer_rules(), &settings.limits, is_answer);
            let memory = text.bytes.capacity() + text.tracker.memory();
            self.text_memory =
                self.text_memory + memory - mem::replace(&mut text.accounted, memory);
            match outcome {
                Ok(is_looping) => looping = looping.or(is_looping.then_some(id)),
                Err(rejection) => return self.fail(rejection),
            }
        }
        self.account();
        if let Some(id) = looping.filter(|_| !self.is_settled()) {
            self.cut_short(id, event);
        }
    }
}
