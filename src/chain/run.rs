//! One request's way down a chain.

use std::future::poll_fn;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use futures::TryStream;
use memchr::memmem;
use tokio::time::Instant;

use super::candidate::Candidate;
use super::cooldown::{Cooldowns, Key};
use super::schedule::{Persistence, Schedule, Try};
use super::upstream::{Upstream, read_error};
use crate::attempt::{Attempt, Observer, Watch};
use crate::failover::Failover;
use crate::failure::Failure;
use crate::gate::Gate;
use crate::head::Head;
use crate::limits::Deadlines;
use crate::policy::Policy;
use crate::reason::{Blame, Reason};
use crate::rejection::Rejection;
use crate::request::Request;
use crate::stream::HealStream;
use crate::stream::onlookers::Onlookers;
use crate::stream::opening::{Due, in_time};
use crate::wire::dialects::Dialect;
use crate::wire::error::is_about_key;
use crate::wire::format::Shape;

/// What all requests to a chain share. It is cheap to clone.
pub(super) struct Shared<T> {
    pub candidates: Arc<[Candidate<T>]>,
    pub cooldown: Duration,
    pub cooldowns: Arc<Cooldowns>,
    pub persistence: Persistence,
    pub observer: Option<Observer>,
}

impl<T> Clone for Shared<T> {
    fn clone(&self) -> Self {
        Self {
            candidates: self.candidates.clone(),
            cooldowns: self.cooldowns.clone(),
            observer: self.observer.clone(),
            ..*self
        }
    }
}

type RejectionObserver = Box<dyn Fn(&Request, &Rejection) + Send + Sync>;

/// What one request says.
pub(super) struct Options {
    pub dialect: Dialect,
    pub policy: Policy,
    /// The candidates that it may try.
    pub positions: Vec<usize>,
    pub credential: u64,
    pub model: u64,
    pub is_judged: bool,
    pub returns_rejected: bool,
    pub onlookers: Onlookers,
    pub observer: Option<Observer>,
    pub on_rejection: Option<RejectionObserver>,
}

impl Options {
    pub fn new(dialect: Dialect, policy: &Policy, candidates: usize) -> Self {
        Self {
            dialect,
            policy: policy.clone(),
            positions: (0..candidates).collect(),
            credential: 0,
            model: 0,
            is_judged: true,
            returns_rejected: false,
            onlookers: Onlookers::default(),
            observer: None,
            on_rejection: None,
        }
    }
}

struct Run<'a, T> {
    chain: &'a Shared<T>,
    options: &'a Options,
    shape: Shape,
    deadline: Option<Instant>,
    untried: Vec<usize>,
    trail: Vec<Attempt>,
    hook_is_spent: bool,
}

pub(super) async fn run<T, S, E, F>(
    chain: &Shared<T>,
    options: &Options,
    shape: Shape,
    request: Option<Arc<Request>>,
    mut open: impl FnMut(Try) -> F,
) -> Result<HealStream<S>, Failover<E>>
where
    S: TryStream<Ok = Bytes, Error: Into<E>>,
    F: Future<Output = Result<Upstream<S>, E>>,
{
    let mut schedule = Schedule::new(chain.persistence);
    let mut run = Run {
        chain,
        options,
        shape,
        deadline: schedule.deadline,
        untried: options.positions.clone(),
        trail: Vec::new(),
        hook_is_spent: false,
    };
    loop {
        let mut next = run
            .fittest()
            .map(|position| Try::new(position, request.clone()));
        if next.is_none() {
            next = schedule.reask();
        }
        if next.is_none() {
            next = schedule.retry().await;
        }
        let Some(next) = next else { break };
        let failover = match run.attempt(&next, open(next.clone())).await {
            Ok(mut stream) => {
                chain.cooldowns.wake(run.key(next.position));
                stream.trail = run.trail;
                return Ok(stream);
            }
            Err(failover) => failover,
        };
        let is_final = run.note(&next, &failover);
        schedule.add(next, failover);
        if is_final || schedule.is_past_deadline() {
            break;
        }
    }
    let mut failover = schedule.into_failover();
    failover.details_mut().trail = run.trail;
    Err(failover)
}

