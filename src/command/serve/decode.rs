//! Compressed bodies, of requests and of responses.

use std::io;

use async_compression::tokio::bufread::{BrotliDecoder, GzipDecoder, ZlibDecoder, ZstdDecoder};
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH};
use http_body::{Body, Frame};
use http_body_util::{BodyDataStream, Either, StreamBody};
use tokio::io::AsyncRead;
use tokio_util::io::{ReaderStream, StreamReader};

pub const ENCODINGS: &str = "gzip, br, zstd, deflate";

type Frames<'a> = BoxStream<'a, io::Result<Frame<Bytes>>>;
pub type Decoded<'a, B> = Either<B, StreamBody<Frames<'a>>>;

/// The body without its encoding. `Content-Encoding` stays only if that is none of [`ENCODINGS`].
pub fn decode<'a, B>(headers: &mut HeaderMap, body: B) -> Decoded<'a, B>
where
    B: Body<Data = Bytes, Error = hyper::Error> + Send + 'a,
{
    let Some(encoding) = headers
        .get(CONTENT_ENCODING)
        .filter(|_| !body.is_end_stream())
    else {
        return Either::Left(body);
    };
    let reader = |body| StreamReader::new(BodyDataStream::new(body).map_err(io::Error::other));
    let body = match &encoding.as_bytes().to_ascii_lowercase()[..] {
        b"gzip" | b"x-gzip" => {
            let mut decoder = GzipDecoder::new(reader(body));
            decoder.multiple_members(true);
            Either::Right(frames(decoder))
        }
        b"br" => Either::Right(frames(BrotliDecoder::new(reader(body)))),
        b"zstd" => Either::Right(frames(ZstdDecoder::new(reader(body)))),
        b"deflate" => Either::Right(frames(ZlibDecoder::new(reader(body)))),
        b"identity" => Either::Left(body),
        _ => return Either::Left(body),
    };
    headers.remove(CONTENT_ENCODING);
    headers.remove(CONTENT_LENGTH);
    body
}

fn frames<'a>(decoder: impl AsyncRead + Send + 'a) -> StreamBody<Frames<'a>> {
    StreamBody::new(ReaderStream::new(decoder).map_ok(Frame::data).boxed())
}
