//! What is known about a reply once it has been judged.

use serde::Serialize;
use strum::{Display, IntoStaticStr};

use crate::finish::Finish;
use crate::fix::Fix;
use crate::reason::Reason;

/// The account that comes with every verdict. It holds no model text, so it is safe to log.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Report {
    /// What became of the reply.
    #[serde(flatten)]
    pub verdict: Verdict,
    /// Every change made, in order of position within each answer or tool call.
    pub fixes: Vec<Fix>,
    /// How the reply ended. A released cut-off reply still says [`Finish::Length`] here.
    pub finish: Finish,
    /// The provider's own word for the ending, such as `end_turn`.
    pub finish_reason: Option<Box<str>>,
    /// The tokens billed, if the provider said. A failed attempt is billed too.
    pub usage: Option<Usage>,
    /// Bytes read from the provider.
    pub bytes_read: usize,
    /// The most memory that holding the response kept alive.
    pub bytes_held: usize,
    /// Set when the repair hook supplied a value.
    pub hook: Option<HookResult>,
}

/// What became of a reply.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Display, IntoStaticStr)]
#[serde(rename_all = "kebab-case", tag = "verdict", content = "reason")]
#[strum(serialize_all = "kebab-case")]
#[non_exhaustive]
pub enum Verdict {
    /// Not judged: the reply is still arriving, or was abandoned before its end.
    #[default]
    Pending,
    /// Released untouched.
    Clean,
    /// Released with the changes in [`Report::fixes`], or with the hook's value.
    Healed,
    /// Passed on without being judged, as [`ChainRequest::unjudged`](crate::ChainRequest::unjudged) asks.
    Passed,
    /// Not released.
    Failover(Reason),
}

/// Token counts, in one form for all dialects.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// All tokens of the prompt, cached ones included.
    pub input_tokens: u64,
    /// All generated tokens, reasoning included.
    pub output_tokens: u64,
    /// The part of the input that was read from a cache.
    pub cached_tokens: u64,
    /// The part of the output that was reasoning.
    pub reasoning_tokens: u64,
}

/// What is known of a value that the repair hook supplied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct HookResult {
    /// False for a scalar where JSON mode wants an object or an array. A value that breaks a schema is not released.
    pub fits_schema: bool,
}
