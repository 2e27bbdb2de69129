//! Generators, an independent reader and the properties that the tests, fuzzers and benchmarks share.

pub mod corpus;
pub mod damage;
mod dice;
pub mod properties;
pub mod reader;
mod reply;
mod run;
pub mod schemas;
pub mod shared;
mod unescaped;

pub use dice::Dice;
use jsonheal::Dialect;
pub use reply::{End, Event, Frame, Reply};
pub use run::{Outcome, run, run_body};

/// The dialects whose streams are server-sent events.
pub const DIALECTS: [Dialect; 4] = [
    Dialect::OpenAiChat,
    Dialect::OpenAiResponses,
    Dialect::Anthropic,
    Dialect::Gemini,
];
