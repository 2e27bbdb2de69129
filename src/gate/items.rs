//! The finished items of a response's answer, kept in step with its verdict.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::plan::Plan;
use super::reply::{Choice, Reply};
use crate::item::{Item, ItemUpdate};
use crate::text::items_of;

#[derive(Default)]
pub(super) struct ItemFeed {
    /// What the caller has yet to take.
    pub updates: Vec<ItemUpdate>,
    /// How many items stand, and their digest, which spares keeping them.
    count: usize,
    digest: DefaultHasher,
    /// How often the text had started again when they were read.
    restarts: usize,
}

impl ItemFeed {
    /// Adds the items that have ended.
    pub fn read(&mut self, reply: &mut Reply) {
        let Some(&Choice { text, restarts, .. }) = reply.answering_choice() else {
            return;
        };
        if restarts != self.restarts {
            self.discard();
            self.restarts = restarts;
        }
        for item in reply.texts[text].take_items(reply.policy.settings()) {
            item.hash(&mut self.digest);
            self.count += 1;
            self.updates.push(ItemUpdate::Finished(item));
        }
    }

    /// Makes the items that stand those of the released answer.
    pub fn conclude(&mut self, plan: &Plan, reply: &Reply) {
        let has_new_calls = plan
            .choices
            .values()
            .any(|choice| !choice.new_calls.is_empty());
        let Some(&Choice { text: id, .. }) = reply.answering_choice().filter(|_| !has_new_calls)
        else {
            return self.discard();
        };
        let prefill = reply.texts[id].prefill();
        let items = items_of(
            &[prefill, plan.released(id, &reply.texts[id])].concat(),
            reply.policy.settings().answer_rules(),
        );
        if items.get(..self.count).map(digest) != Some(self.digest.finish()) {
            self.discard();
        }
        self.updates
            .extend(items.into_iter().skip(self.count).map(ItemUpdate::Finished));
    }

    pub fn discard(&mut self) {
        if self.count > 0 {
            self.updates.push(ItemUpdate::Discarded);
        }
        (self.count, self.digest) = Default::default();
    }
}

fn digest(items: &[Item]) -> u64 {
    let mut digest = DefaultHasher::new();
    items.iter().for_each(|item| item.hash(&mut digest));
    digest.finish()
}
