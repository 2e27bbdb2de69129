//! The kinds of value that settings have. No message here shows a value, which may be a key.

use std::time::Duration;

use http::{HeaderName, HeaderValue};
use humantime_serde::re::humantime::parse_duration;
use jsonheal::{Dialect, Level, Release};
use serde::{Deserialize, Deserializer, de};
use url::Url;

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct BaseUrl(Url);

impl BaseUrl {
    pub fn as_url(&self) -> &Url {
        &self.0
    }
}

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
pub struct Name(String);

impl Name {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// Makes it `fallback` if it is empty, and adds `nth` if it is among `taken`.
    pub fn complete(&mut self, fallback: &str, nth: usize, taken: &[String]) {
        if self.0.is_empty() {
            self.0 = fallback.into();
        }
        if taken.contains(&self.0) {
            self.0 = format!("{}#{nth}", self.0);
        }
    }
}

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
#[derive(Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Secret(String);

impl Secret {
    pub fn expose(&self) -> &str {
        &self.0
    }
}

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
pub struct Header(HeaderName);

impl Header {
    pub fn name(&self) -> HeaderName {
        self.0.clone()
    }
}

impl TryFrom<String> for Header {
    type Error = http::header::InvalidHeaderName;

    fn try_from(name: String) -> Result<Self, Self::Error> {
        name.try_into().map(Self)
    }
}

/// An enum whose values have names.
pub trait Listed: Copy + Into<&'static str> + 'static {
    const ALL: &'static [Self];
}

impl Listed for Level {
    const ALL: &'static [Self] = Level::ALL;
}

impl Listed for Release {
    const ALL: &'static [Self] = Release::ALL;
}

impl Listed for Dialect {
    const ALL: &'static [Self] = Dialect::ALL;
}

/// The value of this name, in any letter case, or a message with the names that there are.
pub fn choice<T: Listed>(name: &str) -> Result<T, String> {
    crate::command::named(T::ALL, name).ok_or_else(|| {
        let names: Vec<&str> = T::ALL.iter().map(|&value| value.into()).collect();
        format!("expected one of {}", names.join(", "))
    })
}

pub fn by_name<'de, D: Deserializer<'de>, T: Listed>(deserializer: D) -> Result<T, D::Error> {
    choice(&String::deserialize(deserializer)?).map_err(de::Error::custom)
}

pub fn some_by_name<'de, D: Deserializer<'de>, T: Listed>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    by_name(deserializer).map(Some)
}

pub fn duration_or_off<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> Result<Option<Duration>, D::Error> {
    match String::deserialize(deserializer)?.as_str() {
        "off" => Ok(None),
        text => parse_duration(text)
            .map(Some)
            .map_err(|_| de::Error::custom("expected a duration such as 30s, or off")),
    }
}
