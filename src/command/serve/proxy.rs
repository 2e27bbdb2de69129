//! One request, under one reading of the settings: it is let in, read, and sent down the chain or relayed.

use std::collections::HashMap;
use std::sync::Arc;

use http::request::Parts;
use http::{HeaderMap, HeaderValue, Response, StatusCode};
use hyper::body::Incoming;
use jsonheal::http::{ResponseBody, remove_hop_headers};
use jsonheal::{Budget, Call, Chain, Dialect, Policy, Release, Request, RequestError};
use tokio::sync::Semaphore;

use super::client::Client;
use super::config::{Config, Expectation, OnFailure};
use super::log::RequestLog;
use super::metrics::Metrics;
use super::provider::Provider;
use super::refusal::{Refusal, success};
use super::relay::Relay;
use super::route::{Route, target};
use super::save::Saver;
use super::values::{Listed, choice};
use super::{guard, upload};

const OPEN_METRICS: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

/// What outlasts a reload of the settings.
pub struct Resources {
    client: Client,
    budget: Budget,
    /// A permit for each byte of the requests in flight.
    request_memory: Arc<Semaphore>,
    metrics: Metrics,
}

impl Resources {
    pub fn new(config: &Config) -> anyhow::Result<Self> {
        let bytes = config.max_held_bytes.get();
        let budget = Budget::new(bytes);
        Ok(Self {
            client: Client::new()?,
            metrics: Metrics::new(budget.clone()),
            budget,
            request_memory: Arc::new(Semaphore::new(bytes.min(Semaphore::MAX_PERMITS))),
        })
    }
}

pub struct Proxy {
    pub config: Config,
    pub resources: Arc<Resources>,
    policy: Policy,
    providers: Vec<Arc<Provider>>,
    /// Each dialect has cooldowns of its own.
    chains: HashMap<Dialect, Chain<Arc<Provider>>>,
    saver: Option<Arc<Saver>>,
}

/// The settings that a request's own headers can override.
struct Wishes {
    expect: Expectation,
    release: Release,
}

impl Wishes {
    fn of(headers: &HeaderMap, config: &Config) -> Result<Self, Refusal> {
        Ok(Self {
            expect: wish(headers, "x-jsonheal-expect")?.unwrap_or(config.expect),
            release: wish(headers, "x-jsonheal-release")?.unwrap_or(config.release),
        })
    }
}

fn wish<T: Listed>(headers: &HeaderMap, name: &'static str) -> Result<Option<T>, Refusal> {
    let Some(value) = headers.get(name) else {
        return Ok(None);
    };
    let unknown = |expected| Refusal::new(StatusCode::BAD_REQUEST, format!("`{name}`: {expected}"));
    choice(value.to_str().unwrap_or_default())
        .map(Some)
        .map_err(unknown)
}

/// A request that has been let in, with its hop headers removed.
struct Admitted {
    head: Parts,
    route: Route,
    wishes: Wishes,
    /// The keys that it came with.
    keys: Vec<Vec<u8>>,
    log: Arc<RequestLog>,
}

impl Proxy {
    pub fn new(mut config: Config, resources: Arc<Resources>) -> anyhow::Result<Self> {
        let mut providers = Vec::new();
        for upstream in std::mem::take(&mut config.upstreams) {
            providers.push(Arc::new(Provider::new(upstream, config.token.clone())?));
        }
        let mut policy = Policy::default()
            .with_level(config.level)
            .with_budget(resources.budget.clone())
            .keep_rejected();
        if config.observe_only {
            // The chain's observers hear the verdict.
            policy = policy.observe_only(|_| {});
        }
        let chain_of = |&dialect| {
            (
                dialect,
                chain(dialect, &providers, &config, resources.clone()),
            )
        };
        let saver = match &config.save_rejected {
            Some(folder) => Some(Arc::new(Saver::new(
                folder.clone(),
                config.max_saved_bytes,
            )?)),
            None => None,
        };
        Ok(Self {
            chains: Dialect::ALL.iter().map(chain_of).collect(),
            policy,
            providers,
            saver,
            resources,
            config,
        })
    }

    pub async fn respond(&self, request: http::Request<Incoming>) -> Response<ResponseBody> {
        let (head, body) = request.into_parts();
        if head.uri.path() == "/healthz" {
            return success("text/plain; charset=utf-8", "ok\n");
        }
        let (route, log) = (Route::of(&head), Arc::new(RequestLog::new(&head.headers)));
        let outcome = self.handle(head, body, route, log.clone()).await;
        let mut response = outcome.unwrap_or_else(|refusal| {
            log.refused(refusal.status);
            refusal.into_response(route.dialect)
        });
        log.add_id_to(response.headers_mut());
        response
    }

