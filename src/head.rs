//! What a response said before its body.

use std::fmt;
use std::time::Duration;

/// The head of a candidate's response.
#[derive(Clone, Default)]
pub struct Head {
    pub(crate) status: u16,
    pub(crate) retry_after: Option<Duration>,
    #[cfg(feature = "http")]
    pub(crate) headers: http::HeaderMap,
}

impl Head {
    /// Its HTTP status.
    pub fn status(&self) -> u16 {
        self.status
    }

    /// How long the provider asked to be left alone.
    pub fn retry_after(&self) -> Option<Duration> {
        self.retry_after
    }

    /// Its headers, if the [`Upstream`](crate::Upstream) was made from an `http::Response`.
    #[cfg(feature = "http")]
    pub fn headers(&self) -> &http::HeaderMap {
        &self.headers
    }

    pub(crate) fn is_success(&self) -> bool {
        (200..300).contains(&self.status)
    }
}

// A header can hold a cookie or a key.
impl fmt::Debug for Head {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Head")
            .field("status", &self.status)
            .finish_non_exhaustive()
    }
}
