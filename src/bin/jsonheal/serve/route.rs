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
        let has = |header| request.headers.contains_key(header);
        let dialect = generating.unwrap_or(match () {
            () if has("anthropic-version") => Dialect::Anthropic,
            () if has("x-goog-api-key") || version == "/v1beta" => Dialect::Gemini,
            () if endpoint.starts_with("/responses") => Dialect::OpenAiResponses,
            () => Dialect::OpenAiChat,
        });
        Self {
            dialect,
            generates: generating.is_some(),
            version: version.into(),
            endpoint: endpoint.into(),
        }
    }

    pub fn leads_to(&self, upstream: &Upstream) -> bool {
        // OpenAI's other endpoints belong to both its dialects.
        let is_shared = !self.generates && self.dialect == Dialect::OpenAiChat;
        upstream.speaks(self.dialect) || (is_shared && upstream.speaks(Dialect::OpenAiResponses))
    }
}
