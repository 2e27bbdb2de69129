//! Watching a response while it is held.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

/// A live view of the response being held, which any task may read. Clones share it.
/// In a [`Chain`](crate::Chain) it starts again with each attempt.
#[derive(Clone, Debug, Default)]
pub struct Progress(Arc<Counts>);

#[derive(Debug, Default)]
struct Counts {
    read: AtomicUsize,
    generated: AtomicUsize,
}

impl Progress {
    /// Bytes read from the provider, pings included.
    pub fn bytes_read(&self) -> usize {
        self.0.read.load(Relaxed)
    }

    /// Bytes of answer, reasoning and tool arguments, as they are on the wire.
    pub fn bytes_generated(&self) -> usize {
        self.0.generated.load(Relaxed)
    }

    pub(crate) fn set(&self, read: usize, generated: usize) {
        self.0.read.store(read, Relaxed);
        self.0.generated.store(generated, Relaxed);
    }
}
