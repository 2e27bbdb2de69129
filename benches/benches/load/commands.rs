//! The commands on files, from the start of the process to its end.

use std::process::{Command, Stdio};

use jsonheal_benches::{documents, median, size_name, time};
use jsonheal_kit::Reply;

use crate::{BINARY, DIALECT, Result, SCRATCH};

pub fn time_each() -> Result<()> {
    let file = &format!("{SCRATCH}/input");
    for size in [4 << 10, 64 << 10, 640 << 10] {
        let text = documents::fenced(&documents::value(0, size).to_string());
        let reply = Reply::text(&text);
        for (command, input) in [
            ("text", text),
            ("body", reply.body(DIALECT)),
            ("stream", reply.stream(DIALECT)),
        ] {
            std::fs::write(file, input)?;
            let run = || {
                assert!(
                    Command::new(BINARY)
                        .args([command, file])
                        .stdout(Stdio::null())
                        .status()
                        .is_ok_and(|status| status.success())
                )
            };
            println!(
                "jsonheal {command}, an answer of {}: {:.1?}",
                size_name(size),
                median((0..21).map(|_| time(run)))
            );
        }
    }
    Ok(())
}
