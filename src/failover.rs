//! The one error of a stream or a chain.

use std::fmt;
use std::time::Duration;

use bytes::Bytes;

use crate::attempt::Attempt;
use crate::failure::Failure;
use crate::head::Head;
use crate::reason::{Blame, Reason};
use crate::rejection::Rejection;
use crate::report::Report;

/// A response that was not released. `E` is the error type of the upstream.
///
/// From a [`Chain`](crate::Chain) it is the failure that tells a client most, and [`attempts`](Self::attempts) has them
/// all. A refusal comes first, then a model's fault, then the preferred provider's own error; if that one says to come
/// back later, it is the error with the shortest wait.
///
/// `Display` and `Debug` leave out the upstream's own error, which often holds a URL with a key, and for that reason
/// it is not the [`source`](std::error::Error::source) either. Ask for it with [`upstream_error`](Self::upstream_error).
pub struct Failover<E>(Box<Details<E>>);

pub(crate) struct Details<E> {
    failure: Failure,
    upstream_error: Option<E>,
    /// A chain's other attempts, in order, and how many of them came before this one.
    others: Vec<Failover<E>>,
    position: usize,
    pub trail: Vec<Attempt>,
    pub hook_is_spent: bool,
}

impl<E> Failover<E> {
    pub(crate) fn new(rejection: Rejection, upstream_error: Option<E>) -> Self {
        let failure = Failure {
            rejection,
            head: None,
            is_private: false,
            substitute: None,
        };
        Self::of(failure, upstream_error)
    }

    fn of(failure: Failure, upstream_error: Option<E>) -> Self {
        Self(Box::new(Details {
            failure,
            upstream_error,
            others: Vec::new(),
            position: 0,
            trail: Vec::new(),
            hook_is_spent: false,
        }))
    }

    /// The one at `position`, standing for `all`.
    pub(crate) fn among(mut all: Vec<Self>, position: usize) -> Self {
        let mut chosen = all.remove(position);
        chosen.0.others = all;
        chosen.0.position = position;
        chosen
    }

    /// One attempt's failure, with another type of error.
    pub(crate) fn map_error<F>(self, convert: impl FnOnce(E) -> F) -> Failover<F> {
        Failover::of(self.0.failure, self.0.upstream_error.map(convert))
    }

    pub(crate) fn details_mut(&mut self) -> &mut Details<E> {
        &mut self.0
    }

    pub(crate) fn failure(&self) -> &Failure {
        &self.0.failure
    }

    pub(crate) fn failure_mut(&mut self) -> &mut Failure {
        &mut self.0.failure
    }

    /// What was wrong, with the offset and the model's text.
    pub fn rejection(&self) -> &Rejection {
        &self.0.failure.rejection
    }

    /// The kind of failure.
    pub fn reason(&self) -> Reason {
        self.rejection().reason()
    }

    /// Whose fault it was.
    pub fn blame(&self) -> Blame {
        self.reason().blame()
    }

    /// Whether the same request may well succeed if it is sent again, here or elsewhere.
    pub fn should_retry(&self) -> bool {
        !matches!(self.blame(), Blame::Request | Blame::Ours)
    }

    /// Whether this provider should be rested. A model's bad reply is no reason to.
    pub fn should_cool_down(&self) -> bool {
        self.blame() == Blame::Provider
    }

    /// How long the provider asked to be left alone; of a chain's attempts, the shortest such wait.
    pub fn retry_after(&self) -> Option<Duration> {
        let heads = self.attempts().filter_map(Self::head);
        heads.filter_map(Head::retry_after).min()
    }

    /// The name of the candidate that failed, in a chain.
    pub fn candidate(&self) -> Option<&str> {
        self.rejection().candidate()
    }

    /// The head of the candidate's response, if one came.
    pub fn head(&self) -> Option<&Head> {
        self.0.failure.head.as_ref()
    }

    /// The HTTP status of the candidate's response, if one came.
    pub fn status(&self) -> Option<u16> {
        self.0.failure.status()
    }

    /// The provider's own error: the body that came with an error status, or an error event. It may quote a key.
    pub fn provider_error(&self) -> Option<&Bytes> {
        self.rejection().provider_error()
    }

    /// The failure of each attempt, in the order of the [trail](Self::trail). This one is among them.
    pub fn attempts(&self) -> impl Iterator<Item = &Self> {
        let (before, after) = self.0.others.split_at(self.0.position);
        before.iter().chain([self]).chain(after)
    }

    /// The finish reason, usage and sizes of the failed response.
    pub fn report(&self) -> &Report {
        self.rejection().report()
    }

    /// The upstream's own error, after a [`Reason::Transport`].
    pub fn upstream_error(&self) -> Option<&E> {
        self.0.upstream_error.as_ref()
    }

    /// Like [`upstream_error`](Self::upstream_error), by value.
    pub fn into_upstream_error(self) -> Option<E> {
        self.0.upstream_error
    }

    /// The status and body to send back as they are, when the provider blamed the request.
    pub fn bad_request(&self) -> Option<(u16, &Bytes)> {
        let head = self.head().filter(|head| !head.is_success())?;
        let error = self.0.failure.public_error()?;
        (self.blame() == Blame::Request).then_some((head.status, error))
    }

    /// Every attempt that a [`Chain`](crate::Chain) made; empty for a lone stream.
    pub fn trail(&self) -> &[Attempt] {
        &self.0.trail
    }
}

impl<E> From<Rejection> for Failover<E> {
    fn from(rejection: Rejection) -> Self {
        Self::new(rejection, None)
    }
}

impl<E> fmt::Display for Failover<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.trail.is_empty() {
            return self.rejection().fmt(f);
        }
        f.write_str("no candidate gave a usable reply")?;
        self.0
            .trail
            .iter()
            .try_for_each(|attempt| write!(f, "; {attempt}"))
    }
}

impl<E> fmt::Debug for Failover<E> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Failover")
            .field("rejection", self.rejection())
            .field("trail", &self.0.trail)
            .finish_non_exhaustive()
    }
}

impl<E> std::error::Error for Failover<E> {}
