//! A thread for each core, each with a runtime of its own.
//!
//! Every chunk of a response goes from the upstream connection's task to the client's. Where tasks can move between
//! threads, those wake-ups cost more than judging the chunk does.

use std::future::pending;
use std::io;
use std::num::NonZeroUsize;
use std::thread;

use tokio::runtime::{Builder, Handle};

pub struct Workers {
    runtimes: Vec<Handle>,
    next: usize,
}

impl Workers {
    /// The threads last as long as the process.
    pub fn start() -> io::Result<Self> {
        let mut runtimes = Vec::new();
        for _ in 0..thread::available_parallelism().map_or(1, NonZeroUsize::get) {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            runtimes.push(runtime.handle().clone());
            thread::Builder::new()
                .name("worker".into())
                .spawn(move || runtime.block_on(pending::<()>()))?;
        }
        Ok(Self { runtimes, next: 0 })
    }

    /// Runs `task` on each worker in turn.
    pub fn spawn(&mut self, task: impl Future<Output = ()> + Send + 'static) {
        self.next = (self.next + 1) % self.runtimes.len();
        self.runtimes[self.next].spawn(task);
    }
}
