//! The answer as far as it is certain, before the verdict.
//!
//! A glance of the tracker finds the first value that may be the answer. A `follower` takes it through the mender and
//! the schema's walk as it grows, and `items` cuts what comes out into finished parts. No verdict rests on any of this.

mod follower;
mod items;

use follower::Follower;
use items::Items;

use super::choose::{Refusal, SHORT_PROSE};
use super::found::Role;
use super::rules::Rules;
use super::track::{REACH, Tracker, judge};
use crate::finish::Finish;
use crate::item::Item;
use crate::json::find_any;
use crate::rejection::Rejection;

#[derive(Default)]
pub(super) struct Live {
    follower: Option<Follower>,
    items: Items,
    /// The length of the text that has been read.
    read: usize,
    /// The values that start before this have turned out to be no answer.
    dismissed: usize,
    /// The length up to which the latest bracket may still turn out to open the answer.
    undecided_until: usize,
}

impl Live {
    /// Reads what `text` has gained.
    #[inline]
    pub fn advance(&mut self, text: &[u8], tracker: &mut Tracker, rules: Rules<'_>) {
        if text.len() == self.read {
            return;
        }
        match &mut self.follower {
            Some(follower) if follower.is_attempt() => follower.advance(text, rules),
            _ => self.search(text, tracker, rules),
        }
        self.read = text.len();
    }

    /// Follows one candidate after another, until one is an attempt at the answer or is still open.
    fn search(&mut self, text: &[u8], tracker: &mut Tracker, rules: Rules<'_>) {
        // The last starts the full-width brackets.
        if find_any(text, self.read, *b"{[\xef") < text.len() {
            self.undecided_until = text.len() + REACH;
        }
        let mut is_worth_a_glance = self.read < self.undecided_until;
        loop {
            if let Some(follower) = &mut self.follower {
                follower.advance(text, rules);
                if follower.is_attempt() || !follower.has_stopped() {
                    return;
                }
                (self.dismissed, is_worth_a_glance) = (follower.start() + 1, true);
                self.follower = None;
            }
            // A limit that is passed here is passed again at the next inspection.
            if !is_worth_a_glance || tracker.advance(text, rules).is_err() {
                return;
            }
            let glance = tracker.glance(text, rules);
            let Some(candidate) = glance.candidate(self.dismissed, rules.schema.is_some()) else {
                return;
            };
            self.follower = Some(Follower::new(candidate.start, rules));
        }
    }

    /// What is certain of the answer, without its last closer and without what the prefill has of it.
    #[inline]
    pub fn committed<'a>(&'a self, text: &'a [u8], prefill: usize) -> &'a [u8] {
        let Some(follower) = &self.follower else {
            return &[];
        };
        let (json, begun) = (
            follower.certain(text),
            prefill.saturating_sub(follower.start()),
        );
        let end = json.len() - usize::from(follower.is_whole());
        json.get(begun..end).unwrap_or_default()
    }

    pub fn take_items(&mut self, text: &[u8]) -> Vec<Item> {
        match &self.follower {
            Some(follower) => self.items.take(follower.certain(text)),
            None => Vec::new(),
        }
    }

    /// The mismatch of the value that would be the answer, once it is certain.
    pub fn lost(&self, text: &[u8], tracker: &mut Tracker, rules: Rules<'_>) -> Option<Rejection> {
        let follower = self.follower.as_ref().filter(|it| it.is_lost())?;
        // More may have shown about its place since it began.
        tracker.advance(text, rules).ok()?;
        let candidate = tracker
            .glance(text, rules)
            .candidate(follower.start(), true)?;
        // A short value in a sentence may be a quotation from the answer that follows.
        let may_be_quoted = candidate.role != Role::Apart && follower.length() < SHORT_PROSE;
        if candidate.start != follower.start() || candidate.may_be_draft || may_be_quoted {
            return None;
        }
        let (mismatch, offset) = follower.mismatch(text, rules)?;
        Some(Refusal::Mismatch(Box::new(mismatch), offset).into_rejection(text, rules.prefill))
    }

    pub fn memory(&self) -> usize {
        size_of::<Self>() + self.follower.as_ref().map_or(0, Follower::memory)
    }
}

/// All the items of a released answer, which `text` has with its prefill.
pub(crate) fn items_of(text: &[u8], rules: Rules<'_>) -> Vec<Item> {
    let rules = Rules {
        schema: None,
        prefill: 0,
        ..rules
    };
    let answer = judge(text, rules, Finish::Stop);
    answer.map_or(Vec::new(), |answer| {
        Items::default().take(answer.json(text))
    })
}
