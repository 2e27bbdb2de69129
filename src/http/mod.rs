//! Adapters for the `http`, `http-body` and tower crates.
//!
//! [`heal_response`] heals one response. [`HealLayer`] does that for every response of a service, with the policy that
//! each request asks for. [`OwnedRequest::respond`](crate::OwnedRequest::respond) makes a response of a whole chain.

mod body;
mod error;
mod headers;
mod heal;
mod layer;
mod respond;

pub use body::HealBody;
pub use error::{error_response, is_about_key};
pub use headers::remove_hop_headers;
pub use heal::heal_response;
pub use layer::{HealLayer, HealService};
pub use respond::ResponseBody;
