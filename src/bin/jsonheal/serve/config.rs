//! The settings: the TOML file, the flags and the environment. No message here shows a value, which may be a key.

use std::net::{Ipv4Addr, SocketAddr};
use std::num::{NonZeroU32, NonZeroUsize};

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use http::{HeaderName, HeaderValue};
use humantime_serde::Serde;
use jsonheal::{Deadlines, Dialect, Level};
use serde::{Deserialize, Deserializer, de};

use url::Url;

use super::Args;

const TOKEN_VARIABLE: &str = "JSONHEAL_TOKEN";

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    pub listen: SocketAddr,
    #[serde(rename = "token_env")]
    pub token: Option<Secret>,
    pub level: Named<Level>,
    pub keep_alive: Option<Serde<Duration>>,
    pub cooldown: Serde<Duration>,
    pub shutdown_grace: Serde<Duration>,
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
            level: Named(Level::default()),
            keep_alive: None,
            cooldown: Duration::from_secs(30).into(),
            shutdown_grace: Duration::from_secs(600).into(),
            max_connections: const { NonZeroU32::new(10_000).unwrap() },
            max_request_bytes: const { NonZeroU32::new(32 << 20).unwrap() },
            max_held_bytes: const { NonZeroUsize::new(1 << 30).unwrap() },
            upstreams: Vec::new(),
        }
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Upstream {
    pub url: BaseUrl,
    #[serde(default)]
    pub name: Name,
    pub dialect: Option<Named<Dialect>>,
    pub model: Option<String>,
    #[serde(rename = "key_env")]
    pub key: Option<Secret>,
    pub key_header: Option<Header>,
    pub forward_client_key: Option<bool>,
    #[serde(default)]
    pub omit: Vec<String>,
    first_token: Option<Serde<Duration>>,
    idle: Option<Serde<Duration>>,
    total: Option<Serde<Duration>>,
}

impl Config {
    pub fn load(args: &Args) -> anyhow::Result<Self> {
        let mut config = match &args.config {
            Some(path) => {
                parse(&crate::read_text(path)?).with_context(|| path.display().to_string())?
            }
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
        let first_origin = self.upstreams[0].url.0.origin();
        let mut names = Vec::new();
        for (upstream, nth) in self.upstreams.iter_mut().zip(1..) {
            let (url, Name(name)) = (&upstream.url.0, &mut upstream.name);
            if name.is_empty() {
                url.authority().clone_into(name);
            }
            if names.contains(name) {
                *name = format!("{name}#{nth}");
            }
            names.push(name.clone());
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

    pub fn speaks(&self, dialect: Dialect) -> bool {
        self.dialect.is_none_or(|Named(own)| own == dialect)
    }

    /// The defaults are long, because a reasoning model can be silent for minutes.
    pub fn deadlines(&self) -> Deadlines {
        let or_minutes = |wait: Option<Serde<Duration>>, minutes: u64| {
            wait.map_or(Duration::from_secs(60 * minutes), Serde::into_inner)
        };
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

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct BaseUrl(pub Url);

impl TryFrom<String> for BaseUrl {
    type Error = &'static str;

    fn try_from(url: String) -> Result<Self, Self::Error> {
        match Url::parse(&url)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"))
        {
            None => Err("expected a URL such as http://127.0.0.1:8080/v1"),
            Some(url) if url.authority().contains('@') => {
                Err("the URL has a user or a password; use `key_env`")
            }
            Some(url) => Ok(Self(url)),
        }
    }
}

/// An upstream's name, which goes into headers, logs and metrics as it is.
#[derive(Default, Deserialize)]
#[serde(try_from = "String")]
pub struct Name(pub String);

impl TryFrom<String> for Name {
    type Error = &'static str;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        let is_plain = name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"-_.:/".contains(&byte));
        is_plain
            .then_some(Self(name))
            .ok_or("a name may have only ASCII letters, digits and -_.:/")
    }
}

/// The value of the environment variable that a setting names.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Secret(pub String);

impl TryFrom<String> for Secret {
    type Error = String;

    fn try_from(variable: String) -> Result<Self, String> {
        let is_name = variable
            .bytes()
            .all(|byte| matches!(byte, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
        let shown = if is_name { &variable } else { "that it names" };
        match std::env::var(&variable).unwrap_or_default().trim() {
            "" => Err(format!(
                "the environment variable {shown} is empty or not set"
            )),
            value if HeaderValue::from_str(value).is_ok() => Ok(Self(value.into())),
            _ => Err(format!(
                "the environment variable {shown} holds a control character"
            )),
        }
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Header(pub HeaderName);

impl TryFrom<String> for Header {
    type Error = http::header::InvalidHeaderName;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        name.try_into().map(Self)
    }
}

/// An enum, by the name that it has on the command line.
#[derive(Clone, Copy)]
pub struct Named<T>(pub T);

pub trait Listed: Copy + Into<&'static str> + 'static {
    const ALL: &'static [Self];
}

impl Listed for Level {
    const ALL: &'static [Self] = Level::ALL;
}

impl Listed for Dialect {
    const ALL: &'static [Self] = Dialect::ALL;
}

impl<'de, T: Listed> Deserialize<'de> for Named<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        crate::named(T::ALL, &String::deserialize(deserializer)?)
            .map(Self)
            .ok_or_else(|| {
                let names: Vec<&str> = T::ALL.iter().map(|&value| value.into()).collect();
                de::Error::custom(format!("expected one of {}", names.join(", ")))
            })
    }
}
