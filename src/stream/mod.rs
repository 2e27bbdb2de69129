//! The `Stream` adapter: a thin driver of the gate, on Tokio's timer.

pub(crate) mod driver;
mod heal;
mod keep_alive;
mod observe;
pub(crate) mod onlookers;
pub(crate) mod opening;
mod pass;
pub(crate) mod progress;
pub(crate) mod timer;

pub use heal::{HealExt, HealStream, from_reader};
pub use keep_alive::KeepAlive;
pub use onlookers::Items;
pub use progress::Progress;
