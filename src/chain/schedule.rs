//! What a chain does when every candidate has had its turn, and which failure it ends with.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use tokio::time::Instant;

use crate::failover::Failover;
use crate::reason::{Blame, Reason};
use crate::rejection::Rejection;
use crate::request::Request;
use crate::wire::error::is_not_found;

const FIRST_BACKOFF: Duration = Duration::from_millis(500);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// A provider that asks for a longer wait is not retried: the client had better hear of that.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

/// How hard a chain tries for one request.
#[derive(Clone, Copy, Default)]
pub(super) struct Persistence {
    pub reasks: u32,
    pub retries: u32,
    pub deadline: Option<Duration>,
}

/// An attempt that is to be made.
#[derive(Clone)]
pub(super) struct Try {
    pub position: usize,
    pub request: Option<Arc<Request>>,
    pub reask: Option<Reask>,
    /// How often just this has been tried before.
    retries: u32,
}

/// What a try asks again about.
#[derive(Clone)]
pub(super) struct Reask {
    request: Arc<Request>,
    pub rejection: Rejection,
}

impl Try {
    pub fn new(position: usize, request: Option<Arc<Request>>) -> Self {
        Self {
            position,
            request,
            reask: None,
            retries: 0,
        }
    }

    fn again(position: usize, corrected: Request, reask: Reask) -> Self {
        Self {
            reask: Some(reask),
            ..Self::new(position, Some(Arc::new(corrected)))
        }
    }
}

struct Failed<E> {
    tried: Try,
    failover: Failover<E>,
    /// When it may be retried, unless that has been done or never will be.
    retry_at: Option<Instant>,
    was_corrected: bool,
}

/// How much a failure tells a client, the least first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Use {
    /// The stored response is elsewhere, which is all but sure to be so at every candidate but one.
    NotHeld,
    /// A fault without words of the provider's that a client may see.
    Unexplained,
    ProvidersError,
    /// A model has had the request, so nothing was wrong with that, and a retry would be paid for.
    ModelsFault,
    Overload,
    Substitute,
}

/// The failed attempts of one request.
pub(super) struct Schedule<E> {
    persistence: Persistence,
    pub deadline: Option<Instant>,
    failed: Vec<Failed<E>>,
}

impl<E> Schedule<E> {
    pub fn new(persistence: Persistence) -> Self {
        Self {
            persistence,
            deadline: persistence
                .deadline
                .and_then(|wait| Instant::now().checked_add(wait)),
            failed: Vec::new(),
        }
    }

    pub fn is_past_deadline(&self) -> bool {
        self.deadline
            .is_some_and(|deadline| deadline <= Instant::now())
    }

    pub fn add(&mut self, tried: Try, failover: Failover<E>) {
        let may_retry = tried.retries < self.persistence.retries
            && failover.failure().is_transient()
            && tried
                .request
                .as_ref()
                .is_none_or(|request| request.is_repeatable());
        let wait = failover
            .retry_after()
            .unwrap_or_else(|| backoff(tried.retries));
        let retry_at = (may_retry && wait <= LONGEST_WAIT).then(|| Instant::now() + wait);
        self.failed.push(Failed {
            tried,
            failover,
            retry_at: retry_at.filter(|&at| self.deadline.is_none_or(|deadline| at < deadline)),
            was_corrected: false,
        });
    }

    /// Asks the last model that failed again, if that may still be done.
    pub fn reask(&mut self) -> Option<Try> {
        if let Some(plain) = self.reask_in_words() {
            return Some(plain);
        }
        let is_models = |failed: &&mut Failed<E>| failed.failover.blame() == Blame::Model;
        let last = self.failed.iter_mut().rfind(is_models)?;
        if last.was_corrected || self.persistence.reasks == 0 {
            return None;
        }
        last.was_corrected = true;
        self.persistence.reasks -= 1;
        let request = last.tried.request.clone()?;
        let rejection = last.failover.rejection().clone();
        let corrected = request.corrected(&rejection)?;
        Some(Try::again(
            last.tried.position,
            corrected,
            Reask { request, rejection },
        ))
    }

    /// Providers have rules of their own for a turn with calls. A 400 costs no generation, so plain text gets a try.
    fn reask_in_words(&self) -> Option<Try> {
        let Failed {
            tried, failover, ..
        } = self.failed.last()?;
        let reask = tried.reask.as_ref()?;
        if failover.reason() != Reason::BadRequest {
            return None;
        }
        let plain = reask.request.corrected_in_words(&reask.rejection)?;
        let is_new = plain.body() != tried.request.as_ref()?.body();
        is_new.then(|| Try::again(tried.position, plain, reask.clone()))
    }

    /// Waits for the first retry that is due.
    pub async fn retry(&mut self) -> Option<Try> {
        let waiting = self
            .failed
            .iter_mut()
            .filter(|failed| failed.retry_at.is_some());
        let first = waiting.min_by_key(|failed| failed.retry_at)?;
        tokio::time::sleep_until(first.retry_at.take()?).await;
        Some(Try {
            retries: first.tried.retries + 1,
            ..first.tried.clone()
        })
    }

    /// The most useful failure, with all the others.
    pub fn into_failover(self) -> Failover<E> {
        let Some(position) = self.most_useful() else {
            return Reason::Transport
                .because("the chain has no candidates")
                .into();
        };
        let all = self.failed.into_iter().map(|failed| failed.failover);
        Failover::among(all.collect(), position)
    }

    fn most_useful(&self) -> Option<usize> {
        let best = self.failed.iter().map(Failed::usefulness).max()?;
        let all = self.failed.iter().enumerate();
        let mut equals = all.filter(|(_, failed)| failed.usefulness() == best);
        if best >= Use::ModelsFault {
            return equals.next_back().map(|(index, _)| index);
        }
        // The preferred candidate's last word is what the client would have had without a chain.
        let by_preference = equals
            .clone()
            .rev()
            .min_by_key(|(_, failed)| failed.tried.position);
        let (preferred, failed) = by_preference?;
        if !failed.failover.failure().is_transient() {
            return Some(preferred);
        }
        // A client that is told to wait need wait only for the first candidate to be back.
        let waits =
            equals.filter_map(|(index, failed)| Some((failed.failover.retry_after()?, index)));
        Some(waits.min().map_or(preferred, |(_, index)| index))
    }
}

impl<E> Failed<E> {
    fn usefulness(&self) -> Use {
        let failure = self.failover.failure();
        let names_stored = self
            .tried
            .request
            .as_ref()
            .is_some_and(|request| request.names_stored());
        match (self.failover.blame(), failure.public_error()) {
            _ if failure.substitute.is_some() => Use::Substitute,
            (Blame::Ours, _) => Use::Overload,
            (Blame::Model, _) => Use::ModelsFault,
            (_, Some(error)) if names_stored && is_not_found(failure.status(), error) => {
                Use::NotHeld
            }
            (_, Some(_)) => Use::ProvidersError,
            (_, None) => Use::Unexplained,
        }
    }
}

/// It doubles each time, less up to a quarter at random, so that requests that failed together do not return together.
fn backoff(retries: u32) -> Duration {
    let full = FIRST_BACKOFF
        .saturating_mul(2u32.saturating_pow(retries))
        .min(LONGEST_BACKOFF);
    let random = RandomState::new().hash_one(retries) as u8;
    full - full / 1024 * u32::from(random)
}
