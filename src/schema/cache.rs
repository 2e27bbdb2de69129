//! The tables of recent requests, weighed by the memory that they keep.

use std::sync::{Arc, LazyLock};

use foldhash::fast::RandomState;
use quick_cache::sync::{Cache, DefaultLifecycle};
use quick_cache::{Equivalent, OptionsBuilder, Weighter};

use super::compile::{self, Formats, openapi};
use super::error::SchemaError;
use super::language::Language;
use super::table::Table;

const CACHE_BYTES: u64 = 64 << 20;
/// Each shard must have room for the largest table.
const SHARDS: usize = 2;
/// What an entry costs beside its source and its table.
const ENTRY_BYTES: usize = 1 << 10;
const MAX_SOURCE_BYTES: usize = 1 << 20;

#[derive(PartialEq, Eq, Hash)]
struct Key(Box<[u8]>, Language);

/// A [`Key`] that borrows its source. They hash alike.
#[derive(Hash)]
struct Lookup<'a>(&'a [u8], Language);

/// Refusals are kept too, since some take as long to reach as a table.
type Entry = Result<Arc<Table>, SchemaError>;

impl Equivalent<Key> for Lookup<'_> {
    fn equivalent(&self, key: &Key) -> bool {
        *self.0 == *key.0 && self.1 == key.1
    }
}

#[derive(Clone)]
struct ByMemory;

impl Weighter<Key, Entry> for ByMemory {
    fn weight(&self, key: &Key, entry: &Entry) -> u64 {
        let held = match entry {
            Ok(table) => table.memory,
            Err(error) => error.to_string().len(),
        };
        (ENTRY_BYTES + key.0.len() + held) as u64
    }
}

static CACHE: LazyLock<Cache<Key, Entry, ByMemory, RandomState>> = LazyLock::new(|| {
    let options = OptionsBuilder::new()
        .shards(SHARDS)
        .estimated_items_capacity(4096)
        .weight_capacity(CACHE_BYTES)
        .build()
        .expect("both capacities are set");
    Cache::with_options(
        options,
        ByMemory,
        RandomState::default(),
        DefaultLifecycle::default(),
    )
});

pub(super) fn table(source: &[u8], language: Language) -> Entry {
    if source.len() > MAX_SOURCE_BYTES {
        return Err(SchemaError::TooLarge("1 MiB of text"));
    }
    if let Some(entry) = CACHE.get(&Lookup(source, language)) {
        return entry;
    }
    let entry = compile(source, language);
    CACHE.insert(Key(source.into(), language), entry.clone());
    entry
}

fn compile(source: &[u8], language: Language) -> Entry {
    let mut schema =
        serde_json::from_slice(source).map_err(|error| SchemaError::Invalid(error.to_string()))?;
    if language == Language::OpenApi {
        openapi::convert(&mut schema);
    }
    compile::table(&schema, language, Formats::Ignored).map(Arc::new)
}
