//! The settings: the TOML file, the flags and the environment. No message here shows a value, which may be a key.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::{NonZeroU32, NonZeroUsize};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use jsonheal::{Deadlines, Dialect, Level, Release};
use serde::Deserialize;
use strum::IntoStaticStr;

use super::args::Args;
use super::values::{
    BaseUrl, Header, Listed, Name, Secret, by_name, duration_or_off, some_by_name,
};

const TOKEN_VARIABLE: &str = "JSONHEAL_TOKEN";

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: SocketAddr,
    #[serde(rename = "token_env")]
    pub token: Option<Secret>,
    #[serde(deserialize_with = "by_name")]
    pub level: Level,
    #[serde(deserialize_with = "by_name")]
    pub expect: Expectation,
    #[serde(deserialize_with = "by_name")]
    pub release: Release,
    #[serde(deserialize_with = "by_name")]
    pub on_failure: OnFailure,
    pub observe_only: bool,
    pub reasks: u32,
    pub retries: u32,
    #[serde(deserialize_with = "duration_or_off")]
    pub deadline: Option<Duration>,
    #[serde(deserialize_with = "duration_or_off")]
    pub keep_alive: Option<Duration>,
    #[serde(with = "humantime_serde")]
    pub cooldown: Duration,
    #[serde(with = "humantime_serde")]
    pub write_timeout: Duration,
    #[serde(with = "humantime_serde")]
    pub shutdown_grace: Duration,
    pub save_rejected: Option<PathBuf>,
    pub max_saved_bytes: u64,
    pub max_connections: NonZeroU32,
    pub max_request_bytes: NonZeroU32,
    pub max_held_bytes: NonZeroUsize,
    #[serde(rename = "upstream")]
    pub upstreams: Vec<Upstream>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            listen: (Ipv4Addr::LOCALHOST, 8787).into(),
            token: None,
            level: Level::default(),
            expect: Expectation::Auto,
            release: Release::Hold,
            on_failure: OnFailure::Error,
            observe_only: false,
            reasks: 1,
            retries: 0,
            deadline: None,
            keep_alive: Some(Duration::from_secs(30)),
            cooldown: Duration::from_secs(30),
            write_timeout: Duration::from_secs(60),
            shutdown_grace: Duration::from_mins(10),
            save_rejected: None,
            max_saved_bytes: 100 << 20,
            max_connections: const { NonZeroU32::new(10_000).unwrap() },
            max_request_bytes: const { NonZeroU32::new(32 << 20).unwrap() },
            max_held_bytes: const { NonZeroUsize::new(1 << 30).unwrap() },
            upstreams: Vec::new(),
        }
    }
}

/// What a reply must be.
#[derive(Clone, Copy, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum Expectation {
    /// What the request's members ask for.
    Auto,
    /// JSON, even if only the prompt asks for it.
    Json,
}

impl Listed for Expectation {
    const ALL: &'static [Self] = &[Self::Auto, Self::Json];
}

/// What a client gets when every reply was rejected.
#[derive(Clone, Copy, PartialEq, Eq, IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
pub enum OnFailure {
    Error,
    /// The last whole reply, as it came.
    Return,
}

