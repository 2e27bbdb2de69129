//! A client's request, read once for all who need to know of it.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use bytes::Bytes;

use crate::json::{Kind, Node, Outline, Tree, TreeError, into_string, quoted, to_string};
use crate::policy::{Expect, Policy};
use crate::reason::{Blame, Reason};
use crate::rejection::Rejection;
use crate::schema::SchemaError;
use crate::tools::{LazySchema, Tool, Tools};
use crate::wire::asks::{Asks, SchemaSource, ToolChoice};
use crate::wire::correction::Correction;
use crate::wire::destination::{ClientPath, Destination, Hop};
use crate::wire::dialects::Dialect;
use crate::wire::edit::Edits;
use crate::wire::framing::strip_bom;

/// The memory that reading a request may take: enough for a quarter of a million messages.
const MAX_MEMORY: usize = 4 << 20;

/// Why no policy can be made for a request.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum RequestError {
    /// The body is not a JSON object.
    #[error("the request body is not a JSON object")]
    NotJson,
    /// The body has more messages, tools and members than are read.
    #[error("the request has more than 250,000 messages, members and parts of tools")]
    TooManyParts,
    /// The schema of the answer cannot be enforced.
    #[error("the response schema cannot be enforced: {0}")]
    Schema(#[source] SchemaError),
    /// A tool has a schema, and the crate was built without the `schema` feature.
    #[error("the schema of tool {tool:?} cannot be enforced: {source}")]
    ToolSchema {
        /// The tool's name.
        tool: String,
        /// What is wrong with its schema.
        source: SchemaError,
    },
}

/// A request to a generating endpoint. Only what bears on the response is read: the messages are left to the provider
/// to check.
///
/// ```
/// use jsonheal::{Dialect, Expect, Policy, Request};
///
/// let body = r#"{"model": "small", "stream": true, "response_format": {"type": "json_object"}}"#;
/// let request = Request::parse(Dialect::OpenAiChat, "/v1/chat/completions", body.into())?;
/// assert_eq!((request.model(), request.is_stream()), (Some("small"), true));
/// assert_eq!(request.policy(&Policy::default())?.unwrap().expect(), Expect::ObjectOrArray);
/// # Ok::<(), jsonheal::RequestError>(())
/// ```
#[derive(Clone)]
pub struct Request {
    dialect: Dialect,
    target: String,
    body: Bytes,
    members: Vec<Member>,
    model: Option<String>,
    is_stream: bool,
    expect: Option<Expect>,
    schema: Option<LazySchema>,
    tools: Arc<Tools>,
    stop_sequences: bool,
    prefill: String,
    wants_no_answer: bool,
    names_stored: bool,
    changes_stored: bool,
}

/// A [`Request`] as one provider takes it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Forwarded {
    /// The path and the query.
    pub target: String,
    /// The body.
    pub body: Bytes,
    /// A header that the provider needs, and the client had no reason to send.
    pub header: Option<(&'static str, &'static str)>,
}

/// Where a member of an object is.
#[derive(Clone)]
struct Member {
    key: Range<usize>,
    value: Range<usize>,
}

impl Request {
    /// Reads a request. `target` is its path and query, which some dialects use for the model and for streaming.
    pub fn parse(dialect: Dialect, target: &str, body: Bytes) -> Result<Self, RequestError> {
        let body = body.slice_ref(strip_bom(&body));
        simdutf8::basic::from_utf8(&body).map_err(|_| RequestError::NotJson)?;
        let (format, mut tree) = (dialect.format(), Tree::default());
        let root = match tree.parse_outline(&body, format.request_outline(), MAX_MEMORY) {
            Ok(root) if root.kind() == Kind::Object => root,
            Err(TreeError::TooLarge) => return Err(RequestError::TooManyParts),
            _ => return Err(RequestError::NotJson),
        };
        let asks = format.read_request(target, root);
        let path = target.split('?').next().unwrap_or_default();
        let model = match format.model_in_path(path) {
            Some(span) => Some(path[span].to_owned()),
            None => asks
                .model
                .filter(|model| model.is_string())
                .map(|model| to_string(&model.text()))
                .or_else(|| ClientPath::of(path).deployment().map(str::to_owned)),
        };
        Ok(Self {
            dialect,
            target: target.into(),
            names_stored: asks.names_stored,
            changes_stored: asks.changes_stored,
            members: members_of(root),
            model,
            is_stream: asks.is_stream,
            expect: expectation(&asks),
            schema: asks.schema.map(|source| lazy_schema(&body, source)),
            tools: Arc::new(tools(&body, &asks)),
            stop_sequences: asks.stop_sequences,
            wants_no_answer: asks.wants_no_answer,
            prefill: into_string(asks.prefill),
            body,
        })
    }

