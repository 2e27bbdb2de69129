//! The `jsonheal` command. It is in the library so that the binary and the Python package can both run it, and is no
//! part of the public API. It uses only that API, by the crate's name.

mod args;
mod judge;
#[cfg(feature = "serve")]
mod serve;

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::{Context, anyhow};
use args::{Args, Command};
use clap::{CommandFactory, Parser};
use jsonheal::{Gate, Release};

/// Runs the command. The first argument is the program's name.
pub fn main(arguments: impl IntoIterator<Item = OsString>) -> ExitCode {
    run(Args::parse_from(arguments).command).unwrap_or_else(|error| {
        // The reader has what it wanted.
        if error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
        {
            return ExitCode::SUCCESS;
        }
        let _ = writeln!(io::stderr(), "jsonheal: {error:#}");
        ExitCode::from(2)
    })
}

fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Text { common, finish } => judge::text(&common, finish),
        Command::Stream {
            common,
            response,
            live,
        } => {
            let release = if live { Release::Live } else { Release::Hold };
            judge::response(&common, &response, |dialect, policy| {
                Gate::stream(dialect, &policy.clone().with_release(release))
            })
        }
        Command::Body { common, response } => judge::response(&common, &response, Gate::body),
        #[cfg(feature = "serve")]
        Command::Serve(args) => serve::run(args).map(|()| ExitCode::SUCCESS),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Args::command(), "jsonheal", &mut script);
            io::stdout().write_all(&script)?;
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// A file's text. It is UTF-8, unless a byte-order mark says that it is UTF-16.
fn decode(bytes: &[u8]) -> anyhow::Result<String> {
    let (text, encoding, had_errors) = encoding_rs::UTF_8.decode(bytes);
    if had_errors {
        Err(anyhow!("it is not valid {}", encoding.name()))
    } else {
        Ok(text.into_owned())
    }
}

fn read_text(path: &Path) -> anyhow::Result<String> {
    std::fs::read(path)
        .map_err(Into::into)
        .and_then(|bytes| decode(&bytes))
        .with_context(|| format!("cannot read {}", path.display()))
}

/// The one of `all` that has this name, in any letter case.
fn named<T: Copy + Into<&'static str>>(all: &[T], name: &str) -> Option<T> {
    all.iter()
        .copied()
        .find(|&value| name.eq_ignore_ascii_case(value.into()))
}
