//! Failover over candidates.

mod cooldown;
mod request;
mod upstream;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use cooldown::Cooldowns;
pub use request::ChainRequest;
pub use upstream::Upstream;

use crate::attempt::{Attempt, Observer};
use crate::limits::Deadlines;
use crate::policy::Policy;
use crate::wire::dialects::Dialect;

/// Candidates in order of preference. Make one and share it: it remembers across requests which are cooling down.
///
/// `T` is whatever the caller needs to open a candidate, such as a URL and a key.
///
/// | Whose fault | What happens |
/// |---|---|
/// | The model's | The next candidate is tried, skipping those of the same model. No one is penalised. |
/// | The provider's | The next is tried, and this one goes to the back of the line until it has cooled down. |
/// | The request's | The next is tried. If all say so, [`Failover::bad_request`](crate::Failover::bad_request) has the first one's answer. |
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
pub struct Chain<T> {
    candidates: Vec<Candidate<T>>,
    cooldown: Duration,
    cooldowns: Cooldowns,
    observer: Option<Observer>,
}

/// One upstream, model and credential that a [`Chain`] may try.
#[derive(Clone)]
#[must_use]
pub struct Candidate<T> {
    name: Arc<str>,
    target: T,
    model: Option<String>,
    deadlines: Option<Deadlines>,
    has_own_credential: bool,
}

impl<T> Candidate<T> {
    /// `name` stands for the candidate in trails, logs and errors; `target` is handed to the function that opens it.
    pub fn new(name: &str, target: T) -> Self {
        Self {
            name: name.into(),
            target,
            model: None,
            deadlines: None,
            has_own_credential: false,
        }
    }

    /// Declares which model it is. After a model's fault, the others of that model are skipped for the request.
    pub fn with_model(self, model: &str) -> Self {
        Self {
            model: Some(model.into()),
            ..self
        }
    }

    /// Gives it deadlines in place of the policy's.
    pub fn with_deadlines(self, deadlines: Deadlines) -> Self {
        Self {
            deadlines: Some(deadlines),
            ..self
        }
    }

    /// Declares that it never uses a request's [credential](ChainRequest::with_credential), so it cools down for all
    /// requests at once.
    pub fn with_own_credential(self) -> Self {
        Self {
            has_own_credential: true,
            ..self
        }
    }
}

impl<T> Chain<T> {
    /// A chain of these candidates, the preferred one first. With none, every request fails.
    pub fn new(candidates: impl IntoIterator<Item = Candidate<T>>) -> Self {
        Self {
            candidates: candidates.into_iter().collect(),
            cooldown: Duration::from_secs(30),
            cooldowns: Cooldowns::default(),
            observer: None,
        }
    }

    /// Sets how long a provider's fault cools a candidate down when there is no `Retry-After`. 30 seconds by default.
    pub fn with_cooldown(self, cooldown: Duration) -> Self {
        Self { cooldown, ..self }
    }

    /// Tells `observer` of every attempt as it ends, a cancelled one too.
    pub fn with_observer(self, observer: impl Fn(&Attempt) + Send + Sync + 'static) -> Self {
        Self {
            observer: Some(Arc::new(observer)),
            ..self
        }
    }

    /// Begins one request.
    pub fn request<'a>(&'a self, dialect: Dialect, policy: &'a Policy) -> ChainRequest<'a, T> {
        ChainRequest::new(self, dialect, policy)
    }
}

// A target usually holds a key, so it is never shown.
impl<T> fmt::Debug for Candidate<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Candidate")
            .field("name", &self.name)
            .field("model", &self.model)
            .finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Chain<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Chain")
            .field("candidates", &self.candidates)
            .finish_non_exhaustive()
    }
}