    /// The dialect that it is written in.
    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// The body as it came, without a byte-order mark.
    pub fn body(&self) -> &Bytes {
        &self.body
    }

    /// The model that it names.
    pub fn model(&self) -> Option<&str> {
        self.model.as_deref()
    }

    /// Whether it asks for a stream of events.
    pub fn is_stream(&self) -> bool {
        self.is_stream
    }

    /// Whether it goes on from something that only one provider holds, such as a stored response.
    pub fn names_stored(&self) -> bool {
        self.names_stored
    }

    /// Whether it can be sent twice. One whose reply the provider adds to a stored conversation cannot.
    pub fn is_repeatable(&self) -> bool {
        !self.changes_stored
    }

    /// Takes it to ask for an object or an array, if only its prompt says so.
    #[must_use]
    pub fn expecting_json(mut self) -> Self {
        if matches!(self.expect, None | Some(Expect::Anything)) {
            self.expect = Some(Expect::ObjectOrArray);
        }
        self
    }

    /// The request that asks again: this one, then the model's reply, then what was wrong with it. A failed call is
    /// answered by a tool result where the provider would take that. The policy stays the same.
    ///
    /// It is `None` if the fault was not the model's, after a refusal, a filter or a reply that was too large, and for
    /// a request that is not [repeatable](Self::is_repeatable).
    ///
    /// ```
    /// use jsonheal::{Dialect, Request};
    ///
    /// let request = Request::parse(Dialect::OpenAiChat, "", r#"{"messages": []}"#.into())?;
    /// let again = request.corrected(&jsonheal::heal("Paris").unwrap_err()).unwrap();
    /// let body: serde_json::Value = serde_json::from_slice(again.body()).unwrap();
    /// assert_eq!(body["messages"][0]["content"], "Paris");
    /// # Ok::<(), jsonheal::RequestError>(())
    /// ```
    pub fn corrected(&self, rejection: &Rejection) -> Option<Self> {
        self.with_correction(rejection, &Correction::new(rejection, &self.prefill))
    }

    /// Like [`corrected`](Self::corrected), and never with a tool result.
    pub(crate) fn corrected_in_words(&self, rejection: &Rejection) -> Option<Self> {
        let mut correction = Correction::new(rejection, &self.prefill);
        correction.calls.clear();
        self.with_correction(rejection, &correction)
    }

    fn with_correction(&self, rejection: &Rejection, correction: &Correction<'_>) -> Option<Self> {
        use Reason::{EventTooLarge, Filtered, Refused, TooLarge};
        let reason = rejection.reason();
        let is_final = matches!(reason, Refused | Filtered | TooLarge | EventTooLarge);
        if reason.blame() != Blame::Model || is_final || !self.is_repeatable() {
            return None;
        }
        let format = self.dialect.format();
        let (mut tree, mut edits) = (Tree::default(), Edits::default());
        let root = tree.parse_outline(&self.body, format.request_outline(), MAX_MEMORY);
        format.correct(root.ok()?, correction, &mut edits);
        let body = edits.apply(&self.body).into_bytes();
        let corrected = Self::parse(self.dialect, &self.target, body.into()).ok()?;
        Some(Self {
            expect: self.expect,
            ..corrected
        })
    }

