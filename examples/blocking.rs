//! The gate driven from blocking code, with a thread in place of a socket and no async runtime.

use std::io::Write;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::{Duration, Instant};

use jsonheal::{Deadlines, Dialect, End, Gate, Policy, Status};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (sender, chunks) = channel();
    std::thread::spawn(move || {
        include_bytes!("fenced.sse")
            .chunks(64)
            .try_for_each(|chunk| sender.send(chunk))
    });

    let policy =
        Policy::default().with_deadlines(Deadlines::default().idle(Duration::from_secs(10)));
    let mut gate = Gate::stream(Dialect::OpenAiChat, &policy);
    let mut status = gate.tick(Instant::now());
    while status == Status::Reading {
        let wait = gate.deadline().map_or(Duration::MAX, |deadline| {
            deadline.saturating_duration_since(Instant::now())
        });
        status = match chunks.recv_timeout(wait) {
            Ok(chunk) => gate.push(chunk, Instant::now()),
            Err(RecvTimeoutError::Timeout) => gate.tick(Instant::now()),
            Err(RecvTimeoutError::Disconnected) => gate.end(End::Closed),
        };
        while let Some(bytes) = gate.take_output() {
            std::io::stdout().write_all(&bytes)?;
        }
    }
    match gate.rejection() {
        Some(rejection) => Err(rejection.clone().into()),
        None => Ok(()),
    }
}
