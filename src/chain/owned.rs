//! One request to a chain, which has all that it needs.

use std::fmt;
use std::sync::Arc;
#[cfg(feature = "http")]
use std::time::Duration;

use bytes::Bytes;
use futures::TryStream;

use super::candidate::Candidate;
use super::run::{Options, Shared, run};
use super::schedule::Try;
use super::upstream::Upstream;
use crate::failover::Failover;
use crate::rejection::Rejection;
use crate::request::Request;
use crate::stream::HealStream;
use crate::wire::format::Shape;

/// A request to a [`Chain`](crate::Chain) that borrows nothing, from
/// [`ChainRequest::into_owned`](crate::ChainRequest::into_owned). With the `http` feature, `respond` makes a whole
/// response of it.
#[must_use]
pub struct OwnedRequest<T> {
    chain: Shared<T>,
    options: Options,
    request: Arc<Request>,
    #[cfg(feature = "http")]
    pub(crate) keep_alive: Option<Duration>,
}

/// What the function that opens a candidate is to send, and where.
pub struct Call<T> {
    candidates: Arc<[Candidate<T>]>,
    request: Arc<Request>,
    next: Try,
}

impl<T> Call<T> {
    /// The candidate's name.
    pub fn candidate(&self) -> &str {
        &self.candidates[self.next.position].name
    }

    /// The candidate's target.
    pub fn target(&self) -> &T {
        &self.candidates[self.next.position].target
    }

    /// The request to send: the client's, with the correction if the model is asked again.
    pub fn request(&self) -> &Request {
        self.next.request.as_ref().unwrap_or(&self.request)
    }

    /// What was wrong, if the model is asked again. For a candidate of another dialect, give it to
    /// [`Request::corrected`] of the request in that dialect.
    pub fn rejection(&self) -> Option<&Rejection> {
        self.next.reask.as_ref().map(|reask| &reask.rejection)
    }
}

impl<T> OwnedRequest<T> {
    pub(super) fn new(chain: Shared<T>, options: Options, request: Request) -> Self {
        Self {
            chain,
            options,
            request: Arc::new(request),
            #[cfg(feature = "http")]
            keep_alive: Some(Duration::from_secs(30)),
        }
    }

    /// Tells `observer` of each attempt that fails before any of it went out, with the request that was sent.
    pub fn on_rejection(
        mut self,
        observer: impl Fn(&Request, &Rejection) + Send + Sync + 'static,
    ) -> Self {
        self.options.on_rejection = Some(Box::new(observer));
        self
    }

    /// Opens candidates one at a time until one is released, as a stream or a body as the request asks. `open` may have
    /// an error type of its own, which the errors of bodies convert into.
    pub async fn send<S, E, F>(
        self,
        mut open: impl FnMut(Call<T>) -> F,
    ) -> Result<HealStream<S>, Failover<E>>
    where
        S: TryStream<Ok = Bytes, Error: Into<E>>,
        F: Future<Output = Result<Upstream<S>, E>>,
    {
        let shape = if self.request.is_stream() {
            Shape::Stream
        } else {
            Shape::Body
        };
        let (candidates, request) = (self.chain.candidates.clone(), self.request.clone());
        let open = move |next: Try| {
            open(Call {
                candidates: candidates.clone(),
                request: request.clone(),
                next,
            })
        };
        run(&self.chain, &self.options, shape, Some(self.request), open).await
    }
}

#[cfg(feature = "http")]
impl<T> OwnedRequest<T> {
    /// Sets how long [`respond`](Self::respond) waits for a stream's verdict before it sends the headers and then
    /// keep-alives at that period. 30 seconds by default; `None` sends none.
    pub fn with_keep_alive(mut self, period: Option<Duration>) -> Self {
        self.keep_alive = period;
        self
    }

    /// Makes [`respond`](Self::respond) hand back the last whole reply as it came if none is released, for clients that
    /// validate on their own. That gives up the guarantee.
    pub fn returning_rejected(mut self) -> Self {
        self.options.returns_rejected = true;
        self
    }

    pub(crate) fn request(&self) -> &Request {
        &self.request
    }

    /// Whether responses are held, and not just passed or observed.
    pub(crate) fn holds(&self) -> bool {
        self.options.is_judged && self.options.policy.settings().observe_only.is_none()
    }

    /// Prepares it for a client, which reads refusals, and only its own dialect.
    pub(crate) fn for_client(mut self) -> Self {
        let (candidates, options) = (&self.chain.candidates, &mut self.options);
        let is_readable = |&position: &usize| {
            let own = candidates[position].dialect;
            own.is_none_or(|own| own == options.dialect)
        };
        options.positions.retain(is_readable);
        if !options.policy.settings().keeps_rejected {
            options.policy = options.policy.clone().keep_rejected();
        }
        self
    }
}

impl<T> fmt::Debug for OwnedRequest<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("OwnedRequest")
            .field("request", &self.request)
            .finish_non_exhaustive()
    }
}

impl<T> fmt::Debug for Call<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("candidate", &self.candidate())
            .finish_non_exhaustive()
    }
}