    /// `base` with the expectation, schemas, tools, stop sequences and prefill of this request. It is `None` for a
    /// request that neither asks for JSON nor offers tools, whose response needs no healing.
    pub fn policy(&self, base: &Policy) -> Result<Option<Policy>, RequestError> {
        let Some(expect) = self.expect else {
            return Ok(None);
        };
        let schema = self
            .schema
            .as_ref()
            .map(LazySchema::compile)
            .transpose()
            .map_err(RequestError::Schema)?;
        if !cfg!(feature = "schema")
            && let Some(tool) = self.tools.offered.iter().find(|tool| tool.schema.is_some())
        {
            return Err(RequestError::ToolSchema {
                tool: to_string(&tool.name),
                source: SchemaError::FeatureOff,
            });
        }
        Ok(Some(base.clone().with(|settings| {
            let own_tools = std::mem::replace(&mut settings.tools, self.tools.clone());
            for tool in &own_tools.offered {
                if !self
                    .tools
                    .offered
                    .iter()
                    .any(|offered| offered.name == tool.name && offered.schema.is_some())
                {
                    Arc::make_mut(&mut settings.tools)
                        .offered
                        .push(tool.clone());
                }
            }
            settings.expect = expect;
            settings.schema = schema.or(settings.schema.take());
            settings.stop_sequences |= self.stop_sequences;
            settings.request = self.body.clone();
            settings.prefill.clone_from(&self.prefill);
            settings.wants_no_answer = self.wants_no_answer;
        })))
    }

    /// The request as `destination` takes it. All of the body that need not change stays byte for byte, since the order
    /// of a schema's properties is the order in which a model writes them.
    pub fn forwarded(&self, destination: &Destination) -> Forwarded {
        let format = self.dialect.format();
        let (path, query) = self.target.split_once('?').unwrap_or((&self.target, ""));
        let own_model = destination.model.as_deref();
        let mut path = std::borrow::Cow::from(path);
        let mut set = Vec::new();
        match (own_model, format.model_in_path(&path)) {
            (Some(model), Some(span)) => {
                path.to_mut()
                    .replace_range(span, model.trim_start_matches("models/"));
            }
            (Some(model), None) => set.push(("model", model)),
            (None, _) => {}
        }
        let path = ClientPath::of(&path);
        // Only Azure reads the model from a deployment.
        let is_model = |member: &Member| self.body[member.key.clone()] == *b"\"model\"";
        if let Some(deployment) = path.deployment()
            && own_model.is_none()
            && !self.members.iter().any(is_model)
        {
            set.push(("model", deployment));
        }
        let mut hop = Hop {
            path: path.at(destination, format.has_versions()),
            model: own_model.or(self.model()),
            is_stream: self.is_stream,
            set,
            omit: destination.omit.iter().map(String::as_str).collect(),
            header: None,
        };
        format.adapt(&mut hop);
        Forwarded {
            body: self.body_with(&hop.set, hop.omit),
            header: hop.header,
            target: path.with_query(hop.path, query),
        }
    }

    fn body_with<'a>(&self, set: &[(&'a str, &str)], mut omit: Vec<&'a str>) -> Bytes {
        if set.is_empty() && omit.is_empty() {
            return self.body.clone();
        }
        let mut out = Vec::with_capacity(self.body.len() + 64);
        out.push(b'{');
        for (key, text) in set {
            if out.len() > 1 {
                out.push(b',');
            }
            out.extend_from_slice(format!("\"{key}\":{}", quoted(text.as_bytes())).as_bytes());
            omit.push(key);
        }
        write_members(&self.body, &self.members, &omit, &mut out);
        out.into()
    }
}

impl fmt::Debug for Request {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Request")
            .field("dialect", &self.dialect)
            .field("expect", &self.expect)
            .finish_non_exhaustive()
    }
}

