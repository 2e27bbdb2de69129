//! One request to a chain, which borrows it.

use std::fmt;
use std::sync::Arc;

use bytes::Bytes;
use futures::TryStream;

use super::owned::OwnedRequest;
use super::run::{Options, Shared, run};
use super::schedule::Try;
use super::upstream::Upstream;
use crate::attempt::Attempt;
use crate::failover::Failover;
use crate::healer::Preview;
use crate::policy::Policy;
use crate::request::Request;
use crate::stream::{HealStream, Items, Progress};
use crate::wire::dialects::Dialect;
use crate::wire::format::Shape;

/// One request to a [`Chain`](crate::Chain). Dropping its future cancels the open upstream and penalises no one.
#[must_use]
pub struct ChainRequest<'a, T> {
    chain: &'a Shared<T>,
    options: Options,
}

type Outcome<S> = Result<HealStream<S>, Failover<<S as TryStream>::Error>>;

impl<'a, T> ChainRequest<'a, T> {
    pub(super) fn new(chain: &'a Shared<T>, dialect: Dialect, policy: &Policy) -> Self {
        let options = Options::new(dialect, policy, chain.candidates.len());
        Self { chain, options }
    }

    /// Names the client's own key. Cooldowns are kept for each credential apart, so that one client's bad key cools
    /// no one else. Only a hash of it is kept.
    pub fn with_credential(mut self, credential: impl AsRef<[u8]>) -> Self {
        self.options.credential = self.chain.cooldowns.hash(credential.as_ref());
        self
    }

    /// Names the model that the request asks of candidates that declare none. Cooldowns are kept for each model apart,
    /// so that a request for one that does not exist cools no other.
    pub fn with_model(mut self, model: &str) -> Self {
        self.options.model = self.chain.cooldowns.hash(model.as_bytes());
        self
    }

    /// Keeps `progress` up to date while a response is held.
    pub fn with_progress(mut self, progress: &Progress) -> Self {
        self.options.onlookers.progress = Some(progress.clone());
        self
    }

    /// Calls `show` with a preview of the answer whenever more of it has been read. They start again with each attempt.
    pub fn with_previews(mut self, show: impl Fn(Preview<'_>) + Send + Sync + 'static) -> Self {
        self.options.onlookers.previews = Some(Arc::new(show));
        self
    }

    /// Also gives the items of each attempt's answer, each as soon as it has closed.
    pub fn with_items(mut self) -> (Self, Items) {
        let items = self.options.onlookers.add_items();
        (self, items)
    }

    /// Tells `observer` of each attempt of this request, after the chain's own observer.
    pub fn with_observer(mut self, observer: impl Fn(&Attempt) + Send + Sync + 'static) -> Self {
        self.options.observer = Some(Arc::new(observer));
        self
    }

    /// Leaves out the candidates whose targets do not pass `test`.
    pub fn only(mut self, test: impl Fn(&T) -> bool) -> Self {
        let candidates = &self.chain.candidates;
        self.options
            .positions
            .retain(|&position| test(&candidates[position].target));
        self
    }

    /// Judges nothing, as for plain chat: the first successful response to send a byte is passed on as it comes.
    pub fn unjudged(mut self) -> Self {
        self.options.is_judged = false;
        self
    }

    /// Adds the client's request, and lets go of the chain and the policy. The chain can then ask again, and the future
    /// can outlive a handler.
    pub fn into_owned(self, request: Request) -> OwnedRequest<T> {
        let options = self.with_model(request.model().unwrap_or_default());
        OwnedRequest::new(options.chain.clone(), options.options, request)
    }

    /// Opens candidates' event streams, one at a time, until one is released. If none is, the error is that of the
    /// most useful attempt, with the whole [trail](Failover::trail).
    pub async fn stream<S, F>(self, open: impl FnMut(&'a T) -> F) -> Outcome<S>
    where
        S: TryStream<Ok = Bytes>,
        F: Future<Output = Result<Upstream<S>, S::Error>>,
    {
        self.run(Shape::Stream, open).await
    }

    /// Like [`stream`](Self::stream), for non-streaming bodies.
    pub async fn body<S, F>(self, open: impl FnMut(&'a T) -> F) -> Outcome<S>
    where
        S: TryStream<Ok = Bytes>,
        F: Future<Output = Result<Upstream<S>, S::Error>>,
    {
        self.run(Shape::Body, open).await
    }

    async fn run<S, F>(self, shape: Shape, mut open: impl FnMut(&'a T) -> F) -> Outcome<S>
    where
        S: TryStream<Ok = Bytes>,
        F: Future<Output = Result<Upstream<S>, S::Error>>,
    {
        let Self { chain, options } = self;
        let open = move |next: Try| open(&chain.candidates[next.position].target);
        run(chain, &options, shape, None, open).await
    }
}

impl<T> fmt::Debug for ChainRequest<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ChainRequest")
            .field("dialect", &self.options.dialect)
            .finish_non_exhaustive()
    }
}
