//! Driving the stream adapter to its end.

use std::convert::Infallible;

use bytes::Bytes;
use futures::executor::block_on_stream;
use futures::{TryStream, stream};
use jsonheal::{Dialect, HealExt, HealStream, Policy, Reason, Rejection, Report};

#[derive(Debug, PartialEq, Eq)]
pub struct Outcome {
    pub bytes: Vec<u8>,
    /// `bytes_read` and `bytes_held` are left out, since they depend on the chunks.
    pub report: Report,
    pub rejection: Option<Rejection>,
}

impl Outcome {
    pub fn of<S: TryStream<Ok = Bytes>>(stream: HealStream<S>) -> Self {
        let (mut pieces, mut bytes, mut rejection) = (block_on_stream(stream), Vec::new(), None);
        for piece in &mut pieces {
            assert!(rejection.is_none(), "nothing follows a failover");
            match piece {
                Ok(piece) => bytes.extend_from_slice(&piece),
                Err(failover) => rejection = Some(failover.rejection().clone()),
            }
        }
        let mut report = pieces.report().clone();
        (report.bytes_read, report.bytes_held) = (0, 0);
        Self {
            bytes,
            report,
            rejection,
        }
    }

    /// Why it failed over, having checked that nothing was released then.
    pub fn reason(&self) -> Option<Reason> {
        assert!(
            self.rejection.is_none() || self.bytes.is_empty(),
            "bytes came before a failover"
        );
        self.rejection.as_ref().map(Rejection::reason)
    }

    pub fn text(&self) -> &str {
        str::from_utf8(&self.bytes).expect("what is released is UTF-8")
    }

    #[track_caller]
    pub fn assert_same(&self, other: &Self, input: &[u8]) {
        let shown = String::from_utf8_lossy;
        assert_eq!(self.report, other.report, "{}", shown(input));
        assert!(
            self.bytes == other.bytes,
            "{}\n---\n{}\n---\n{}",
            shown(input),
            shown(&self.bytes),
            shown(&other.bytes)
        );
    }
}

pub fn run<C: AsRef<[u8]>>(
    dialect: Dialect,
    policy: &Policy,
    chunks: impl IntoIterator<Item = C>,
) -> Outcome {
    let chunks = chunks
        .into_iter()
        .map(|chunk| Ok::<_, Infallible>(Bytes::copy_from_slice(chunk.as_ref())));
    Outcome::of(stream::iter(chunks).heal(dialect, policy))
}

pub fn run_body(dialect: Dialect, policy: &Policy, body: impl AsRef<[u8]>) -> Outcome {
    let chunks = body
        .as_ref()
        .chunks(100)
        .map(|chunk| Ok::<_, Infallible>(Bytes::copy_from_slice(chunk)));
    Outcome::of(stream::iter(chunks).heal_body(dialect, policy))
}
