//! The flags of `jsonheal serve`.

use std::net::SocketAddr;
use std::path::PathBuf;

use tracing::level_filters::LevelFilter;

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
    pub listen: Option<SocketAddr>,
    /// An upstream's base URL; give several in order of preference, after those of the file
    #[arg(long, value_name = "BASE_URL", required_unless_present = "config")]
    pub upstream: Vec<String>,
    /// A TOML file with upstreams, keys, deadlines and limits
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// The least severe events to log: off, error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    pub log: LevelFilter,
}
