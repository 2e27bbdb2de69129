//! Saving rejected exchanges, as files that `jsonheal stream --request` and `jsonheal body --request` replay.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::time::SystemTime;

use anyhow::Context;
use bstr::ByteSlice;
use bytes::Bytes;
use jsonheal::{Rejection, Request};

use super::log::RequestLog;

/// Only files whose names start so are counted and deleted.
const PREFIX: &str = "rejected-";
const MAX_EXCHANGES: usize = 1000;
/// With more than this many waiting for the disk, further ones are not saved.
const MAX_WAITING: usize = 64;
/// The members in which a request gives a provider the key of a remote tool.
const KEY_MEMBERS: &[&str] = &[
    "authorization",
    "authorization_token",
    "api_key",
    "apikey",
    "api-key",
    "x-api-key",
];
const REDACTED: &str = "REDACTED";
/// A shorter key is a stand-in such as `x` or `ollama`, and replacing it would spoil the text.
const SHORTEST_KEY: usize = 8;

/// It writes on a thread of its own, which ends when this is dropped.
pub struct Saver(SyncSender<Exchange>);

struct Exchange {
    name: String,
    request: Bytes,
    response: Bytes,
    is_stream: bool,
    keys: Vec<Vec<u8>>,
    log: Arc<RequestLog>,
}

struct Folder {
    path: PathBuf,
    max_bytes: u64,
}

impl Saver {
    pub fn new(path: PathBuf, max_bytes: u64) -> anyhow::Result<Self> {
        fs::create_dir_all(&path).context("cannot make the folder of `save_rejected`")?;
        let folder = Folder { path, max_bytes };
        let (sender, exchanges) = sync_channel::<Exchange>(MAX_WAITING);
        std::thread::spawn(move || {
            for exchange in exchanges {
                if let Err(error) = folder.write(&exchange) {
                    exchange
                        .log
                        .warn(&format!("the exchange could not be saved: {error}"));
                }
            }
        });
        Ok(Self(sender))
    }

    /// Saves an exchange that had a reply to judge, without `keys`.
    pub fn save(
        &self,
        request: &Request,
        rejection: &Rejection,
        keys: &[Vec<u8>],
        log: &Arc<RequestLog>,
    ) {
        let Some(response) = rejection.response() else {
            return;
        };
        let time = SystemTime::UNIX_EPOCH
            .elapsed()
            .unwrap_or_default()
            .as_micros();
        let exchange = Exchange {
            name: format!("{PREFIX}{time}-{}.{}", log.id(), request.dialect()),
            request: request.body().clone(),
            response: response.clone(),
            is_stream: request.is_stream(),
            keys: keys.to_vec(),
            log: log.clone(),
        };
        if self.0.try_send(exchange).is_err() {
            log.warn("the exchange is not saved, since too many are waiting");
        }
    }
}

impl Folder {
    fn write(&self, exchange: &Exchange) -> io::Result<()> {
        let request = without_keys(&exchange.request, &exchange.keys);
        let response = without_keys(&exchange.response, &exchange.keys);
        let size = (request.len() + response.len()) as u64;
        let room = self.max_bytes.checked_sub(size);
        self.shrink_to(
            room.ok_or_else(|| io::Error::other("it is larger than `max_saved_bytes`"))?,
        )?;
        let shape = if exchange.is_stream { "stream" } else { "body" };
        for (extension, bytes) in [("request", request), (shape, response)] {
            let mut options = OpenOptions::new();
            #[cfg(unix)]
            std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
            let path = self.path.join(format!("{}.{extension}", exchange.name));
            options
                .write(true)
                .create_new(true)
                .open(path)?
                .write_all(&bytes)?;
        }
        Ok(())
    }

    /// Deletes the oldest exchanges, each with both its files.
    fn shrink_to(&self, max_bytes: u64) -> io::Result<()> {
        let mut files = Vec::new();
        for entry in fs::read_dir(&self.path)? {
            let entry = entry?;
            if entry.file_name().to_string_lossy().starts_with(PREFIX) {
                files.push((entry.path(), entry.metadata()?.len()));
            }
        }
        files.sort_by(|a, b| b.cmp(a));
        let mut bytes = 0;
        for (newer, exchange) in files
            .chunk_by(|(a, _), (b, _)| a.file_stem() == b.file_stem())
            .enumerate()
        {
            bytes += exchange.iter().map(|(_, size)| size).sum::<u64>();
            if bytes > max_bytes || newer + 1 >= MAX_EXCHANGES {
                for (path, _) in exchange {
                    fs::remove_file(path)?;
                }
            }
        }
        Ok(())
    }
}

fn without_keys(text: &[u8], known: &[Vec<u8>]) -> Vec<u8> {
    let lower = text.to_ascii_lowercase();
    let mut keys: Vec<&[u8]> = known.iter().map(Vec::as_slice).collect();
    for member in KEY_MEMBERS {
        let name = format!("\"{member}\"");
        for at in lower.find_iter(&name) {
            let value = text[at + name.len()..]
                .trim_ascii_start()
                .strip_prefix(b":");
            let string = value.and_then(|value| value.trim_ascii_start().strip_prefix(b"\""));
            keys.extend(string.and_then(|string| string.split_str("\"").next()));
        }
    }
    let mut text = text.to_vec();
    // Each takes a pass, and no real request has more than a few.
    for key in keys
        .into_iter()
        .filter(|key| key.len() >= SHORTEST_KEY)
        .take(256)
    {
        text = text.replace(key.trim_end_with(|c| c == '\\'), REDACTED);
    }
    text
}
