//! Counting what a response keeps alive, against its own limits and the shared budget.

use crate::budget::Lease;
use crate::limits::Limits;
use crate::policy::Settings;
use crate::reason::Reason;
use crate::rejection::Rejection;
use crate::wire::format::Shape;

pub(super) struct Memory {
    held_limit: usize,
    event_limit: usize,
    held: usize,
    pub peak: usize,
    lease: Lease,
}

impl Memory {
    pub fn new(settings: &Settings, shape: Shape) -> Self {
        let Limits {
            held_bytes,
            event_bytes,
            ..
        } = settings.limits;
        Self {
            held_limit: held_bytes,
            event_limit: if shape == Shape::Stream {
                event_bytes
            } else {
                usize::MAX
            },
            held: 0,
            peak: 0,
            lease: Lease::new(settings.budget.clone()),
        }
    }

    /// The largest event, or body, that may come next.
    #[inline]
    pub fn room(&self) -> usize {
        self.held_limit
            .saturating_sub(self.held)
            .min(self.event_limit)
    }

    /// The rejection for what is larger than the [`room`](Self::room).
    #[cold]
    pub fn no_room(&self) -> Rejection {
        if self.room() < self.event_limit {
            return self.too_large();
        }
        Reason::EventTooLarge.because(format!(
            "an event is larger than `Limits::event_bytes` ({})",
            self.event_limit
        ))
    }

    fn too_large(&self) -> Rejection {
        Reason::TooLarge.because(format!(
            "the response needs more memory than `Limits::held_bytes` ({})",
            self.held_limit
        ))
    }

    /// Sets what is held, and the size of the buffer for what has not been read yet.
    pub fn set(&mut self, held: usize, buffer: usize) -> Result<(), Rejection> {
        self.held = held;
        self.peak = self.peak.max(held);
        if held > self.held_limit {
            return Err(self.too_large());
        }
        self.lease(buffer)
    }

    /// Adds `bytes` to a buffer, if there is room for them and the budget can bear it.
    pub fn append(&mut self, buffer: &mut Vec<u8>, bytes: &[u8]) -> Result<(), Rejection> {
        let needed = buffer.len() + bytes.len();
        if needed > self.room() {
            return Err(self.no_room());
        }
        if needed > buffer.capacity() {
            // Growing by half, not by doubling, keeps the memory close to the contents. A first piece is often all.
            let spare = if buffer.is_empty() { 0 } else { needed / 2 };
            let capacity = (needed + spare).min(self.room());
            self.lease(capacity)?;
            buffer.reserve_exact(capacity - buffer.len());
        }
        buffer.extend_from_slice(bytes);
        Ok(())
    }

    fn lease(&mut self, buffer: usize) -> Result<(), Rejection> {
        if self.lease.resize(self.held + buffer) {
            return Ok(());
        }
        Err(Reason::BudgetExhausted.because("the `Budget` shared by all held responses is used up"))
    }

    /// Gives all back.
    pub fn clear(&mut self) {
        self.held = 0;
        self.lease.resize(0);
    }
}