impl<T> Run<'_, T> {
    fn key(&self, position: usize) -> Key {
        let candidate = &self.chain.candidates[position];
        Key {
            position,
            model: candidate.model.is_none().then_some(self.options.model),
            credential: (!candidate.has_own_credential).then_some(self.options.credential),
        }
    }

    /// Takes the next candidate. Those that are cooling down come last, in the order in which they will be fit.
    fn fittest(&mut self) -> Option<usize> {
        let resting_until = |&index: &usize| {
            let key = self.key(self.untried[index]);
            self.chain.cooldowns.resting_until(key)
        };
        let index = (0..self.untried.len()).min_by_key(resting_until)?;
        Some(self.untried.remove(index))
    }

    /// Takes in a failure, and says whether nothing more may be tried.
    fn note<E>(&mut self, tried: &Try, failover: &Failover<E>) -> bool {
        if failover.blame() == Blame::Model {
            let candidates = &self.chain.candidates;
            self.untried
                .retain(|&other| !candidates[other].is_same_model_as(&candidates[tried.position]));
        }
        let mut has_changed_state = false;
        if let Some(request) = &tried.request {
            has_changed_state =
                !request.is_repeatable() && failover.head().is_some_and(Head::is_success);
            if let Some(observer) = &self.options.on_rejection {
                observer(request, failover.rejection());
            }
        }
        has_changed_state || failover.blame() == Blame::Ours
    }

    /// Opens one candidate, waits until it has bytes to send, and adds it to the trail.
    async fn attempt<S, E>(
        &mut self,
        next: &Try,
        opening: impl Future<Output = Result<Upstream<S>, E>>,
    ) -> Result<HealStream<S>, Failover<E>>
    where
        S: TryStream<Ok = Bytes, Error: Into<E>>,
    {
        let mut watch = self.watch(next);
        if let Some(progress) = &self.options.onlookers.progress {
            progress.set(0, 0);
        }
        let deadlines = self.deadlines(next.position, watch.started);
        let is_timed = self.options.policy.settings().observe_only.is_none();
        let due = Due::for_start(&deadlines, watch.started).filter(|_| is_timed);
        let Upstream { head, body } = match successful(opening, due).await {
            Ok(upstream) => upstream,
            Err(mut failover) => {
                watch.status = failover.status();
                self.trail.push(watch.fail(failover.failure_mut()));
                return Err(failover);
            }
        };
        watch.status = Some(head.status);
        let stream = self.stream(next, body, deadlines, watch.started);
        let mut stream = stream
            .in_chain(watch, head, self.hook_is_spent)
            .with_onlookers(|onlookers| onlookers.clone_from(&self.options.onlookers));
        let outcome = poll_fn(|cx| stream.poll_verdict(cx)).await;
        self.trail.append(&mut stream.trail);
        match outcome {
            Ok(()) => Ok(stream),
            Err(mut failover) => {
                self.hook_is_spent |= failover.details_mut().hook_is_spent;
                Err(failover.map_error(Into::into))
            }
        }
    }

    fn deadlines(&self, position: usize, now: Instant) -> Deadlines {
        let own = self.chain.candidates[position].deadlines;
        let mut deadlines = own.unwrap_or(self.options.policy.settings().deadlines);
        let left = self.deadline.map(|deadline| deadline - now);
        deadlines.total = deadlines.total.into_iter().chain(left).min();
        deadlines
    }

    fn stream<S: TryStream<Ok = Bytes>>(
        &self,
        next: &Try,
        body: S,
        deadlines: Deadlines,
        started: Instant,
    ) -> HealStream<S> {
        let candidates = &self.chain.candidates;
        let candidate = &candidates[next.position];
        let dialect = candidate.dialect.unwrap_or(self.options.dialect);
        if !self.options.is_judged {
            return HealStream::unjudged(body, dialect, &deadlines, started);
        }
        let mut policy = self.options.policy.clone();
        if policy.settings().deadlines != deadlines {
            policy = policy.with_deadlines(deadlines);
        }
        // With a fallback a hopeless reply is dropped early, so one that may be handed back has none.
        let has_fallback = !self.options.returns_rejected
            && next
                .request
                .as_ref()
                .is_none_or(|request| request.is_repeatable())
            && self
                .untried
                .iter()
                .any(|&other| !candidates[other].is_same_model_as(candidate));
        let gate = Gate::new(dialect, &policy, self.shape).with_fallback(has_fallback);
        HealStream::new(body, dialect, gate, Some(started))
    }

    /// The watch goes along with the stream, since a failure can come long after the chain has returned.
    fn watch(&self, next: &Try) -> Watch {
        let candidate = &self.chain.candidates[next.position];
        let (cooldowns, cooldown) = (self.chain.cooldowns.clone(), self.chain.cooldown);
        let (key, deadline) = (self.key(next.position), self.deadline);
        let (has_own_credential, secret) = (candidate.has_own_credential, candidate.secret.clone());
        let returns_rejected = self.options.returns_rejected;
        let on_failure = move |failure: &mut Failure| {
            let rejection = &failure.rejection;
            // The chain's own deadline may have left this candidate no time at all.
            let was_hurried = rejection.reason() == Reason::TotalTimeout
                && deadline.is_some_and(|deadline| deadline <= Instant::now());
            if rejection.reason().blame() == Blame::Provider && !was_hurried {
                let asked = failure.head.as_ref().and_then(Head::retry_after);
                cooldowns.rest(key, asked.unwrap_or(cooldown));
            }
            if let Some(error) = rejection.provider_error() {
                failure.is_private = has_own_credential && is_about_key(failure.status(), error)
                    || secret.is_some_and(|key| memmem::find(error, key.as_bytes()).is_some());
            }
            let whole = rejection
                .response()
                .filter(|_| returns_rejected && is_whole_reply(rejection));
            failure.substitute = rejection.notice().or(whole).cloned();
        };
        let observers = [self.chain.observer.clone(), self.options.observer.clone()];
        Watch::start(
            candidate.name.clone(),
            next.reask.is_some(),
            observers,
            Box::new(on_failure),
        )
    }
}

/// A successful response, if its head comes in time.
async fn successful<S: TryStream<Ok = Bytes>, E>(
    opening: impl Future<Output = Result<Upstream<S>, E>>,
    due: Option<Due>,
) -> Result<Upstream<S>, Failover<E>> {
    let upstream = in_time(due, opening).await?.map_err(|error| {
        let rejection = Reason::Transport.because("the provider could not be reached");
        Failover::new(rejection, Some(error))
    })?;
    if upstream.head.is_success() {
        return Ok(upstream);
    }
    let Upstream { head, body } = upstream;
    let mut failover = Failover::from(read_error(head.status, body, due).await);
    failover.failure_mut().head = Some(head);
    Err(failover)
}

/// Whether the model's reply was read to its end, and has nothing that a filter stopped.
fn is_whole_reply(rejection: &Rejection) -> bool {
    use Reason::*;
    let reason = rejection.reason();
    reason.blame() == Blame::Model
        && !matches!(
            reason,
            Refused | Filtered | ProseBudget | TooDeep | TooLarge | EventTooLarge
        )
        && rejection.report().finish_reason.as_deref() != Some("whitespace_run")
}
