//! The tests of the public interface, in one binary so that they link once.

#[cfg(feature = "schema")]
mod calls;
mod chain;
#[cfg(feature = "cli")]
mod cli;
mod deadlines;
mod dialects;
mod edges;
mod healer;
mod hook;
#[cfg(feature = "http")]
mod http;
mod limits;
mod live;
mod mock;
mod ollama;
mod properties;
mod recovery;
mod request;
#[cfg(feature = "schema")]
mod schema;
#[cfg(feature = "serve")]
mod serve;
mod stream;
mod text;
mod text_live;
mod traps;
