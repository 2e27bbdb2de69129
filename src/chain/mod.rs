//! Failover over candidates.
//!
//! ```text
//! request, owned ─► run ─► schedule: the next candidate, else asking again, else a retry
//!                    └───► upstream ─► HealStream ─► released, or a failure for the schedule
//! ```

mod candidate;
mod cooldown;
pub(crate) mod owned;
mod request;
mod run;
mod schedule;
pub(crate) mod upstream;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

pub use candidate::Candidate;
use cooldown::Cooldowns;
pub use owned::{Call, OwnedRequest};
pub use request::ChainRequest;
use run::Shared;
use schedule::Persistence;
pub use upstream::Upstream;

use crate::attempt::Attempt;
use crate::policy::Policy;
use crate::wire::dialects::Dialect;

/// Candidates in order of preference. Make one and share it: it remembers across requests which are cooling down.
///
/// `T` is whatever the caller needs to open a candidate, such as a URL and a key.
///
/// | Whose fault | What happens |
/// |---|---|
/// | The model's | The next candidate is tried, skipping those of the same model. No one is penalised. With none left, the model can be [asked again](Self::with_reasks). |
/// | The provider's | The next is tried, and this one goes to the back of the line until it has cooled down. With none left, it can be [retried](Self::with_retries). |
/// | The request's | The next is tried. No one is penalised. |
/// | Ours | The chain stops. |
///
/// ```
/// use jsonheal::{Candidate, Chain, Dialect, Policy, Upstream};
///
/// # futures::executor::block_on(async {
/// let chain = Chain::new([Candidate::new("small", "I cannot."), Candidate::new("large", "[1, 2]")]);
/// let policy = Policy::default();
/// let stream = chain.request(Dialect::OpenAiChat, &policy).stream(|text| async move {
///     let event = format!(r#"data: {{"choices":[{{"delta":{{"content":"{text}"}},"finish_reason":"stop"}}]}}"#);
///     Ok(Upstream::new(200, jsonheal::from_reader(std::io::Cursor::new(event))))
/// }).await?;
/// assert_eq!(stream.trail().len(), 2);
/// # Ok::<(), jsonheal::Failover<_>>(()) }).unwrap();
/// ```
#[must_use]
pub struct Chain<T>(Shared<T>);

impl<T> Chain<T> {
    /// A chain of these candidates, the preferred one first. With none, every request fails.
    pub fn new(candidates: impl IntoIterator<Item = Candidate<T>>) -> Self {
        Self(Shared {
            candidates: candidates.into_iter().collect(),
            cooldown: Duration::from_secs(30),
            cooldowns: Arc::new(Cooldowns::default()),
            persistence: Persistence::default(),
            observer: None,
        })
    }

    /// Sets how long a provider's fault cools a candidate down when there is no `Retry-After`. 30 seconds by default.
    pub fn with_cooldown(mut self, cooldown: Duration) -> Self {
        self.0.cooldown = cooldown;
        self
    }

    /// With no candidate left, shows the last model that failed its reply and what was wrong, up to this many times.
    /// It applies to an [`OwnedRequest`], which has a request to correct. None by default.
    pub fn with_reasks(mut self, reasks: u32) -> Self {
        self.0.persistence.reasks = reasks;
        self
    }

    /// With nothing else left, tries each candidate that had a transient fault up to this many times more: after the
    /// wait that it asked for, if that is at most a minute, or else with backoff. None by default. It needs a Tokio timer.
    pub fn with_retries(mut self, retries: u32) -> Self {
        self.0.persistence.retries = retries;
        self
    }

    /// Bounds all attempts of one request together, and the waits between them. It needs a Tokio timer.
    pub fn with_deadline(mut self, deadline: Duration) -> Self {
        self.0.persistence.deadline = Some(deadline);
        self
    }

    /// Tells `observer` of every attempt as it ends, a cancelled one too.
    pub fn with_observer(mut self, observer: impl Fn(&Attempt) + Send + Sync + 'static) -> Self {
        self.0.observer = Some(Arc::new(observer));
        self
    }

    /// Begins one request.
    pub fn request<'a>(&'a self, dialect: Dialect, policy: &'a Policy) -> ChainRequest<'a, T> {
        ChainRequest::new(&self.0, dialect, policy)
    }
}

impl<T> fmt::Debug for Chain<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chain")
            .field("candidates", &self.0.candidates)
            .finish_non_exhaustive()
    }
}