impl Listed for OnFailure {
    const ALL: &'static [Self] = &[Self::Error, Self::Return];
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Upstream {
    pub url: BaseUrl,
    #[serde(default)]
    pub name: Name,
    #[serde(default, deserialize_with = "some_by_name")]
    pub dialect: Option<Dialect>,
    #[serde(default)]
    pub models: Vec<String>,
    pub model: Option<String>,
    #[serde(rename = "key_env")]
    pub key: Option<Secret>,
    pub key_header: Option<Header>,
    pub forward_client_key: Option<bool>,
    #[serde(default)]
    pub omit: Vec<String>,
    #[serde(default, with = "humantime_serde")]
    first_token: Option<Duration>,
    #[serde(default, with = "humantime_serde")]
    idle: Option<Duration>,
    #[serde(default, with = "humantime_serde")]
    total: Option<Duration>,
}

impl Config {
    pub fn load(args: &Args) -> anyhow::Result<Self> {
        let mut config = match &args.config {
            Some(path) => parse(&crate::command::read_text(path)?)
                .with_context(|| path.display().to_string())?,
            None => Self::default(),
        };
        for (url, nth) in args.upstream.iter().zip(1..) {
            let upstream = toml::Table::from_iter([("url".into(), url.as_str().into())]).try_into();
            config.upstreams.push(
                upstream
                    .map_err(|error| anyhow!("--upstream number {nth}: {}", error.message()))?,
            );
        }
        config.listen = args.listen.unwrap_or(config.listen);
        if config.token.is_none() && std::env::var_os(TOKEN_VARIABLE).is_some() {
            config.token = Some(
                Secret::try_from(TOKEN_VARIABLE.to_owned()).map_err(|message| anyhow!(message))?,
            );
        }
        ensure!(
            !config.upstreams.is_empty(),
            "there is no upstream; give --upstream, or [[upstream]] in the file"
        );
        ensure!(
            config.token.is_some() || config.listen.ip().to_canonical().is_loopback(),
            "{} is not a loopback address, so clients need a token; set {TOKEN_VARIABLE}",
            config.listen
        );
        config.complete_upstreams();
        Ok(config)
    }

    /// Gives each upstream a name of its own, and settles which of them get a client's key.
    fn complete_upstreams(&mut self) {
        let first_origin = self.upstreams[0].url.as_url().origin();
        let mut names = Vec::new();
        for (upstream, nth) in self.upstreams.iter_mut().zip(1..) {
            let url = upstream.url.as_url();
            upstream.name.complete(url.authority(), nth, &names);
            names.push(upstream.name.as_str().to_owned());
            upstream
                .forward_client_key
                .get_or_insert(url.origin() == first_origin);
        }
    }
}

impl Upstream {
    pub fn gets_client_key(&self) -> bool {
        self.key.is_none() && self.forward_client_key == Some(true)
    }

    /// Whether a request for `model` may go to it. One that names no models takes any, and so does a request.
    pub fn serves(&self, model: Option<&str>) -> bool {
        let Some(model) = model.filter(|_| !self.models.is_empty()) else {
            return true;
        };
        self.models
            .iter()
            .any(|served| match served.strip_suffix('*') {
                Some(start) => model.starts_with(start),
                None => model == served,
            })
    }

    /// The defaults are long, because a reasoning model can be silent for minutes.
    pub fn deadlines(&self) -> Deadlines {
        let or_minutes =
            |wait: Option<Duration>, minutes: u64| wait.unwrap_or(Duration::from_mins(minutes));
        Deadlines::default()
            .first_token(or_minutes(self.first_token, 10))
            .idle(or_minutes(self.idle, 10))
            .total(or_minutes(self.total, 60))
    }
}

/// The parser's own message would show the whole line, so this one shows only its number and its key.
fn parse(text: &str) -> anyhow::Result<Config> {
    toml::from_str(text).map_err(|error| {
        let before = &text[..error.span().map_or(0, |span| span.start)];
        let line = &text[before.rfind('\n').map_or(0, |at| at + 1)..]
            .lines()
            .next()
            .unwrap_or_default();
        let key = line
            .split_once('=')
            .map(|(key, _)| format!(", key `{}`", key.trim()))
            .unwrap_or_default();
        // serde quotes a string that has the wrong type.
        let message = match (
            error.message().split_once('"'),
            error.message().rsplit_once('"'),
        ) {
            (Some((start, _)), Some((_, end))) if start.starts_with("invalid") => {
                format!("{}{end}", start.trim_end())
            }
            _ => error.message().to_owned(),
        };
        anyhow!("line {}{key}: {message}", 1 + before.matches('\n').count())
    })
}
