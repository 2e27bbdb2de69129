//! A gateway asks a model for JSON and gets a fence, an essay or half an object, in a response that looks successful.
//! jsonheal holds the reply and gives one of three verdicts:
//!
//! 1. **Clean.** The answer is JSON, and every byte is released untouched.
//! 2. **Healed.** The answer holds exactly one value with exactly one reading, and is released as that value.
//! 3. **Failover.** Nothing is released, and the caller learns why and whose fault it was.
//!
//! A failover costs one retry, while a wrong value corrupts data silently. So jsonheal never guesses.
//!
//! ```
//! let healed = jsonheal::heal("According to [1], it is {city: 'Paris', capital: True,}.")?;
//! assert_eq!(healed.as_str(), r#"{"city": "Paris", "capital": true}"#);
//!
//! assert!(jsonheal::heal(r#"{"years": [2001, 2002, ...]}"#).is_err());
//! # Ok::<(), jsonheal::Rejection>(())
//! ```
//!
//! # Where to start
//!
//! | You have | Use |
//! |---|---|
//! | A reply's text | [`heal`], or [`Policy::heal`] |
//! | Text deltas from a typed client | [`Healer`] |
//! | A provider's SSE bytes | [`HealExt::heal`] |
//! | The same, and I/O of your own | [`Gate`] |
//! | A non-streaming body | [`Policy::heal_body`], or [`HealExt::heal_body`] |
//! | A client's request | [`Request`], or [`Policy::for_request`] |
//! | A user who waits | [`Release::Live`], [`HealStream::with_previews`] or [`HealStream::with_items`] |
//! | Several providers or models | [`Chain`] |
//! | A tower stack | `http::HealLayer` |
//!
//! # Features
//!
//! None is on by default.
//!
//! | Feature | Adds |
//! |---|---|
//! | `schema` | Making a [`Schema`], and so policies for requests that have one |
//! | `schemars` | `Policy::for_type`, which takes the schema from a Rust type. Implies `schema` |
//! | `http` | The `http` module: an `http_body::Body` adapter and a tower layer. Implies `schema` |
//! | `axum` | `HealLayer` reads a request's whole path under a nested axum router. Implies `http` |
//! | `cli` | The `jsonheal` binary. Implies `schema` |
//! | `serve` | `jsonheal serve`, the sidecar. Implies `cli` and `http` |
#![cfg_attr(docsrs, feature(doc_cfg))]

#[cfg(feature = "cli")]
extern crate self as jsonheal;

// Each layer knows only those before it: json, schema, text, lift, wire, gate, stream, chain, http.
mod attempt;
mod budget;
mod chain;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod command;
mod failover;
mod failure;
mod finish;
mod fix;
mod gate;
mod head;
mod healer;
mod hook;
#[cfg(feature = "http")]
pub mod http;
mod item;
mod json;
mod level;
mod lift;
mod limits;
mod mismatch;
mod policy;
mod reason;
mod rejection;
mod report;
mod request;
mod schema;
mod stream;
mod text;
mod tools;
#[cfg(feature = "schemars")]
mod typed;
mod wire;

pub use attempt::Attempt;
pub use budget::Budget;
pub use chain::{Call, Candidate, Chain, ChainRequest, OwnedRequest, Upstream};
pub use failover::Failover;
pub use finish::Finish;
pub use fix::{Fix, FixKind};
pub use gate::{End, Gate, Status};
pub use head::Head;
pub use healer::{Healed, Healer, Preview, heal};
pub use hook::{DynRepairStrategy, RepairStrategy};
pub use item::{Item, ItemUpdate};
pub use level::{Level, ParseLevelError};
pub use limits::{Deadlines, Limits};
pub use mismatch::Mismatch;
pub use policy::{Expect, Policy, Release};
pub use reason::{Blame, Reason};
pub use rejection::{FailedCall, Rejection, ToolCall, Turn};
pub use report::{HookResult, Report, Usage, Verdict};
pub use request::{Forwarded, Request, RequestError};
pub use schema::{Schema, SchemaError};
pub use stream::{HealExt, HealStream, Items, KeepAlive, Progress, from_reader};
pub use wire::destination::Destination;
pub use wire::dialects::{Dialect, UnknownDialect};

/// Runs the examples in the manual.
#[cfg(doctest)]
#[doc = concat!(include_str!("../README.md"), include_str!("../docs/failover.md"), include_str!("../docs/live.md"))]
struct Manual;
