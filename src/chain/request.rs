//! One request's way down a chain.

use std::future::poll_fn;
use std::pin::pin;
use std::task::Poll;

use bytes::Bytes;
use futures::TryStream;
use tokio::time::Instant;

use super::{Attempt, Candidate, Chain, Upstream};
use crate::gate::Shape;
use crate::stream::{Clock, Holding, HookUse};
use crate::{Blame, Dialect, Failover, HealStream, Policy, Progress, Reason, Report};

/// One request to a [`Chain`]. Dropping its future cancels the open upstream and penalises no one.
#[derive(Debug)]
#[must_use]
pub struct ChainRequest<'a, T> {
    chain: &'a Chain<T>,
    dialect: Dialect,
    policy: &'a Policy,
    credential: u64,
    progress: Option<Progress>,
}

type Outcome<S> = Result<HealStream<S>, Failover<<S as TryStream>::Error>>;

impl<'a, T> ChainRequest<'a, T> {
    pub(super) fn new(chain: &'a Chain<T>, dialect: Dialect, policy: &'a Policy) -> Self {
        Self { chain, dialect, policy, credential: 0, progress: None }
    }

    /// Names the client's own key, or anything else that a provider's fault may be particular to. Cooldowns are kept
    /// for each credential apart, so that one client's bad key cools no one else. Only a hash of it is kept.
    pub fn with_credential(self, credential: impl AsRef<[u8]>) -> Self {
        Self { credential: self.chain.cooldowns.hash(credential.as_ref()), ..self }
    }

    /// Keeps `progress` up to date while a response is held.
    pub fn with_progress(self, progress: &Progress) -> Self {
        Self { progress: Some(progress.clone()), ..self }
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

    fn key(&self, position: usize) -> (usize, u64) {
        (position, if self.chain.candidates[position].has_own_credential { 0 } else { self.credential })
    }

    async fn run<S, F>(self, shape: Shape, mut open: impl FnMut(&'a T) -> F) -> Outcome<S>
    where
        S: TryStream<Ok = Bytes>,
        F: Future<Output = Result<Upstream<S>, S::Error>>,
    {
        let Chain { candidates, cooldowns, cooldown, .. } = self.chain;
        let mut left: Vec<_> = (0..candidates.len()).collect();
        let (mut trail, mut hook_is_spent) = (Vec::new(), false);
        let mut verdict: Option<Failover<S::Error>> = None;
        // Those that are cooling down come last, in the order in which they will be fit.
        while let Some(&position) = left.iter().min_by_key(|&&position| cooldowns.resting_until(self.key(position))) {
            let candidate = &candidates[position];
            let is_other_model =
                |other: &usize| candidate.model.is_none() || candidates[*other].model != candidate.model;
            left.retain(|&other| other != position);
            let hook_use = match () {
                () if hook_is_spent => HookUse::Spent,
                () if left.iter().any(is_other_model) => HookUse::OnlyIfFitting,
                () => HookUse::Allowed,
            };

            let mut running =
                Running { chain: self.chain, candidate, started: Instant::now(), stream: None, ended: false };
            let outcome = self.attempt(&mut running, shape, hook_use, open(&candidate.target)).await;
            hook_is_spent |= running.stream.as_ref().is_some_and(|stream| stream.hook_use == HookUse::Spent);
            trail.push(running.end(outcome.as_ref().err()));
            let failover = match (outcome, running.stream.take()) {
                (Err(failover), _) => failover,
                (Ok(()), stream) => {
                    cooldowns.wake(self.key(position));
                    let mut stream = stream.expect("an attempt that succeeded has a stream");
                    stream.trail = trail;
                    return Ok(stream);
                }
            };
            match failover.blame() {
                Blame::Model => left.retain(is_other_model),
                Blame::Provider => cooldowns.rest(self.key(position), failover.retry_after().unwrap_or(*cooldown)),
                Blame::Request => {}
            }
            // A bad request is the verdict only if it is all that anyone said.
            if verdict.is_none() || failover.blame() != Blame::Request {
                verdict = Some(failover);
            }
        }
        let mut failover = verdict.expect("a chain has a candidate");
        failover.0.trail = trail;
        Err(failover)
    }

    async fn attempt<S: TryStream<Ok = Bytes>>(
        &self,
        running: &mut Running<'a, T, S>,
        shape: Shape,
        hook_use: HookUse,
        opening: impl Future<Output = Result<Upstream<S>, S::Error>>,
    ) -> Result<(), Failover<S::Error>> {
        self.progress.iter().for_each(|progress| progress.set(0, 0));
        let own_deadlines = running.candidate.deadlines.map(|deadlines| self.policy.clone().with_deadlines(deadlines));
        let policy = own_deadlines.as_ref().unwrap_or(self.policy);
        let mut clock = Clock::start(policy.0.deadlines, shape).filter(|_| policy.0.observe_only.is_none());

        let mut opening = pin!(async {
            let unreachable =
                |error| Failover::new(Reason::Transport.because("the provider could not be reached"), Some(error));
            opening.await.map_err(unreachable)?.into_success().await
        });
        let body = poll_fn(|cx| match (opening.as_mut().poll(cx), &mut clock) {
            (Poll::Pending, Some(clock)) => clock.poll_opening(cx).map(|timeout| Err(timeout.into())),
            (opened, _) => opened,
        })
        .await?;

        let mut holding = Holding::new(body, self.dialect, policy, shape);
        (holding.clock, holding.hook_use, holding.progress) = (Some(clock), hook_use, self.progress.clone());
        let stream = running.stream.insert(HealStream::new(holding));
        poll_fn(|cx| stream.poll_verdict(cx)).await
    }
}

/// An attempt under way. If it is dropped before it has ended, it reports itself as cancelled.
struct Running<'a, T, S: TryStream<Ok = Bytes>> {
    chain: &'a Chain<T>,
    candidate: &'a Candidate<T>,
    started: Instant,
    stream: Option<HealStream<S>>,
    ended: bool,
}

impl<T, S: TryStream<Ok = Bytes>> Running<'_, T, S> {
    fn end(&mut self, failover: Option<&Failover<S::Error>>) -> Attempt {
        self.ended = true;
        self.announce(failover)
    }

    fn announce(&mut self, failover: Option<&Failover<S::Error>>) -> Attempt {
        let report = failover.map(|failover| failover.report().clone());
        let attempt = Attempt {
            candidate: self.candidate.name.clone(),
            report: report
                .or_else(|| self.stream.as_mut().map(HealStream::report_so_far))
                .unwrap_or_else(Report::default),
            error: failover.map(Failover::to_string),
            cancelled: !self.ended,
            elapsed: self.started.elapsed(),
        };
        tracing::debug!(%attempt, elapsed = ?attempt.elapsed, "attempt ended");
        self.chain.observer.iter().for_each(|observer| observer(&attempt));
        attempt
    }
}

impl<T, S: TryStream<Ok = Bytes>> Drop for Running<'_, T, S> {
    fn drop(&mut self) {
        if !self.ended && !std::thread::panicking() {
            self.announce(None);
        }
    }
}
