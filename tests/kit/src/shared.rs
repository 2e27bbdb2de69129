//! The third-party data in `../shared`. Whatever needs it fails without it.

use std::fs;
use std::path::Path;

use jsonheal::{Dialect, Policy};

use crate::{Outcome, run, run_body};

/// A real provider's response.
pub struct Recording {
    pub name: String,
    pub dialect: Dialect,
    pub is_stream: bool,
    pub bytes: Vec<u8>,
}

impl Recording {
    pub fn judge(&self, policy: &Policy) -> Outcome {
        if self.is_stream {
            run(self.dialect, policy, [&self.bytes])
        } else {
            run_body(self.dialect, policy, &self.bytes)
        }
    }
}

/// The name and bytes of each file in a folder.
pub fn files(folder: &str) -> Vec<(String, Vec<u8>)> {
    let folder = Path::new("../shared").join(folder);
    let read = |entry: std::io::Result<fs::DirEntry>| {
        entry.and_then(|entry| {
            Ok((
                entry.file_name().to_string_lossy().into_owned(),
                fs::read(entry.path())?,
            ))
        })
    };
    let files =
        fs::read_dir(&folder).and_then(|entries| entries.map(read).collect::<Result<Vec<_>, _>>());
    let files = files.unwrap_or_else(|error| panic!("{}: {error}", folder.display()));
    assert!(files.len() > 10, "{} is nearly empty", folder.display());
    files
}

pub fn recordings() -> impl Iterator<Item = Recording> {
    Dialect::ALL.iter().flat_map(|&dialect| {
        let folder = match dialect {
            Dialect::Ollama => "recordings-ollama".to_owned(),
            _ => format!("recordings/{dialect}"),
        };
        let responses = files(&folder)
            .into_iter()
            .filter(|(name, _)| !name.ends_with(".tsv"));
        responses.map(move |(name, bytes)| Recording {
            is_stream: !name.ends_with(".json"),
            name,
            dialect,
            bytes,
        })
    })
}
