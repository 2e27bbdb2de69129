//! Which candidates are resting, across requests.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

/// No `Retry-After` rests a candidate for longer than this.
const LONGEST: Duration = Duration::from_hours(1);
/// At most this many keys rest at once.
const MAX_RESTING: usize = 16 << 10;

/// What rests. It has hashes of the request's model and credential, where the candidate uses them: no key is stored.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Key {
    pub position: usize,
    pub model: Option<u64>,
    pub credential: Option<u64>,
}

#[derive(Default)]
pub(super) struct Cooldowns {
    until: Mutex<HashMap<Key, Instant>>,
    hasher: RandomState,
}

impl Cooldowns {
    pub fn hash(&self, name: &[u8]) -> u64 {
        self.hasher.hash_one(name)
    }

    fn lock(&self) -> MutexGuard<'_, HashMap<Key, Instant>> {
        self.until.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// When a resting candidate will be fit again.
    pub fn resting_until(&self, key: Key) -> Option<Instant> {
        self.lock()
            .get(&key)
            .copied()
            .filter(|&until| until > Instant::now())
    }

    pub fn rest(&self, key: Key, wait: Duration) {
        let (mut until, now) = (self.lock(), Instant::now());
        if until.len() >= MAX_RESTING {
            until.retain(|_, until| *until > now);
            // Forgetting costs each one more attempt, which is better than growing without bound.
            if until.len() >= MAX_RESTING / 2 {
                until.clear();
            }
        }
        let end = now + wait.min(LONGEST);
        until
            .entry(key)
            .and_modify(|until| *until = end.max(*until))
            .or_insert(end);
    }

    pub fn wake(&self, key: Key) {
        self.lock().remove(&key);
    }
}
