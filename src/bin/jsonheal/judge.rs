//! `jsonheal text`, `stream` and `body`.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::process::ExitCode;

use annotate_snippets::{AnnotationKind, Renderer, Snippet};
use anyhow::Context;
use bytes::Bytes;
use encoding_rs_io::DecodeReaderBytesBuilder;
use futures::executor::block_on_stream;
use futures::stream;
use jsonheal::{Dialect, Finish, HealExt, Policy, Rejection, Report, Schema};

use crate::args::Common;

/// One byte more than the library takes, so that it is the one to refuse.
const MOST_TEXT: u64 = (64 << 20) + 1;
/// How much of a long line is shown on each side of a fault.
const EXCERPT: usize = 60;

pub fn text(args: &Common, finish: Finish) -> anyhow::Result<ExitCode> {
    let (policy, mut bytes) = (policy(args)?, Vec::new());
    input(args)?
        .take(MOST_TEXT)
        .read_to_end(&mut bytes)
        .with_context(|| unreadable(args))?;
    let reply = match bytes.len() as u64 {
        MOST_TEXT => String::from_utf8_lossy(&bytes).into_owned(),
        _ => crate::decode(&bytes).with_context(|| unreadable(args))?,
    };
    match policy.heal(&reply, finish) {
        Ok(healed) => {
            let mut out = io::stdout().lock();
            // A pipe gets exactly the value.
            write!(out, "{healed}{}", if out.is_terminal() { "\n" } else { "" })?;
            out.flush()?;
            released(args, healed.report())
        }
        Err(rejection) => failed(args, &rejection),
    }
}

pub fn response(args: &Common, dialect: Dialect, is_stream: bool) -> anyhow::Result<ExitCode> {
    let (policy, mut buffer) = (policy(args)?, vec![0; 64 << 10]);
    // Some shells save a command's output as UTF-16.
    let mut input = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .build(input(args)?);
    let chunks = stream::iter(std::iter::from_fn(move || match input.read(&mut buffer) {
        Ok(0) => None,
        read => Some(read.map(|length| Bytes::copy_from_slice(&buffer[..length]))),
    }));
    let mut pieces = block_on_stream(if is_stream {
        chunks.heal(dialect, &policy)
    } else {
        chunks.heal_body(dialect, &policy)
    });
    let mut out = io::stdout().lock();
    for piece in &mut pieces {
        match piece {
            Ok(piece) => out.write_all(&piece)?,
            Err(failover) if failover.upstream_error().is_none() => {
                return failed(args, failover.rejection());
            }
            Err(failover) => failover
                .into_upstream_error()
                .map_or(Ok(()), Err)
                .with_context(|| unreadable(args))?,
        }
    }
    out.flush()?;
    released(args, pieces.report())
}

fn policy(args: &Common) -> anyhow::Result<Policy> {
    let policy = Policy::default().with_level(args.level);
    let Some(path) = &args.schema else {
        return Ok(policy);
    };
    let json = serde_json::from_str(&crate::read_text(path)?)
        .with_context(|| format!("{} is not JSON", path.display()))?;
    Ok(policy
        .with_schema(Schema::new(&json).with_context(|| format!("cannot use {}", path.display()))?))
}

fn path(args: &Common) -> Option<&std::path::Path> {
    args.file.as_deref().filter(|path| path.as_os_str() != "-")
}

fn input(args: &Common) -> anyhow::Result<Box<dyn Read>> {
    Ok(match path(args) {
        Some(path) => Box::new(File::open(path).with_context(|| unreadable(args))?),
        None => Box::new(io::stdin()),
    })
}

fn unreadable(args: &Common) -> String {
    path(args).map_or("cannot read standard input".into(), |path| {
        format!("cannot read {}", path.display())
    })
}

fn released(args: &Common, report: &Report) -> anyhow::Result<ExitCode> {
    if args.report {
        writeln!(io::stderr(), "{}", serde_json::to_string(report)?)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn failed(args: &Common, rejection: &Rejection) -> anyhow::Result<ExitCode> {
    let message = if args.report {
        let mut report = serde_json::to_value(rejection.report())?;
        report["blame"] = rejection.reason().blame().to_string().into();
        report["offset"] = rejection.offset().into();
        report["message"] = rejection.to_string().into();
        report.to_string()
    } else {
        diagnosis(rejection)
    };
    // The exit status must say failover even if no one reads this.
    let _ = writeln!(anstream::stderr(), "{message}");
    Ok(ExitCode::FAILURE)
}

/// The reason, and the line with a pointer at the place.
fn diagnosis(rejection: &Rejection) -> String {
    let title = annotate_snippets::Level::ERROR
        .with_name("failover")
        .primary_title(rejection.to_string());
    let text = rejection.raw();
    let Some(at) = rejection
        .offset()
        .filter(|&at| !text.trim().is_empty() && text.is_char_boundary(at))
    else {
        return Renderer::styled().render(&[annotate_snippets::Group::with_title(title)]);
    };
    // The model's text must not be able to drive the terminal.
    let shown = |character: char| {
        if character.is_control() {
            ' '
        } else {
            character
        }
    };
    let before: Vec<_> = text[..at]
        .chars()
        .rev()
        .take_while(|&character| character != '\n')
        .take(EXCERPT)
        .map(shown)
        .collect();
    let before: String = before.into_iter().rev().collect();
    let after: String = text[at..]
        .chars()
        .take_while(|&character| character != '\n')
        .take(EXCERPT)
        .map(shown)
        .collect();
    let place = AnnotationKind::Primary
        .span(before.len()..before.len() + after.chars().next().map_or(0, char::len_utf8));
    let label = rejection
        .mismatch()
        .map(|mismatch| format!("at `{}`", mismatch.value_path.escape_debug()))
        .filter(|label| label != "at ``");
    let snippet = Snippet::source(before + &after)
        .line_start(1 + text[..at].matches('\n').count())
        .annotation(place.label(label));
    Renderer::styled().render(&[title.element(snippet)])
}
