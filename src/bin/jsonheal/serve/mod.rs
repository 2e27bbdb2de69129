//! `jsonheal serve`: a proxy that gives any language the library's guarantee.
//!
//! ```text
//! listen ─► guard ─► proxy ─► forward ─► an upstream
//!                      └─► respond ◄─── the chain's verdict ─► metrics
//! ```

mod config;
mod forward;
mod guard;
mod listen;
mod metrics;
mod proxy;
mod refusal;
mod respond;
mod route;

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::path::PathBuf;

use tracing::level_filters::LevelFilter;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

const EXAMPLES: &str = "\
Examples:
  jsonheal serve --upstream http://127.0.0.1:8080/v1 --upstream http://127.0.0.1:8081/v1
  jsonheal serve --config jsonheal.toml

Clients then use http://127.0.0.1:8787/v1 as their base URL.
If JSONHEAL_TOKEN is set, clients must send it as their API key. Any address but loopback needs it.";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The address to listen on [default: 127.0.0.1:8787]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// An upstream's base URL; give several in order of preference, after those of the file
    #[arg(long, value_name = "BASE_URL", required_unless_present = "config")]
    upstream: Vec<String>,
    /// A TOML file with upstreams, keys, deadlines and limits
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The least severe events to log: off, error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log: LevelFilter,
}

pub fn run(args: Args) -> anyhow::Result<()> {
    let config = config::Config::load(&args)?;
    // Only this crate's events are logged: those of the HTTP stack can hold URLs with keys.
    let logs =
        tracing_subscriber::registry().with(Targets::new().with_target("jsonheal", args.log));
    let format = tracing_subscriber::fmt::layer()
        .with_writer(std::io::stderr)
        .with_target(false);
    match std::io::stderr().is_terminal() {
        true => logs.with(format).init(),
        false => logs.with(format.json().flatten_event(true)).init(),
    }
    tokio::runtime::Runtime::new()?.block_on(listen::serve(config))
}
