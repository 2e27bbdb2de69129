//! One value, mended and repaired as it grows.

use crate::mismatch::Mismatch;
use crate::schema::{Prospect, Walk};
use crate::text::answer::Answer;
use crate::text::mend::{Mender, source_offsets};
use crate::text::rules::Rules;

pub(super) struct Follower {
    mender: Mender,
    check: Option<Check>,
    is_attempt: bool,
}

/// The schema's part.
struct Check {
    walk: Walk,
    prospect: Prospect,
    /// What is certain of the value, with the schema's repairs.
    repaired: Vec<u8>,
}

impl Follower {
    pub fn new(start: usize, rules: Rules<'_>) -> Self {
        Self {
            mender: Mender::new(start, rules.max_depth),
            check: rules.schema.map(|schema| Check {
                walk: Walk::live(schema),
                prospect: Prospect::Open,
                repaired: Vec::new(),
            }),
            is_attempt: false,
        }
    }

    #[inline]
    pub fn advance(&mut self, text: &[u8], rules: Rules<'_>) {
        let known = self.mender.settled(text).len();
        let ended_member = self.mender.has_settled_member();
        self.mender.advance(text, rules.level);
        let (json, ends_member) = (self.mender.settled(text), self.mender.has_settled_member());
        if json.is_empty() || (json.len(), ends_member) == (known, ended_member) {
            return;
        }
        let Some(check) = &mut self.check else {
            self.is_attempt = true;
            return;
        };
        let repairs = rules.repairs();
        check.prospect = (check.walk).advance(json, ends_member, repairs);
        self.is_attempt = self.is_attempt || check.walk.is_attempt(json, repairs);
        if self.is_attempt {
            check.walk.commit(json, repairs, &mut check.repaired);
        }
    }

    pub fn start(&self) -> usize {
        self.mender.start()
    }

    /// How much of the text it has read.
    pub fn length(&self) -> usize {
        self.mender.position() - self.start()
    }

    /// Whether the value is meant as the answer, and is no rival that the schema would dismiss.
    pub fn is_attempt(&self) -> bool {
        self.is_attempt
    }

    pub fn has_stopped(&self) -> bool {
        self.mender.stop().is_some()
    }

    pub fn is_lost(&self) -> bool {
        (self.check.as_ref()).is_some_and(|check| check.prospect == Prospect::Lost)
    }

    /// The start of the healed value.
    #[inline]
    pub fn certain<'a>(&'a self, text: &'a [u8]) -> &'a [u8] {
        match &self.check {
            Some(check) => &check.repaired,
            None => self.mender.settled(text),
        }
    }

    /// Whether [`certain`](Self::certain) is the whole value.
    #[inline]
    pub fn is_whole(&self) -> bool {
        match &self.check {
            Some(check) => check.walk.has_committed_all(),
            None => self.mender.has_settled_all(),
        }
    }

    /// Why the value is lost, and the offset of that in the text.
    pub fn mismatch(&self, text: &[u8], rules: Rules<'_>) -> Option<(Mismatch, usize)> {
        let json = self.mender.settled(text);
        let mismatch = self.check.as_ref()?.walk.mismatch(json, rules.repairs())?;
        let so_far = Answer {
            mended: Some(json.to_vec()),
            ..Answer::unmended(self.start()..text.len())
        };
        let offset = source_offsets(text, &so_far)(mismatch.offset);
        Some((mismatch, offset))
    }

    pub fn memory(&self) -> usize {
        let check = self.check.as_ref();
        self.mender.memory() + check.map_or(0, |it| it.walk.memory() + it.repaired.capacity())
    }
}
