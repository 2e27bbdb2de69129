//! Reading a request's body, within bounds.

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::header::{CONTENT_ENCODING, EXPECT};
use http::{HeaderMap, StatusCode};
use http_body::Body;
use http_body_util::BodyExt;
use hyper::body::Incoming;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use super::decode::{ENCODINGS, decode};
use super::refusal::Refusal;

const UPLOAD_TIME: Duration = Duration::from_mins(2);
const DISCARD_TIME: Duration = Duration::from_secs(10);
/// A stated length is trusted this far before its bytes come.
const MAX_RESERVED: usize = 256 << 10;

/// The bytes of a request, and their share of the memory for requests.
struct Upload {
    bytes: Vec<u8>,
    share: Option<OwnedSemaphorePermit>,
}

impl AsRef<[u8]> for Upload {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}

/// Reads and decompresses a body of at most `limit` bytes. Each takes a permit of `memory` until the body is dropped.
pub async fn read(
    headers: &mut HeaderMap,
    body: &mut Incoming,
    limit: usize,
    memory: &Arc<Semaphore>,
) -> Result<Bytes, Refusal> {
    let too_large = || {
        let message = format!("the request is larger than `max_request_bytes` ({limit})");
        Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message)
    };
    let stated = usize::try_from(body.size_hint().lower()).unwrap_or(usize::MAX);
    if stated > limit {
        return Err(too_large());
    }
    // The first read answers it.
    headers.remove(EXPECT);
    let mut body = pin!(decode(headers, body));
    if stated > 0 && headers.contains_key(CONTENT_ENCODING) {
        let message = format!("the request's `Content-Encoding` is none of {ENCODINGS}");
        return Err(Refusal::new(StatusCode::UNSUPPORTED_MEDIA_TYPE, message));
    }
    let mut upload = Upload {
        bytes: Vec::with_capacity(stated.min(MAX_RESERVED)),
        share: None,
    };
    let reading = async {
        while let Some(frame) = body.frame().await {
            let unreadable =
                |_| Refusal::new(StatusCode::BAD_REQUEST, "the request could not be read");
            let chunk = frame.map_err(unreadable)?.into_data().unwrap_or_default();
            if upload.bytes.len() + chunk.len() > limit {
                return Err(too_large());
            }
            let busy = |_| {
                Refusal::new(
                    StatusCode::SERVICE_UNAVAILABLE,
                    "requests in flight fill `max_held_bytes`",
                )
            };
            let permit = memory
                .clone()
                .try_acquire_many_owned(chunk.len() as u32)
                .map_err(busy)?;
            match &mut upload.share {
                Some(share) => share.merge(permit),
                None => upload.share = Some(permit),
            }
            upload.bytes.extend_from_slice(&chunk);
        }
        Ok(())
    };
    let too_slow = |_| {
        Refusal::new(
            StatusCode::REQUEST_TIMEOUT,
            "the request took too long to arrive",
        )
    };
    timeout(UPLOAD_TIME, reading).await.map_err(too_slow)??;
    upload.bytes.shrink_to_fit();
    Ok(Bytes::from_owner(upload))
}

/// Reads what is left of a refused request. Most clients look at the response only once they have written it all.
pub async fn discard(headers: &HeaderMap, mut body: Incoming) {
    // Such a client is waiting to hear whether it should send at all.
    if headers.contains_key(EXPECT) {
        return;
    }
    let reading = async { while let Some(Ok(_)) = body.frame().await {} };
    let _ = timeout(DISCARD_TIME, reading).await;
}
