//! What a request's path and headers say about where it goes.

use http::Method;
use http::request::Parts;
use jsonheal::Dialect;

use super::config::Upstream;

pub struct Route {
    /// The dialect of its endpoint, or else of the SDK that seems to have sent it.
    pub dialect: Dialect,
    /// Whether it asks a model for a reply.
    pub generates: bool,
    /// The path's leading `/v1` or `/v1beta`, which an upstream's base path replaces, and the rest of the path.
    pub version: String,
    pub endpoint: String,
}

impl Route {
    pub fn of(request: &Parts) -> Self {
        let (mut version, mut endpoint) = ("", request.uri.path());
        // Some SDKs add a version to a base URL that already has one.
        while matches!(endpoint.as_bytes(), [b'/', b'v', b'0'..=b'9', ..]) {
            (version, endpoint) =
                endpoint.split_at(endpoint[1..].find('/').map_or(endpoint.len(), |at| at + 1));
        }
        let generating = Dialect::of_path(endpoint).filter(|_| request.method == Method::POST);
        let has = |header: &str| request.headers.contains_key(header);
        let dialect = generating.unwrap_or_else(|| Dialect::of_client(request.uri.path(), has));
        Self {
            dialect,
            generates: generating.is_some(),
            version: version.into(),
            endpoint: endpoint.into(),
        }
    }

    pub fn leads_to(&self, upstream: &Upstream) -> bool {
        if self.generates {
            return upstream.speaks(self.dialect);
        }
        Dialect::ALL
            .iter()
            .any(|&dialect| dialect.shares_api_with(self.dialect) && upstream.speaks(dialect))
    }
}