    async fn handle(
        &self,
        mut head: Parts,
        mut incoming: Incoming,
        route: Route,
        log: Arc<RequestLog>,
    ) -> Result<Response<ResponseBody>, Refusal> {
        let keys: Vec<_> = guard::keys(&head).collect();
        let reading = async {
            guard::admit(&head, &keys, self.config.token.as_ref())?;
            let limit = self.config.max_request_bytes.get() as usize;
            upload::read(
                &mut head.headers,
                &mut incoming,
                limit,
                &self.resources.request_memory,
            )
            .await
        };
        let body = match reading.await {
            Ok(body) => body,
            Err(refusal) => {
                upload::discard(&head.headers, incoming).await;
                return Err(refusal);
            }
        };
        if head.uri.path() == "/metrics" {
            return Ok(success(OPEN_METRICS, self.resources.metrics.encode()));
        }
        let has_endpoint = |provider: &&Arc<Provider>| route.leads_to(provider.settings.dialect);
        if !self
            .providers
            .iter()
            .any(|provider| has_endpoint(&provider))
        {
            let message = format!("no upstream speaks {}", route.dialect);
            return Err(Refusal::new(StatusCode::NOT_FOUND, message));
        }
        let wishes = Wishes::of(&head.headers, &self.config)?;
        remove_hop_headers(&mut head.headers);
        if route.generates {
            match Request::parse(route.dialect, target(&head), body.clone()) {
                Ok(request) => {
                    let admitted = Admitted {
                        head,
                        route,
                        wishes,
                        keys,
                        log,
                    };
                    return self.generate(admitted, request).await;
                }
                Err(error) => self.cannot_judge(&error, &log)?,
            }
        }
        let relay = Relay {
            client: &self.resources.client,
            metrics: &self.resources.metrics,
            log: &log,
            head: &head,
            dialect: route.dialect,
            body,
        };
        let providers = self.providers.iter().filter(has_endpoint).collect();
        // It is the rare case, and would make every request's future larger.
        Box::pin(relay.respond(providers)).await
    }

    /// Nothing goes unenforced in silence, and observing changes nothing.
    fn cannot_judge(&self, error: &RequestError, log: &RequestLog) -> Result<(), Refusal> {
        if !self.config.observe_only {
            return Err(Refusal::new(StatusCode::BAD_REQUEST, error.to_string()));
        }
        log.warn("the response is not observed, since the request cannot be enforced");
        Ok(())
    }

    async fn generate(
        &self,
        admitted: Admitted,
        mut request: Request,
    ) -> Result<Response<ResponseBody>, Refusal> {
        let Admitted {
            head,
            route,
            wishes,
            keys,
            log,
        } = admitted;
        log.set_model(request.model());
        let serves = |provider: &Arc<Provider>| {
            route.leads_to(provider.settings.dialect) && provider.settings.serves(request.model())
        };
        if !self.providers.iter().any(serves) {
            let message = "no upstream has the request's model among its `models`";
            return Err(Refusal::new(StatusCode::NOT_FOUND, message));
        }
        if wishes.expect == Expectation::Json {
            request = request.expecting_json();
        }
        let policy = request
            .policy(&self.policy)
            .or_else(|error| self.cannot_judge(&error, &log).map(|()| None))?
            .map(|policy| policy.with_release(wishes.release));

        let attempts = log.clone();
        let mut chain = self.chains[&route.dialect]
            .request(route.dialect, policy.as_ref().unwrap_or(&self.policy))
            .only(|provider| provider.settings.serves(request.model()))
            .with_credential(keys.join(&0))
            .with_observer(move |attempt| attempts.attempt(attempt));
        if policy.is_none() {
            chain = chain.unjudged();
        }
        let mut chain = chain
            .into_owned(request)
            .with_keep_alive(self.config.keep_alive);
        if self.config.on_failure == OnFailure::Return {
            chain = chain.returning_rejected();
        }
        if let Some(saver) = self.saver.clone() {
            let (keys, log) = (self.with_own_keys(keys), log.clone());
            chain = chain.on_rejection(move |request, rejection| {
                saver.save(request, rejection, &keys, &log)
            });
        }
        let resources = self.resources.clone();
        let open = move |call: Call<Arc<Provider>>| {
            let (provider, log) = (call.target().clone(), log.clone());
            let forwarded = call.request().forwarded(&provider.destination);
            let mut request =
                provider.request(&head, route.dialect, forwarded.target, forwarded.body);
            if let (Ok(request), Some((name, value))) = (&mut request, forwarded.header) {
                request
                    .headers_mut()
                    .entry(name)
                    .or_insert(HeaderValue::from_static(value));
            }
            let sending = resources.client.send(request);
            async move {
                let response = sending
                    .await
                    .inspect_err(|error| log.unreachable(provider.name(), &**error));
                response.map(jsonheal::Upstream::from)
            }
        };
        Ok(chain.respond(open).await)
    }

    fn with_own_keys(&self, mut keys: Vec<Vec<u8>>) -> Vec<Vec<u8>> {
        let own = self
            .providers
            .iter()
            .flat_map(|provider| &provider.settings.key);
        keys.extend(own.chain(&self.config.token).map(|key| key.expose().into()));
        keys
    }
}

fn chain(
    dialect: Dialect,
    providers: &[Arc<Provider>],
    config: &Config,
    resources: Arc<Resources>,
) -> Chain<Arc<Provider>> {
    let route = Route {
        dialect,
        generates: true,
    };
    let speakers = providers
        .iter()
        .filter(|provider| route.leads_to(provider.settings.dialect));
    let mut chain = Chain::new(speakers.map(|provider| provider.candidate(provider.clone())))
        .with_cooldown(config.cooldown)
        .with_retries(config.retries)
        .with_observer(move |attempt| resources.metrics.record(attempt));
    if !config.observe_only {
        chain = chain.with_reasks(config.reasks);
    }
    if let Some(deadline) = config.deadline {
        chain = chain.with_deadline(deadline);
    }
    chain
}
