//! What a request's path and headers say about where it goes.

use http::Method;
use http::request::Parts;
use jsonheal::Dialect;

#[derive(Clone, Copy)]
pub struct Route {
    /// The dialect of its endpoint, or else of the SDK that seems to have sent it.
    pub dialect: Dialect,
    /// Whether it asks a model for a reply.
    pub generates: bool,
}

impl Route {
    pub fn of(request: &Parts) -> Self {
        let path = request.uri.path();
        let generating = Dialect::of_path(path).filter(|_| request.method == Method::POST);
        let has = |header: &str| request.headers.contains_key(header);
        Self {
            dialect: generating.unwrap_or_else(|| Dialect::of_client(path, has)),
            generates: generating.is_some(),
        }
    }

    /// Whether an upstream of this dialect, or of any, has the endpoint.
    pub fn leads_to(self, spoken: Option<Dialect>) -> bool {
        spoken.is_none_or(|spoken| {
            spoken == self.dialect || !self.generates && spoken.shares_api_with(self.dialect)
        })
    }
}

/// A request's path and query.
pub fn target(request: &Parts) -> &str {
    request
        .uri
        .path_and_query()
        .map_or("", |target| target.as_str())
}
