//! `jsonheal serve`: a proxy that gives any language the library's guarantee. It knows no wire format.
//!
//! ```text
//! listen ─► proxy ─► guard, upload ─┬─► the library's chain ─┬─► provider ─► client ─► an upstream
//!                                   └─► relay ───────────────┘
//!                                        each attempt ─► log, metrics, save
//! ```

mod args;
mod client;
mod config;
mod decode;
mod guard;
mod listen;
mod log;
mod metrics;
mod provider;
mod proxy;
mod refusal;
mod relay;
mod route;
mod save;
mod signals;
mod upload;
mod values;
mod workers;

use std::io::IsTerminal;

pub use args::Args;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

pub fn run(args: Args) -> anyhow::Result<()> {
    let config = config::Config::load(&args)?;
    // Only the sidecar's own events are logged: the library's lack the request's ids, and those of the HTTP stack can
    // hold URLs with keys.
    let logs =
        tracing_subscriber::registry().with(Targets::new().with_target(module_path!(), args.log));
    let format = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false);
    if std::io::stderr().is_terminal() {
        logs.with(format).init();
    } else {
        logs.with(format.json().flatten_event(true)).init();
    }
    let runtime = tokio::runtime::Builder::new_current_thread()
        .enable_all()
        .build()?;
    runtime.block_on(listen::serve(config, args))
}
