//! An upstream, and a client's request as it gets it.

use bstr::ByteSlice;
use bytes::Bytes;
use http::header::{ACCEPT_ENCODING, AUTHORIZATION, HOST};
use http::request::Parts;
use http::uri::{Authority, Scheme};
use http::{HeaderMap, HeaderName, HeaderValue, Request, Uri};
use http_body_util::Full;
use jsonheal::{Candidate, Destination, Dialect};
use percent_encoding::percent_decode_str;

use super::client::BoxError;
use super::config::Upstream;
use super::decode::ENCODINGS;
use super::guard::is_key_parameter;
use super::values::Secret;

/// All that goes to an upstream that may not see the client's key, since any other header could be one.
const HARMLESS_HEADERS: &[&str] = &[
    "accept",
    "anthropic-beta",
    "anthropic-version",
    "content-type",
    "openai-beta",
    "traceparent",
    "tracestate",
    "user-agent",
];

/// An upstream's settings, with all that can be worked out before a request comes.
pub struct Provider {
    pub settings: Upstream,
    pub destination: Destination,
    scheme: Scheme,
    authority: Authority,
    host: HeaderValue,
    /// The sidecar's own token, which goes to no upstream.
    token: Option<Secret>,
}

impl Provider {
    pub fn new(settings: Upstream, token: Option<Secret>) -> anyhow::Result<Self> {
        let url = settings.url.as_url();
        let mut destination = Destination::new(url.host_str().unwrap_or_default(), url.path());
        destination.model.clone_from(&settings.model);
        destination.omit.clone_from(&settings.omit);
        Ok(Self {
            scheme: url.scheme().parse()?,
            authority: url.authority().parse()?,
            host: url.authority().parse()?,
            destination,
            token,
            settings,
        })
    }

    pub fn name(&self) -> &str {
        self.settings.name.as_str()
    }

    pub fn candidate<T>(&self, target: T) -> Candidate<T> {
        let settings = &self.settings;
        let mut candidate =
            Candidate::new(self.name(), target).with_deadlines(settings.deadlines());
        if let Some(model) = &settings.model {
            candidate = candidate.with_model(model);
        }
        match &settings.key {
            Some(key) => candidate.with_own_key(key.expose()),
            None if settings.gets_client_key() => candidate,
            None => candidate.with_own_credential(),
        }
    }

    /// The client's request, which has lost its hop headers, with this path and query and this body.
    pub fn request(
        &self,
        client: &Parts,
        dialect: Dialect,
        target: String,
        body: Bytes,
    ) -> Result<Request<Full<Bytes>>, BoxError> {
        let mut request = Request::new(Full::new(body));
        *request.method_mut() = client.method.clone();
        *request.uri_mut() = Uri::builder()
            .scheme(self.scheme.clone())
            .authority(self.authority.clone())
            .path_and_query(self.with_own_query(target))
            .build()?;
        *request.headers_mut() = self.headers(&client.headers, dialect)?;
        Ok(request)
    }

    fn holds_token(&self, value: &[u8]) -> bool {
        self.token
            .as_ref()
            .is_some_and(|token| value.contains_str(token.expose()))
    }

    /// The upstream's own query, then what may go of the client's.
    fn with_own_query(&self, target: String) -> String {
        let url = self.settings.url.as_url();
        let (path, query) = match target.split_once('?') {
            Some(parts) => parts,
            None if url.query().is_some() => (target.as_str(), ""),
            None => return target,
        };
        let may_go = |pair: &&str| {
            let decoded = percent_decode_str(pair).decode_utf8_lossy();
            let name = decoded.split('=').next().unwrap_or_default();
            !url.query_pairs().any(|(own, _)| own == name)
                && !self.holds_token(decoded.as_bytes())
                && (self.settings.gets_client_key() || !is_key_parameter(name))
        };
        let pairs = url
            .query()
            .into_iter()
            .chain(query.split('&').filter(may_go));
        let pairs: Vec<_> = pairs.filter(|pair| !pair.is_empty()).collect();
        if pairs.is_empty() {
            return path.into();
        }
        format!("{path}?{}", pairs.join("&"))
    }

    fn headers(&self, clients: &HeaderMap, dialect: Dialect) -> Result<HeaderMap, BoxError> {
        let mut headers = HeaderMap::with_capacity(clients.len() + 4);
        // Compression pays only over a distance. HTTP/2, which needs TLS too, has no `Host`.
        if self.scheme == Scheme::HTTPS {
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static(ENCODINGS));
        } else {
            headers.insert(HOST, self.host.clone());
        }
        for (name, value) in clients {
            let is_allowed =
                self.settings.gets_client_key() || HARMLESS_HEADERS.contains(&name.as_str());
            if is_allowed && !self.holds_token(value.as_bytes()) {
                headers.append(name, value.clone());
            }
        }
        if let Some(key) = &self.settings.key {
            let name = match &self.settings.key_header {
                Some(header) => header.name(),
                None => HeaderName::from_static(dialect.key_header()),
            };
            let scheme = if name == AUTHORIZATION { "Bearer " } else { "" };
            let mut value = HeaderValue::try_from([scheme, key.expose()].concat())?;
            value.set_sensitive(true);
            headers.insert(name, value);
        }
        Ok(headers)
    }
}
