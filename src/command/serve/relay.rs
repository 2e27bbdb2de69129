//! Requests that ask no model for a reply. They are passed through, and only the list of models is put together here.

use std::sync::Arc;
use std::time::Duration;

use bstr::ByteSlice;
use bytes::Bytes;
use futures::future::join_all;
use http::request::Parts;
use http::{HeaderValue, Method, Response, StatusCode};
use http_body_util::BodyExt;
use jsonheal::Dialect;
use jsonheal::http::{ResponseBody, remove_hop_headers};
use serde::Deserialize;
use tokio::time::timeout;

use super::client::{BoxError, Client, UpstreamBody};
use super::log::RequestLog;
use super::metrics::Metrics;
use super::provider::Provider;
use super::refusal::{Refusal, success, whole};
use super::route::target;

const HEAD_TIME: Duration = Duration::from_hours(1);
/// How long a list of models or the body of an error may take, and how large it may be.
const READ_TIME: Duration = Duration::from_secs(5);
const MAX_READ: usize = 8 << 20;

pub struct Relay<'a> {
    pub client: &'a Client,
    pub metrics: &'a Metrics,
    pub log: &'a RequestLog,
    pub head: &'a Parts,
    pub dialect: Dialect,
    pub body: Bytes,
}

impl Relay<'_> {
    /// `providers` are those that have the endpoint, and there is at least one.
    pub async fn respond(
        &self,
        mut providers: Vec<&Arc<Provider>>,
    ) -> Result<Response<ResponseBody>, Refusal> {
        let path = self.head.uri.path();
        if providers
            .iter()
            .any(|provider| !provider.settings.models.is_empty())
        {
            if self.head.method == Method::GET && self.dialect.lists_models_at(path) {
                return Ok(self.list_models(&providers).await);
            }
            let model = self.model();
            self.log.set_model(model.as_deref());
            // A model that no one names, such as one for embeddings, is left to the first.
            providers.sort_by_key(|provider| !provider.settings.serves(model.as_deref()));
        }
        if !self.dialect.names_stored(path) {
            providers.truncate(1);
        }
        // Only one holds what is stored. If none admits to it, the one that failed otherwise may be that one.
        let is_not_held = |outcome: &Result<Response<_>, _>| {
            outcome
                .as_ref()
                .is_ok_and(|response| response.status() == StatusCode::NOT_FOUND)
        };
        let mut best = self.pass(providers[0]).await;
        for provider in &providers[1..] {
            if is_success(&best) {
                break;
            }
            let outcome = self.pass(provider).await;
            if is_success(&outcome) || is_not_held(&best) && !is_not_held(&outcome) {
                best = outcome;
            }
        }
        best
    }

    fn model(&self) -> Option<String> {
        #[derive(Deserialize)]
        struct Named {
            model: String,
        }
        match self.head.uri.path().split_once("/models/") {
            Some((_, rest)) if self.head.method == Method::GET => Some(rest.into()),
            Some((_, rest)) => rest.rsplit_once(':').map(|(model, _)| model.into()),
            None => Some(serde_json::from_slice::<Named>(&self.body).ok()?.model),
        }
    }

    async fn send(&self, provider: &Provider) -> Result<Response<UpstreamBody>, BoxError> {
        let target = self
            .dialect
            .target_at(target(self.head), &provider.destination);
        let request = provider.request(self.head, self.dialect, target, self.body.clone());
        let response = timeout(HEAD_TIME, self.client.send(request)).await?;
        response.inspect_err(|error| self.log.unreachable(provider.name(), &**error))
    }

    async fn pass(&self, provider: &Provider) -> Result<Response<ResponseBody>, Refusal> {
        let (name, settings) = (provider.name(), &provider.settings);
        let failed = |why: &str| Refusal::new(StatusCode::BAD_GATEWAY, format!("{name}: {why}"));
        let response = self
            .send(provider)
            .await
            .map_err(|_| failed("the provider could not be reached"))?;
        let (mut head, body) = response.into_parts();
        self.log.passed(name, head.status);
        self.metrics.count(&name.into(), "passed");
        // The client would follow it, and take its key along.
        if head.status.is_redirection() && head.status != StatusCode::NOT_MODIFIED {
            return Err(failed(
                "the provider redirects, and redirects are not followed",
            ));
        }
        let body = if head.status.as_u16() >= 400 && !settings.gets_client_key() {
            let error = read(body).await.unwrap_or_default();
            let quotes_key = settings
                .key
                .as_ref()
                .is_some_and(|key| error.contains_str(key.expose()));
            if quotes_key || jsonheal::http::is_about_key(head.status, &error) {
                return Err(failed(&format!(
                    "the provider answered {}",
                    head.status.as_u16()
                )));
            }
            whole(error)
        } else {
            body.boxed_unsync()
        };
        remove_hop_headers(&mut head.headers);
        head.headers
            .insert("x-jsonheal-verdict", HeaderValue::from_static("passed"));
        if let Ok(name) = HeaderValue::from_str(name) {
            head.headers.insert("x-jsonheal-upstream", name);
        }
        let mut response = Response::new(body);
        *response.status_mut() = head.status;
        *response.headers_mut() = head.headers;
        Ok(response)
    }

    /// The models that upstreams name, and those that the others list when asked.
    async fn list_models(&self, providers: &[&Arc<Provider>]) -> Response<ResponseBody> {
        let named = providers
            .iter()
            .flat_map(|provider| &provider.settings.models);
        let named: Vec<_> = named
            .map(String::as_str)
            .filter(|model| !model.ends_with('*'))
            .collect();
        let mut asking = Vec::new();
        for provider in providers {
            if provider.settings.models.is_empty() {
                asking.push(self.models_of(provider));
            }
        }
        let lists: Vec<_> = join_all(asking).await.into_iter().flatten().collect();
        success("application/json", self.dialect.model_list(&named, &lists))
    }

    async fn models_of(&self, provider: &Provider) -> Option<Bytes> {
        let response = timeout(READ_TIME, self.send(provider)).await.ok()?.ok()?;
        if !response.status().is_success() {
            return None;
        }
        read(response.into_body()).await
    }
}

fn is_success(outcome: &Result<Response<ResponseBody>, Refusal>) -> bool {
    outcome
        .as_ref()
        .is_ok_and(|response| response.status().is_success())
}

async fn read(mut body: UpstreamBody) -> Option<Bytes> {
    let mut bytes = Vec::new();
    let reading = async {
        while let Some(frame) = body.frame().await {
            bytes.extend_from_slice(&frame.ok()?.into_data().unwrap_or_default());
            if bytes.len() > MAX_READ {
                return None;
            }
        }
        Some(())
    };
    timeout(READ_TIME, reading).await.ok()??;
    Some(bytes.into())
}
