//! The bound on the work of one check, which keeps it linear in the text for any schema.

/// A step is about the work of judging one scalar by one node.
const BASE_STEPS: usize = 1 << 21;
const STEPS_PER_BYTE: usize = 32;

#[derive(Clone, Copy, Default)]
pub(crate) struct Work {
    spent: usize,
    allowed: usize,
}

impl Work {
    pub fn for_text(length: usize) -> Self {
        let mut work = Self::default();
        work.allow_for(length);
        work
    }

    /// Sets the allowance to that of a text of this length.
    pub fn allow_for(&mut self, length: usize) {
        self.allowed = BASE_STEPS.saturating_add(length.saturating_mul(STEPS_PER_BYTE));
    }

    pub fn spend(&mut self, steps: usize) {
        self.spent = self.spent.saturating_add(steps);
    }

    /// Spends `steps` ahead of the work, and says whether it may be done.
    pub fn afford(&mut self, steps: usize) -> bool {
        self.spend(steps);
        !self.is_used_up()
    }

    /// Gives up on the check.
    pub fn use_up(&mut self) {
        self.spent = usize::MAX;
    }

    /// Once it is, no result of the check can be trusted.
    pub fn is_used_up(&self) -> bool {
        self.spent > self.allowed
    }
}
