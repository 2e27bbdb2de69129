//! The `http_body::Body` adapter.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use futures::StreamExt;
use http_body::{Body, Frame, SizeHint};
use http_body_util::{BodyDataStream, Full};

use crate::failover::Failover;
use crate::policy::Policy;
use crate::reason::Reason;
use crate::stream::{HealExt, HealStream};
use crate::wire::dialects::Dialect;

/// A [`Body`] that yields all its bytes, or one [`Failover`] and no bytes. A held body loses its trailers.
pub struct HealBody<B: Body<Data = Bytes>>(Source<B>);

enum Source<B: Body<Data = Bytes>> {
    Healing(Box<HealStream<BodyDataStream<B>>>),
    Untouched(Pin<Box<B>>),
    Error(Full<Bytes>),
}

impl<B: Body<Data = Bytes>> HealBody<B> {
    /// Holds a provider's event stream. [`heal_response`](super::heal_response) also takes non-streaming bodies, and
    /// waits for the verdict before any header goes out.
    pub fn new(body: B, dialect: Dialect, policy: &Policy) -> Self {
        BodyDataStream::new(body).heal(dialect, policy).into()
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
        Self(Source::Healing(Box::new(stream)))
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
            Source::Healing(stream) => stream.poll_next_unpin(cx).map_ok(Frame::data),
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
            Source::Healing(stream) => stream
                .exact_length()
                .map(SizeHint::with_exact)
                .unwrap_or_default(),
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
