//! Memory shared by many responses.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// A bound on the memory of all responses that are held under it. Clones share one count.
///
/// A response that would pass it fails with [`Reason::BudgetExhausted`](crate::Reason::BudgetExhausted). What a
/// response held is returned however it ends.
///
/// ```
/// let budget = jsonheal::Budget::new(512 << 20);
/// let policy = jsonheal::Policy::default().with_budget(budget.clone());
/// assert_eq!(budget.used(), 0);
/// ```
#[derive(Clone, Debug)]
pub struct Budget {
    limit: usize,
    used: Arc<AtomicUsize>,
}

impl Budget {
    /// A budget of this many bytes.
    pub fn new(bytes: usize) -> Self {
        Self {
            limit: bytes,
            used: Arc::default(),
        }
    }

    /// The bytes held now.
    pub fn used(&self) -> usize {
        self.used.load(Relaxed)
    }
}

/// One response's share, returned on drop.
#[derive(Default)]
pub(crate) struct Lease {
    budget: Option<Budget>,
    bytes: usize,
}

impl Lease {
    pub fn new(budget: Option<Budget>) -> Self {
        Self { budget, bytes: 0 }
    }

    /// Makes the share `bytes`, unless the budget cannot bear that.
    pub fn resize(&mut self, bytes: usize) -> bool {
        let Some(budget) = self.budget.as_ref().filter(|_| bytes != self.bytes) else {
            return true;
        };
        let resized = |used: usize| {
            (used - self.bytes)
                .checked_add(bytes)
                .filter(|&used| used <= budget.limit)
        };
        let granted = budget.used.try_update(Relaxed, Relaxed, resized).is_ok();
        if granted {
            self.bytes = bytes;
        }
        granted
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.resize(0);
    }
}
