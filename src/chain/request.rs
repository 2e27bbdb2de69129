//! One request's way down a chain.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use bytes::Bytes;
use futures::TryStream;

use super::cooldown::Key;
use super::{Candidate, Chain, Upstream};
use crate::attempt::{Attempt, Watch};
use crate::failover::Failover;
use crate::gate::Gate;
use crate::policy::Policy;
use crate::reason::{Blame, Reason};
use crate::stream::timer::Timer;
use crate::stream::{HealStream, Progress};
use crate::wire::dialects::Dialect;
use crate::wire::format::Shape;

/// One request to a [`Chain`]. Dropping its future cancels the open upstream and penalises no one.
#[derive(Debug)]
#[must_use]
pub struct ChainRequest<'a, T> {
    chain: &'a Chain<T>,
    dialect: Dialect,
    policy: &'a Policy,
    credential: u64,
    model: u64,
    progress: Option<Progress>,
}

type Outcome<S> = Result<HealStream<S>, Failover<<S as TryStream>::Error>>;

impl<'a, T> ChainRequest<'a, T> {
    pub(super) fn new(chain: &'a Chain<T>, dialect: Dialect, policy: &'a Policy) -> Self {
        Self {
            chain,
            dialect,
            policy,
            credential: 0,
            model: 0,
            progress: None,
        }
    }

    /// Names the client's own key. Cooldowns are kept for each credential apart, so that one client's bad key cools
    /// no one else. Only a hash of it is kept.
    pub fn with_credential(self, credential: impl AsRef<[u8]>) -> Self {
        Self {
            credential: self.chain.cooldowns.hash(credential.as_ref()),
            ..self
        }
    }

    /// Names the model that the request asks of candidates that declare none. Cooldowns are kept for each model apart,
    /// so that a request for one that does not exist cools no other.
    pub fn with_model(self, model: &str) -> Self {
        Self {
            model: self.chain.cooldowns.hash(model.as_bytes()),
            ..self
        }
    }

    /// Keeps `progress` up to date while a response is held.
    pub fn with_progress(self, progress: &Progress) -> Self {
        Self {
            progress: Some(progress.clone()),
            ..self
        }
    }

    /// Opens candidates' event streams, one at a time, until one is released. If none is, the error is the last one's,
    /// with the whole [trail](Failover::trail).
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

    fn key(&self, position: usize) -> Key {
        let Candidate {
            model,
            has_own_credential,
            ..
        } = &self.chain.candidates[position];
        (
            position,
            if model.is_some() { 0 } else { self.model },
            if *has_own_credential {
                0
            } else {
                self.credential
            },
        )
    }

    async fn run<S, F>(self, shape: Shape, mut open: impl FnMut(&'a T) -> F) -> Outcome<S>
    where
        S: TryStream<Ok = Bytes>,
        F: Future<Output = Result<Upstream<S>, S::Error>>,
    {
        let Chain {
            candidates,
            cooldowns,
            cooldown,
            ..
        } = self.chain;
        let mut left: Vec<_> = (0..candidates.len()).collect();
        let (mut trail, mut hook_is_spent) = (Vec::new(), false);
        let mut verdict: Option<Failover<S::Error>> = None;
        // Those that are cooling down come last, in the order in which they will be fit.
        while let Some(&position) = left
            .iter()
            .min_by_key(|&&position| cooldowns.resting_until(self.key(position)))
        {
            let candidate = &candidates[position];
            let is_other_model = |other: &usize| {
                candidate.model.is_none() || candidates[*other].model != candidate.model
            };
            left.retain(|&other| other != position);
            let has_fallback = left.iter().any(is_other_model);

            let failover = match self
                .attempt(
                    candidate,
                    shape,
                    (has_fallback, hook_is_spent),
                    &mut trail,
                    open(&candidate.target),
                )
                .await
            {
                Ok(mut stream) => {
                    cooldowns.wake(self.key(position));
                    stream.trail = trail;
                    return Ok(stream);
                }
                Err(failover) => failover,
            };
            let mut failover = failover;
            hook_is_spent |= failover.details_mut().hook_is_spent;
            match failover.blame() {
                Blame::Model => left.retain(is_other_model),
                Blame::Provider => cooldowns.rest(
                    self.key(position),
                    failover.retry_after().unwrap_or(*cooldown),
                ),
                Blame::Request => {}
                Blame::Ours => left.clear(),
            }
            // A bad request is the verdict only if it is all that anyone said.
            if verdict.is_none() || failover.blame() != Blame::Request {
                verdict = Some(failover);
            }
        }
        let mut failover = verdict.unwrap_or_else(|| {
            Reason::Transport
                .because("the chain has no candidates")
                .into()
        });
        failover.details_mut().trail = trail;
        Err(failover)
    }

    /// Opens one candidate, waits until it has bytes to send, and adds it to the trail.
    async fn attempt<S: TryStream<Ok = Bytes>>(
        &self,
        candidate: &Candidate<T>,
        shape: Shape,
        (has_fallback, hook_is_spent): (bool, bool),
        trail: &mut Vec<Attempt>,
        opening: impl Future<Output = Result<Upstream<S>, S::Error>>,
    ) -> Outcome<S> {
        let watch = Watch::start(candidate.name.clone(), self.chain.observer.clone());
        self.progress.iter().for_each(|progress| progress.set(0, 0));
        let own_deadlines = candidate
            .deadlines
            .map(|deadlines| self.policy.clone().with_deadlines(deadlines));
        let policy = own_deadlines.as_ref().unwrap_or(self.policy);
        let mut gate = Gate::new(self.dialect, policy, shape).with_fallback(has_fallback);

        let body = match open_in_time(opening, &mut gate).await {
            Ok(body) => body,
            Err(failover) => {
                trail.push(watch.end(failover.report().clone(), Some(failover.to_string())));
                return Err(failover);
            }
        };
        let mut stream = HealStream::new(body, gate).in_chain(watch, hook_is_spent);
        if let Some(progress) = &self.progress {
            stream = stream.with_progress(progress);
        }
        let outcome = poll_fn(|cx| stream.poll_verdict(cx)).await;
        trail.append(&mut stream.trail);
        outcome.map(|()| stream)
    }
}

/// The body of a successful response, if its head comes before a deadline.
async fn open_in_time<S: TryStream<Ok = Bytes>>(
    opening: impl Future<Output = Result<Upstream<S>, S::Error>>,
    gate: &mut Gate,
) -> Result<S, Failover<S::Error>> {
    let unreachable = |error| {
        Failover::new(
            Reason::Transport.because("the provider could not be reached"),
            Some(error),
        )
    };
    let mut opening = pin!(async { opening.await.map_err(unreachable)?.into_success().await });
    let is_timed = gate.policy().settings().observe_only.is_none();
    let mut timer = Timer::default();
    poll_fn(|cx| {
        let opened = opening.as_mut().poll(cx);
        if opened.is_pending()
            && is_timed
            && timer.poll(cx, gate).is_ready()
            && let Some(timeout) = gate.rejection()
        {
            return Poll::Ready(Err(timeout.clone().into()));
        }
        opened
    })
    .await
}
