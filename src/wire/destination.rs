//! How a client's path becomes one provider's.

/// A provider that requests are forwarded to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Destination {
    /// Its host name.
    pub host: String,
    /// All of its path that comes before an endpoint, such as `/v1`. If it is empty, the client's path is kept.
    pub base_path: String,
    /// The model that replaces the request's.
    pub model: Option<String>,
    /// The members that are left out of a request's body; `a.b` is a nested one.
    pub omit: Vec<String>,
}

impl Destination {
    /// The provider at this host and base path, which gets requests as they are.
    pub fn new(host: &str, base_path: &str) -> Self {
        Self {
            host: host.into(),
            base_path: base_path.trim_end_matches('/').into(),
            ..Self::default()
        }
    }
}

/// A request on its way to a destination, for a dialect to adapt.
pub(crate) struct Hop<'a> {
    /// The path at the destination.
    pub path: String,
    /// The model that is asked there.
    pub model: Option<&'a str>,
    pub is_stream: bool,
    /// The members of the body that are set to a string, and those that are left out.
    pub set: Vec<(&'static str, &'a str)>,
    pub omit: Vec<&'a str>,
    /// A header that the destination needs, and the client had no reason to send.
    pub header: Option<(&'static str, &'static str)>,
}

/// A client's path in its parts, each of which is empty or starts with a slash.
#[derive(Debug, Default, PartialEq, Eq)]
pub(crate) struct ClientPath<'a> {
    /// Azure's `/openai`.
    azure: &'a str,
    version: &'a str,
    /// Azure's `/deployments/NAME`.
    deployment: &'a str,
    /// Vertex's `/projects/NAME/locations/NAME`.
    project: &'a str,
    /// Vertex's `/publishers/NAME` or `/endpoints/openapi`.
    publisher: &'a str,
    pub endpoint: &'a str,
}

impl<'a> ClientPath<'a> {
    pub fn of(mut rest: &'a str) -> Self {
        let mut path = Self::default();
        if rest.starts_with("/openai/") {
            path.azure = take(&mut rest, 1);
        }
        // Some SDKs add a version to a base URL that already has one.
        while is_version(rest) {
            path.version = take(&mut rest, 1);
        }
        if path.version.is_empty() && rest.starts_with("/deployments/") {
            path.deployment = take(&mut rest, 2);
        }
        if rest.starts_with("/projects/") && rest.split('/').nth(3) == Some("locations") {
            path.project = take(&mut rest, 4);
        }
        if rest.starts_with("/publishers/") || rest.starts_with("/endpoints/openapi/") {
            path.publisher = take(&mut rest, 2);
        }
        path.endpoint = rest;
        path
    }

    /// The name of the deployment, which on Azure stands for the model.
    pub fn deployment(&self) -> Option<&'a str> {
        self.deployment.strip_prefix("/deployments/")
    }

    /// The path at `destination`. A deployment or a project means something only to its own cloud, so it stays only
    /// where the destination has no base path, or is that cloud and names none itself.
    pub fn at(&self, destination: &Destination, has_versions: bool) -> String {
        let Self {
            azure,
            version,
            project,
            publisher,
            endpoint,
            ..
        } = *self;
        let base = destination.base_path.as_str();
        if !has_versions {
            return [without_version(base, endpoint), endpoint].concat();
        }
        let deployment = match &destination.model {
            Some(model) if !self.deployment.is_empty() => &format!("/deployments/{model}"),
            _ => self.deployment,
        };
        let own = ClientPath::of(base);
        match base {
            "" => [azure, version, deployment, project, publisher, endpoint].concat(),
            "/openai" if !azure.is_empty() => [base, version, deployment, endpoint].concat(),
            "/openai" => [base, deployment, endpoint].concat(),
            _ if base == own.version && destination.host.contains("aiplatform.") => {
                [base, project, publisher, endpoint].concat()
            }
            _ if own.project.is_empty() => [base, endpoint].concat(),
            // What belongs to the project itself, such as a cache, is under no publisher.
            _ if publisher.is_empty() && !project.is_empty() => {
                [own.version, own.project, endpoint].concat()
            }
            _ if own.publisher.is_empty() && own.endpoint.is_empty() => {
                [base, publisher, endpoint].concat()
            }
            _ => [base, endpoint].concat(),
        }
    }

    /// The client's query for `path`, without Azure's `api-version` where the request has left that API.
    pub fn with_query(&self, mut path: String, query: &str) -> String {
        let was_dated = !self.azure.is_empty() || !self.deployment.is_empty();
        let is_dated = path.contains("/openai/") || path.contains("/deployments/");
        let has_left = was_dated && (!is_dated || self.version.is_empty() && path.contains("/v1"));
        let mut separator = '?';
        for pair in query.split('&').filter(|pair| !pair.is_empty()) {
            if !(has_left && pair.starts_with("api-version=")) {
                path.push(separator);
                path.push_str(pair);
                separator = '&';
            }
        }
        path
    }
}

/// The root of a server whose base path is that of its versioned API, or is the first segment of `endpoint`.
fn without_version<'a>(base: &'a str, mut endpoint: &str) -> &'a str {
    let (root, last) = base.split_at(base.rfind('/').unwrap_or(0));
    if is_version(last) || last == take(&mut endpoint, 1) {
        root
    } else {
        base
    }
}

fn is_version(path: &str) -> bool {
    matches!(path.as_bytes(), [b'/', b'v', b'0'..=b'9', ..])
}

/// Takes this many segments off the start of `path`.
fn take<'a>(path: &mut &'a str, segments: usize) -> &'a str {
    let next = path.match_indices('/').nth(segments);
    let (taken, rest) = path.split_at(next.map_or(path.len(), |(at, _)| at));
    *path = rest;
    taken
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_deployment_or_a_project_stays_only_in_its_own_cloud() {
        let azure = "/openai/deployments/d/chat/completions";
        let vertex = "/v1/projects/p/locations/l/publishers/google/models/m:generateContent";
        let other = "/v1/projects/q/locations/k/publishers/google";
        let in_other = format!("{other}/models/m:generateContent");
        for (path, host, base, expected) in [
            (azure, "a", "", azure),
            (azure, "a", "/openai", azure),
            (azure, "a", "/v1", "/v1/chat/completions"),
            (azure, "a", "/openai/v1", "/openai/v1/chat/completions"),
            (
                azure,
                "a",
                "/openai/deployments/e",
                "/openai/deployments/e/chat/completions",
            ),
            (vertex, "a", "", vertex),
            (vertex, "l-aiplatform.googleapis.com", "/v1", vertex),
            (vertex, "a", "/v1beta", "/v1beta/models/m:generateContent"),
            (vertex, "a", other, &in_other),
            (vertex, "a", "/v1/projects/q/locations/k", &in_other),
            ("/v1beta/models/m:generateContent", "a", other, &in_other),
            (
                "/v1/projects/p/locations/l/cachedContents",
                "a",
                other,
                "/v1/projects/q/locations/k/cachedContents",
            ),
        ] {
            let destination = Destination::new(host, base);
            assert_eq!(ClientPath::of(path).at(&destination, true), expected);
        }
    }

    #[test]
    fn paths_without_versions_start_at_the_servers_root() {
        for (base, expected) in [
            ("", "/api/chat"),
            ("/v1", "/api/chat"),
            ("/api", "/api/chat"),
            ("/local/v1", "/local/api/chat"),
            ("/local", "/local/api/chat"),
        ] {
            let destination = Destination::new("a", base);
            assert_eq!(
                ClientPath::of("/api/chat").at(&destination, false),
                expected
            );
        }
    }
}
