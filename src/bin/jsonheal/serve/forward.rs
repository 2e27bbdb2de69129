//! A client's request, as one upstream gets it.

use std::collections::BTreeMap;

use bstr::ByteSlice;
use bytes::Bytes;
use http::header::AUTHORIZATION;
use http::request::Parts;
use http::{HeaderMap, HeaderName, HeaderValue};
use jsonheal::Dialect;
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::value::{RawValue, to_raw_value};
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
}

/// The members of a request that bear on how it is sent.
#[derive(Default, Deserialize)]
struct Outline {
    model: Option<String>,
    stream: Option<bool>,
}

impl Incoming {
    /// The model that the request names, and whether it asks for an event stream.
    pub fn model_and_streaming(&self) -> (String, bool) {
        if self.route.dialect == Dialect::Gemini {
            let is_sse = self
                .head
                .uri
                .query()
                .is_some_and(|query| query.split('&').any(|pair| pair == "alt=sse"));
            return (
                self.route
                    .endpoint
                    .split(':')
                    .next()
                    .unwrap_or_default()
                    .into(),
                is_sse,
            );
        }
        let Outline { model, stream } = serde_json::from_slice(self.json()).unwrap_or_default();
        (model.unwrap_or_default(), stream == Some(true))
    }

    fn json(&self) -> &[u8] {
        self.body
            .strip_prefix("\u{feff}".as_bytes())
            .unwrap_or(&self.body)
    }

    pub fn to(&self, upstream: &Upstream, token: Option<&Secret>) -> reqwest::Request {
        let holds_token =
            |value: &[u8]| token.is_some_and(|Secret(token)| value.contains_str(token));
        let mut request =
            reqwest::Request::new(self.head.method.clone(), self.url(upstream, holds_token));
        *request.headers_mut() = self.headers(upstream, holds_token);
        *request.body_mut() = Some(
            self.edited_body(upstream)
                .unwrap_or_else(|| self.body.clone())
                .into(),
        );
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
        // Gemini names the model in the path: `/models/NAME:generateContent`.
        let parts = endpoint
            .rsplit_once(':')
            .and_then(|(path, verb)| Some((path.rsplit_once('/')?.0, verb)));
        url.set_path(&match (&upstream.model, parts) {
            (Some(model), Some((models, verb)))
                if self.route.generates && self.route.dialect == Dialect::Gemini =>
            {
                format!(
                    "{base}{models}/{}:{verb}",
                    model.trim_start_matches("models/")
                )
            }
            _ => format!("{base}{endpoint}"),
        });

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
            let name = match (&upstream.key_header, self.route.dialect) {
                (Some(header), _) => header.0.clone(),
                (None, Dialect::Anthropic) => HeaderName::from_static("x-api-key"),
                (None, Dialect::Gemini) => HeaderName::from_static("x-goog-api-key"),
                (None, _) => AUTHORIZATION,
            };
            let scheme = if name == AUTHORIZATION { "Bearer " } else { "" };
            let mut value = HeaderValue::try_from(format!("{scheme}{key}"))
                .expect("a secret is a header value");
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        headers
    }

    /// The body with the upstream's model and without the members that it omits, if that is another body.
    fn edited_body(&self, upstream: &Upstream) -> Option<Bytes> {
        let model = upstream
            .model
            .as_ref()
            .filter(|_| self.route.dialect != Dialect::Gemini);
        (self.route.generates && (model.is_some() || !upstream.omit.is_empty())).then_some(())?;
        let mut members: Members = serde_json::from_slice(self.json()).ok()?;
        if let Some(model) = model {
            members.insert("model".into(), to_raw_value(model).ok()?);
        }
        for path in &upstream.omit {
            omit(&mut members, path);
        }
        serde_json::to_vec(&members).ok().map(Bytes::from)
    }
}

/// The values stay as bytes: the order of a schema's properties is the order in which a model writes them.
type Members = BTreeMap<String, Box<RawValue>>;

fn omit(members: &mut Members, path: &str) -> Option<()> {
    let Some((key, rest)) = path.split_once('.') else {
        return members.remove(path).map(drop);
    };
    let value = members.get_mut(key)?;
    let mut inner = serde_json::from_str(value.get()).ok()?;
    omit(&mut inner, rest)?;
    *value = to_raw_value(&inner).ok()?;
    Some(())
}
