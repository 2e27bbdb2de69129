//! One failed attempt, and what of it a client may see.

use bytes::Bytes;

use crate::head::Head;
use crate::reason::{Blame, Reason};
use crate::rejection::Rejection;

pub(crate) struct Failure {
    pub rejection: Rejection,
    pub head: Option<Head>,
    /// Whether the provider's error is about the gateway's own key, and so is not for a client.
    pub is_private: bool,
    /// The successful body that a client gets in place of an error: a refusal's notice, or a reply that it asked for
    /// even if it is rejected.
    pub substitute: Option<Bytes>,
}

impl Failure {
    pub fn status(&self) -> Option<u16> {
        self.head.as_ref().map(Head::status)
    }

    /// The provider's error, from a status or an event, if a client may see it. It may not see a redirect, which it
    /// would follow with its key.
    pub fn public_error(&self) -> Option<&Bytes> {
        let is_redirect = matches!(self.status(), Some(..200 | 300..400));
        let error = self.rejection.provider_error()?;
        (!self.is_private && !is_redirect).then_some(error)
    }

    /// The status of an error that a gateway writes itself.
    pub fn own_status(&self) -> u16 {
        match self.rejection.reason().blame() {
            Blame::Request if !self.is_private => 400,
            Blame::Ours => 503,
            _ => 502,
        }
    }

    /// Whether the same request may well succeed at the same provider a little later.
    pub fn is_transient(&self) -> bool {
        use Reason::*;
        match self.rejection.reason() {
            HttpStatus => matches!(self.status(), Some(408 | 409 | 429 | 500..)),
            Transport | Dropped | ErrorEvent | FirstTokenTimeout | IdleTimeout => true,
            _ => false,
        }
    }
}
