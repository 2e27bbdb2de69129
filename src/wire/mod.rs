//! What providers send. A framing cuts a stream into events, and a dialect says where things are in them. Neither
//! holds, judges or releases.

pub(crate) mod asks;
pub(crate) mod correction;
pub(crate) mod destination;
pub(crate) mod dialects;
pub(crate) mod edit;
pub(crate) mod error;
pub(crate) mod fact;
pub(crate) mod field;
pub(crate) mod format;
pub(crate) mod framing;
