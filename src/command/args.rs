//! The command line.

use std::path::PathBuf;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Parser, Subcommand};
use jsonheal::{Dialect, Finish, Level};

const EXAMPLES: &str = "\
Examples:
  echo \"Sure: {'city': 'Paris',}\" | jsonheal text
  jsonheal text reply.txt --finish stop --schema city.schema.json
  curl -sN $URL -d @request.json | jsonheal stream --dialect anthropic
  jsonheal body response.json --request request.json --report

Exit status:
  0  released, on standard output
  1  failover: the reason on standard error, and on standard output at most the text that had flowed
  2  wrong usage, or an unreadable file";

/// Release a model's reply as valid JSON, or say why that cannot be done safely.
#[derive(Parser)]
#[command(name = "jsonheal", version, after_help = EXAMPLES)]
pub struct Args {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Heal a reply's text
    #[command(after_help = EXAMPLES)]
    Text {
        #[command(flatten)]
        common: Common,
        /// The provider's finish reason, such as `stop` or `max_tokens`; one that is not recognised is a cut-off
        #[arg(long, default_value = "unknown", value_name = "REASON")]
        finish: Finish,
    },
    /// Heal a provider's event stream
    #[command(after_help = EXAMPLES)]
    Stream {
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        response: Response,
        /// Write each part of the answer as soon as it is certain; a late failure ends in the dialect's error event
        #[arg(long)]
        live: bool,
    },
    /// Heal a provider's non-streaming response
    #[command(after_help = EXAMPLES)]
    Body {
        #[command(flatten)]
        common: Common,
        #[command(flatten)]
        response: Response,
    },
    /// Run a proxy that heals responses and fails over between upstreams
    #[cfg(feature = "serve")]
    Serve(crate::command::serve::Args),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

#[derive(clap::Args)]
pub struct Common {
    /// The input; standard input if it is absent or `-`
    pub file: Option<PathBuf>,
    /// A JSON Schema that the answer must fit
    #[arg(long, value_name = "FILE")]
    pub schema: Option<PathBuf>,
    /// How much may be done; `salvage` releases cut-off replies and loses data
    #[arg(long, default_value = "repair", ignore_case = true, value_parser = one_of(Level::ALL))]
    pub level: Level,
    /// Write the report to standard error, as JSON
    #[arg(long)]
    pub report: bool,
}

#[derive(clap::Args)]
pub struct Response {
    /// The body of the request, whose schemas, tools and prefill then apply
    #[arg(long, value_name = "FILE")]
    pub request: Option<PathBuf>,
    /// The provider's wire format
    #[arg(long, default_value = "openai-chat", ignore_case = true, value_parser = one_of(Dialect::ALL))]
    pub dialect: Dialect,
}

fn one_of<T>(all: &'static [T]) -> impl TypedValueParser<Value = T>
where
    T: Copy + Into<&'static str> + Send + Sync,
{
    let names = PossibleValuesParser::new(all.iter().map(|&value| value.into()));
    names.try_map(move |name| crate::command::named(all, &name).ok_or("unknown name"))
}
