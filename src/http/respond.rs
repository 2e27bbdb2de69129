//! A chain's outcome as a whole response.

use std::error::Error;
use std::future::ready;
use std::time::Duration;

use bytes::Bytes;
use futures::{Stream, StreamExt, TryStream, TryStreamExt};
use http::header::{CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderValue, Response, StatusCode};
use http_body::Frame;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};

use super::body::Released;
use super::error::failed;
use super::headers::{describe, remove_hop_headers, remove_stale};
use crate::chain::owned::{Call, OwnedRequest};
use crate::chain::upstream::Upstream;
use crate::failover::Failover;
use crate::report::Verdict;
use crate::stream::{HealStream, KeepAlive};
use crate::wire::dialects::Dialect;

type BoxError = Box<dyn Error + Send + Sync>;

/// The body of what [`OwnedRequest::respond`] gives. It fails only if a response that is not judged breaks off.
pub type ResponseBody = UnsyncBoxBody<Bytes, BoxError>;

impl<T: Send + Sync + 'static> OwnedRequest<T> {
    /// [Sends](Self::send) the request, and makes the response for its client. Candidates of another dialect are left
    /// out. It needs a Tokio timer.
    ///
    /// | Outcome | Response |
    /// |---|---|
    /// | Released | The winner's head and the released body, with `x-jsonheal-` headers that say what happened |
    /// | A provider's error | Its own status, headers and body, unless it is about the candidate's own key |
    /// | A refusal or a filter | The provider's own response, without any part of an answer |
    /// | Any other failure | A 502 whose `code` is the reason, or a 503 if the budget is used up |
    /// | A stream with no verdict within the [keep-alive period](Self::with_keep_alive) | 200 and keep-alives, then the stream or the dialect's error event |
    pub async fn respond<S, E, F>(
        self,
        open: impl FnMut(Call<T>) -> F + Send + 'static,
    ) -> Response<ResponseBody>
    where
        S: TryStream<Ok = Bytes, Error: Into<E> + Send + Sync + 'static> + Send + 'static,
        E: Send + 'static,
        F: Future<Output = Result<Upstream<S>, E>> + Send + 'static,
    {
        let (dialect, holds) = (self.request().dialect(), self.holds());
        let holds_events = holds && self.request().is_stream();
        let period = self
            .keep_alive
            .filter(|_| holds_events && dialect.has_keep_alives());
        let mut sending = Box::pin(self.for_client().send(open));
        let outcome = match period {
            None => sending.await,
            Some(period) => match tokio::time::timeout(period, &mut sending).await {
                Ok(outcome) => outcome,
                Err(_) => {
                    let body = KeepAlive::new(dialect, sending, period).with_grace(Duration::ZERO);
                    return before_verdict(dialect, events(body.relaying()));
                }
            },
        };
        let mut stream = match outcome {
            Ok(stream) => stream,
            Err(failover) => {
                return failed(dialect, &failover)
                    .map(|body| Full::new(body).map_err(Into::into).boxed_unsync());
            }
        };
        let verdict = if holds {
            stream.report().verdict
        } else {
            Verdict::Passed
        };
        let response = head_of(&mut stream, verdict);
        let body = if holds_events && verdict == Verdict::Pending {
            // Text flows before the verdict, so there may still be a silence or a failure.
            let flowing = ready(Ok::<_, Failover<S::Error>>(stream));
            events(KeepAlive::new(dialect, flowing, period.unwrap_or(Duration::MAX)).relaying())
        } else {
            Released::new(stream).map_err(Into::into).boxed_unsync()
        };
        response.map(|()| body)
    }
}

fn head_of<S: TryStream<Ok = Bytes>>(stream: &mut HealStream<S>, verdict: Verdict) -> Response<()> {
    let mut response = Response::new(());
    if let Some(head) = &mut stream.head {
        *response.status_mut() = StatusCode::from_u16(head.status).unwrap_or_default();
        *response.headers_mut() = std::mem::take(&mut head.headers);
    }
    let headers = response.headers_mut();
    remove_hop_headers(headers);
    if !matches!(verdict, Verdict::Clean | Verdict::Passed) {
        remove_stale(headers);
    }
    describe(headers, verdict, stream.candidate(), stream.trail());
    response
}

fn before_verdict(dialect: Dialect, body: ResponseBody) -> Response<ResponseBody> {
    let mut response = Response::new(body);
    let headers = response.headers_mut();
    headers.insert(
        CONTENT_TYPE,
        HeaderValue::from_static(dialect.stream_content_type()),
    );
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-cache"));
    describe(headers, Verdict::Pending, None, &[]);
    response
}

fn events<E: Into<BoxError>>(
    stream: impl Stream<Item = Result<Bytes, E>> + Send + 'static,
) -> ResponseBody {
    let frames = stream
        .map(|bytes| bytes.map_err(Into::into))
        .map_ok(Frame::data);
    StreamBody::new(frames).boxed_unsync()
}
