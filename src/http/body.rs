//! The `http_body::Body` adapter.

use std::fmt;
use std::future::{Ready, ready};
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use bytes::Bytes;
use futures::{StreamExt, TryStream};
use http_body::{Body, Frame, SizeHint};
use http_body_util::{BodyDataStream, Full};

use crate::failover::Failover;
use crate::policy::Policy;
use crate::reason::Reason;
use crate::stream::{HealExt, HealStream, KeepAlive};
use crate::wire::dialects::Dialect;

/// A [`Body`] that yields all its bytes, or one [`Failover`] and no bytes. A held body loses its trailers.
pub struct HealBody<B: Body<Data = Bytes>>(Source<B>);

enum Source<B: Body<Data = Bytes>> {
    Healing(Box<Released<BodyDataStream<B>>>),
    /// Text is flowing, and a failure ends it with the error event.
    Flowing(Box<Flowing<BodyDataStream<B>>>),
    Untouched(Pin<Box<B>>),
    Error(Full<Bytes>),
}

type Flowing<S> = KeepAlive<Ready<Result<HealStream<S>, Failover<()>>>, S>;

/// A stream as a body, with its length where that is known.
pub(super) struct Released<S: TryStream>(HealStream<S>);

impl<S: TryStream> Released<S> {
    pub fn new(stream: HealStream<S>) -> Self {
        Self(stream)
    }
}

impl<S: TryStream<Ok = Bytes>> Body for Released<S> {
    type Data = Bytes;
    type Error = Failover<S::Error>;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        self.0.poll_next_unpin(cx).map_ok(Frame::data)
    }

    fn size_hint(&self) -> SizeHint {
        self.0
            .exact_length()
            .map(SizeHint::with_exact)
            .unwrap_or_default()
    }
}

impl<B: Body<Data = Bytes>> HealBody<B> {
    /// Holds a provider's event stream. [`heal_response`](super::heal_response) also takes non-streaming bodies, and
    /// waits for the verdict before any header goes out.
    pub fn new(body: B, dialect: Dialect, policy: &Policy) -> Self {
        BodyDataStream::new(body).heal(dialect, policy).into()
    }

    pub(super) fn flowing(stream: HealStream<BodyDataStream<B>>) -> Self {
        let events = KeepAlive::new(stream.dialect(), ready(Ok(stream)), Duration::MAX);
        Self(Source::Flowing(Box::new(events.relaying())))
    }

    pub(super) fn untouched(body: B) -> Self {
        Self(Source::Untouched(Box::pin(body)))
    }

    pub(super) fn error(bytes: Bytes) -> Self {
        Self(Source::Error(Full::new(bytes)))
    }
}

impl<B: Body<Data = Bytes>> From<HealStream<BodyDataStream<B>>> for HealBody<B> {
    fn from(stream: HealStream<BodyDataStream<B>>) -> Self {
        Self(Source::Healing(Box::new(Released(stream))))
    }
}

impl<B: Body<Data = Bytes>> Body for HealBody<B> {
    type Data = Bytes;
    type Error = Failover<B::Error>;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Self::Error>>> {
        match &mut self.0 {
            Source::Healing(stream) => Pin::new(&mut **stream).poll_frame(cx),
            Source::Flowing(events) => events
                .poll_next_unpin(cx)
                .map_ok(Frame::data)
                .map_err(|never| match never {}),
            Source::Untouched(body) => body
                .as_mut()
                .poll_frame(cx)
                .map_err(|error| Failover::new(Reason::broken_connection(), Some(error))),
            Source::Error(body) => Pin::new(body)
                .poll_frame(cx)
                .map_err(|never| match never {}),
        }
    }

    fn size_hint(&self) -> SizeHint {
        match &self.0 {
            Source::Healing(stream) => stream.size_hint(),
            Source::Flowing(_) => SizeHint::default(),
            Source::Untouched(body) => body.size_hint(),
            Source::Error(body) => body.size_hint(),
        }
    }
}

impl<B: Body<Data = Bytes>> fmt::Debug for HealBody<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HealBody").finish_non_exhaustive()
    }
}