impl Policy {
    /// This policy as a request's body asks for it: see [`Request::policy`].
    ///
    /// ```
    /// use jsonheal::{Dialect, Expect, Policy};
    ///
    /// let request = br#"{"messages": [], "response_format": {"type": "json_object"}}"#;
    /// let policy = Policy::default().for_request(Dialect::OpenAiChat, request)?.unwrap();
    /// assert_eq!(policy.expect(), Expect::ObjectOrArray);
    /// # Ok::<(), jsonheal::RequestError>(())
    /// ```
    pub fn for_request(&self, dialect: Dialect, body: &[u8]) -> Result<Option<Self>, RequestError> {
        Request::parse(dialect, "", Bytes::copy_from_slice(body))?.policy(self)
    }
}

fn expectation(asks: &Asks<'_>) -> Option<Expect> {
    let has_tools = !asks.tools.is_empty();
    if has_tools && matches!(asks.tool_choice, ToolChoice::Required | ToolChoice::Named) {
        Some(Expect::ToolCall)
    } else if asks.schema.is_some() {
        Some(Expect::Json)
    } else if asks.json {
        Some(Expect::ObjectOrArray)
    } else {
        has_tools.then_some(Expect::Anything)
    }
}

fn tools(body: &Bytes, asks: &Asks<'_>) -> Tools {
    let offered = asks.tools.iter().map(|tool| Tool {
        name: text_of(body, tool.name),
        namespace: tool
            .namespace
            .map(|name| text_of(body, name))
            .unwrap_or_default(),
        schema: tool.schema.map(|source| lazy_schema(body, source)),
    });
    Tools {
        offered: offered.collect(),
        is_closed: !asks.has_unlisted_tools,
        allowed: asks
            .allowed_tools
            .iter()
            .map(|&name| text_of(body, name))
            .collect(),
        is_forced_by_name: asks.tool_choice == ToolChoice::Named,
        forbids_lifting: asks.tool_choice == ToolChoice::None || asks.has_legacy_calls,
    }
}

fn lazy_schema(body: &Bytes, SchemaSource { node, language }: SchemaSource<'_>) -> LazySchema {
    // vLLM also takes a schema inside a string.
    let json = if node.is_string() {
        text_of(body, node)
    } else {
        body.slice(node.span())
    };
    LazySchema::Source { json, language }
}

fn text_of(body: &Bytes, string: Node<'_>) -> Bytes {
    match string.text() {
        std::borrow::Cow::Borrowed(text) => body.slice_ref(text),
        std::borrow::Cow::Owned(text) => text.into(),
    }
}

fn members_of(object: Node<'_>) -> Vec<Member> {
    object
        .members()
        .map(|(key, value)| Member {
            key: key.span(),
            value: value.span(),
        })
        .collect()
}

/// Writes the members of an object that `omit` does not name, and its closing brace.
fn write_members(json: &[u8], members: &[Member], omit: &[&str], out: &mut Vec<u8>) {
    const ONE_LEVEL: Outline = Outline {
        members_of: &[],
        elements_of: &[],
    };
    for Member { key, value } in members {
        let name: String = serde_json::from_slice(&json[key.clone()]).unwrap_or_default();
        if omit.contains(&name.as_str()) {
            continue;
        }
        if out.last() != Some(&b'{') {
            out.push(b',');
        }
        out.extend_from_slice(&json[key.start..value.start]);
        let value = &json[value.clone()];
        let inner: Vec<_> = omit
            .iter()
            .filter_map(|path| path.strip_prefix(&name)?.strip_prefix('.'))
            .collect();
        let mut tree = Tree::default();
        if !inner.is_empty()
            && value[0] == b'{'
            && let Ok(object) = tree.parse_outline(value, ONE_LEVEL, MAX_MEMORY)
        {
            out.push(b'{');
            write_members(value, &members_of(object), &inner, out);
        } else {
            out.extend_from_slice(value);
        }
    }
    out.push(b'}');
}
