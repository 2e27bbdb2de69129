//! A client's request, as one upstream gets it.

use bstr::ByteSlice;
use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue};
use jsonheal::Request;
use percent_encoding::percent_decode_str;

use url::Url;

use super::config::{Secret, Upstream};
use super::guard::is_key_parameter;
use super::route::Route;

/// All that goes to an upstream that may not see the client's key, since any other header could be one.
const HARMLESS_HEADERS: &[&str] = &[
    "accept",
    "anthropic-beta",
    "anthropic-version",
    "content-encoding",
    "content-type",
    "openai-beta",
    "traceparent",
    "tracestate",
    "user-agent",
];

/// Headers that are about one connection, or about the sidecar itself. They are passed on in neither direction.
const OWN_HEADERS: &[&str] = &[
    "accept-encoding",
    "alt-svc",
    "connection",
    "content-length",
    "cookie",
    "expect",
    "host",
    "keep-alive",
    "set-cookie",
    "te",
    "trailer",
    "transfer-encoding",
    "upgrade",
];
const OWN_PREFIXES: &[&str] = &["access-control-", "proxy-", "x-jsonheal-"];

pub fn is_end_to_end(name: &HeaderName) -> bool {
    !OWN_HEADERS.contains(&name.as_str())
        && !OWN_PREFIXES
            .iter()
            .any(|prefix| name.as_str().starts_with(prefix))
}

/// A request that has been let in and read.
pub struct Incoming {
    pub head: Parts,
    pub route: Route,
    pub body: Bytes,
    /// The body as it was read, if the request asks a model for a reply.
    pub parsed: Option<Request>,
}

impl Incoming {
    /// The model that the request names, and whether it asks for an event stream.
    pub fn model_and_streaming(&self) -> (String, bool) {
        let model = self
            .parsed
            .as_ref()
            .and_then(Request::model)
            .unwrap_or_default();
        (
            model.into(),
            self.parsed.as_ref().is_some_and(Request::is_stream),
        )
    }

    pub fn to(&self, upstream: &Upstream, token: Option<&Secret>) -> reqwest::Request {
        let holds_token =
            |value: &[u8]| token.is_some_and(|Secret(token)| value.contains_str(token));
        let mut request =
            reqwest::Request::new(self.head.method.clone(), self.url(upstream, holds_token));
        *request.headers_mut() = self.headers(upstream, holds_token);
        *request.body_mut() = Some(self.edited_body(upstream).into());
        request
    }

    fn url(&self, upstream: &Upstream, holds_token: impl Fn(&[u8]) -> bool) -> Url {
        let (
            mut url,
            Route {
                version, endpoint, ..
            },
        ) = (upstream.url.0.clone(), &self.route);
        let base = Some(url.path().trim_end_matches('/'))
            .filter(|base| !base.is_empty())
            .unwrap_or(version);
        let mut endpoint = endpoint.clone();
        if let (Some(model), Some(span)) =
            (&upstream.model, self.route.dialect.model_in_path(&endpoint))
        {
            endpoint.replace_range(span, model.trim_start_matches("models/"));
        }
        url.set_path(&format!("{base}{endpoint}"));

        let may_go = |pair: &&str| {
            let decoded = percent_decode_str(pair).decode_utf8_lossy();
            let name = decoded.split('=').next().unwrap_or_default();
            let is_set = upstream.url.0.query_pairs().any(|(own, _)| own == name);
            !is_set
                && !holds_token(decoded.as_bytes())
                && (upstream.gets_client_key() || !is_key_parameter(name))
        };
        let clients = self
            .head
            .uri
            .query()
            .into_iter()
            .flat_map(|query| query.split('&'))
            .filter(may_go);
        let query: Vec<_> = upstream.url.0.query().into_iter().chain(clients).collect();
        url.set_query(Some(query.join("&").as_str()).filter(|query| !query.is_empty()));
        url
    }

    fn headers(&self, upstream: &Upstream, holds_token: impl Fn(&[u8]) -> bool) -> HeaderMap {
        let may_go = |(name, value): &(&HeaderName, &HeaderValue)| {
            let is_allowed = if upstream.gets_client_key() {
                is_end_to_end(name)
            } else {
                HARMLESS_HEADERS.contains(&name.as_str())
            };
            is_allowed && !holds_token(value.as_bytes())
        };
        let mut headers: HeaderMap = self
            .head
            .headers
            .iter()
            .filter(may_go)
            .map(|(name, value)| (name.clone(), value.clone()))
            .collect();
        if let Some(Secret(key)) = &upstream.key {
            let name = match &upstream.key_header {
                Some(header) => header.0.clone(),
                None => HeaderName::from_static(self.route.dialect.key_header()),
            };
            let scheme = if name == AUTHORIZATION { "Bearer " } else { "" };
            let mut value = HeaderValue::try_from(format!("{scheme}{key}"))
                .expect("a secret is a header value");
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        headers
    }

    /// The body with the upstream's model and without the members that it omits.
    fn edited_body(&self, upstream: &Upstream) -> Bytes {
        let Some(request) = &self.parsed else {
            return self.body.clone();
        };
        let is_in_body = request
            .dialect()
            .model_in_path(&self.route.endpoint)
            .is_none();
        let omit: Vec<_> = upstream.omit.iter().map(String::as_str).collect();
        request.edited_body(upstream.model.as_deref().filter(|_| is_in_body), &omit)
    }
}
