//! The sidecar under load on loopback, and the commands on files. A word on the command line picks one part.
//!
//! It reads `/proc`, so it needs Linux. `cpu` also needs `nginx` and `wrk`. `soak` runs only when it is named.

mod commands;
mod cpu;
mod held;
mod process;
mod soak;
mod wire;

use std::process::Command;

use jsonheal::Dialect;
use jsonheal_benches::words;

const DIALECT: Dialect = Dialect::OpenAiChat;
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");
const BINARY: &str = concat!(env!("CARGO_TARGET_TMPDIR"), "/../release/jsonheal");

type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<()> {
    let build = "build --release --package jsonheal --features serve".split(' ');
    assert!(Command::new(env!("CARGO")).args(build).status()?.success());

    let words = words();
    let is_named = |part: &str| words.iter().any(|word| word == part);
    let runs = |part| words.is_empty() || is_named(part);
    if runs("cpu") {
        cpu::beside_nginx().await?;
    }
    if runs("memory") {
        held::memory().await?;
    }
    if runs("wait") {
        held::wait().await?;
    }
    if runs("commands") {
        commands::time_each()?;
    }
    if is_named("soak") {
        soak::run().await?;
    }
    Ok(())
}
