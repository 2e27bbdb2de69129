//! A response that is not streamed: one document, heard and rewritten like an event.

use std::borrow::Cow;
use std::mem;

use super::reply::Heard;
use super::rewrite::Rewriter;
use super::{Gate, Shape};
use crate::fix::{Fix, FixKind};
use crate::healer::Healed;
use crate::json::{Tree, TreeError, escape_into, into_string};
use crate::policy::Policy;
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::report::Verdict;
use crate::wire::{Dialect, Mark, strip_bom};

impl Policy {
    /// Judges a whole non-streaming response, and gives it back with its answers and tool arguments healed.
    ///
    /// It does not call the repair hook; [`HealExt::heal_body`](crate::HealExt::heal_body) does.
    ///
    /// ```
    /// use jsonheal::{Dialect, Policy};
    ///
    /// let body = br#"{"choices":[{"message":{"content":"Sure: ['a']"},"finish_reason":"stop"}]}"#;
    /// let healed = Policy::default().heal_body(Dialect::OpenAiChat, body)?;
    /// assert_eq!(healed.as_str(), r#"{"choices":[{"message":{"content":"[\"a\"]"},"finish_reason":"stop"}]}"#);
    /// # Ok::<(), jsonheal::Rejection>(())
    /// ```
    pub fn heal_body<'a>(&self, dialect: Dialect, body: &'a [u8]) -> Result<Healed<'a>, Rejection> {
        let mut gate = Gate::new(dialect, self, Shape::Body);
        gate.report.bytes_read = body.len();
        let text = gate.read_body(body);
        gate.judge()?;
        gate.complete_report();
        let json = match gate.healed_body(body) {
            Some(healed) => into_string(healed).into(),
            None => Cow::Borrowed(text.unwrap_or_default()),
        };
        Ok(Healed {
            json,
            report: gate.report,
        })
    }
}

impl Gate {
    pub(super) fn push_body(&mut self, bytes: &[u8]) {
        // Some providers send blank lines while they work.
        self.progress += bytes.trim_ascii().len();
        if self.partial.len() + bytes.len() > self.room() {
            self.fail(self.too_large());
        } else if self.failure.is_none() {
            self.stash(bytes);
        }
    }

    pub(super) fn end_body(&mut self) {
        let body = mem::take(&mut self.partial);
        self.text_memory = body.capacity();
        self.read_body(&body);
        self.partial = body;
    }

    fn read_body<'a>(&mut self, body: &'a [u8]) -> Option<&'a str> {
        let Some(room) = self.room().checked_sub(body.len()) else {
            self.fail(self.too_large());
            return None;
        };
        let text = simdutf8::basic::from_utf8(strip_bom(body)).ok();
        let mut tree = Tree::default();
        match text.map_or(Err(TreeError::Invalid), |text| {
            tree.parse(text.as_bytes(), room)
        }) {
            Ok(root) => {
                let mut heard = Heard::default();
                self.dialect
                    .format()
                    .read_body(root, &mut |fact| self.reply.hear(fact, &mut heard));
                self.take_in(root, heard);
                if !self.recognised {
                    self.fail(self.not_this_dialect("it has none of that dialect's members"));
                }
            }
            Err(TreeError::TooLarge) => self.fail(self.too_large()),
            Err(TreeError::Invalid) => self.fail(match strip_bom(body).trim_ascii() {
                [] => Reason::Dropped.because("the body is empty"),
                [b'{' | b'[', ..] if text.is_none() => {
                    Reason::Framing.because("the body is not UTF-8")
                }
                [b'{' | b'[', ..] => Reason::Framing
                    .because("the body is not valid JSON; it may have been cut short"),
                [b'<', ..] => self.not_this_dialect("it looks like an HTML page"),
                [b'd', b'a', b't', b'a', ..] | [b'e', b'v', b'e', b'n', b't', ..] | [b':', ..] => {
                    self.not_this_dialect("it is an event stream")
                }
                _ => self.not_this_dialect("it is not JSON"),
            }),
        }
        if strip_bom(body).len() < body.len() {
            self.report.fixes.push(Fix::new(FixKind::Invisible, 0));
        }
        self.text_memory += self
            .reply
            .texts
            .iter()
            .map(|text| text.bytes.capacity())
            .sum::<usize>();
        self.account();
        self.tree = tree;
        text
    }

    /// The body as it is released, unless that is as it came.
    pub(super) fn healed_body(&mut self, body: &[u8]) -> Option<Vec<u8>> {
        (self.report.verdict == Verdict::Healed).then_some(())?;
        let body = strip_bom(body);
        let mut rewriter = Rewriter::new(self.dialect, mem::take(&mut self.reply));
        let rewritten = rewriter.body(self.tree.root(body)).apply(body);
        let (mut out, mut copied) = (Vec::with_capacity(body.len() + 64), 0);
        for (at, mark) in rewritten.marks {
            out.extend_from_slice(&rewritten.bytes[mem::replace(&mut copied, at)..at]);
            if let Mark::Text(id) = mark {
                escape_into(rewriter.text(id), &mut out);
            }
        }
        out.extend_from_slice(&rewritten.bytes[copied..]);
        Some(out)
    }
}
