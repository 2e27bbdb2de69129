//! `jsonheal text`, `stream` and `body`.

use std::fs::File;
use std::io::{self, IsTerminal, Read, Write};
use std::process::ExitCode;
use std::time::Instant;

use annotate_snippets::{AnnotationKind, Renderer, Snippet};
use anyhow::{Context, ensure};

use encoding_rs_io::DecodeReaderBytesBuilder;

use jsonheal::{Dialect, End, Expect, Finish, Gate, Policy, Rejection, Report, Schema, Status};

use crate::command::args::{Common, Response};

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
        MOST_TEXT => String::from_utf8_lossy_owned(bytes),
        _ => crate::command::decode(&bytes).with_context(|| unreadable(args))?,
    };
    let is_http = reply
        .strip_prefix("HTTP/")
        .is_some_and(|version| version.starts_with(['1', '2', '3']));
    ensure!(
        !is_http,
        "the input starts with HTTP headers, as the output of `curl -i` does; give the reply alone"
    );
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

pub fn response(
    args: &Common,
    response: &Response,
    new_gate: impl FnOnce(Dialect, &Policy) -> Gate,
) -> anyhow::Result<ExitCode> {
    let mut policy = policy(args)?;
    if let Some(path) = &response.request {
        let asked = policy.for_request(
            response.dialect,
            crate::command::read_text(path)?.as_bytes(),
        );
        let asked = asked.with_context(|| format!("cannot use {}", path.display()))?;
        // Nothing in such a request asks for JSON, so only `--schema` can.
        let expect = if args.schema.is_some() {
            Expect::Json
        } else {
            Expect::Anything
        };
        policy = asked.unwrap_or(policy.with_expect(expect));
    }
    // Some shells save a command's output as UTF-16.
    let mut input = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .build(input(args)?);
    let (mut gate, mut buffer) = (new_gate(response.dialect, &policy), vec![0; 64 << 10]);
    let (mut out, mut has_written) = (io::stdout().lock(), false);
    while gate.status() == Status::Reading {
        let _ = match input.read(&mut buffer).with_context(|| unreadable(args))? {
            0 => gate.end(End::Closed),
            length => gate.push(&buffer[..length], Instant::now()),
        };
        while let Some(piece) = gate.take_output() {
            out.write_all(&piece)?;
            has_written = true;
        }
        out.flush()?;
    }
    match gate.rejection() {
        Some(rejection) => {
            if has_written {
                out.write_all(&response.dialect.error_event(&rejection.to_string()))?;
                out.flush()?;
            }
            failed(args, rejection)
        }
        None => released(args, gate.report()),
    }
}

fn policy(args: &Common) -> anyhow::Result<Policy> {
    let policy = Policy::default().with_level(args.level);
    let Some(path) = &args.schema else {
        return Ok(policy);
    };
    let json = serde_json::from_str(&crate::command::read_text(path)?)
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
        if let Some(call) = rejection.failed_call() {
            report["call"] = serde_json::json!({"position": call.position, "tool": call.tool});
        }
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
